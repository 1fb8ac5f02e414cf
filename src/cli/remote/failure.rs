//! How a call to the gateway fails, and whether it is worth making again.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::terminal::{printable, root_cause};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("could not reach the gateway at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    /// The gateway may or may not have acted on the request.
    #[error("lost the connection to the gateway: {0}")]
    Disconnected(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the answer is not a Feedgate gateway's; check --url ({0})")]
    UnexpectedReply(#[from] serde_json::Error),
}

impl Failure {
    pub fn unreachable(url: &Url, error: &dyn std::error::Error) -> Self {
        Self::Unreachable { url: url.origin().ascii_serialization(), cause: root_cause(error) }
    }

    pub fn of_request(error: reqwest::Error) -> Self {
        match error.url().filter(|_| error.is_connect()) {
            Some(url) => Self::unreachable(url, &error),
            None => Self::Disconnected(root_cause(&error)),
        }
    }

    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::Disconnected(_) => true,
            Self::Refused(refusal) => refusal.is_transient(),
            Self::UnexpectedReply(_) => false,
        }
    }

    pub fn is_unauthenticated(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.code == "unauthenticated")
    }

    /// Whether it is certain that the request changed nothing.
    pub fn had_no_effect(&self) -> bool {
        match self {
            Self::Unreachable { .. } => true,
            Self::Refused(refusal) => !refusal.status.is_server_error(),
            Self::Disconnected(_) | Self::UnexpectedReply(_) => false,
        }
    }

    pub fn retry_after(&self) -> Duration {
        if let Self::Refused(refusal) = self { refusal.retry_after } else { Duration::ZERO }
    }
}

/// An error that the gateway, or a proxy in front of it, answered with.
#[derive(Debug, thiserror::Error)]
#[error("{} ({})", printable(detail), printable(code))]
pub struct Refusal {
    pub code: String,
    pub detail: String,
    /// Which event of a batch was refused, from 0. `detail` does not mention it.
    pub index: Option<usize>,
    status: StatusCode,
    retry_after: Duration,
}

impl Refusal {
    /// For a refusal that did not come as an HTTP status.
    pub fn new(code: &str, detail: String) -> Self {
        Self {
            code: code.to_owned(),
            detail,
            index: None,
            status: StatusCode::OK,
            retry_after: Duration::ZERO,
        }
    }

    /// For an answer that says no more than its status does.
    pub fn of_status(status: StatusCode, detail: String) -> Self {
        Self { status, ..Self::new(&status.to_string(), detail) }
    }

    /// Reads an error in the shape of REST, OAuth or GraphQL.
    pub async fn of_response(response: Response) -> Self {
        let status = response.status();
        let path = response.url().path().to_owned();
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body: Value = response.json().await.unwrap_or_default();

        let shape = |code: &str, detail: &str| {
            Some(Self::new(body[code].as_str()?, body[detail].as_str()?.to_owned()))
        };
        let refusal = Self::of_list_item(&body["error"])
            .or_else(|| shape("code", "detail"))
            .or_else(|| shape("error", "error_description"))
            .or_else(|| Self::of_graphql(&body["errors"]))
            .unwrap_or_else(|| Self::of_status(status, format!("POST {path} failed")));
        Self { status, retry_after: Duration::from_secs(seconds.unwrap_or(0)), ..refusal }
    }

    /// Reads a REST error that is about one item of a list.
    fn of_list_item(error: &Value) -> Option<Self> {
        let index = usize::try_from(error["index"].as_u64()?).ok();
        let cause = error["cause"].as_str()?;
        let detail = match error["field"].as_str() {
            Some(field) => format!("{field}: {cause}"),
            None => cause.to_owned(),
        };
        Some(Self { index, ..Self::new(error["code"].as_str()?, detail) })
    }

    /// Reads the first of a list of GraphQL errors.
    pub fn of_graphql(errors: &Value) -> Option<Self> {
        let mut detail = errors[0]["message"].as_str()?.to_owned();
        let extensions = &errors[0]["extensions"];
        if let Some(cursor) = extensions["oldestAvailableCursor"].as_str() {
            detail += &format!(" To go on from the oldest event kept, use --since {cursor}");
        }
        Some(Self::new(extensions["code"].as_str().unwrap_or("error"), detail))
    }

    fn is_transient(&self) -> bool {
        self.status.is_server_error()
            || self.status == StatusCode::TOO_MANY_REQUESTS
            || matches!(self.code.as_str(), "unavailable" | "rate_limited")
    }
}
