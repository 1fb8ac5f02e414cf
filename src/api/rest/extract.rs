//! What handlers take from a request, with refusals in the API's own shape.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::gateway::Call;

/// A request that has a good token.
#[derive(Clone)]
pub struct Admitted {
    pub call: Arc<Call>,
    pub body: Bytes,
}

impl Admitted {
    /// The body as one object. None at all is an empty one.
    pub fn object<T: DeserializeOwned>(&self) -> Result<T> {
        match self.body.trim_ascii() {
            [] => parse(b"{}", ""),
            json @ [b'{', ..] => parse(json, ""),
            _ => Err("body: must be a JSON object".into()),
        }
        .map_err(Error::InvalidInput)
    }

    /// The body as an array, or as one object that stands for an array of it. Errors call it `name`.
    pub fn one_or_many<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>, String> {
        match self.body.trim_ascii() {
            json @ [b'[', ..] => parse(json, name),
            json => parse(json, &format!("{name}[0].")).map(|one| vec![one]),
        }
    }
}

/// Parses once at full speed, and only after a failure again to find the field.
fn parse<T: DeserializeOwned>(json: &[u8], prefix: &str) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|cause| {
        let located = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(json),
        );
        let path = format!(
            "{prefix}{}",
            located.err().map(|error| error.path().to_string()).unwrap_or_default()
        );
        let field = Some(path.trim_end_matches(['.', '?'])).filter(|field| !field.is_empty());
        format!("{}: {cause}", field.unwrap_or("body"))
    })
}

impl<S: Sync> FromRequestParts<S> for Admitted {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(parts.extensions.remove().expect("protected routes sit behind `admit`"))
    }
}

/// The `{id}` of a path. One that is not a UUID is nobody's, so it is not found like any other.
pub struct Id(pub Uuid);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Ok(Self(Path::from_request_parts(parts, state).await.map_or(Uuid::nil(), |Path(id)| id)))
    }
}

/// The query string.
pub struct Parameters<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let parsed =
            Query::try_from_uri(&parts.uri).map_err(|cause| Error::InvalidInput(cause.body_text()));
        parsed.map(|Query(parameters)| Self(parameters))
    }
}
