//! Errors in GraphQL's shape, each with `extensions.code`.

use async_graphql::{ErrorExtensionValues, ServerError};
use serde::Serialize;

use crate::api::error::{classify, message, oldest_available_cursor, retry_after_seconds};
use crate::infra::error::Error;

/// Why a whole operation was refused.
#[derive(Debug, Serialize)]
pub struct Errors {
    pub errors: Vec<ServerError>,
    /// The first of them that is the product's own, as opposed to GraphQL's.
    #[serde(skip)]
    pub cause: Option<Error>,
}

impl From<Error> for Errors {
    fn from(error: Error) -> Self {
        ServerError { source: Some(std::sync::Arc::new(error)), ..ServerError::new("", None) }
            .into()
    }
}

impl From<ServerError> for Errors {
    fn from(error: ServerError) -> Self {
        vec![error].into()
    }
}

impl From<Vec<ServerError>> for Errors {
    fn from(mut errors: Vec<ServerError>) -> Self {
        errors.iter_mut().for_each(describe);
        let own = || errors.iter().filter_map(ServerError::source::<Error>);
        // A passing fault comes first: it decides whether the caller should try again.
        let fault =
            own().find(|error| error.is_transient()).or(own().find(|error| error.is_internal()));
        Self { cause: fault.or(own().next()).cloned(), errors }
    }
}

/// Resolvers return the product's errors as they are, and this words them for the caller.
fn describe(described: &mut ServerError) {
    let mut extensions = ErrorExtensionValues::default();
    extensions.set("code", "invalid_input");
    if let Some(error) = described.source::<Error>() {
        extensions.set("code", classify(error).1);
        if let Some(cursor) = oldest_available_cursor(error) {
            extensions.set("oldestAvailableCursor", cursor.to_string());
        }
        if let Some(seconds) = retry_after_seconds(error) {
            extensions.set("retryAfter", seconds);
        }
        described.message = message(error);
    }
    described.extensions = Some(extensions);
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("responses have string keys only")
}
