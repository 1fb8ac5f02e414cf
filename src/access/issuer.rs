//! An organization's own identity provider, whose user tokens Feedgate accepts.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::event::name;
use crate::infra::error::{Error, Result};
use crate::infra::loopback::is_loopback;
use crate::scope::Scopes;

/// A provider's token is accepted for at most this long after it was issued. Revocations are kept a little
/// longer, so a revoked token has expired before its revocation is deleted.
pub(super) const MAX_TOKEN_AGE: TimeDelta = TimeDelta::days(30);
#[derive(Debug, Serialize, Deserialize)]
pub struct Issuer {
    pub issuer: String,
    pub audience: String,
    pub jwks_url: String,
    pub scopes: Scopes,
    pub groups_claim: String,
}

impl Issuer {
    pub(super) fn validate(&self) -> Result<()> {
        name::check("issuer", &self.issuer, name::id)?;
        name::check("audience", &self.audience, name::id)?;
        name::check("groups-claim", &self.groups_claim, name::id)?;
        let url = Url::parse(&self.jwks_url).map_err(|cause| Error::invalid("jwks-url", cause))?;
        match url.scheme() {
            "https" => Ok(()),
            "http" if is_loopback(&url) => Ok(()),
            _ => Err(Error::invalid("jwks-url", "must be https, or http on loopback")),
        }
    }

    /// Whether tokens verified under `other` are tokens of this provider.
    pub(super) fn is_same_provider(&self, other: &Self) -> bool {
        (&self.issuer, &self.audience, &self.jwks_url, &self.groups_claim)
            == (&other.issuer, &other.audience, &other.jwks_url, &other.groups_claim)
    }
}
