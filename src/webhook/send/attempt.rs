//! One attempt: its request, and what its outcome means for the delivery.

use std::time::Duration;

use chrono::{DateTime, Utc};
use compact_str::CompactString;
use tokio::time::Instant;
use url::Url;
use uuid::Uuid;

use super::context::SenderContext;
use super::http_client::{HttpClient, NodeFault, Outcome, SignedRequest};
use super::job::{Content, Job};
use super::recorder::Record;
use crate::access::Grant;
use crate::event::EventId;
use crate::infra::budget::Reservation;
use crate::infra::error::Result;
use crate::infra::metrics::METRICS;
use crate::webhook::delivery::{Attempt, Status};
use crate::webhook::{Signer, Webhook, retry_policy};

const GONE: u16 = 410;

/// Where a webhook's requests go and how they are signed, or why none can be made.
pub(super) struct Target(Result<(Url, Signer), String>);

/// An attempt that the node could not make. It does not count, and is made again under the same number.
pub(super) struct NotMade {
    pub delivery_id: Uuid,
    pub cause: String,
}

/// It no longer holds the event, so a worker that is slow to collect it holds no memory.
pub(super) struct Finished {
    delivery_id: Uuid,
    event_id: EventId,
    event_type: CompactString,
    number: i32,
    is_last_chance: bool,
    /// The webhook's version when the attempt started.
    pub version: i32,
    at: DateTime<Utc>,
    took: Duration,
    outcome: Outcome,
}

impl Target {
    /// Checks the URL again, because this node's address guard may be stricter than that of the node which
    /// accepted the URL.
    pub fn new(context: &SenderContext, webhook: &Webhook) -> Self {
        let url =
            context.http.guard.check(&webhook.url).map_err(|error| format!("blocked: {error}"));
        let signer =
            webhook.signer(&context.cipher).ok_or("the secret cannot be decrypted; rotate it");
        Self(url.and_then(|url| Ok((url, signer?))))
    }

    /// The request for `job` under the client's grant as it is now.
    pub fn request(
        &self,
        job: &Job,
        grant: &Grant,
        may_reuse_connection: bool,
    ) -> Result<SignedRequest, String> {
        let (url, signer) = self.0.as_ref().map_err(String::clone)?;
        if let Content::Event(event) = &job.content {
            grant.check_visibility(&event.route).map_err(|hidden| format!("not sent: {hidden}"))?;
        }
        let body = grant.format_envelope(job.content.envelope()).into_owned();
        let headers =
            signer.headers(job.event_id, job.event_type(), job.number as u32, body.as_bytes());
        Ok(SignedRequest { url: url.clone(), headers, body: body.into(), may_reuse_connection })
    }
}

/// `turn` is the webhook's right to have one more request in flight.
pub(super) async fn make(
    http: HttpClient,
    job: Job,
    version: i32,
    request: Result<SignedRequest, String>,
    turn: Reservation,
) -> Result<Finished, NotMade> {
    let Job { delivery_id, event_id, number, is_last_chance, .. } = job;
    let at = Utc::now();
    let began = Instant::now();
    let outcome = match request {
        Ok(request) => http.post(turn.owner(), request).await,
        Err(reason) => Ok(Outcome::Failed(reason)),
    };
    Ok(Finished {
        outcome: outcome.map_err(|NodeFault(cause)| NotMade { delivery_id, cause })?,
        delivery_id,
        event_id,
        event_type: job.event_type().into(),
        number,
        is_last_chance,
        version,
        at,
        took: began.elapsed(),
    })
}

impl Finished {
    pub fn was_answered(&self) -> bool {
        matches!(self.outcome, Outcome::Answered { .. })
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.outcome, Outcome::Answered { status: GONE, .. })
    }

    pub fn into_record(self, webhook: &Webhook) -> Record {
        let is_final = self.is_gone() || self.is_last_chance;
        let Self { delivery_id, event_id, event_type, number, at, took, outcome, .. } = self;
        let (response_status, response_body, retry_after, error) = match outcome {
            Outcome::Answered { status, body, retry_after } => {
                (Some(status), body, retry_after, None)
            }
            Outcome::Failed(error) => (None, None, None, Some(error)),
        };
        let wait =
            retry_policy::wait(&webhook.retry_schedule, number, retry_after, fastrand::f64());
        let (status, next_attempt_at, label) = match (response_status, wait) {
            (Some(200..300), _) => (Status::Delivered, None, "delivered"),
            (_, Some(wait)) if !is_final => (Status::Failed, Some(Utc::now() + wait), "failed"),
            _ => (Status::Exhausted, None, "exhausted"),
        };
        METRICS.webhook_attempts.get_or_create(&[("outcome", label)]).inc();
        if status != Status::Delivered {
            METRICS.organizations.get(&webhook.organization).webhook_failures.add(1);
        }
        let duration_ms = took.as_millis() as i32;
        Record {
            delivery_id,
            webhook_id: webhook.id,
            event_id,
            event_type,
            status,
            next_attempt_at,
            attempt: Some(Attempt {
                number,
                at,
                duration_ms,
                response_status,
                response_body,
                error,
            }),
        }
    }
}
