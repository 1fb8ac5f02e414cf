//! Sends one HTTP request to a webhook's endpoint, with limits on the time and size of the response.
//! It follows no redirect and uses no proxy.

use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{ACCEPT, HeaderMap, HeaderValue, RETRY_AFTER, USER_AGENT};
use hyper::{Method, Request, Response, Uri};
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use quick_cache::sync::Cache;
use tokio::time::{Instant, timeout_at};

use super::connector::{self, Connector};
use super::outcome::Outcome;
use super::request_errors;
use super::resolver::{self, Resolver};
use crate::infra::budget::{Budget, Owner};
use crate::limits;
use crate::webhook::AddressGuard;

pub const AGENT: &str = concat!("feedgate/", env!("CARGO_PKG_VERSION"));

/// If the timeout is noticed this much too late, the node was not running, and may have missed the answer.
const FROZEN_AFTER: Duration = Duration::from_secs(1);
/// The status decides the outcome, so a slow body is not waited for.
const BODY_TIMEOUT: Duration = Duration::from_millis(500);
/// A body up to this size is read to its end, which keeps the connection usable.
const MAX_BODY_BYTES: usize = 64 * 1024;
const KEPT_CHARS: usize = 256;
/// A header's value that starts among the kept characters is read whole, so that it can be redacted.
const KEPT_BYTES: usize = KEPT_CHARS * char::MAX_LEN_UTF8 + limits::WEBHOOK_HEADER_BYTES.max;
/// How long an idle connection is kept. Many servers close theirs after 5 s, so this is shorter.
pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(4);
const MAX_RESPONSE_HEADERS: usize = 1000;
/// An HTTP/2 connection is shared, so a timeout does not close it. It is closed if it ignores a ping for this long.
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const REMEMBERED_HOSTS: usize = 20_000;
/// The time at which a host last answered is updated only this often.
const ANSWER_TIME_PRECISION: Duration = Duration::from_secs(1);
/// A shorter word of a header's value is no secret, and could occur in an answer by chance.
const MIN_SECRET_CHARS: usize = 4;

pub struct HttpClient {
    pooled: Client<Connector, Full<Bytes>>,
    /// It opens a new connection for each request.
    unpooled: Client<Connector, Full<Bytes>>,
    /// When each host and port last answered. Webhooks with the same ones share its kept connections.
    answered_at: Cache<String, Instant>,
    pub(super) guard: AddressGuard,
}

pub(super) struct SignedRequest {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub may_keep_connection: bool,
}

/// The node itself could not make a request, or wait for its answer. That is not held against the delivery.
pub(super) struct NodeFault(pub String);

impl SignedRequest {
    fn to_http(&self) -> Request<Full<Bytes>> {
        let mut request = Request::new(Full::new(self.body.clone()));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.headers.clone();
        for (name, default) in [(USER_AGENT, AGENT), (ACCEPT, "*/*")] {
            request.headers_mut().entry(name).or_insert(HeaderValue::from_static(default));
        }
        request
    }
}

