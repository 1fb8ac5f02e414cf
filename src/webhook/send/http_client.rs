//! Sends one HTTP request to a webhook's endpoint, with limits on the time and size of the response.

use std::error::Error as _;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use bytes::Bytes;
use nix::errno::Errno;
use reqwest::header::{CONNECTION, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, Response, redirect, retry};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::resolver::{self, Resolver};
use crate::infra::budget::{Budget, Owner};
use crate::infra::error::Error;
use crate::limits;
use crate::webhook::AddressGuard;

/// If the timeout is noticed this much too late, the node was not running, and may have missed the answer.
const FROZEN_AFTER: Duration = Duration::from_secs(1);
/// The status decides the outcome, so a slow body is not waited for.
const BODY_TIMEOUT: Duration = Duration::from_millis(500);
/// A body up to this size is read to its end, which keeps the connection usable.
const MAX_BODY_BYTES: usize = 64 * 1024;
const KEPT_CHARS: usize = 256;
/// How long an idle connection is kept. Many servers close theirs after 5 s, so this is shorter.
pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct HttpClient {
    client: Client,
    pub(super) guard: AddressGuard,
}

pub(super) struct SignedRequest {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The endpoint answered a moment ago, so this request probably goes on a kept connection.
    pub may_reuse_connection: bool,
}

impl SignedRequest {
    pub fn close_connection_afterwards(&mut self) {
        self.headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
}

/// The node itself could not make a request, or wait for its answer. That is not held against the delivery.
pub(super) struct NodeFault(pub String);

pub(super) enum Outcome {
    Answered { status: u16, body: Option<String>, retry_after: Option<Duration> },
    Failed(String),
}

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
        .http1_only()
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
        let client = client_builder()
            .dns_resolver(Resolver::new(guard.clone(), lookups))
            .tls_certs_merge(roots.unwrap_or_default())
            .build()
            .context("could not set up TLS for webhooks; are CA certificates installed?")?;
        Ok(Self { client, guard })
    }

    pub(super) async fn post(
        &self,
        owner: Owner,
        request: SignedRequest,
    ) -> Result<Outcome, NodeFault> {
        let deadline = Instant::now() + limits::ATTEMPT_TIMEOUT;
        let SignedRequest { url, headers, body, may_reuse_connection } = request;
        let send =
            |url: Url, headers, body| self.client.post(url).headers(headers).body(body).send();
        let answer = async {
            if may_reuse_connection {
                match send(url.clone(), headers.clone(), body.clone()).await {
                    // The receiver closed the connection just as we used it: that does not count as an attempt.
                    Err(error) if is_stale_connection(&error) => {}
                    answer => return answer,
                }
            }
            send(url, headers, body).await
        };
        match timeout_at(deadline, resolver::OWNER.scope(owner, answer)).await {
            Ok(Ok(response)) => {
                Ok(read_outcome(response, deadline.min(Instant::now() + BODY_TIMEOUT)).await)
            }
            Ok(Err(error)) => {
                let root_cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
                if causes(&error).any(is_lack_of_resources) {
                    return Err(NodeFault(root_cause));
                }
                Ok(Outcome::Failed(storable_excerpt(&root_cause)))
            }
            Err(_) if deadline.elapsed() > FROZEN_AFTER => {
                Err(NodeFault("the node was frozen".into()))
            }
            Err(_) => Ok(Outcome::Failed("timed out: no response within 10 s".into())),
        }
    }
}

/// The node is out of file descriptors, kernel memory or turns to look up a name.
fn is_lack_of_resources(cause: &(dyn std::error::Error + 'static)) -> bool {
    let code = cause.downcast_ref().and_then(std::io::Error::raw_os_error).map(Errno::from_raw);
    matches!(code, Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOBUFS | Errno::ENOMEM))
        || matches!(cause.downcast_ref(), Some(Error::OverBudget(_)))
}

async fn read_outcome(mut response: Response, deadline: Instant) -> Outcome {
    let mut kept = Vec::new();
    let mut bytes_read = 0;
    while bytes_read < MAX_BODY_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        bytes_read += chunk.len();
        kept.extend(chunk.iter().take(KEPT_CHARS * char::MAX_LEN_UTF8 - kept.len()));
    }
    Outcome::Answered {
        status: response.status().as_u16(),
        body: (!kept.is_empty()).then(|| storable_excerpt(&String::from_utf8_lossy(&kept))),
        retry_after: response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| parse_retry_after(value.to_str().ok()?)),
    }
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

/// The error's causes, outermost first. reqwest's own message is left out, because it holds the URL.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}

fn is_stale_connection(error: &reqwest::Error) -> bool {
    !error.is_connect()
        && causes(error).any(|cause| {
            cause.downcast_ref().is_some_and(hyper::Error::is_incomplete_message)
                || cause.downcast_ref().map(std::io::Error::kind)
                    == Some(std::io::ErrorKind::ConnectionReset)
        })
}
