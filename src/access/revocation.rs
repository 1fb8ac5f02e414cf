//! The record that a user's tokens were revoked.

use chrono::{DateTime, Utc};
use compact_str::CompactString;
use sqlx::PgConnection;

use super::issuer::MAX_TOKEN_AGE;
use super::token::Origin;
use crate::infra::db::batch::ExpiredRows;
use crate::infra::error::Result;

#[derive(Clone, PartialEq, Eq, Hash, sqlx::FromRow)]
pub(super) struct UserKey {
    #[sqlx(try_from = "String")]
    pub organization: CompactString,
    #[sqlx(try_from = "String")]
    pub user_id: CompactString,
}

#[derive(sqlx::FromRow)]
pub(super) struct Revocation {
    #[sqlx(flatten)]
    pub user: UserKey,
    /// Feedgate's own tokens are revoked if they were issued before this journal number.
    before_change: i64,
    /// An identity provider's tokens are revoked if they were issued before this time.
    before_time: DateTime<Utc>,
}

impl Revocation {
    pub fn covers(&self, token: &Origin) -> bool {
        match token {
            Origin::Client { change, .. } => *change < self.before_change,
            Origin::Issuer { issued_at, .. } => *issued_at < self.before_time,
        }
    }
}

/// The revocations of the given users, or else all of them.
pub(super) async fn load(
    db: &mut PgConnection,
    only: Option<&[UserKey]>,
) -> Result<Vec<Revocation>> {
    let query = match only {
        None => sqlx::query_as(
            "select organization, user_id, before_change, before_time from feedgate.revocations",
        ),
        Some([]) => return Ok(Vec::new()),
        Some(users) => sqlx::query_as(
            "select organization, user_id, before_change, before_time from feedgate.revocations
             where (organization, user_id) in (select * from unnest($1::text[], $2::text[]))",
        )
        .bind(Vec::from_iter(users.iter().map(|user| user.organization.as_str())))
        .bind(Vec::from_iter(users.iter().map(|user| user.user_id.as_str()))),
    };
    Ok(query.fetch_all(db).await?)
}

/// Revocations whose tokens have all expired, with a day to spare.
pub const EXPIRED_REVOCATIONS: ExpiredRows =
    ExpiredRows { table: "revocations", condition: "before_time < now() - interval '31 days'" };
const _: () = assert!(MAX_TOKEN_AGE.num_days() < 31);
