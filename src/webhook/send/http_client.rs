//! Sends one HTTP request to a webhook's endpoint, with limits on the time and size of the response.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use bytes::Bytes;
use quick_cache::sync::Cache;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, Response, redirect, retry};
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

use super::outcome::Outcome;
use super::request_errors;
use super::resolver::{self, Resolver};
use crate::infra::budget::{Budget, Owner};
use crate::limits;
use crate::webhook::AddressGuard;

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
const REMEMBERED_ORIGINS: usize = 20_000;
/// The time at which an origin last answered is updated only this often.
const ORIGIN_TIME_PRECISION: Duration = Duration::from_secs(1);
/// A shorter word of a header's value is no secret, and could occur in an answer by chance.
const MIN_SECRET_CHARS: usize = 4;

pub struct HttpClient {
    pooled: Client,
    /// It opens a new connection for each request.
    unpooled: Client,
    /// When each origin last answered. Webhooks with the same origin share its kept connections.
    answered_at: Cache<String, Instant>,
    pub(super) guard: AddressGuard,
}

pub(super) struct SignedRequest {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub may_keep_connection: bool,
}

/// The node itself could not make a request, or wait for its answer. That is not held against the delivery.
pub(super) struct NodeFault(pub String);

/// The client settings for requests to an endpoint. `feedgate listen` uses them too.
pub fn client_builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("feedgate/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate()
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_RESPONSE_HEADERS)
        .http2_keep_alive_interval(PING_TIMEOUT)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .pool_idle_timeout(KEEP_ALIVE)
}

impl HttpClient {
    pub fn new(
        guard: AddressGuard,
        lookups: Budget,
        ca_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let read_roots = |path: &Path| -> anyhow::Result<_> {
            let roots = Certificate::from_pem_bundle(&std::fs::read(path)?)?;
            anyhow::ensure!(!roots.is_empty(), "it holds no PEM certificate");
            Ok(roots)
        };
        let roots = ca_file
            .map(read_roots)
            .transpose()
            .context("could not read FEEDGATE_WEBHOOK_CA_FILE")?;
        let resolver = Arc::new(Resolver::new(guard.clone(), lookups));
        let build = |builder: ClientBuilder| {
            builder
                .dns_resolver(resolver.clone())
                .tls_certs_merge(roots.clone().unwrap_or_default())
                .build()
                .context("could not set up TLS for webhooks; are CA certificates installed?")
        };
        Ok(Self {
            pooled: build(client_builder())?,
            unpooled: build(client_builder().pool_max_idle_per_host(0))?,
            answered_at: Cache::new(REMEMBERED_ORIGINS),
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
            Ok(Err(error)) => {
                Ok(Outcome::NoAnswer(storable_excerpt(&request_errors::describe(&error))))
            }
            Err(_) if deadline.elapsed() > FROZEN_AFTER => {
                Err(NodeFault("the node was frozen".into()))
            }
            Err(_) => Ok(Outcome::NoAnswer("timed out: no response within 10 s".into())),
        }
    }

    /// An endpoint may close a kept connection just as it is used. That does not count as an attempt, and the
    /// request is sent once more on a new connection.
    async fn send(&self, request: &SignedRequest) -> reqwest::Result<Response> {
        let SignedRequest { url, headers, body, may_keep_connection } = request;
        let send_with = |client: &Client| {
            client.post(url.clone()).headers(headers.clone()).body(body.clone()).send()
        };
        if !may_keep_connection {
            return send_with(&self.unpooled).await;
        }
        let origin = &url[..Position::BeforePath];
        let answer = send_with(&self.pooled).await;
        let has_answered_within =
            |period| self.answered_at.get(origin).is_some_and(|at| at.elapsed() < period);
        match answer {
            Ok(_) if !has_answered_within(ORIGIN_TIME_PRECISION) => {
                self.answered_at.insert(origin.to_owned(), Instant::now());
            }
            Err(ref error)
                if request_errors::is_closed_connection(error)
                    && has_answered_within(KEEP_ALIVE + ORIGIN_TIME_PRECISION + BODY_TIMEOUT) =>
            {
                return Box::pin(send_with(&self.unpooled)).await;
            }
            _ => {}
        }
        answer
    }
}

async fn read_outcome(
    mut response: Response,
    sent_headers: &HeaderMap,
    deadline: Instant,
) -> Outcome {
    let mut kept = Vec::new();
    let mut bytes_read = 0;
    while bytes_read < MAX_BODY_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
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
