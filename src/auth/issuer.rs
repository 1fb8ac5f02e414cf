//! User tokens from an organization's own identity provider.

use chrono::{TimeDelta, Utc};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation, dangerous};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::jwks::KeySets;
use super::token::{Origin, Token, User, moment, refused};
use super::{Directory, Scopes};
use crate::error::{Error, Result};
use crate::event::name;
use crate::loopback::is_loopback;

/// Revocations are kept a little longer than this, so none outlives a token that it covers.
pub(super) const MAX_TOKEN_AGE: TimeDelta = TimeDelta::days(30);
/// How far the provider's clock may run ahead of ours, for `nbf`. Expiry has no allowance.
const CLOCK_SKEW_SECONDS: u64 = 30;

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

pub(super) async fn verify(text: &str, directory: &Directory, key_sets: &KeySets) -> Result<Token> {
    // Unverified claims only choose whose keys to try.
    let unverified = dangerous::insecure_decode::<Map<String, Value>>(text);
    let (header, claims) = unverified
        .map(|token| (token.header, token.claims))
        .map_err(|_| refused("is malformed"))?;
    if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
        return Err(refused("has a bad signature"));
    }
    let iss = claims.get("iss").and_then(Value::as_str).unwrap_or_default();
    let audiences = strings(claims.get("aud")).unwrap_or_default();
    let (organization, issuer) = directory.find_issuer(iss, &audiences)?;

    let mut validation = Validation::new(header.alg);
    validation.set_issuer(&[&issuer.issuer]);
    validation.set_audience(&[&issuer.audience]);
    validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW_SECONDS);
    let mut outcome = Err(refused("is not signed by any of its issuer's keys"));
    for key in key_sets.candidates(&issuer.jwks_url, &header).await? {
        outcome = match jsonwebtoken::decode::<serde::de::IgnoredAny>(text, &key, &validation) {
            Ok(_) => Ok(()),
            Err(error) => match error.kind() {
                ErrorKind::MissingRequiredClaim(claim) => Err(refused(format!("has no `{claim}`"))),
                ErrorKind::ExpiredSignature => Err(refused("has expired")),
                ErrorKind::ImmatureSignature => Err(refused("is not valid yet")),
                _ => continue,
            },
        };
        break;
    }
    outcome?;

    let id = claims.get("sub").and_then(Value::as_str).unwrap_or_default();
    name::id(id).map_err(|cause| refused(format!("has a `sub` that {cause}")))?;
    let groups = strings(claims.get(&issuer.groups_claim))
        .filter(|groups| name::check_list("groups", groups, name::id).is_ok())
        .ok_or_else(|| refused("has a groups claim that is not a list of up to 1,000 ids"))?;
    let time = |claim| claims.get(claim).and_then(Value::as_f64).map(moment);
    let expires_at = time("exp").ok_or_else(|| refused("has no `exp`"))?;
    let issued_at = time("iat").unwrap_or(expires_at - MAX_TOKEN_AGE);
    if issued_at > Utc::now() + TimeDelta::seconds(CLOCK_SKEW_SECONDS as i64) {
        return Err(refused(
            "is dated in the future; one without `iat` must expire within 30 days",
        ));
    }
    Ok(Token {
        origin: Origin::Issuer { organization, issuer, issued_at },
        user: Some(User { id: id.into(), groups: groups.into() }.into()),
        expires_at: expires_at.min(issued_at + MAX_TOKEN_AGE),
    })
}

/// A claim that is absent, one string or a list of them.
fn strings(claim: Option<&Value>) -> Option<Vec<String>> {
    match claim {
        None | Some(Value::Null) => Some(Vec::new()),
        Some(Value::String(one)) => Some(vec![one.clone()]),
        Some(many) => Vec::deserialize(many).ok(),
    }
}
