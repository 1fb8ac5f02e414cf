//! Writing a page of events without running the executor for each of them.
//!
//! 1. A page resolves to a list of one placeholder message, which is tagged with the page's number.
//! 2. Once that message has its final shape it becomes a [`Template`], and a marker takes the list's place.
//! 3. When the response is written, each marker is replaced by its page's events.

use std::sync::Arc;

use async_graphql::indexmap::IndexMap;
use async_graphql::{Name, Response, Value};
use memchr::memmem;

use super::errors::to_json;
use super::template::{DATA_MARKER, Template};
use crate::event::{Event, json};

/// The key that holds a placeholder's page number. It cannot clash with a field, as no GraphQL name has a
/// `#`.
const TAG: &str = "#page";

#[derive(Default)]
pub struct Pages {
    /// The events of each page, by page number.
    resolved: Vec<Vec<Arc<Event>>>,
    /// The pages that have a marker in the response, in the order of the markers' indexes.
    placed: Vec<PlacedPage>,
}

struct PlacedPage {
    template: Template,
    /// The page's index in `Pages::resolved`.
    number: usize,
}

impl Pages {
    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    /// Stores a page's events, and returns the placeholder list that stands for them in the executor's
    /// result.
    pub(super) fn add(&mut self, events: Vec<Arc<Event>>, message: Value) -> Value {
        let mut fields = if let Value::Object(fields) = message { fields } else { IndexMap::new() };
        fields.insert(Name::new(TAG), self.resolved.len().into());
        self.resolved.push(events);
        Value::List(vec![Value::Object(fields)])
    }

    /// Returns the page number, if `list` is a placeholder that [`add`](Self::add) made.
    pub(super) fn number_of(list: &[Value]) -> Option<usize> {
        let [Value::Object(fields)] = list else { return None };
        let Value::Number(number) = fields.get(TAG)? else { return None };
        number.as_u64().map(|number| number as usize)
    }

    /// Takes a page's message in its final shape, and returns the marker that [`write`](Self::write) fills.
    pub(super) fn place(&mut self, number: usize, message: &Value) -> Value {
        self.placed.push(PlacedPage { template: Template::of_value(message), number });
        Value::String(format!("{}{:04}", *DATA_MARKER, self.placed.len() - 1))
    }

    /// The response's JSON, with the pages in it.
    pub fn write(&self, response: &Response) -> Vec<u8> {
        let text = to_json(response);
        let opening = format!("\"{}", *DATA_MARKER);
        let lengths =
            self.placed.iter().map(|page| page.template.total_length(&self.resolved[page.number]));
        let mut out = Vec::with_capacity(text.len() + lengths.sum::<usize>());
        let mut copied = 0;
        for at in memmem::find_iter(&text, &opening) {
            // A marker is a JSON string that holds `DATA_MARKER` and a four-digit index into `placed`.
            let digits = &text[at + opening.len()..][..4];
            let index =
                digits.iter().fold(0, |index, digit| index * 10 + usize::from(digit - b'0'));
            let PlacedPage { template, number } = &self.placed[index];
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
