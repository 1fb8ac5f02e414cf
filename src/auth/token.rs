//! Bearer tokens: Feedgate's own, and those of an organization's identity provider.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use compact_str::CompactString;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::jwks::KeySets;
use super::{Directory, Issuer, Scopes, issuer};
use crate::error::{Error, Result};
use crate::event::name::Set;

#[derive(Debug, Serialize, Deserialize)]
pub struct User {
    pub id: CompactString,
    pub groups: Set,
}

/// A token whose signature is good. Whether it still holds is the [`Directory`]'s to say.
pub struct Token {
    pub(super) origin: Origin,
    pub(super) user: Option<Arc<User>>,
    pub expires_at: DateTime<Utc>,
}

pub(super) enum Origin {
    /// `scopes` narrows the client's; `change` is the journal's position when the token was issued.
    Client {
        id: Uuid,
        scopes: Option<Scopes>,
        change: i64,
    },
    Issuer {
        organization: CompactString,
        issuer: Arc<Issuer>,
        issued_at: DateTime<Utc>,
    },
}

impl Token {
    /// A directory that has not reached this position may not know the token's client yet.
    pub fn needs_change(&self) -> i64 {
        match self.origin {
            Origin::Client { change, .. } => change,
            Origin::Issuer { .. } => 0,
        }
    }
}

pub struct IssuedToken {
    pub text: String,
    pub expires_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    client: Uuid,
    #[serde(skip_serializing_if = "Option::is_none")]
    scopes: Option<Scopes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<Arc<User>>,
    change: i64,
    /// With a fraction, so that a token lasts exactly as long as was asked.
    exp: f64,
}

pub struct Tokens {
    directory: Arc<Directory>,
    signing: EncodingKey,
    verifying: DecodingKey,
    validation: Validation,
    key_sets: KeySets,
}

impl Tokens {
    pub const BACKEND_LIFETIME: TimeDelta = TimeDelta::hours(1);

    pub fn new(key: &[u8], directory: Arc<Directory>) -> anyhow::Result<Self> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.validate_exp = false;
        Ok(Self {
            directory,
            signing: EncodingKey::from_secret(key)?,
            verifying: DecodingKey::from_secret(key)?,
            validation,
            key_sets: KeySets::new(),
        })
    }

    /// Signs a token for `client`, or for one of its users. With no `scopes` it follows the client's.
    pub fn issue(
        &self,
        client: Uuid,
        scopes: Option<Scopes>,
        user: Option<User>,
        lifetime: TimeDelta,
    ) -> IssuedToken {
        let exp = (Utc::now() + lifetime).timestamp_millis() as f64 / 1000.0;
        let change = self.directory.position();
        let claims = Claims { client, scopes, user: user.map(Arc::new), change, exp };
        let text = jsonwebtoken::encode(&Header::default(), &claims, &self.signing);
        IssuedToken { text: text.expect("HS256 signs any claims"), expires_at: moment(exp) }
    }

    pub async fn verify(&self, text: &str) -> Result<Token> {
        let claims = match jsonwebtoken::decode::<Claims>(text, &self.verifying, &self.validation) {
            Ok(token) => token.claims,
            Err(_) => return Box::pin(issuer::verify(text, &self.directory, &self.key_sets)).await,
        };
        let Claims { client, scopes, user, change, exp } = claims;
        Ok(Token {
            origin: Origin::Client { id: client, scopes, change },
            user,
            expires_at: moment(exp),
        })
    }
}

/// Reads a JWT's NumericDate.
pub(super) fn moment(seconds: f64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis((seconds * 1000.0).round() as i64).unwrap_or_default()
}

pub(super) fn refused(cause: impl std::fmt::Display) -> Error {
    Error::Unauthenticated(format!("The token {cause}."))
}
