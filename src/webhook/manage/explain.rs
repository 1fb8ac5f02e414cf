//! Explains why an event was or was not sent to a webhook, and measures how far behind a webhook is.

use chrono::TimeDelta;
use uuid::Uuid;

use super::list_deliveries::{DeliveryQuery, DeliveryStart};
use super::webhooks::Webhooks;
use crate::access::{AccessCache, WhyHidden};
use crate::event::EventId;
use crate::infra::error::{Error, Result};
use crate::log::History;
use crate::replay::{self, Limit, Start};
use crate::webhook::Webhook;
use crate::webhook::delivery::{self, Delivery};

/// The search for the oldest waiting event stops after this many pages. The lag is then the age of the
/// cursor that the search reached.
const MAX_LAG_PAGES: usize = 10;

pub struct Explanation {
    pub matches: bool,
    pub reason: String,
    pub delivery: Option<Delivery>,
}

impl Webhooks<'_> {
    pub async fn lag_seconds(self, webhook: &Webhook) -> Result<i64> {
        Ok(lag(self.history, self.access, webhook).await?.num_seconds())
    }

    pub async fn explain(self, event_id: EventId, webhook_id: Uuid) -> Result<Explanation> {
        let query = DeliveryQuery {
            webhook_id: Some(webhook_id),
            event_id: Some(event_id),
            status: None,
            start: DeliveryStart::Newest,
            limit: Limit::ONE,
        };
        // The webhook's cursor is read before its deliveries. They commit together, so if the cursor has
        // passed the event, any delivery of that event is sure to be found.
        let webhook = self.get(webhook_id).await?;
        if let Some(delivery) = self.deliveries(query).await?.deliveries.pop() {
            let reason = describe(&delivery).to_owned();
            return Ok(Explanation { matches: true, reason, delivery: Some(delivery) });
        }
        let event = replay::find(self.history, &webhook.organization, event_id).await?;
        let event = event.ok_or(Error::NotFound("event"))?;
        let grant = self.access.client_grant(webhook.client_id)?;
        let (matches, reason) = match grant.check_visibility(&event.route) {
            // The client is told what it lacks, and nothing of the event itself.
            Err(WhyHidden::Scopes) if grant.check_limits(&event.route).is_ok() => {
                (false, format!("The event is not sent: {}.", WhyHidden::Scopes))
            }
            Err(_) => return Err(Error::NotFound("event")),
            Ok(()) if !self.caller.sees(&event.route) => return Err(Error::NotFound("event")),
            Ok(()) => match webhook.filter.mismatch(&event.route) {
                Some(list) => {
                    (false, format!("The event does not match the webhook's {list} filter."))
                }
                None => explain_by_cursor(&webhook, event_id),
            },
        };
        Ok(Explanation { matches, reason, delivery: None })
    }
}

fn describe(delivery: &Delivery) -> &'static str {
    match delivery.status {
        delivery::Status::Pending => "An attempt is under way, or about to be made.",
        delivery::Status::Delivered => "The event was delivered.",
        delivery::Status::Failed => "The last attempt failed; a retry is scheduled.",
        delivery::Status::Exhausted => {
            "Every attempt failed; the delivery is a dead letter and can be replayed."
        }
    }
}

fn explain_by_cursor(webhook: &Webhook, event: EventId) -> (bool, String) {
    let (matches, reason) = if event <= webhook.starts_after {
        (false, "The event was published before the webhook started.")
    } else if event <= webhook.cursor {
        (false, "The webhook's filters or its client's rights left the event out at the time.")
    } else if webhook.is_active() {
        (true, "The event is waiting for its first attempt.")
    } else {
        (true, "The webhook is paused; the event will be sent when it resumes.")
    };
    (matches, reason.to_owned())
}

/// The age of the oldest event that waits for its first attempt.
pub async fn lag(history: &History, access: &AccessCache, webhook: &Webhook) -> Result<TimeDelta> {
    let Some(grant) = access.client_grant_if_resumed(webhook.client_id) else {
        return Ok(TimeDelta::zero());
    };
    let feeds = [webhook.feed()];
    let admits = |route: &_| webhook.filter.admits(route);
    let query = |start| replay::Query { start, limit: Limit::ONE, feeds: &feeds, admits: &admits };
    let mut start = Start::Since(webhook.cursor);
    let mut oldest = webhook.cursor;
    for _ in 0..MAX_LAG_PAGES {
        match replay::page(history, &grant, query(start)).await {
            Err(Error::CursorExpired { .. }) => start = Start::Oldest,
            Err(error) => return Err(error),
            Ok(page) if page.events.is_empty() && !page.has_more => return Ok(TimeDelta::zero()),
            Ok(page) => {
                oldest = page.events.first().map_or(page.resume_cursor, |event| event.id);
                if !page.events.is_empty() {
                    break;
                }
                start = Start::Since(oldest);
            }
        }
    }
    Ok(oldest.age())
}
