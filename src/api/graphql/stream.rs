//! Subscriptions as an HTTP response that never ends: server-sent events and Apollo's multipart.

use std::convert::Infallible;
use std::future::poll_fn;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use tokio::time::{Instant, Sleep, sleep};

use super::errors::to_json;
use super::template::ID_MARKER;
use super::{Errors, Operation, Resume, Subscriber, Wrapping};
use crate::api::Api;
use crate::auth::Token;
use crate::error::{Error, Result};
use crate::event::EventId;
use crate::feed::{HEARTBEAT, Interruption, Pass};
use crate::gateway::Call;
use crate::tail::{Progress, Seat, Tail};

const CHUNK_BYTES: usize = 128 * 1024;
const PART_START: &str = "\r\ncontent-type: application/json\r\n\r\n";
const PART_END: &str = "\r\n--graphql";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    EventStream,
    Multipart,
}

impl Format {
    fn wrapping(self) -> Wrapping {
        match self {
            Self::EventStream => Wrapping { before: "event: next\ndata: ".into(), after: "\n\n" },
            Self::Multipart => {
                Wrapping { before: format!("{PART_START}{{\"payload\":"), after: "}\r\n--graphql" }
            }
        }
    }

    fn heartbeat(self) -> String {
        match self {
            Self::EventStream => ":\n\n".into(),
            Self::Multipart => [PART_START, "{}", PART_END].concat(),
        }
    }

    /// One last result, and the word that there will be no more.
    fn conclusion(self, response: &[u8]) -> Vec<u8> {
        let Wrapping { before, after } = self.wrapping();
        let end = if self == Self::EventStream { "event: complete\ndata:\n\n" } else { "--\r\n" };
        [before.as_bytes(), response, after.as_bytes(), end.as_bytes()].concat()
    }

    /// An end that the client should not take for completion, so that it connects again.
    fn interruption(self, error: Error) -> Vec<u8> {
        match self {
            Self::EventStream => Vec::new(),
            Self::Multipart => {
                let errors = to_json(&Errors::from(error).errors);
                let start = format!("{PART_START}{{\"payload\":null,\"errors\":");
                [start.as_bytes(), &errors, b"}", PART_END.as_bytes(), b"--\r\n"].concat()
            }
        }
    }

    /// The response, with its first bytes, which make proxies pass the headers on at once.
    fn response(self, first: Vec<u8>, rest: Option<Feed>) -> Response {
        let (content_type, preamble) = match self {
            Self::EventStream => ("text/event-stream; charset=utf-8", ""),
            Self::Multipart => {
                ("multipart/mixed; boundary=\"graphql\"; subscriptionSpec=\"1.0\"", PART_END)
            }
        };
        let (mut first, mut rest) = (Some([preamble.as_bytes(), &first].concat()), rest);
        let chunks = futures::stream::poll_fn(move |cx| {
            let chunk = match (first.take(), &mut rest) {
                (None, Some(feed)) => match std::task::ready!(feed.poll(cx)) {
                    ControlFlow::Continue(chunk) => Some(chunk),
                    ControlFlow::Break(last) => rest.take().map(|_| last),
                },
                (first, _) => first,
            };
            Poll::Ready(chunk.map(Ok::<_, Infallible>))
        });
        (
            [(CONTENT_TYPE.as_str(), content_type), ("x-accel-buffering", "no")],
            Body::from_stream(chunks),
        )
            .into_response()
    }

    pub fn single(self, response: &[u8]) -> Response {
        self.response(self.conclusion(response), None)
    }
}

pub(super) async fn open(
    api: &Api,
    operation: Operation,
    (token, call): (Token, Call),
    format: Format,
    headers: &HeaderMap,
) -> Result<Response> {
    let tail = api.gateway.tail.clone();
    let pass = Pass::new(&tail, token)?;
    let last_event_id = headers.get("last-event-id").filter(|value| !value.is_empty());
    let resume = last_event_id
        .map(|id| EventId::parse_cursor("Last-Event-ID", id.to_str().unwrap_or_default()));
    let mut wrapping = format.wrapping();
    if format == Format::EventStream {
        wrapping.before.insert_str(0, &format!("id: {}\n", *ID_MARKER));
    }
    // hyper polls the body in the task that runs this handler.
    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let opened = async {
        let resume = resume.transpose()?.map_or(Resume::Never, Resume::After);
        api.engine.subscribe(operation, call, (resume, &wrapping), &waker).await
    };
    let mut subscriber = match opened.await {
        Ok(subscriber) => subscriber,
        Err(Errors { cause: Some(error), .. }) if error.is_passing() => return Err(error),
        Err(errors) => return Ok(format.single(&to_json(&errors))),
    };
    let first = match format {
        // A client that is cut off before its first event then still resumes without a gap.
        Format::EventStream => format!("id: {}\n\n", subscriber.subscription.reader().cursor()),
        Format::Multipart => format.heartbeat(),
    };
    let seat = Seat::take(tail.clone(), waker);
    seat.assign(pass.grant().organization.feed.key);
    let timer = Box::pin(sleep(next_look(&pass)));
    Ok(format
        .response(first.into(), Some(Feed { format, tail, pass, subscriber, timer, _seat: seat })))
}

fn next_look(pass: &Pass) -> Duration {
    HEARTBEAT.min(pass.time_left())
}

struct Feed {
    format: Format,
    tail: Arc<Tail>,
    pass: Pass,
    subscriber: Subscriber,
    timer: Pin<Box<Sleep>>,
    _seat: Seat,
}

impl Feed {
    /// The next bytes; `Break` if they are the last.
    fn poll(&mut self, cx: &mut Context) -> Poll<ControlFlow<Vec<u8>, Vec<u8>>> {
        let interrupt = |error| Poll::Ready(ControlFlow::Break(self.format.interruption(error)));
        let mut chunk = Vec::new();
        match self.pass.check(&self.tail) {
            _ if self.tail.audience.is_dismissed() => {
                return interrupt(Error::Unavailable("This node is restarting."));
            }
            Err(Interruption::Refused(error)) => return interrupt(error),
            Err(Interruption::Unavailable) => {
                return interrupt(Error::Unavailable("The database is unavailable."));
            }
            Err(Interruption::Paused) => {}
            Ok(()) => {
                let Subscriber { subscription, template } = &mut self.subscriber;
                let progress = subscription.poll(cx, self.pass.grant(), true, |event| {
                    chunk.reserve(template.length(event));
                    template.render(event, &mut chunk);
                    if chunk.len() < CHUNK_BYTES {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                });
                match progress {
                    Poll::Ready(Err(error)) => {
                        return Poll::Ready(ControlFlow::Break(
                            self.format.conclusion(&to_json(&Errors::from(error))),
                        ));
                    }
                    Poll::Ready(Ok(Progress::More)) if chunk.is_empty() => cx.waker().wake_by_ref(),
                    _ => {}
                }
            }
        }
        if chunk.is_empty() {
            std::task::ready!(self.timer.as_mut().poll(cx));
            self.timer.as_mut().reset(Instant::now() + next_look(&self.pass));
            chunk = self.format.heartbeat().into();
        }
        Poll::Ready(ControlFlow::Continue(chunk))
    }
}
