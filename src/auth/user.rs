//! Issuing and revoking the tokens of an organization's users.

use std::time::Duration;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use compact_str::CompactString;
use sqlx::PgConnection;

use super::issuer::MAX_TOKEN_AGE;
use super::token::Origin;
pub use super::token::User;
use super::{Grant, IssuedToken, Scopes, Tokens, scope};
use crate::db::Session;
use crate::db::batch::ExpiredRows;
use crate::error::{Error, Result};
use crate::event::name::{self, Set};

const MAX_LIFETIME_SECONDS: i32 = 24 * 60 * 60;

pub struct TokenRequest {
    pub user_id: String,
    pub groups: Vec<String>,
    /// Default: the caller's read scopes.
    pub scopes: Option<Vec<String>>,
    pub ttl_seconds: i32,
}

/// The directory must be current, or an earlier revocation could cover the new token.
pub fn issue_token(tokens: &Tokens, caller: &Grant, request: TokenRequest) -> Result<IssuedToken> {
    let client = caller.require(scope::ISSUE_TOKENS)?;
    name::check("userId", &request.user_id, name::id)?;
    name::check_list("groups", &request.groups, name::id)?;
    if !(1..=MAX_LIFETIME_SECONDS).contains(&request.ttl_seconds) {
        return Err(Error::invalid("ttlSeconds", "must be from 1 to 86400"));
    }
    let groups = Set::from(request.groups);
    caller.require_groups(Some(&groups))?;
    let scopes = request.scopes.map_or_else(|| Ok(caller.scopes.reads()), Scopes::parse_reads)?;
    caller.require_all(&scopes)?;
    let user = User { id: request.user_id.into(), groups };
    let lifetime = TimeDelta::seconds(request.ttl_seconds.into());
    Ok(tokens.issue(client.id, Some(scopes), Some(user), lifetime))
}

pub async fn revoke_tokens(session: &Session, caller: &Grant, user_id: &str) -> Result<()> {
    caller.require(scope::ISSUE_TOKENS)?;
    name::check("userId", user_id, name::id)?;
    let now = Utc::now();
    let next_second = now.duration_round_up(TimeDelta::seconds(1)).unwrap_or(now);
    let revoke = sqlx::query(include_str!("sql/revoke.sql"))
        .bind(caller.organization.id.as_str())
        .bind(user_id)
        .bind(next_second)
        .bind(session.server());
    session
        .connection()
        .await?
        .read_committed(async move |db| Ok(revoke.execute(db).await?))
        .await?;
    // `iat` counts whole seconds. Answering only in the next one is what lets a token that the
    // provider issues afterwards be told from one that it issued before.
    if caller.organization.issuer.is_some() {
        tokio::time::sleep((next_second - Utc::now()).to_std().unwrap_or(Duration::ZERO)).await;
    }
    Ok(())
}

pub(super) struct Revocation {
    before_change: i64,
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

/// Those of the given organizations and users, pairwise, or else all.
pub(super) async fn load_revocations(
    db: &mut PgConnection,
    only: Option<&(Vec<&str>, Vec<&str>)>,
) -> Result<Vec<((CompactString, CompactString), Revocation)>> {
    let query = match only {
        Some((organizations, _)) if organizations.is_empty() => return Ok(Vec::new()),
        Some((organizations, users)) => sqlx::query_as(
            "select organization, user_id, before_change, before_time from feedgate.revocations
             where (organization, user_id) in (select * from unnest($1::text[], $2::text[]))",
        )
        .bind(organizations)
        .bind(users),
        None => sqlx::query_as(
            "select organization, user_id, before_change, before_time from feedgate.revocations",
        ),
    };
    let rows: Vec<(String, String, i64, DateTime<Utc>)> = query.fetch_all(db).await?;
    let entry = |(organization, user, before_change, before_time): (String, String, _, _)| {
        ((organization.into(), user.into()), Revocation { before_change, before_time })
    };
    Ok(rows.into_iter().map(entry).collect())
}

/// Revocations whose tokens have all expired, with a day to spare.
pub const EXPIRED_REVOCATIONS: ExpiredRows =
    ExpiredRows { table: "revocations", condition: "before_time < now() - interval '31 days'" };
const _: () = assert!(MAX_TOKEN_AGE.num_days() < 31);
