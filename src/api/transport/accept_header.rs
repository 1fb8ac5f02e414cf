//! Content negotiation.

use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::Response;

use super::stream_format::StreamFormat;
use crate::api::body;

pub(super) const JSON: &str = "application/json; charset=utf-8";
pub(super) const GRAPHQL_JSON: &str = "application/graphql-response+json; charset=utf-8";

/// The response formats that the client's `Accept` header allows.
#[derive(Clone, Copy)]
pub(super) struct Accepts {
    pub json: Option<&'static str>,
    pub stream: Option<StreamFormat>,
}

impl Accepts {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut accepts = Self { json: None, stream: None };
        let mut best_quality = 0.0;
        let accept = headers
            .get(ACCEPT)
            .and_then(|value| value.to_str().ok())
            .filter(|value| !value.is_empty());
        for range in accept.unwrap_or("*/*").split(',') {
            let quality = range
                .split(';')
                .find_map(|parameter| parameter.trim().strip_prefix("q=")?.parse().ok());
            let quality: f32 = quality.unwrap_or(1.0);
            let is =
                |media_type: &str| quality > 0.0 && essence(range).eq_ignore_ascii_case(media_type);
            if is("text/event-stream") {
                accepts.stream = Some(StreamFormat::EventStream);
            } else if is("multipart/mixed") {
                accepts.stream.get_or_insert(StreamFormat::Multipart);
            } else if is("application/graphql-response+json") && quality > best_quality {
                accepts.json = Some(GRAPHQL_JSON);
                best_quality = quality;
            } else if ["application/json", "application/*", "*/*"].into_iter().any(is)
                && quality > best_quality
            {
                accepts.json = Some(JSON);
                best_quality = quality;
            }
        }
        accepts
    }

    /// Wraps a successful result in a stream of one message, if the client accepts only streams.
    pub async fn deliver(self, response: Response) -> Response {
        match (self.json, self.stream) {
            (None, Some(format)) if response.status().is_success() => {
                format.single(&body::of_reply(response.into_body()).await)
            }
            _ => response,
        }
    }
}

/// A media type without its parameters.
pub(super) fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}
