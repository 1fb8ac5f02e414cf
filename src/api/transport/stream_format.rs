//! The framing of server-sent events and of Apollo's multipart subscriptions.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};

use crate::api::graphql::{Errors, ID_MARKER, Wrapping, to_json};
use crate::infra::error::Error;

const PART_START: &str = "\r\ncontent-type: application/json\r\n\r\n";
const PART_END: &str = "\r\n--graphql";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamFormat {
    EventStream,
    Multipart,
}

impl StreamFormat {
    fn wrapping(self) -> Wrapping {
        match self {
            Self::EventStream => Wrapping { before: "event: next\ndata: ".into(), after: "\n\n" },
            Self::Multipart => {
                Wrapping { before: format!("{PART_START}{{\"payload\":"), after: "}\r\n--graphql" }
            }
        }
    }

    pub fn event_wrapping(self) -> Wrapping {
        let id =
            if self == Self::EventStream { format!("id: {}\n", *ID_MARKER) } else { String::new() };
        Wrapping { before: id + &self.wrapping().before, ..self.wrapping() }
    }

    pub fn heartbeat(self) -> String {
        match self {
            Self::EventStream => ":\n\n".into(),
            Self::Multipart => [PART_START, "{}", PART_END].concat(),
        }
    }

    /// Encodes a last result, followed by the marker that says that the stream is complete.
    pub fn conclusion(self, response: &[u8]) -> Vec<u8> {
        let Wrapping { before, after } = self.wrapping();
        let end = if self == Self::EventStream { "event: complete\ndata:\n\n" } else { "--\r\n" };
        [before.as_bytes(), response, after.as_bytes(), end.as_bytes()].concat()
    }

    /// The last bytes of a stream that was interrupted. They must not look like a normal completion,
    /// because the client should reconnect.
    pub fn interruption(self, error: Error) -> Vec<u8> {
        match self {
            Self::EventStream => Vec::new(),
            Self::Multipart => {
                let errors = to_json(&Errors::from(error).errors);
                let start = format!("{PART_START}{{\"payload\":null,\"errors\":");
                [start.as_bytes(), &errors, b"}", PART_END.as_bytes(), b"--\r\n"].concat()
            }
        }
    }

    /// Builds the streaming response. `first` is sent at once, which makes proxies forward the headers.
    pub fn response(
        self,
        first: &[u8],
        rest: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Response {
        let chunks = stream::iter([self.with_preamble(first).into()]).chain(rest);
        self.with_headers(Body::from_stream(chunks.map(Ok::<_, Infallible>)))
    }

    /// Builds a stream that holds one result and then completes.
    pub fn single(self, response: &[u8]) -> Response {
        self.with_headers(self.with_preamble(&self.conclusion(response)).into())
    }

    fn with_preamble(self, first: &[u8]) -> Vec<u8> {
        let preamble = if self == Self::Multipart { PART_END } else { "" };
        [preamble.as_bytes(), first].concat()
    }

    fn with_headers(self, body: Body) -> Response {
        let content_type = match self {
            Self::EventStream => "text/event-stream; charset=utf-8",
            Self::Multipart => "multipart/mixed; boundary=\"graphql\"; subscriptionSpec=\"1.0\"",
        };
        ([(CONTENT_TYPE.as_str(), content_type), ("x-accel-buffering", "no")], body).into_response()
    }
}
