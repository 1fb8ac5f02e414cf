//! The ways a call can fail, in the product's own words. `api::error` gives each a code and a status.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::event::EventId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Cloneable, because one failed batch answers many callers.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("This client is suspended.")]
    Suspended,
    #[error("{0}")]
    InsufficientScope(String),
    #[error("This call needs a backend token; a user token can only read events.")]
    BackendOnly,
    #[error("No such {0}.")]
    NotFound(&'static str),
    #[error("{0}")]
    InvalidEvent(String),
    #[error("{0}")]
    InvalidInput(String),
    #[error("{0}")]
    InvalidCursor(String),
    #[error("limit must be an integer from 1 to 500.")]
    InvalidLimit,
    #[error("{0}")]
    InvalidFilter(String),
    #[error("url: {0}")]
    InvalidWebhookUrl(String),
    #[error("Cursor older than retention window.")]
    CursorExpired { oldest_available: EventId },
    #[error("{0}")]
    Conflict(String),
    #[error("The webhook is now at version {current}, not the one expected; read it again.")]
    VersionConflict { current: i32 },
    #[error("Idempotency key already used with different request body.")]
    IdempotencyKeyReuse,
    #[error("Rate limit exceeded; retry after the time given.")]
    RateLimited { retry_after: Duration },
    #[error("{0}")]
    TooLarge(String),
    /// A passing fault: the same call may succeed later.
    #[error("{0}")]
    Unavailable(&'static str),
    #[error("database error: {0}")]
    Database(#[source] Arc<sqlx::Error>),
}

impl Error {
    pub fn invalid(field: &str, cause: impl Display) -> Self {
        Self::InvalidInput(format!("{field}: {cause}"))
    }

    pub fn too_large(field: &str, cause: impl Display) -> Self {
        Self::TooLarge(format!("{field}: {cause}"))
    }

    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Database(_) | Self::RateLimited { .. })
    }

    /// The SQLSTATE, if Postgres itself refused a statement.
    pub fn sql_state(&self) -> Option<String> {
        let Self::Database(error) = self else { return None };
        Some(error.as_database_error()?.code()?.into_owned())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}
