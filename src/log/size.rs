//! How large the log is.

use sqlx::PgConnection;

use crate::infra::error::Result;

/// How large the log is, from Postgres's statistics rather than by counting.
#[derive(sqlx::FromRow)]
pub struct Size {
    pub events: i64,
    pub bytes: i64,
    pub partitions: i64,
}

impl Size {
    pub async fn measure(db: &mut PgConnection) -> Result<Self> {
        let statement =
            "select coalesce(sum(pg_stat_get_live_tuples(inhrelid)), 0)::bigint as events,
                                coalesce(sum(pg_total_relation_size(inhrelid)), 0)::bigint as bytes,
                                count(*) as partitions
                         from pg_inherits where inhparent = 'feedgate.events'::regclass";
        Ok(sqlx::query_as(statement).fetch_one(db).await?)
    }
}
