//! Explains why an event was or was not sent to a webhook.

use uuid::Uuid;

use super::list_deliveries::{DeliveryQuery, DeliveryStart};
use super::webhooks::Webhooks;
use crate::access::WhyHidden;
use crate::event::EventId;
use crate::infra::error::{Error, Result};
use crate::replay::{self, PageSize};
use crate::webhook::Webhook;
use crate::webhook::delivery::{self, Delivery};

pub struct Explanation {
    pub matches: bool,
    pub reason: String,
    pub delivery: Option<Delivery>,
}

impl Webhooks<'_> {
    pub async fn explain(self, event_id: EventId, webhook_id: Uuid) -> Result<Explanation> {
        let query = DeliveryQuery {
            webhook_id: Some(webhook_id),
            event_id: Some(event_id),
            status: None,
            start: DeliveryStart::Newest,
            limit: PageSize::ONE,
        };
        // The webhook's cursor is read before its deliveries. They commit together, so if the cursor has
        // passed the event, any delivery of that event is sure to be found.
        let webhook = self.get(webhook_id).await?;
        if let Some(delivery) = self.deliveries(query).await?.deliveries.pop() {
            let reason = describe(&delivery).to_owned();
            return Ok(Explanation { matches: true, reason, delivery: Some(delivery) });
        }
        let event = replay::find(self.history, self.budget.owner, event_id).await?;
        let (event, _) = event.ok_or(Error::NotFound("event"))?;
        let grant = self.access.client_grant(webhook.client_id)?;
        let (matches, reason) = match grant.check_visibility(&event.route) {
            // The client is told what it lacks, and nothing of the event itself.
            Err(WhyHidden::Scopes) if grant.check_limits(&event.route).is_ok() => {
                (false, format!("The event is not sent: {}.", WhyHidden::Scopes))
            }
            Err(_) => return Err(Error::NotFound("event")),
            Ok(()) if !self.caller.sees(&event.route) => return Err(Error::NotFound("event")),
            Ok(()) => match webhook.filter.mismatch(&event) {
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
