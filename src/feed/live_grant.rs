//! The grant of a token that stays in use. It is checked again before every send.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;

use crate::access::{AccessCache, Grant, Token};
use crate::infra::error::{Error, Result};
use crate::poll::{Health, Status};

pub struct LiveGrant {
    token: Token,
    grant: Arc<Grant>,
    /// The node's count of rewinds when the token was accepted.
    rewinds: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sending {
    Allowed,
    /// The node cannot tell for now whether the token is still valid. It wakes the connection when it can.
    Paused,
}

/// Why a connection must close.
#[derive(Debug)]
pub enum Interruption {
    /// The database is unreachable, or has lost events. The client should reconnect, perhaps to another
    /// node.
    Unavailable,
    /// The token has expired, or has been revoked.
    Refused(Error),
}

impl LiveGrant {
    pub fn new(access: &AccessCache, status: &Status, token: Token) -> Result<Self> {
        let rewinds = status.rewinds();
        Ok(Self { grant: access.grant(&token)?.into(), token, rewinds })
    }

    /// The grant as of the last [`check`](Self::check).
    pub fn grant(&self) -> &Arc<Grant> {
        &self.grant
    }

    pub fn token(&self) -> &Token {
        &self.token
    }

    pub fn time_left(&self) -> Duration {
        (self.token.expires_at - Utc::now()).to_std().unwrap_or_default()
    }

    #[inline]
    pub fn check(
        &mut self,
        access: &AccessCache,
        status: &Status,
    ) -> Result<Sending, Interruption> {
        if access.journal_number() != self.grant.journal_number
            || Utc::now() >= self.token.expires_at
        {
            self.grant = access.grant(&self.token).map_err(Interruption::Refused)?.into();
        }
        if status.rewinds() != self.rewinds {
            return Err(Interruption::Unavailable);
        }
        match status.health() {
            Health::Following => Ok(Sending::Allowed),
            Health::Stale => Ok(Sending::Paused),
            Health::Lost => Err(Interruption::Unavailable),
        }
    }
}
