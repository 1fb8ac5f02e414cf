//! Finds out which events the client has received. The socket sends a `ping` after some events. The client
//! handles messages in order, so its `pong` confirms all of them.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

/// After this many bytes, the next ping is sent without waiting for the interval. A fast reader that is
/// disconnected then gets fewer events twice.
const ASK_AFTER_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Confirmation {
    nonce: u32,
    is_awaited: bool,
    /// Whether the client has ever sent a `pong` without being asked, which the protocol allows. From then
    /// on, a `pong` counts only if it echoes the nonce.
    sends_unsolicited_pongs: bool,
    asked_at: Option<Instant>,
    bytes_since_ping: usize,
}

impl Confirmation {
    pub fn is_awaited(&self) -> bool {
        self.is_awaited
    }

    pub fn note_sent(&mut self, bytes: usize) {
        self.bytes_since_ping += bytes;
    }

    /// Returns the earliest time for the next ping, or `None` while the last one is unanswered.
    pub fn next_ask(&self, now: Instant, interval: Duration) -> Option<Instant> {
        let asked_at = self.asked_at.filter(|_| self.bytes_since_ping < ASK_AFTER_BYTES);
        (!self.is_awaited).then(|| asked_at.map_or(now, |at| at + interval))
    }

    /// Records that a ping is being sent, and returns its text.
    pub fn ask(&mut self, now: Instant) -> String {
        self.bytes_since_ping = 0;
        self.nonce = self.nonce.wrapping_add(1);
        self.is_awaited = true;
        self.asked_at = Some(now);
        format!(r#"{{"type":"ping","payload":{{"confirm":{}}}}}"#, self.nonce)
    }

    /// Whether this `pong` answers the ping. Some clients echo its payload and some send none.
    pub fn is_answer(&mut self, payload: Option<&RawValue>) -> bool {
        #[derive(Deserialize)]
        struct Echo {
            confirm: u32,
        }

        let is_answer = match payload {
            Some(echo) => {
                serde_json::from_str(echo.get()).is_ok_and(|Echo { confirm }| confirm == self.nonce)
            }
            None => {
                self.sends_unsolicited_pongs |= !self.is_awaited;
                !self.sends_unsolicited_pongs
            }
        };
        is_answer && std::mem::take(&mut self.is_awaited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn echo(nonce: u32) -> Box<RawValue> {
        RawValue::from_string(format!(r#"{{"confirm":{nonce}}}"#)).unwrap()
    }

    #[test]
    fn only_the_answer_to_the_latest_ping_confirms() {
        let mut confirmation = Confirmation::default();
        confirmation.ask(Instant::now());
        assert!(confirmation.is_answer(None));
        confirmation.ask(Instant::now());
        assert!(!confirmation.is_answer(Some(&echo(1))));
        assert!(confirmation.is_answer(Some(&echo(2))));
        assert!(!confirmation.is_answer(Some(&echo(2))));
    }

    #[test]
    fn a_ping_waits_for_its_interval_unless_much_has_been_sent() {
        let mut confirmation = Confirmation::default();
        let now = Instant::now();
        let interval = Duration::from_secs(1);
        confirmation.ask(now);
        assert_eq!(confirmation.next_ask(now, interval), None);
        confirmation.is_answer(None);
        assert_eq!(confirmation.next_ask(now, interval), Some(now + interval));
        confirmation.note_sent(ASK_AFTER_BYTES);
        assert_eq!(confirmation.next_ask(now, interval), Some(now));
    }

    #[test]
    fn a_client_that_pongs_unasked_must_echo() {
        let mut confirmation = Confirmation::default();
        assert!(!confirmation.is_answer(None));
        confirmation.ask(Instant::now());
        assert!(!confirmation.is_answer(None));
        assert!(confirmation.is_answer(Some(&echo(1))));
    }
}
