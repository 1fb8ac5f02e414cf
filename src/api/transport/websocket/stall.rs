//! The deadlines for reading a message and for writing a reply. They are counted in heartbeats, so they need
//! no timer of their own. No I/O.
//!
//! Events have no deadline: a subscriber may stop reading them for as long as it likes.

use std::time::Duration;

use crate::api::transport::subscribers::HEARTBEAT;
use crate::infra::metrics::METRICS;
use crate::limits;

#[derive(Default)]
pub struct Stall {
    /// The heartbeats since the peer last took a byte. `None` while no reply is waiting.
    reply: Option<u8>,
    /// The heartbeats at which the same message was still incomplete.
    message: u8,
}

impl Stall {
    pub fn on_reply_queued(&mut self) {
        self.reply.get_or_insert(0);
    }

    pub fn on_bytes_taken(&mut self, is_all: bool) {
        self.reply = self.reply.filter(|_| !is_all).map(|_| 0);
    }

    pub fn on_message(&mut self) {
        self.message = 0;
    }

    /// Returns whether a deadline has passed.
    pub fn on_heartbeat(&mut self, is_message_incomplete: bool) -> bool {
        self.reply = self.reply.map(|heartbeats| heartbeats + 1);
        self.message += u8::from(is_message_incomplete);
        if self
            .reply
            .is_some_and(|heartbeats| has_passed(heartbeats, limits::STALLED_REPLY_TIMEOUT))
        {
            METRICS.count_refusal("stalled_reply");
            return true;
        }
        has_passed(self.message, limits::BODY_TIMEOUT)
    }
}

/// The first heartbeat may come at once, so it does not count.
fn has_passed(heartbeats: u8, limit: Duration) -> bool {
    HEARTBEAT * heartbeats.saturating_sub(1).into() >= limit
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heartbeats_until_the_end(stall: &mut Stall, is_message_incomplete: bool) -> Option<u8> {
        (1..100).find(|_| stall.on_heartbeat(is_message_incomplete))
    }

    #[test]
    fn only_a_reply_that_makes_no_progress_or_a_message_that_never_ends_has_a_deadline() {
        let mut stall = Stall::default();
        assert_eq!(heartbeats_until_the_end(&mut stall, false), None);

        stall.on_reply_queued();
        for _ in 0..100 {
            assert!(!stall.on_heartbeat(false));
            stall.on_bytes_taken(false);
        }
        assert_eq!(heartbeats_until_the_end(&mut stall, false), Some(4));
        stall.on_bytes_taken(true);
        assert_eq!(heartbeats_until_the_end(&mut stall, false), None);

        assert_eq!(heartbeats_until_the_end(&mut stall, true), Some(6));
    }
}
