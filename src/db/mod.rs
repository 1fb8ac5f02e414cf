//! Connections to Postgres that heal by themselves, and the migrations.
//!
//! Requests share pools. Each loop that the node cannot do without has a [`Dedicated`] connection,
//! so an exhausted pool stops neither publishing nor feeds.

mod dedicated;
mod session;
mod streak;
mod types;

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool, Postgres, Transaction};

pub use dedicated::Dedicated;
pub use session::Session;
pub use streak::Streak;

use crate::error::{Error, Result};

/// sqlx sets no TCP keepalive, so only a deadline notices a peer that has silently gone.
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection idle for longer is tested before use.
const TRUSTED_IDLE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Database(PgConnectOptions);

impl Database {
    pub fn new(url: &str) -> Result<Self, sqlx::Error> {
        let options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
        // Poolers refuse `extra_float_digits`, and no query here reads a float as text.
        let options = options.extra_float_digits(None);
        Ok(Self(match options.get_application_name() {
            Some(_) => options,
            None => options.application_name("feedgate"),
        }))
    }

    pub async fn connect(&self) -> Result<PgConnection> {
        within(CONNECT_TIMEOUT, async {
            let mut connection = self.0.connect().await?;
            configure(&mut connection).await?;
            Ok(connection)
        })
        .await
    }

    pub fn pool(&self, size: u32) -> PgPool {
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(CONNECT_TIMEOUT)
            .test_before_acquire(false)
            .after_connect(|connection, _| Box::pin(configure(connection)))
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > TRUSTED_IDLE { ping(connection).await } else { Ok(true) }
                })
            })
            // The pool's own test on release has no deadline, and would hold its slot for ever.
            .after_release(|connection, _| Box::pin(ping(connection)))
            .connect_lazy_with(self.0.clone())
    }

    /// Migrates, and returns the connection that it used. A failed run, which would keep the migration
    /// lock, closes it.
    pub async fn migrate(&self) -> anyhow::Result<PgConnection> {
        let mut migrator = sqlx::migrate!();
        migrator.create_schema("feedgate");
        migrator.dangerous_set_table_name("feedgate._migrations");
        let connected = self.connect().await;
        let mut connection =
            connected.map_err(|cause| anyhow::anyhow!("could not connect to Postgres: {cause}"))?;
        let encoding: String =
            sqlx::query_scalar("show server_encoding").fetch_one(&mut connection).await?;
        anyhow::ensure!(
            encoding == "UTF8",
            "the database's encoding is {encoding}; it must be UTF8"
        );
        migrator.run(&mut connection).await?;
        sqlx::query("select feedgate.repair_privileges()").execute(&mut connection).await?;
        Ok(connection)
    }
}

/// Fails `work` as unavailable if the database has not answered within `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = Error::Unavailable("The database did not answer in time.");
    tokio::time::timeout(limit, work).await.unwrap_or(Err(late))
}

/// Begins a transaction, or a savepoint, that a frozen node cannot keep open.
pub async fn begin(connection: &mut PgConnection) -> Result<Transaction<'_, Postgres>> {
    if connection.is_in_transaction() {
        return Ok(connection.begin().await?);
    }
    Ok(connection.begin_with(BEGIN).await?)
}

const BEGIN: &str = "begin; set local idle_in_transaction_session_timeout = '20s'";

async fn ping(connection: &mut PgConnection) -> Result<bool, sqlx::Error> {
    let answer = tokio::time::timeout(PING_TIMEOUT, connection.ping()).await;
    answer.map_err(std::io::Error::from)?.map(|()| true)
}

async fn configure(connection: &mut PgConnection) -> Result<(), sqlx::Error> {
    // The log's functions rely on each statement seeing what has committed before it.
    let isolate = "select set_config('default_transaction_isolation', 'read committed', false)
                   where current_setting('default_transaction_isolation') <> 'read committed'";
    sqlx::raw_sql(isolate).execute(&mut *connection).await?;
    // Ends a statement that we have given up on while it waits for a lock; each retry would otherwise
    // leave one more backend behind. Servers on some platforms cannot, and refuse.
    let _ = sqlx::raw_sql("set client_connection_check_interval = '1s'").execute(connection).await;
    Ok(())
}
