//! Writing a page of events without running the executor for each of them.
//!
//! 1. A page resolves to a list of one placeholder message, which is tagged with the page's number.
//! 2. Once that message has its final shape it becomes a [`Template`], and a marker takes the list's place.
//! 3. When the response is written, each marker is replaced by its page's events.
//!
//! A single event is written in the same way, without the list, so that its envelope keeps its bytes.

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
    is_list: bool,
}

impl Pages {
    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    /// Stores a page's events, and returns the placeholder message that stands for them in the executor's
    /// result.
    pub(super) fn add(&mut self, events: Vec<Arc<Event>>, message: Value) -> Value {
        let mut fields = if let Value::Object(fields) = message { fields } else { IndexMap::new() };
        fields.insert(Name::new(TAG), self.resolved.len().into());
        self.resolved.push(events);
        Value::Object(fields)
    }

    /// Returns the page number, if `value` is a placeholder that [`add`](Self::add) made, or a list of one.
    pub(super) fn number_of(value: &Value) -> Option<usize> {
        match value {
            Value::List(items) => Self::number_of(items.first()?),
            Value::Object(fields) if let Value::Number(number) = fields.get(TAG)? => {
                number.as_u64().map(|number| number as usize)
            }
            _ => None,
        }
    }

    /// Takes a placeholder in its final shape, and returns the marker that [`write`](Self::write) fills.
    pub(super) fn place(&mut self, number: usize, placeholder: &Value) -> Value {
        let (message, is_list) = match placeholder {
            Value::List(items) => (&items[0], true),
            message => (message, false),
        };
        self.placed.push(PlacedPage { template: Template::of_value(message), number, is_list });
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
            let PlacedPage { template, number, is_list } = &self.placed[index];
            let events = &self.resolved[*number];
            out.extend_from_slice(&text[copied..at]);
            if *is_list {
                out.push(b'[');
                for event in events {
                    template.render(event, &mut out);
                    out.push(b',');
                }
                json::close(&mut out, b']');
            } else {
                template.render(&events[0], &mut out);
            }
            copied = at + opening.len() + digits.len() + 1;
        }
        out.extend_from_slice(&text[copied..]);
        out
    }
}
