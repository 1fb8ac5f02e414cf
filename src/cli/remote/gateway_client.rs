//! HTTP calls to the gateway, with a token that is kept fresh and retries that are safe.

use std::time::Duration;

use anyhow::bail;
use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::backoff::Backoff;
use super::failure::{Failure, Refusal};
use crate::infra::loopback::is_loopback;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// These retries take about a minute in all, which is enough for a restart or a failover.
const MAX_RETRIES: u32 = 15;

#[derive(clap::Args)]
#[group(id = "connection")]
#[command(next_help_heading = "Connection")]
pub struct Args {
    /// The gateway's address
    #[arg(long, global = true, env = "FEEDGATE_URL", default_value = "http://127.0.0.1:4000")]
    #[arg(value_parser = http_url)]
    url: Url,
    /// An access token, used in place of the client's credentials
    #[arg(long, global = true, env = "FEEDGATE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// With its secret, gets tokens and renews them as they expire
    #[arg(long, global = true, env = "FEEDGATE_CLIENT_ID", value_name = "ID")]
    client_id: Option<String>,
    /// That client's secret
    #[arg(long, global = true, env = "FEEDGATE_CLIENT_SECRET", value_name = "SECRET")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    client_secret: Option<String>,
}

impl Args {
    /// Reverses the usual order, in which a token wins over client credentials.
    pub fn preferring_client(mut self) -> Self {
        if non_empty(&self.client_id).is_some() && non_empty(&self.client_secret).is_some() {
            self.token = None;
        }
        self
    }
}

/// An exported but empty variable counts as unset.
fn non_empty(value: &Option<String>) -> Option<String> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

pub fn http_url(text: &str) -> Result<Url, String> {
    if !["http://", "https://"].iter().any(|scheme| text.to_lowercase().starts_with(scheme)) {
        return Err("must begin with http:// or https://".into());
    }
    Url::parse(text).map_err(|cause| cause.to_string())
}

#[derive(Clone)]
enum Credentials {
    Token(String),
    Client { id: String, secret: String, token: Option<String> },
}

#[derive(Clone)]
pub struct GatewayClient {
    http: Client,
    url: Url,
    credentials: Credentials,
    /// Until the gateway has answered once, a failure to connect is taken for a wrong address and is not
    /// retried.
    has_answered: bool,
}

impl GatewayClient {
    pub fn new(args: Args) -> anyhow::Result<Self> {
        let credentials = match [&args.token, &args.client_id, &args.client_secret].map(non_empty) {
            [Some(token), ..] if token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Credentials::Token(token)
            }
            [Some(_), ..] => bail!("the token must be one word, without \"Bearer\" before it"),
            [None, Some(id), Some(secret)] => Credentials::Client { id, secret, token: None },
            [None, ..] => bail!(
                "no credentials: set FEEDGATE_CLIENT_ID and FEEDGATE_CLIENT_SECRET \
                 (`feedgate dev` prints them), or FEEDGATE_TOKEN"
            ),
        };
        let http = Client::builder()
            .user_agent(concat!("feedgate-cli/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(CALL_TIMEOUT);
        let http = if is_loopback(&args.url) { http.no_proxy() } else { http }.build()?;
        Ok(Self { http, url: args.url, credentials, has_answered: false })
    }

    /// The URL of `path` on the gateway. It keeps any path prefix of `--url`, which a proxy may need.
    pub fn endpoint(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        url.set_fragment(None);
        url
    }

    pub fn can_renew_token(&self) -> bool {
        matches!(self.credentials, Credentials::Client { .. })
    }

    /// Makes the next call get a new token, if there are credentials to get one with.
    pub fn forget_token(&mut self) {
        if let Credentials::Client { token, .. } = &mut self.credentials {
            *token = None;
        }
    }

    /// The current token, or else a new one that is limited to `scope`. Makes a single attempt.
    pub async fn token(&mut self, scope: Option<&str>) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
        }

        let request = self.http.post(self.endpoint("/o/token/"));
        match &mut self.credentials {
            Credentials::Token(token) | Credentials::Client { token: Some(token), .. } => {
                Ok(token.clone())
            }
            Credentials::Client { id, secret, token } => {
                let mut form = vec![("grant_type", "client_credentials")];
                form.extend([("client_id", id.as_str()), ("client_secret", secret)]);
                form.extend(scope.map(|scope| ("scope", scope)));
                let granted: Granted = send(request.form(&form)).await?;
                self.has_answered = true;
                Ok(token.insert(granted.access_token).clone())
            }
        }
    }

    /// Posts JSON once. The gateway acts at most once on all the requests that share a `key`.
    pub async fn post<T: DeserializeOwned>(
        &mut self,
        path: &str,
        body: Bytes,
        key: Option<uuid::Uuid>,
    ) -> Result<T, Failure> {
        let mut request = self.http.post(self.endpoint(path)).bearer_auth(self.token(None).await?);
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key.to_string());
        }
        let answer = send(request.header(CONTENT_TYPE, "application/json").body(body)).await;
        self.has_answered |= !matches!(answer, Err(Failure::Unreachable { .. }));
        answer
    }

    /// Runs an operation that does no harm when repeated, and returns its `data`.
    pub async fn graphql<T: DeserializeOwned>(
        &mut self,
        query: &str,
        variables: Value,
    ) -> Result<T, Failure> {
        let body = Bytes::from(json!({ "query": query, "variables": variables }).to_string());
        let attempt = async |gateway: &mut Self| {
            let answer: Value = gateway.post("/graphql", body.clone(), None).await?;
            match Refusal::of_graphql(&answer["errors"]) {
                Some(refusal) => Err(refusal.into()),
                None => Ok(T::deserialize(&answer["data"])?),
            }
        };
        self.retrying(attempt, |notice| eprintln!("{notice}")).await
    }

    /// Retries `attempt` after transient failures. If the token is refused, it retries once with a new
    /// token.
    pub async fn retrying<T>(
        &mut self,
        mut attempt: impl AsyncFnMut(&mut Self) -> Result<T, Failure>,
        announce: impl Fn(String),
    ) -> Result<T, Failure> {
        let mut backoff = Backoff::default();
        let mut may_renew = self.can_renew_token();
        loop {
            let failure = match attempt(self).await {
                Ok(answer) => return Ok(answer),
                Err(failure @ Failure::Unreachable { .. }) if !self.has_answered => {
                    return Err(failure);
                }
                Err(failure) => failure,
            };
            if failure.is_unauthenticated() && may_renew {
                may_renew = false;
                self.forget_token();
            } else if failure.is_transient() && backoff.failures() < MAX_RETRIES {
                let wait = backoff.next_wait().max(failure.retry_after());
                announce(format!("{failure}; trying again in {:.1} s", wait.as_secs_f32()));
                tokio::time::sleep(wait).await;
            } else {
                return Err(failure);
            }
        }
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    let response = request.send().await.map_err(Failure::of_request)?;
    if !response.status().is_success() {
        return Err(Refusal::of_response(response).await.into());
    }
    Ok(serde_json::from_slice(&response.bytes().await.map_err(Failure::of_request)?)?)
}
