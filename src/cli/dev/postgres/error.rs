//! The ways in which starting the private Postgres can fail.

use std::io;
use std::path::{Path, PathBuf};

/// Why the private Postgres is not running.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is in use by another process: stop it, or choose another data directory")]
    InUse(PathBuf),
    #[error("{0} belongs to another user: run as that user, or choose another directory")]
    ForeignOwner(PathBuf),
    #[error("Postgres refuses to run as root, and there is no user `nobody` to run it as")]
    NoAccount,
    #[error(
        "found no PostgreSQL {wanted}. Install it (`apt install postgresql`, \
         `dnf install postgresql-server` or `brew install postgresql@17`), \
         or set FEEDGATE_POSTGRES_BIN to the directory that holds `initdb` and `postgres`"
    )]
    NotInstalled {
        wanted: String,
        /// Why it could not be downloaded, if that was tried.
        #[source]
        download: Option<Box<dyn std::error::Error + Send + Sync>>,
    },
    #[error("{dir} has no `initdb` and `postgres` of version {wanted} that {user} can run")]
    UnusableBinaries { dir: PathBuf, wanted: String, user: &'static str },
    #[error("{program} failed. Its log ends with:\n{log}")]
    Failed { program: &'static str, log: String },
    #[error("could not {action} {path}")]
    Io { action: &'static str, path: PathBuf, source: io::Error },
}

impl Error {
    /// For `map_err`: names the file and what was being done to it.
    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source }
    }
}
