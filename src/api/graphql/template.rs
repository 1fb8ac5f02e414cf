//! A subscription's message, rendered once with holes where each event's values go.
//!
//! The executor answers the subscription with one placeholder event whose values are markers. Whatever it
//! writes around them (aliases, fragments, `__typename`, the feed's id) is the same for every real event.
//! So sending an event only copies that text, and the event's id and envelope.

use std::sync::{Arc, LazyLock};

use serde::Serialize;
use uuid::Uuid;

use crate::event::Event;

/// The markers stand for an event's id, its envelope as a string, and its envelope as an object. They are random and are never sent, so a caller
/// cannot put one into its own text.
pub static ID_MARKER: LazyLock<String> = LazyLock::new(|| Uuid::new_v4().to_string());
pub(super) static DATA_MARKER: LazyLock<String> = LazyLock::new(|| Uuid::new_v4().to_string());
pub(super) static ENVELOPE_MARKER: LazyLock<String> = LazyLock::new(|| Uuid::new_v4().to_string());

/// What a transport puts around each GraphQL response.
pub struct Wrapping {
    pub before: String,
    pub after: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hole {
    Id,
    QuotedEnvelope,
    Envelope,
}

pub struct Template {
    text: Box<[u8]>,
    /// The offset in `text` at which each value is inserted, in ascending order.
    holes: Box<[(u32, Hole)]>,
    /// The length of a message, less its envelopes.
    fixed_length: u32,
    quoted_envelopes: u16,
    plain_envelopes: u16,
}

impl Template {
    pub(super) fn new(wrapping: &Wrapping, response: &impl Serialize) -> Self {
        let response = serde_json::to_string(response).expect("responses serialize");
        let message = [&wrapping.before, &response, wrapping.after].concat();
        let find = |marker: &str, hole| {
            Vec::from_iter(message.match_indices(marker).map(|(at, found)| (at, found.len(), hole)))
        };
        let ids = find(&ID_MARKER, Hole::Id);
        let quoted = find(&format!("\"{}\"", *DATA_MARKER), Hole::QuotedEnvelope);
        let plain = find(&format!("\"{}\"", *ENVELOPE_MARKER), Hole::Envelope);
        let mut markers = [&ids[..], &quoted[..], &plain[..]].concat();
        markers.sort_unstable_by_key(|(at, ..)| *at);

        let mut text = Vec::new();
        let mut holes = Vec::new();
        let mut copied = 0;
        for (at, length, hole) in markers {
            text.extend_from_slice(&message.as_bytes()[copied..at]);
            holes.push((text.len() as u32, hole));
            copied = at + length;
        }
        text.extend_from_slice(&message.as_bytes()[copied..]);
        let fixed_length = (text.len() + 36 * ids.len()) as u32;
        Self {
            text: text.into(),
            holes: holes.into(),
            fixed_length,
            quoted_envelopes: quoted.len() as u16,
            plain_envelopes: plain.len() as u16,
        }
    }

    /// Makes a template with no [`Wrapping`].
    pub(super) fn of_value(message: &impl Serialize) -> Self {
        Self::new(&Wrapping { before: String::new(), after: "" }, message)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of_val(&*self.text) + size_of_val(&*self.holes)
    }

    /// How many times a message holds the envelope.
    pub(super) fn envelopes(&self) -> u16 {
        self.quoted_envelopes + self.plain_envelopes
    }

    /// The total length of the messages for `events`, counting a comma after each.
    pub(super) fn total_length(&self, events: &[Arc<Event>]) -> usize {
        events.iter().map(|event| self.length(event) + 1).sum()
    }

    #[inline]
    pub fn length(&self, event: &Event) -> usize {
        let quoted = usize::from(self.quoted_envelopes);
        self.fixed_length as usize
            + usize::from(self.plain_envelopes) * event.envelope.len()
            + if quoted == 0 { 0 } else { quoted * event.quoted().len() }
    }

    #[inline]
    pub fn render(&self, event: &Event, out: &mut Vec<u8>) {
        let mut copied = 0;
        for &(at, hole) in &self.holes {
            out.extend_from_slice(&self.text[copied..at as usize]);
            match hole {
                Hole::Id => out.extend_from_slice(event.id.encode(&mut [0; 36]).as_bytes()),
                Hole::QuotedEnvelope => out.extend_from_slice(event.quoted()),
                Hole::Envelope => out.extend_from_slice(event.envelope.as_bytes()),
            }
            copied = at as usize;
        }
        out.extend_from_slice(&self.text[copied..]);
    }
}
