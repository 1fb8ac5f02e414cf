//! Moves the outbox's rows into the log.
//!
//! Producers send no NOTIFY, which would serialize their commits, so the outbox is polled. One node does
//! that at a time, under a lease. Should two overlap, only one of them appends any given row.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::PgConnection;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::backlogs::{Backlogs, Outcome, Range, Share};
use super::schema_checks::{SchemaChecks, Unchecked};
use crate::access::AccessCache;
use crate::event::Draft;
use crate::infra::db::{self, OutageLog, ServerId};
use crate::infra::error::{Error, Result};
use crate::infra::metrics::METRICS;
use crate::log::Appender;
use crate::poll::Status;
use crate::publish::{EventInput, Notice};
use crate::resources::Resources;

const POLL_INTERVAL: Duration = Duration::from_millis(15);
/// For an outbox that has been empty for `IDLE_AFTER`, as it always is where no one publishes from SQL.
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(40);
const IDLE_AFTER: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// A lease that has not been renewed for this long goes to another node.
const LEASE_TERM: Duration = Duration::from_secs(2);
const RENEW_INTERVAL: Duration = Duration::from_millis(500);
const SCAN_TIMEOUT: Duration = Duration::from_secs(300);
const BATCH_ROWS: usize = 1000;
const BATCH_BYTES: i32 = 1 << 20;

pub struct Drainer {
    node: String,
    status: Arc<Status>,
    access: Arc<AccessCache>,
    appender: Appender,
    schema_checks: SchemaChecks,
    renewed_at: Option<Instant>,
    /// `None` when the whole table has to be looked at again.
    known: Option<KnownRows>,
}

/// The rows that were committed as of `snapshot` on `server`, and are not yet moved.
struct KnownRows {
    server: ServerId,
    snapshot: String,
    backlogs: Backlogs,
}

/// One organization's range, or just the snapshot if nothing was found.
#[derive(sqlx::FromRow)]
struct FoundRange {
    snapshot: String,
    organization: Option<String>,
    #[sqlx(rename = "first_position")]
    first_row: Option<i64>,
    #[sqlx(rename = "last_position")]
    last_row: Option<i64>,
}

#[derive(sqlx::FromRow)]
struct Row {
    /// The number of its share, from 1.
    turn: i64,
    #[sqlx(rename = "position")]
    row_number: i64,
    input: Option<String>,
}

enum Round {
    Moved,
    Empty,
    NotOurTurn,
}

impl Drainer {
    pub fn new(
        node: &str,
        status: Arc<Status>,
        access: Arc<AccessCache>,
        appender: Appender,
        resources: Arc<Resources>,
    ) -> Self {
        let schema_checks = SchemaChecks::new(resources);
        Self {
            node: node.to_owned(),
            status,
            access,
            appender,
            schema_checks,
            renewed_at: None,
            known: None,
        }
    }

    /// Runs until `stop`, and then gives up the lease so that another node need not wait for it.
    pub async fn run(mut self, stop: CancellationToken) {
        let outages = OutageLog::new("draining the outbox");
        let mut idle_at = Instant::now();
        while !stop.is_cancelled() {
            self.save_violations().await;
            let pause = match outages.note(self.round().await) {
                Ok(Round::Moved) => {
                    idle_at = Instant::now() + IDLE_AFTER;
                    continue;
                }
                Ok(Round::Empty) if Instant::now() > idle_at => IDLE_POLL_INTERVAL,
                // After a conflict, an erasure or another node has taken some of the batch's rows.
                Ok(Round::Empty) | Err(Error::Conflict(_)) => POLL_INTERVAL,
                Ok(Round::NotOurTurn) => RETRY_AFTER,
                Err(_) => {
                    // The next round renews the lease, and discards `known` if the lease was lost.
                    self.renewed_at = None;
                    RETRY_AFTER
                }
            };
            stop.run_until_cancelled(sleep(pause)).await;
        }
        if self.renewed_at.is_some() {
            let release =
                sqlx::query("delete from feedgate.outbox_lease where node = $1").bind(&self.node);
            // If this fails the lease runs out by itself.
            let _ = self
                .appender
                .connection()
                .read_committed(async move |db| Ok(release.execute(db).await?))
                .await;
        }
    }

