//! Subscriptions as an HTTP response that never ends: server-sent events and Apollo's multipart.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::http::header::CONNECTION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures::stream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::sync::PollSender;
use tokio_util::task::AbortOnDropHandle;

use super::errors::to_json;
use super::format::Format;
use super::{Errors, Operation, Resume, Subscriber};
use crate::api::Api;
use crate::api::server::Peer;
use crate::auth::Token;
use crate::error::{Error, Result};
use crate::event::{Event, EventId};
use crate::feed::{CHUNK_BYTES, HEARTBEAT, Interruption, Pass};
use crate::gateway::Call;
use crate::tail::{Progress, Seat, Tail};

/// How long a stream that has ended may take to be read, before its connection is dropped.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn open(
    api: Arc<Api>,
    operation: Operation,
    (token, call): (Token, Call),
    format: Format,
    head: &Parts,
) -> Result<Response> {
    let pass = Pass::new(&api.gateway.tail, token)?;
    let last_event_id = head.headers.get("last-event-id").filter(|value| !value.is_empty());
    let resume = last_event_id
        .map(|id| EventId::parse_cursor("Last-Event-ID", id.to_str().unwrap_or_default()));
    let hangup = head.extensions.get::<Peer>().map(|peer| peer.hangup.clone()).unwrap_or_default();
    let (chunks, mut body) = mpsc::channel(1);
    let (opened, outcome) = oneshot::channel();

    // A task of its own: hyper stops polling the body of a client that has stopped reading, and the
    // token, the node's health and erasures still have to be looked at.
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        let subscribe = async {
            let resume = resume.transpose()?.map_or(Resume::Never, Resume::After);
            api.engine.subscribe(operation, call, (resume, &format.event_wrapping()), &waker).await
        };
        let mut subscriber = match subscribe.await {
            Ok(subscriber) => subscriber,
            Err(errors) => return drop(opened.send(Err(errors))),
        };
        let _ = opened.send(Ok(subscriber.subscription.reader().cursor()));
        let (tail, timer) = (api.gateway.tail.clone(), Box::pin(sleep(next_look(&pass))));
        let seat = Seat::take(tail.clone(), waker);
        seat.assign(pass.grant().organization.feed.key);
        let mut feed =
            Feed { format, tail, pass, subscriber, timer, chunks: PollSender::new(chunks.clone()) };
        let last = poll_fn(|cx| feed.poll(cx)).await;
        drop((feed, seat));
        tokio::spawn(async move {
            sleep(GOODBYE_TIMEOUT).await;
            hangup.cancel();
        });
        let _ = chunks.send(last).await;
    }));

    let start = match outcome.await.map_err(|_| Error::Unavailable("This node is stopping."))? {
        Ok(start) => start,
        Err(Errors { cause: Some(error), .. }) if error.is_passing() || error.is_internal() => {
            return Err(error);
        }
        Err(errors) => return Ok(format.single(&to_json(&errors))),
    };
    let first = match format {
        // A client that is cut off before its first event then still resumes without a gap.
        Format::EventStream => format!("id: {start}\n\n"),
        Format::Multipart => format.heartbeat(),
    };
    let rest = stream::poll_fn(move |cx| {
        let _ends_with_the_body = &task;
        body.poll_recv(cx)
    });
    Ok(([(CONNECTION, "close")], format.response(first.into(), rest)).into_response())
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
    chunks: PollSender<Vec<u8>>,
}

impl Feed {
    /// Sends what there is. Ready, with the last bytes, when the stream must end.
    fn poll(&mut self, cx: &mut Context) -> Poll<Vec<u8>> {
        let interrupt = |error| Poll::Ready(self.format.interruption(error));
        let may_send = match self.pass.check(&self.tail) {
            _ if self.tail.audience.is_dismissed() => {
                return interrupt(Error::Unavailable("This node is restarting."));
            }
            Err(Interruption::Refused(error)) => return interrupt(error),
            Err(Interruption::Unavailable) => {
                return interrupt(Error::Unavailable("The database is unavailable."));
            }
            checked => checked.is_ok(),
        };
        let is_beat_due = self.timer.as_mut().poll(cx).is_ready();
        if is_beat_due {
            self.timer.as_mut().reset(Instant::now() + next_look(&self.pass));
            cx.waker().wake_by_ref();
        }
        let Subscriber { subscription, template } = &mut self.subscriber;
        if !matches!(self.chunks.poll_reserve(cx), Poll::Ready(Ok(()))) {
            let reader = subscription.reader();
            if is_beat_due {
                reader.release_page()
            } else {
                reader.discard_outdated()
            }
            return Poll::Pending;
        }

        let mut chunk = if is_beat_due { self.format.heartbeat().into() } else { Vec::new() };
        let render = |event: &Event| {
            chunk.reserve(template.length(event));
            template.render(event, &mut chunk);
            if chunk.len() < CHUNK_BYTES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        match may_send.then(|| subscription.poll(cx, self.pass.grant(), true, render)) {
            Some(Poll::Ready(Err(error))) => {
                return Poll::Ready(self.format.conclusion(&to_json(&Errors::from(error))));
            }
            Some(Poll::Ready(Ok(Progress::More))) => cx.waker().wake_by_ref(),
            _ => {}
        }
        if !chunk.is_empty() {
            // A body that is gone aborts this task.
            let _ = self.chunks.send_item(chunk);
        }
        Poll::Pending
    }
}
