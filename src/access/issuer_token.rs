//! Verifies a user token that an identity provider has signed.

use chrono::{TimeDelta, Utc};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation, dangerous};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::cache::AccessCache;
use super::issuer::MAX_TOKEN_AGE;
use super::jwks::KeySets;
use super::token::{Origin, Token, from_numeric_date, refused};
use super::user::User;
use crate::event::name;
use crate::infra::error::Result;

/// How far the provider's clock may run ahead of ours, for `nbf`. Expiry has no allowance.
const CLOCK_SKEW_SECONDS: u64 = 30;

pub(super) async fn verify(text: &str, access: &AccessCache, key_sets: &KeySets) -> Result<Token> {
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
    let (organization, issuer) = access.find_issuer(iss, &audiences)?;

    let mut validation = Validation::new(header.alg);
    validation.set_issuer(&[&issuer.issuer]);
    validation.set_audience(&[&issuer.audience]);
    validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    validation.validate_nbf = true;
    validation.leeway = CLOCK_SKEW_SECONDS;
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
    let time = |claim| claims.get(claim).and_then(Value::as_f64).map(from_numeric_date);
    let expires_at = time("exp").ok_or_else(|| refused("has no `exp`"))?;
    let issued_at = time("iat").unwrap_or(expires_at - MAX_TOKEN_AGE);
    if issued_at > Utc::now() + TimeDelta::seconds(CLOCK_SKEW_SECONDS as i64) {
        return Err(refused(
            "is dated in the future; one without `iat` must expire within 30 days",
        ));
    }
    Ok(Token {
        origin: Origin::Issuer { organization, issuer, issued_at },
        user: Some(User::new(id.into(), (!groups.is_empty()).then(|| groups.into())).into()),
        membership: None,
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
