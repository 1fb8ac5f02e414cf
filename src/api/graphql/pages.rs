//! Writing a page of events without running the executor for each of them.
//!
//! 1. A page resolves to a list of one made-up message, which is tagged with the page's number.
//! 2. Once that message has its final shape it becomes a [`Template`], and a marker takes the list's place.
//! 3. When the response is written, each marker is replaced by its page's events.

use std::sync::Arc;

use async_graphql::indexmap::IndexMap;
use async_graphql::{Name, Response, Value};
use memchr::memmem;

use super::errors::to_json;
use super::template::{DATA_MARKER, Template};
use crate::event::{Event, json};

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
        let text = to_json(response);
        let opening = format!("\"{}", *DATA_MARKER);
        let lengths = self
            .placed
            .iter()
            .map(|(template, number)| template.total_length(&self.resolved[*number]));
        let mut out = Vec::with_capacity(text.len() + lengths.sum::<usize>());
        let mut copied = 0;
        for at in memmem::find_iter(&text, &opening) {
            let digits = &text[at + opening.len()..][..4];
            let (template, number) = &self.placed
                [digits.iter().fold(0, |index, digit| index * 10 + usize::from(digit - b'0'))];
            out.extend_from_slice(&text[copied..at]);
            out.push(b'[');
            for event in &self.resolved[*number] {
                template.render(event, &mut out);
                out.push(b',');
            }
            json::close(&mut out, b']');
            copied = at + opening.len() + digits.len() + 1;
        }
        out.extend_from_slice(&text[copied..]);
        out
    }
}
