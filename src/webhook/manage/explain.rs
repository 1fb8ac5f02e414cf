//! Explains why an event was or was not sent to a webhook.

use uuid::Uuid;

use super::list_deliveries::{DeliveryQuery, DeliveryStart};
use super::webhooks::Webhooks;
use crate::access::WhyHidden;
use crate::event::{Event, EventId};
use crate::infra::error::{Error, Result};
use crate::log::remove_expired;
use crate::replay::{self, PageSize};
use crate::webhook::delivery::{Delivery, Status};
use crate::webhook::order_key::BULK_QUEUE;
use crate::webhook::{Health, Webhook};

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
            let reason = describe(&delivery, &webhook);
            return Ok(Explanation { matches: true, reason, delivery: Some(delivery) });
        }
        let Some((event, _)) = replay::find(self.history, self.budget.owner, event_id).await?
        else {
            return self.explain_missing(event_id, &webhook).await;
        };
        let grant = self.access.client_grant(webhook.client_id)?;
        match grant.check_visibility(&event.route) {
            // The client is told what it lacks, and nothing of the event itself.
            Err(WhyHidden::Scopes) if grant.check_limits(&event.route).is_ok() => {
                Ok(Explanation::left_out(format!("The event is not sent: {}.", WhyHidden::Scopes)))
            }
            Ok(()) if self.caller.sees(&event.route) => Ok(explain_visible(&event, &webhook)),
            _ => Err(Error::NotFound("event")),
        }
    }

    /// This goes by the id alone, so it tells no one whether such an event ever existed.
    async fn explain_missing(self, id: EventId, webhook: &Webhook) -> Result<Explanation> {
        let removed_to =
            remove_expired::oldest_cursor(&mut *self.session.connection().await?).await?;
        if id > removed_to || id <= webhook.starts_after {
            return Err(Error::NotFound("event"));
        }
        let was_missed = id > webhook.cursor
            || webhook.missed_events_before.is_some_and(|before| id.time() < before);
        Ok(Explanation::left_out(if was_missed {
            "The event has expired. The webhook was paused or behind, so it missed events of that age."
        } else {
            "The event has expired, and any record of its delivery has been removed with it."
        }))
    }
}

impl Explanation {
    fn left_out(reason: impl Into<String>) -> Self {
        Self { matches: false, reason: reason.into(), delivery: None }
    }
}

/// For an event that has no delivery.
fn explain_visible(event: &Event, webhook: &Webhook) -> Explanation {
    if event.id <= webhook.starts_after {
        return Explanation::left_out("The event was published before the webhook started.");
    }
    let is_passed = event.id <= webhook.cursor;
    let was_edited_since =
        webhook.version > 1 && webhook.filter_changed_at.is_some_and(|at| event.id.time() <= at);
    match webhook.filter.mismatch(event) {
        _ if is_passed && was_edited_since => Explanation::left_out(
            "The filters or the client's rights left the event out at the time. The webhook has been edited since.",
        ),
        Some(list) => {
            Explanation::left_out(format!("The event does not match the webhook's {list} filter."))
        }
        None if is_passed => {
            Explanation::left_out("The client's rights left the event out at the time.")
        }
        None => {
            let reason =
                format!("The event is waiting for its first attempt.{}", why_it_waits(webhook));
            Explanation { matches: true, reason, delivery: None }
        }
    }
}

fn describe(delivery: &Delivery, webhook: &Webhook) -> String {
    let is_queued = delivery.next_attempt_at.is_none();
    let state = match (delivery.status, delivery.queue_key) {
        (Status::Delivered, _) => return "The event was delivered.".into(),
        (Status::Exhausted, _) => {
            return "Every attempt failed; the delivery is a dead letter and can be replayed."
                .into();
        }
        (Status::Dismissed, _) => {
            return "Every attempt failed, and the dead letter was dismissed. It can still be replayed.".into();
        }
        (Status::Failed, _) => "The last attempt failed; a retry is scheduled.",
        (Status::Pending, Some(BULK_QUEUE)) => {
            "The event is queued to be sent again, behind live events."
        }
        (Status::Pending, Some(_)) if is_queued => {
            "The event is waiting for an earlier one with the same order key."
        }
        (Status::Pending, _) => "An attempt is under way, or about to be made.",
    };
    // Pings and redeliveries are sent even while the webhook is paused.
    let is_ping = delivery.id == Uuid::from(delivery.event_id);
    let is_redelivery = delivery.attempt_count > 0 || delivery.queue_key == Some(BULK_QUEUE);
    let ignores_pause = delivery.status == Status::Pending && (is_ping || is_redelivery);
    if ignores_pause && !webhook.is_active() {
        return state.into();
    }
    format!("{state}{}", why_it_waits(webhook))
}

fn why_it_waits(webhook: &Webhook) -> &'static str {
    match webhook.health() {
        Health::Paused => " The webhook is paused, so it is not sent until the webhook resumes.",
        Health::Held => {
            " The webhook is held, because its endpoint is down or has asked for a wait."
        }
        Health::Healthy | Health::Failing => "",
    }
}
