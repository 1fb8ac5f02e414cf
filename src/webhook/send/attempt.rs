//! Makes one attempt.

use std::sync::Arc;

use chrono::Utc;
use hyper::{HeaderMap, Uri};
use tokio::time::Instant;
use uuid::Uuid;

use super::context::SenderContext;
use super::http_client::{HttpClient, NodeFault, SignedRequest};
use super::job::{Content, Job};
use super::outcome::{Finished, Outcome};
use crate::access::Grant;
use crate::infra::budget::Reservation;
use crate::webhook::{Signer, Webhook};

/// Where a webhook's requests go and how they are signed, or why none can be made.
pub(super) struct Target(Result<Usable, String>);

struct Usable {
    uri: Uri,
    signer: Signer,
    custom_headers: HeaderMap,
}

/// An attempt that the node could not make. It does not count, and is made again under the same number.
pub(super) struct NotMade {
    pub delivery_id: Uuid,
    pub cause: String,
}

impl Target {
    pub fn new(context: &SenderContext, webhook: &Webhook) -> Self {
        Self(Usable::new(context, webhook))
    }

    /// The request for `job` under the client's grant as it is now, or the outcome if none can be made.
    pub fn request(&self, job: &Job, grant: &Grant) -> Result<SignedRequest, Outcome> {
        let Usable { uri, signer, custom_headers } =
            self.0.as_ref().map_err(|cause| Outcome::NoAnswer(cause.clone()))?;
        if let Content::Event(event) = &job.content {
            let visibility = grant.check_visibility(&event.route);
            visibility.map_err(|hidden| Outcome::Hidden(format!("not sent: {hidden}")))?;
        }
        let body = grant.format_envelope(job.content.envelope()).into_owned();
        let details = &job.details;
        let mut headers = signer.headers(
            details.event_id,
            &details.event_type,
            details.number as u32,
            body.as_bytes(),
        );
        headers.extend(custom_headers.iter().map(|(name, value)| (name.clone(), value.clone())));
        Ok(SignedRequest {
            uri: uri.clone(),
            headers,
            body: body.into(),
            may_keep_connection: true,
        })
    }
}

impl Usable {
    /// Checks the URL again, because this node's address guard may be stricter than that of the node which
    /// accepted the URL.
    fn new(context: &SenderContext, webhook: &Webhook) -> Result<Self, String> {
        let SenderContext { http, cipher, .. } = context;
        let signer = webhook.secrets.signer(cipher, webhook.id);
        let custom_headers = webhook.headers.open(cipher, webhook.id);
        let url = http.guard.check(&webhook.url).map_err(|error| format!("blocked: {error}"))?;
        Ok(Self {
            uri: url
                .as_str()
                .parse()
                .map_err(|error| format!("the URL cannot be used: {error}"))?,
            signer: signer.ok_or("the secret cannot be decrypted; rotate it")?,
            custom_headers: custom_headers
                .ok_or("the headers cannot be decrypted; set them again")?,
        })
    }
}

/// `turn` is the webhook's right to have one more request in flight.
pub(super) async fn make(
    http: Arc<HttpClient>,
    job: Job,
    request: Result<SignedRequest, Outcome>,
    turn: Reservation,
) -> Result<Finished, NotMade> {
    let delivery_id = job.details.delivery_id;
    let at = Utc::now();
    let began = Instant::now();
    let outcome = match request {
        Ok(request) => http.post(turn.owner(), request).await,
        Err(outcome) => Ok(outcome),
    };
    let outcome = outcome.map_err(|NodeFault(cause)| NotMade { delivery_id, cause })?;
    Ok(Finished { delivery_id, at, took: began.elapsed(), outcome })
}
