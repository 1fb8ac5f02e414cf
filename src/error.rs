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
    #[error("The database is read-only: it is a standby, or has been set so.")]
    ReadOnly,
    #[error("database error: {0}")]
    Database(Arc<sqlx::Error>),
}

impl Error {
    pub fn invalid(field: &str, cause: impl Display) -> Self {
        Self::InvalidInput(format!("{field}: {cause}"))
    }

    pub fn too_large(field: &str, cause: impl Display) -> Self {
        Self::TooLarge(format!("{field}: {cause}"))
    }

    /// Whether the same call may succeed later, with nothing mended.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Unavailable(_) | Self::ReadOnly | Self::RateLimited { .. } => true,
            Self::Database(error) => is_outage(error),
            _ => false,
        }
    }

    /// A bug, or a database that is not as the migrations left it.
    pub fn is_internal(&self) -> bool {
        matches!(self, Self::Database(error) if !is_outage(error))
    }

    /// The connection leads to a standby, or to another server than the one that the node follows.
    pub fn is_from_wrong_server(&self) -> bool {
        matches!(self, Self::ReadOnly)
            || self.has_sql_state(sql_state::READ_ONLY_TRANSACTION)
            || self.has_sql_state(sql_state::OTHER_SERVER)
    }

    /// Whether Postgres refused a statement with this code.
    pub fn has_sql_state(&self, code: &str) -> bool {
        let Self::Database(error) = self else { return false };
        error.as_database_error().and_then(|error| error.code()).is_some_and(|found| found == code)
    }
}

/// The SQLSTATE codes that Feedgate acts on.
pub mod sql_state {
    pub const FOREIGN_KEY_VIOLATION: &str = "23503";
    pub const UNIQUE_VIOLATION: &str = "23505";
    /// Also what Postgres reports for a row that fits no partition.
    pub const CHECK_VIOLATION: &str = "23514";
    pub const READ_ONLY_TRANSACTION: &str = "25006";
    pub const DEADLOCK: &str = "40P01";
    pub const TOO_MANY_CONNECTIONS: &str = "53300";
    pub const LOCK_NOT_AVAILABLE: &str = "55P03";
    /// By `statement_timeout`, or by an operator.
    pub const QUERY_CANCELED: &str = "57014";
    /// Raised by `feedgate.check_server`.
    pub const OTHER_SERVER: &str = "FG001";

    /// The codes, and classes of codes, that speak of the server's state and not of the statement.
    pub(super) const OUTAGES: [&str; 11] = [
        "08", // the connection failed
        READ_ONLY_TRANSACTION,
        "25P03", // the transaction was idle for too long
        "28",    // signing in failed
        "3D000", // the database does not exist
        "40",    // the transaction conflicted with another
        "53",    // the disk, the memory or the connections ran out
        "55",    // an object is locked or not available
        "57",    // the server is starting or stopping, or the statement was cancelled
        "58",    // an error of the operating system
        OTHER_SERVER,
    ];
}

fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => error
            .code()
            .is_some_and(|code| sql_state::OUTAGES.iter().any(|outage| code.starts_with(outage))),
        sqlx::Error::Io(_)
        | sqlx::Error::Tls(_)
        | sqlx::Error::Protocol(_)
        | sqlx::Error::PoolTimedOut => true,
        _ => false,
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}