impl HttpClient {
    pub fn new(
        guard: AddressGuard,
        lookups: Budget,
        ca_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let connector = connector::new(Resolver::new(guard.clone(), lookups), ca_file)?;
        let mut builder = Client::builder(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(KEEP_ALIVE)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_max_headers(MAX_RESPONSE_HEADERS)
            .http2_keep_alive_interval(PING_TIMEOUT)
            .http2_keep_alive_timeout(PING_TIMEOUT);
        Ok(Self {
            pooled: builder.build(connector.clone()),
            unpooled: builder.pool_max_idle_per_host(0).build(connector),
            answered_at: Cache::new(REMEMBERED_HOSTS),
            guard,
        })
    }

    pub(super) async fn post(
        &self,
        owner: Owner,
        request: SignedRequest,
    ) -> Result<Outcome, NodeFault> {
        let deadline = Instant::now() + limits::ATTEMPT_TIMEOUT;
        match timeout_at(deadline, resolver::OWNER.scope(owner, self.send(&request))).await {
            Ok(Ok(response)) => {
                let deadline = deadline.min(Instant::now() + BODY_TIMEOUT);
                Ok(read_outcome(response, &request.headers, deadline).await)
            }
            Ok(Err(error)) if request_errors::is_lack_of_resources(&error) => {
                Err(NodeFault(request_errors::describe(&error)))
            }
            Ok(Err(error)) => Ok(match request_errors::status_of_malformed_response(&error) {
                Some(status) => Outcome::Answered { status, body: None, retry_after: None },
                None => Outcome::NoAnswer(storable_excerpt(&request_errors::describe(&error))),
            }),
            Err(_) if deadline.elapsed() > FROZEN_AFTER => {
                Err(NodeFault("the node was frozen".into()))
            }
            Err(_) => Ok(Outcome::NoAnswer("timed out: no response within 10 s".into())),
        }
    }

    /// An endpoint may close a kept connection just as it is used. That does not count as an attempt, and the
    /// request is sent once more on a new connection.
    async fn send(&self, request: &SignedRequest) -> Result<Response<Incoming>, Error> {
        if !request.may_keep_connection {
            return self.unpooled.request(request.to_http()).await;
        }
        let host = request.uri.authority().map_or("", |authority| authority.as_str());
        let answer = self.pooled.request(request.to_http()).await;
        let has_answered_within =
            |period| self.answered_at.get(host).is_some_and(|at| at.elapsed() < period);
        match answer {
            Ok(_) if !has_answered_within(ANSWER_TIME_PRECISION) => {
                self.answered_at.insert(host.to_owned(), Instant::now());
            }
            Err(ref error)
                if request_errors::is_closed_connection(error)
                    && has_answered_within(KEEP_ALIVE + ANSWER_TIME_PRECISION + BODY_TIMEOUT) =>
            {
                return self.unpooled.request(request.to_http()).await;
            }
            _ => {}
        }
        answer
    }
}

async fn read_outcome(
    mut response: Response<Incoming>,
    sent_headers: &HeaderMap,
    deadline: Instant,
) -> Outcome {
    let mut kept = Vec::new();
    let mut bytes_read = 0;
    while bytes_read < MAX_BODY_BYTES
        && let Ok(Some(Ok(frame))) = timeout_at(deadline, response.body_mut().frame()).await
    {
        let chunk = frame.into_data().unwrap_or_default();
        bytes_read += chunk.len();
        kept.extend(chunk.iter().take(KEPT_BYTES - kept.len()));
    }
    let excerpt = || storable_excerpt(&redact(String::from_utf8_lossy(&kept).into(), sent_headers));
    Outcome::Answered {
        status: response.status().as_u16(),
        body: (!kept.is_empty()).then(excerpt),
        retry_after: response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| parse_retry_after(value.to_str().ok()?)),
    }
}

/// An endpoint may quote a custom header, as in "invalid token abc", and its answer is shown to callers.
fn redact(mut text: String, sent_headers: &HeaderMap) -> String {
    let secrets = sent_headers.values().filter(|value| value.is_sensitive());
    for word in secrets.filter_map(|value| value.to_str().ok()).flat_map(str::split_whitespace) {
        if word.len() >= MIN_SECRET_CHARS {
            text = text.replace(word, &"*".repeat(word.len()));
        }
    }
    text
}

/// Shortens `text` for storage, and replaces NUL characters, which Postgres refuses.
fn storable_excerpt(text: &str) -> String {
    text.chars()
        .take(KEPT_CHARS)
        .map(|c| if c == '\0' { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

/// The header holds either a number of seconds or an HTTP date.
fn parse_retry_after(text: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

#[cfg(test)]
mod tests {
    use chrono::{TimeDelta, Utc};

    use super::*;

    #[test]
    fn retry_after_is_read_as_seconds_and_in_all_three_date_forms() {
        let at = Utc::now() + TimeDelta::seconds(600);
        let forms = ["%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y"];
        for text in forms.map(|form| at.format(form).to_string()).into_iter().chain(["599".into()])
        {
            let seconds = parse_retry_after(&text).map(|wait| wait.as_secs());
            assert!(matches!(seconds, Some(590..=600)), "{text}: {seconds:?}");
        }
        assert_eq!(parse_retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), None);
    }
}