    async fn round(&mut self) -> Result<Round> {
        if !self.status.is_following() || !self.hold_lease().await? {
            return Ok(Round::NotOurTurn);
        }
        let mut known = self.find_commits().await?;
        let shares = known.backlogs.next_batch(BATCH_ROWS);
        if shares.is_empty() {
            self.known = Some(known);
            return Ok(Round::Empty);
        }
        let moved = self.move_batch(&known, &shares).await;
        if let Ok(outcomes) = &moved {
            known.backlogs.finish_batch(shares, outcomes);
        }
        self.known = Some(known);
        moved.map(|_| Round::Moved)
    }

    async fn hold_lease(&mut self) -> Result<bool> {
        if self.renewed_at.is_none_or(|at| at.elapsed() > RENEW_INTERVAL) {
            let node = self.node.as_str();
            let connection = self.appender.connection();
            let was_ours =
                connection.read_committed(async move |db| renew_lease(db, node).await).await?;
            self.renewed_at = was_ours.map(|_| Instant::now());
            // A crash empties the lease's table, and can also make Postgres use transaction ids again.
            if was_ours != Some(true) {
                self.known = None;
            }
        }
        Ok(self.renewed_at.is_some())
    }

    /// Takes `self.known`, and returns it with the rows that have been committed since its snapshot.
    async fn find_commits(&mut self) -> Result<KnownRows> {
        let connection = self.appender.connection();
        let server = connection.database().server();
        // Another server has other transaction ids, so a snapshot says nothing there.
        let (found, mut backlogs) = match self.known.take().filter(|known| known.server == server) {
            Some(KnownRows { snapshot, backlogs, .. }) => {
                let query = sqlx::query_as(include_str!("sql/find_commits.sql"))
                    .bind(snapshot)
                    .bind(server);
                let found =
                    connection.read_committed(async move |db| Ok(query.fetch_all(db).await?));
                (found.await?, backlogs)
            }
            None => {
                let node = self.node.as_str();
                let found = connection
                    .run_within(SCAN_TIMEOUT, async move |db| find_all(db, server, node).await);
                (found.await?, Backlogs::default())
            }
        };
        let mut snapshot = String::new();
        for row in found {
            snapshot = row.snapshot;
            if let (Some(organization), Some(first), Some(last)) =
                (row.organization, row.first_row, row.last_row)
            {
                backlogs.add(organization, Range { first, last });
            }
        }
        Ok(KnownRows { server, snapshot, backlogs })
    }

    async fn move_batch(&mut self, known: &KnownRows, shares: &[Share]) -> Result<Vec<Outcome>> {
        let read = sqlx::query_as(include_str!("sql/read.sql"))
            .bind(&known.snapshot)
            .bind(Vec::from_iter(shares.iter().map(|share| share.organization.as_str())))
            .bind(Vec::from_iter(shares.iter().map(|share| share.range.first)))
            .bind(Vec::from_iter(shares.iter().map(|share| share.range.last)))
            .bind(Vec::from_iter(shares.iter().map(|share| share.max_rows)))
            .bind(BATCH_BYTES)
            .bind(known.server);
        let connection = self.appender.connection();
        let rows: Vec<Row> =
            connection.read_committed(async move |db| Ok(read.fetch_all(db).await?)).await?;
        if shares.iter().any(|share| self.access.organization(&share.organization).is_none()) {
            self.status.sync().await?;
        }

        let mut outcomes = vec![Outcome::default(); shares.len()];
        let mut drafts = Vec::new();
        let mut row_numbers = Vec::new();
        let organizations =
            shares.iter().map(|share| self.access.organization(&share.organization));
        let mut unchecked = Vec::from_iter(organizations.map(|found| found.map(Unchecked::new)));
        for Row { turn, row_number, input } in rows {
            let index = turn as usize - 1;
            let outcome = &mut outcomes[index];
            outcome.found += 1;
            let Some(input) = input else {
                outcome.was_cut_short = true;
                continue;
            };
            outcome.taken_to = Some(row_number);
            match draft(&input, unchecked[index].as_mut()) {
                Ok(draft) => {
                    drafts.push(draft);
                    row_numbers.push(row_number);
                }
                Err(reason) => self.reject(known.server, row_number, reason).await?,
            }
        }
        if !drafts.is_empty() {
            self.appender.append_to(known.server, drafts, Some(&row_numbers)).await?;
        }
        for events in unchecked.into_iter().flatten() {
            self.schema_checks.start(events);
        }
        Ok(outcomes)
    }

