//! Opens connections, to whichever of the URL's hosts is the primary.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection};

use super::{Address, within};
use crate::infra::error::{Error, Result};

pub struct Connector {
    address: Address,
    /// The host that worked last. It is tried first.
    last_host: AtomicUsize,
    accepts_read_only: bool,
}

pub(super) struct Connected {
    pub connection: PgConnection,
    /// Whether a statement outside a transaction runs at READ COMMITTED.
    pub defaults_to_read_committed: bool,
}

impl Connector {
    pub fn new(address: Address) -> Self {
        Self { address, last_host: AtomicUsize::new(0), accepts_read_only: false }
    }

    /// For commands that change nothing, and so may run on a standby.
    pub fn accepting_read_only(self) -> Self {
        Self { accepts_read_only: true, ..self }
    }

    /// How long it can take to try every host.
    pub(super) fn longest_attempt(&self) -> Duration {
        self.address.connect_timeout * self.address.hosts.len() as u32
    }

    pub async fn connect(&self) -> Result<PgConnection> {
        Ok(self.connect_and_inspect().await?.connection)
    }

    pub(super) async fn connect_and_inspect(&self) -> Result<Connected> {
        self.try_each_host(|options| self.connect_to(options)).await
    }

    /// A standby refuses LISTEN, so this too ends up on the primary.
    pub async fn listen(&self, channel: &str) -> Result<PgListener> {
        self.try_each_host(|options| async move {
            let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(options.clone());
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.listen(channel).await?;
            Ok(listener)
        })
        .await
    }

    async fn try_each_host<'a, T, F: Future<Output = Result<T>>>(
        &'a self,
        attempt: impl Fn(&'a PgConnectOptions) -> F,
    ) -> Result<T> {
        let Address { hosts, connect_timeout } = &self.address;
        let first = self.last_host.load(Ordering::Relaxed);
        let mut failure = Error::ReadOnly;
        for index in (first..hosts.len()).chain(0..first) {
            match within(*connect_timeout, attempt(&hosts[index])).await {
                Ok(value) => {
                    self.last_host.store(index, Ordering::Relaxed);
                    return Ok(value);
                }
                // Another host's error is more useful to report than that this host is a standby.
                Err(Error::ReadOnly) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn connect_to(&self, options: &PgConnectOptions) -> Result<Connected> {
        let mut connection = options.connect().await?;
        let (is_read_only, defaults_to_read_committed): (bool, bool) = sqlx::query_as(
            "select current_setting('transaction_read_only')::boolean,
                    current_setting('transaction_isolation') = 'read committed'",
        )
        .fetch_one(&mut connection)
        .await?;
        if is_read_only && !self.accepts_read_only {
            connection.close().await?;
            return Err(Error::ReadOnly);
        }
        Ok(Connected { connection, defaults_to_read_committed })
    }
}
