//! Counts the events from SQL that broke their schema. They have already committed, so they are delivered.

use std::collections::BTreeMap;

use compact_str::CompactString;
use sqlx::PgConnection;

use crate::catalogue::schema::Violation;
use crate::infra::db::batch::ExpiredRows;
use crate::infra::error::Result;
use crate::infra::metrics::METRICS;

pub const EXPIRED: ExpiredRows =
    ExpiredRows { table: "schema_violations", condition: "last_at < now() - interval '30 days'" };

/// The violations of one event type.
#[derive(sqlx::FromRow)]
pub struct Violations {
    pub organization: String,
    pub event: String,
    pub count: i64,
    /// What was wrong with the last one.
    pub cause: String,
}

/// The violations of one batch, by organization and event type.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<[CompactString; 2], Violations>);

impl Tally {
    pub fn add(&mut self, organization: &str, event: &str, Violation { path, cause }: Violation) {
        let entry =
            self.0.entry([organization.into(), event.into()]).or_insert_with(|| Violations {
                organization: organization.to_owned(),
                event: event.to_owned(),
                count: 0,
                cause: String::new(),
            });
        entry.count += 1;
        entry.cause = format!("{path}: {cause}").replace('\0', "");
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub async fn save(&self, db: &mut PgConnection) -> Result<()> {
        let entries = || self.0.values();
        METRICS.schema_violations.inc_by(entries().map(|it| it.count as u64).sum());
        sqlx::query(include_str!("sql/count_violations.sql"))
            .bind(Vec::from_iter(entries().map(|it| it.organization.as_str())))
            .bind(Vec::from_iter(entries().map(|it| it.event.as_str())))
            .bind(Vec::from_iter(entries().map(|it| it.count)))
            .bind(Vec::from_iter(entries().map(|it| it.cause.as_str())))
            .execute(db)
            .await?;
        Ok(())
    }
}

/// The most recent come first.
pub async fn list(db: &mut PgConnection) -> Result<Vec<Violations>> {
    let statement = "select organization, event, count, cause from feedgate.schema_violations order by last_at desc";
    Ok(sqlx::query_as(statement).fetch_all(db).await?)
}