    async fn save_violations(&mut self) {
        while let Some(violations) = self.schema_checks.take_finished() {
            if violations.is_empty() {
                continue;
            }
            let save =
                self.appender.connection().read_committed(async |db| violations.save(db).await);
            if let Err(error) = save.await {
                tracing::warn!(%error, "could not count the events that broke their schema");
            }
        }
    }

    async fn reject(&mut self, server: ServerId, row_number: i64, reason: String) -> Result<()> {
        let reject = sqlx::query(include_str!("sql/reject.sql"))
            .bind(row_number)
            .bind(reason.replace('\0', ""))
            .bind(server);
        let connection = self.appender.connection();
        let rejected =
            connection.read_committed(async move |db| Ok(reject.execute(db).await?)).await?;
        if rejected.rows_affected() > 0 {
            tracing::warn!(
                position = row_number,
                "refused an outbox row; see feedgate.outbox_rejects"
            );
            METRICS.outbox_rejects.inc();
        }
        Ok(())
    }
}

/// Also adds the event to its organization's `unchecked` ones. The error is the reason for rejecting the row.
fn draft(input: &str, unchecked: Option<&mut Unchecked>) -> Result<Draft, String> {
    let unchecked = unchecked.ok_or("no such organization")?;
    if Notice::is_outbox_row(input) {
        let notice: Notice = serde_json::from_str(input).map_err(|error| error.to_string())?;
        return notice.draft(unchecked.organization()).map_err(|error| error.to_string());
    }
    let input: EventInput = serde_json::from_str(input).map_err(|error| error.to_string())?;
    let draft = input.draft(unchecked.organization()).map_err(|error| error.to_string())?;
    unchecked.add(&draft);
    Ok(draft)
}

/// `None` if another node holds the lease; otherwise whether this node held it already.
async fn renew_lease(db: &mut PgConnection, node: &str) -> Result<Option<bool>> {
    let renew = sqlx::query_scalar(include_str!("sql/hold_lease.sql"));
    Ok(renew.bind(node).bind(LEASE_TERM.as_secs_f64()).fetch_optional(db).await?)
}

/// Finds every organization's range.
///
/// This steps over dead rows once. Behind a long transaction that can take longer than a strict
/// `statement_timeout` or the lease's term. So the lease's row stays locked meanwhile, or the nodes would
/// take the lease from each other and each scan again.
async fn find_all(db: &mut PgConnection, server: ServerId, node: &str) -> Result<Vec<FoundRange>> {
    let mut transaction = db::batch::begin(db).await?;
    sqlx::raw_sql("set local statement_timeout = 0").execute(&mut *transaction).await?;
    server.check(&mut transaction).await?;
    renew_lease(&mut transaction, node).await?;
    let found =
        sqlx::query_as(include_str!("sql/find_all.sql")).fetch_all(&mut *transaction).await?;
    renew_lease(&mut transaction, node).await?;
    transaction.commit().await?;
    Ok(found)
}
