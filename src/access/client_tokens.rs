//! Issuing a token of one client to another client that manages it.

use uuid::Uuid;

use super::cache::AccessCache;
use super::client_management::Authority;
use super::grant::Grant;
use super::token_signer::{self, IssuedToken, TokenSigner};
use crate::infra::error::{Error, Result};
use crate::scope;

/// The access cache must be current. The token never has more scopes than the client has now.
pub fn issue_token(
    tokens: &TokenSigner,
    access: &AccessCache,
    caller: &Grant,
    client_id: Uuid,
    ttl_seconds: i32,
) -> Result<IssuedToken> {
    caller.require(scope::MANAGE_CLIENTS)?;
    let lifetime = token_signer::lifetime(ttl_seconds)?;
    let client = access.client(client_id).filter(|it| it.organization == caller.organization.id);
    let client = client.ok_or(Error::NotFound("client"))?;
    Authority::Caller(caller).require_rights_of(&client)?;
    if client.suspended {
        return Err(Error::Conflict(
            "That client is suspended, so its token would be refused.".into(),
        ));
    }
    Ok(tokens.issue(client.id, Some(client.scopes.clone()), None, lifetime))
}
