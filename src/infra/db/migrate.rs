//! Brings the schema up to date, and tells whether this release can use a database.
//!
//! A release may use a database that a later release has migrated, as long as that has not raised
//! `feedgate.compatibility` above it. This is what makes a rolling upgrade and a rollback possible.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AssertSqlSafe, PgConnection};

use super::{Connector, Lock, begin, sql_state};
use crate::infra::error::Error;

/// While a migration waits for a table's lock, everyone else who needs that table waits behind it. So
/// it gives up early and tries again, a little more patiently each time.
const FIRST_LOCK_WAIT: Duration = Duration::from_millis(250);
const MAX_LOCK_WAIT: Duration = Duration::from_secs(2);

static MIGRATOR: Migrator = sqlx::migrate!();

/// The number of the last migration that this release has.
pub fn schema_version() -> i64 {
    MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or(0)
}

/// Connects, and migrates if need be.
pub async fn migrate(connector: &Connector) -> anyhow::Result<PgConnection> {
    let mut connection = connect(connector).await?;
    bring_up_to_date(&mut connection).await?;
    Ok(connection)
}

/// Migrates if need be, and fails if the database is too new for this release.
pub async fn bring_up_to_date(db: &mut PgConnection) -> anyhow::Result<()> {
    let mut lock_wait = FIRST_LOCK_WAIT;
    while applied_version(db).await? < schema_version() {
        match apply_pending(db, lock_wait).await {
            Err(error) if is_lock_conflict(&error) => {
                tracing::warn!("a migration is waiting for another transaction to end");
                tokio::time::sleep(4 * lock_wait).await;
                lock_wait = (2 * lock_wait).min(MAX_LOCK_WAIT);
            }
            outcome => outcome.context("could not migrate the database")?,
        }
    }
    check_compatibility(db).await?;
    sqlx::query("select feedgate.repair_privileges()").execute(db).await?;
    Ok(())
}

/// Connects to a database that needs no migration, and changes nothing.
pub async fn open_without_migrating(connector: &Connector) -> anyhow::Result<PgConnection> {
    let mut connection = connect(connector).await?;
    match applied_version(&mut connection).await? {
        0 => bail!("this database has no Feedgate schema yet; run `feedgate migrate`"),
        applied if applied < schema_version() => {
            bail!(
                "this database is from an earlier release; use that one, or run `feedgate migrate`"
            )
        }
        _ => check_compatibility(&mut connection).await?,
    }
    Ok(connection)
}

/// Connects to a database that can hold any text.
pub async fn connect(connector: &Connector) -> anyhow::Result<PgConnection> {
    let connected = connector.connect().await;
    let mut connection =
        connected.map_err(|cause| anyhow::anyhow!("could not connect to Postgres: {cause}"))?;
    let encoding: String =
        sqlx::query_scalar("show server_encoding").fetch_one(&mut connection).await?;
    ensure!(encoding == "UTF8", "the database's encoding is {encoding}; it must be UTF8");
    Ok(connection)
}

/// The number of the last migration that the database has; 0 if it has none.
async fn applied_version(db: &mut PgConnection) -> anyhow::Result<i64> {
    let has_table = sqlx::query_scalar("select to_regclass('feedgate._migrations') is not null");
    if !has_table.fetch_one(&mut *db).await? {
        return Ok(0);
    }
    let last = sqlx::query_scalar("select coalesce(max(version), 0) from feedgate._migrations");
    Ok(last.fetch_one(db).await?)
}

async fn check_compatibility(db: &mut PgConnection) -> anyhow::Result<()> {
    let query = "select oldest_schema_version, oldest_release from feedgate.compatibility";
    let (oldest_version, oldest_release): (i64, String) =
        sqlx::query_as(query).fetch_one(db).await?;
    ensure!(
        oldest_version <= schema_version(),
        "this database needs Feedgate {oldest_release} or later, and this is {}",
        env!("CARGO_PKG_VERSION")
    );
    Ok(())
}

/// Applies all that is pending in one transaction. sqlx's own lock is not used, because it belongs to
/// the session and would outlive the transaction on a pooler's connection.
async fn apply_pending(db: &mut PgConnection, lock_wait: Duration) -> anyhow::Result<()> {
    let mut transaction = begin(db).await?;
    let no_limits = "set local statement_timeout = 0; set local lock_timeout = 0";
    sqlx::raw_sql(no_limits).execute(&mut *transaction).await?;
    Lock::Migration.take(&mut transaction).await?;
    let limit_waits = format!("set local lock_timeout = {}", lock_wait.as_millis());
    sqlx::raw_sql(AssertSqlSafe(limit_waits)).execute(&mut *transaction).await?;

    let mut migrator = Migrator::with_migrations(MIGRATOR.iter().cloned().collect());
    migrator.set_locking(false).set_ignore_missing(true);
    migrator.dangerous_set_table_name("feedgate._migrations");
    // Even CREATE SCHEMA IF NOT EXISTS needs a privilege on the database, which the role may lack.
    let has_schema = sqlx::query_scalar("select to_regnamespace('feedgate') is not null");
    if !has_schema.fetch_one(&mut *transaction).await? {
        migrator.create_schema("feedgate");
    }
    match migrator.run_direct(None, &mut *transaction, false).await {
        Ok(()) => Ok(transaction.commit().await?),
        Err(error) => {
            // At once, so that no lock is held during the pause before the next try.
            transaction.rollback().await?;
            Err(match error {
                MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => {
                    Error::from(cause).into()
                }
                other => other.into(),
            })
        }
    }
}

fn is_lock_conflict(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Error>().is_some_and(|error| {
        error.has_sql_state(sql_state::LOCK_NOT_AVAILABLE)
            || error.has_sql_state(sql_state::DEADLOCK)
    })
}
