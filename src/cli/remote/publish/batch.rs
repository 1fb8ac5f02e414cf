//! A batch of events for one request. The gateway publishes all of them or none, and only once, however
//! often the request is retried.

use bytes::Bytes;
use serde::Deserialize;
use uuid::Uuid;

use crate::cli::remote::failure::Failure;
use crate::cli::remote::gateway_client::GatewayClient;
use crate::event::EventId;

const MAX_EVENTS: usize = 1000;
/// This is a quarter of the gateway's limit, so that a request over a slow link finishes before the
/// timeout.
const MAX_BYTES: usize = 2 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    pub event_id: EventId,
    pub duplicate: bool,
}

#[derive(Default)]
pub struct Batch {
    /// The events, separated by commas.
    json: String,
    /// The line on which each event begins.
    pub lines: Vec<u64>,
    /// Whether a request has gone out whose outcome we have not heard.
    pub in_doubt: bool,
}

impl Batch {
    pub fn has_room_for(&self, event: &str) -> bool {
        let fits = self.lines.len() < MAX_EVENTS && self.json.len() + event.len() <= MAX_BYTES;
        fits || self.lines.is_empty()
    }

    pub fn push(&mut self, line: u64, event: &str) {
        if !self.lines.is_empty() {
            self.json.push(',');
        }
        self.json.push_str(event);
        self.lines.push(line);
    }

    pub async fn send(
        &mut self,
        gateway: &mut GatewayClient,
        announce: impl Fn(String),
    ) -> Result<Vec<Published>, Failure> {
        #[derive(Deserialize)]
        struct Answer {
            data: Vec<Published>,
        }

        let body = Bytes::from(format!("[{}]", self.json));
        let key = Uuid::new_v4();
        let attempt = async |gateway: &mut GatewayClient| {
            gateway.token(None).await?;
            // Set beforehand, since Ctrl-C may drop this future with the request under way.
            let was_in_doubt = std::mem::replace(&mut self.in_doubt, true);
            let answer = gateway.post::<Answer>("/api/v1/events/", body.clone(), Some(key)).await;
            if answer.as_ref().err().is_none_or(Failure::had_no_effect) {
                self.in_doubt = was_in_doubt;
            }
            answer
        };
        let mut published = gateway.retrying(attempt, announce).await?.data;
        if self.in_doubt {
            // An earlier request of ours may have published them, and the user would not call those
            // duplicates.
            for event in &mut published {
                event.duplicate = false;
            }
        }
        Ok(published)
    }
}
