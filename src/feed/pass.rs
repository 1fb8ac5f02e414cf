use std::sync::Arc;

use chrono::Utc;

use crate::auth::{Grant, Token};
use crate::error::{Error, Result};
use crate::tail::{Health, Tail};

/// A token that stays in use, and so must be looked at again before every send.
pub struct Pass {
    token: Token,
    grant: Arc<Grant>,
    /// The directory's position when `grant` was worked out.
    checked_at: i64,
    rewinds: u64,
}

/// Why nothing may be sent.
#[derive(Debug)]
pub enum Interruption {
    /// The node cannot tell for now whether the token still holds. It will wake the audience.
    Paused,
    /// The database is away or has gone back in time. Another node, or a later try, may do better.
    Unavailable,
    Refused(Error),
}

impl Pass {
    pub fn new(tail: &Tail, token: Token) -> Result<Self> {
        let (checked_at, rewinds) = (tail.directory.position(), tail.rewinds());
        Ok(Self { grant: tail.directory.grant(&token)?.into(), token, checked_at, rewinds })
    }

    /// The grant as of the last [`check`](Self::check).
    pub fn grant(&self) -> &Arc<Grant> {
        &self.grant
    }

    pub fn time_left(&self) -> std::time::Duration {
        (self.token.expires_at - Utc::now()).to_std().unwrap_or_default()
    }

    #[inline]
    pub fn check(&mut self, tail: &Tail) -> Result<(), Interruption> {
        let position = tail.directory.position();
        if position != self.checked_at || Utc::now() >= self.token.expires_at {
            self.grant = tail.directory.grant(&self.token).map_err(Interruption::Refused)?.into();
            self.checked_at = position;
        }
        match tail.health() {
            _ if tail.rewinds() != self.rewinds => Err(Interruption::Unavailable),
            Health::Following => Ok(()),
            Health::Stale => Err(Interruption::Paused),
            Health::Lost => Err(Interruption::Unavailable),
        }
    }
}
