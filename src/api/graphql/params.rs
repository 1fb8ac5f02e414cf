//! A GraphQL request as it arrives.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::event::limited_json::Object;
use crate::infra::error::{Error, Result};

/// Each variable stays JSON text until its type is known, so that a payload keeps its bytes.
pub type RawVariables<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params<'a> {
    pub(super) query: String,
    pub(super) operation_name: Option<String>,
    #[serde(borrow)]
    pub(super) variables: Option<Object<'a>>,
    /// This is parsed only to check that it is a map. The gateway supports no extensions.
    #[serde(rename = "extensions", borrow)]
    _extensions: Option<Object<'a>>,
}

impl<'a> Params<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self> {
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(Error::invalid(
                "request",
                "must be one JSON object; batches are not accepted",
            ));
        }
        serde_json::from_slice(json).map_err(|cause| Error::invalid("request", cause))
    }
}
