//! Pages of events, kept out of the executor's result.
//!
//! A page resolves to a list of one message made of markers, tagged with the page's number, which the
//! executor merges like any other. That message then becomes a [`Template`], as a subscription's does, and
//! the events are written from it straight into the reply.

use std::sync::Arc;

use async_graphql::indexmap::IndexMap;
use async_graphql::{Name, Response, Value};
use memchr::memmem;

use super::template::DATA_MARKER;
use super::{Template, to_json};
use crate::event::Event;

/// No GraphQL name is spelled like this.
const TAG: &str = "#page";

#[derive(Default)]
pub struct Pages {
    resolved: Vec<Vec<Arc<Event>>>,
    /// Each with its index in `resolved`.
    placed: Vec<(Template, usize)>,
}

impl Pages {
    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    /// Returns what the page resolves to.
    pub(super) fn add(&mut self, events: Vec<Arc<Event>>, message: Value) -> Value {
        let mut fields = if let Value::Object(fields) = message { fields } else { IndexMap::new() };
        fields.insert(Name::new(TAG), self.resolved.len().into());
        self.resolved.push(events);
        Value::List(vec![Value::Object(fields)])
    }

    /// Which page this list stands for, if any.
    pub(super) fn number_of(list: &[Value]) -> Option<usize> {
        let [Value::Object(fields)] = list else { return None };
        let Value::Number(number) = fields.get(TAG)? else { return None };
        number.as_u64().map(|number| number as usize)
    }

    /// Takes a page's message in its final shape, and returns the marker that [`write`](Self::write) fills.
    pub(super) fn place(&mut self, number: usize, message: &Value) -> Value {
        self.placed.push((Template::of_value(message), number));
        Value::String(format!("{}{:04}", *DATA_MARKER, self.placed.len() - 1))
    }

    /// The response's JSON, with the pages in it.
    pub fn write(&self, response: &Response) -> Vec<u8> {
        let (json, opening) = (to_json(response), format!("\"{}", *DATA_MARKER));
        let lengths = self
            .placed
            .iter()
            .map(|(template, number)| template.total_length(&self.resolved[*number]));
        let (mut out, mut copied) = (Vec::with_capacity(json.len() + lengths.sum::<usize>()), 0);
        for at in memmem::find_iter(&json, &opening) {
            let digits = &json[at + opening.len()..][..4];
            let (template, number) = &self.placed
                [digits.iter().fold(0, |index, digit| index * 10 + usize::from(digit - b'0'))];
            out.extend_from_slice(&json[copied..at]);
            out.push(b'[');
            for event in &self.resolved[*number] {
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
