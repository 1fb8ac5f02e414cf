//! Issuing and revoking the tokens of an organization's users.

use std::time::Duration;

use chrono::{DurationRound, TimeDelta, Utc};

use super::cache::AccessCache;
use super::grant::Grant;
use super::token_signer::{self, IssuedToken, TokenSigner};
use super::user::User;
use crate::event::name::{self, Set};
use crate::infra::db::Session;
use crate::infra::error::Result;
use crate::scope::{self, Scopes};

pub struct TokenRequest {
    pub user_id: String,
    /// Default: the token follows the stored members.
    pub groups: Option<Vec<String>>,
    /// Default: the caller's read scopes.
    pub scopes: Option<Vec<String>>,
    pub ttl_seconds: i32,
}

/// The access cache must be current, or an earlier revocation could cover the new token.
pub fn issue_token(
    tokens: &TokenSigner,
    caller: &Grant,
    request: TokenRequest,
) -> Result<IssuedToken> {
    let client = caller.require(scope::ISSUE_TOKENS)?;
    name::check("userId", &request.user_id, name::id)?;
    name::check_list("groups", request.groups.as_deref().unwrap_or_default(), name::id)?;
    let lifetime = token_signer::lifetime(request.ttl_seconds)?;
    let user = User::new(request.user_id.into(), request.groups.map(Set::from));
    caller.require_groups(Some(&user.groups))?;
    let scopes = request.scopes.map_or_else(|| Ok(caller.scopes.reads()), Scopes::parse_reads)?;
    caller.require_all(&scopes)?;
    Ok(tokens.issue(client.id, Some(scopes), Some(user), lifetime))
}

pub async fn revoke_tokens(
    session: &Session,
    access: &AccessCache,
    caller: &Grant,
    user_id: &str,
) -> Result<()> {
    caller.require(scope::ISSUE_TOKENS)?;
    name::check("userId", user_id, name::id)?;
    access.check_room_to_revoke(&caller.organization.id, user_id)?;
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
    // A provider's `iat` counts whole seconds, so the revocation covers all of the current second. The
    // reply waits for the next second, so that a token issued after the reply is not revoked.
    if caller.organization.issuer.is_some() {
        tokio::time::sleep((next_second - Utc::now()).to_std().unwrap_or(Duration::ZERO)).await;
    }
    Ok(())
}
