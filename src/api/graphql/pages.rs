//! Pages of events, kept out of the executor's result. It holds a marker for each, and the events are
//! written in its place from a [`Template`], as a subscription's are.

use std::sync::Arc;

use async_graphql::{Response, Value};
use memchr::memmem;

use super::template::DATA_MARKER;
use super::{Template, to_json};
use crate::event::Event;

#[derive(Default)]
pub struct Pages(Vec<(Template, Vec<Arc<Event>>)>);

impl Pages {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns what stands for the list in the result.
    pub(super) fn add(&mut self, template: Template, events: Vec<Arc<Event>>) -> Value {
        self.0.push((template, events));
        Value::String(format!("{}{:04}", *DATA_MARKER, self.0.len() - 1))
    }

    /// The response's JSON, with the pages in it.
    pub fn write(&self, response: &Response) -> Vec<u8> {
        let (json, opening) = (to_json(response), format!("\"{}", *DATA_MARKER));
        let lengths = self
            .0
            .iter()
            .flat_map(|(template, events)| events.iter().map(|event| template.length(event) + 1));
        let (mut out, mut copied) = (Vec::with_capacity(json.len() + lengths.sum::<usize>()), 0);
        for at in memmem::find_iter(&json, &opening) {
            let digits = &json[at + opening.len()..][..4];
            let (template, events) = &self.0
                [digits.iter().fold(0, |index, digit| index * 10 + usize::from(digit - b'0'))];
            out.extend_from_slice(&json[copied..at]);
            out.push(b'[');
            for event in events {
                template.render(event, &mut out);
                out.push(b',');
            }
            out.pop_if(|last| *last == b',');
            out.push(b']');
            copied = at + opening.len() + digits.len() + 1;
        }
        out.extend_from_slice(&json[copied..]);
        out
    }
}
