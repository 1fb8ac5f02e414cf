//! The subscriptions on one socket. They take turns, so that a busy one cannot starve the others.

use std::ops::ControlFlow;
use std::task::{Context, Poll};

use super::message::Dialect;
use super::wire;
use crate::api::graphql::Subscriber;
use crate::auth::Grant;
use crate::event::EventId;
use crate::feed::{CHUNK_BYTES, Position, Subscription};
use crate::tail::Progress;

pub const MAX_SUBSCRIPTIONS: usize = 200;

#[derive(Default)]
pub struct Operations {
    running: Vec<(Box<str>, Subscriber)>,
    /// Who goes first in the next round.
    turn: usize,
}

impl Operations {
    pub fn count(&self) -> usize {
        self.running.len()
    }

    pub fn has(&self, id: &str) -> bool {
        self.running.iter().any(|(running, _)| **running == *id)
    }

    pub fn add(&mut self, id: String, subscriber: Subscriber) {
        self.running.reserve_exact(1);
        self.running.push((id.into(), subscriber));
    }

    /// Ends a subscription for good, and says whether there was one.
    pub fn complete(&mut self, id: &str) -> bool {
        let index = self.running.iter().position(|(running, _)| **running == *id);
        index.map(|index| self.running.remove(index).1.subscription.complete()).is_some()
    }

    pub fn subscriptions(&mut self) -> impl Iterator<Item = &mut Subscription> {
        self.running.iter_mut().map(|(_, subscriber)| &mut subscriber.subscription)
    }

    /// Each stored position, with the cursor up to which its events have been written.
    pub fn positions(&mut self) -> impl Iterator<Item = (&mut Position, EventId)> {
        self.subscriptions().filter_map(Subscription::position)
    }

    /// Appends one round of frames to `out`, and says whether another round is due at once.
    ///
    /// Only one subscription at a time may hold a page of the table, which bounds a socket's memory.
    #[inline]
    pub fn fill(
        &mut self,
        cx: &mut Context,
        grant: &Grant,
        dialect: Dialect,
        out: &mut Vec<u8>,
    ) -> bool {
        let (count, first) = (self.running.len(), self.turn);
        let mut is_page_held =
            self.subscriptions().any(|subscription| subscription.reader().holds_page());
        let (mut has_more, mut is_anyone_waiting, mut failed) = (false, false, None);
        for index in (0..count).map(|step| (first + step) % count) {
            let Subscriber { subscription, template } = &mut self.running[index].1;
            let may_fetch = !is_page_held || subscription.reader().holds_page();
            let progress = subscription.poll(cx, grant, may_fetch, |event| {
                wire::put_text_header(out, template.length(event));
                template.render(event, out);
                if out.len() < CHUNK_BYTES {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            if may_fetch {
                is_page_held = subscription.reader().holds_page();
            }
            match progress {
                Poll::Pending => is_anyone_waiting |= !may_fetch,
                Poll::Ready(Ok(Progress::CaughtUp)) => {}
                Poll::Ready(Ok(Progress::More)) => (has_more, self.turn) = (true, index + 1),
                Poll::Ready(Err(error)) => failed = Some((self.running[index].0.clone(), error)),
            }
            if out.len() >= CHUNK_BYTES || failed.is_some() {
                break;
            }
        }
        if let Some((id, error)) = failed {
            self.complete(&id);
            wire::put_text(out, dialect.error(&id, &error.into()).as_bytes());
            return true;
        }
        has_more || (is_anyone_waiting && !is_page_held)
    }
}
