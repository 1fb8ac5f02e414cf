//! GraphQL, on every transport. All of them pass through [`Engine::prepare`], the one gate.

mod accept;
mod bind;
mod errors;
mod express;
mod format;
mod gate;
mod http;
mod pages;
mod scan;
mod schema;
mod shape;
mod stream;
mod subscribe;
mod template;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_graphql::parser::types::OperationType;
use async_graphql::{Request, Response};
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::value::RawValue;

pub(super) use errors::Errors;
use errors::to_json;
pub(super) use http::handle;
pub use schema::sdl;
pub(super) use subscribe::{Resume, Subscriber};
pub(super) use template::{Template, Wrapping};

use crate::error::{Error, Result};
use crate::gateway::Call;
use crate::publish::EventInput;
use bind::Bound;
use gate::Document;
use pages::Pages;
use schema::{Access, Schema};
use shape::{Outline, Shape};

const CACHED_DOCUMENTS: usize = 512;
const CACHED_DOCUMENT_BYTES: usize = 2048;

/// A GraphQL request as it arrives. Variables stay text until it is known what they are for.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params<'a> {
    query: String,
    operation_name: Option<String>,
    #[serde(borrow)]
    variables: Option<BTreeMap<String, &'a RawValue>>,
    /// Must be a map if present; none is acted on.
    #[serde(rename = "extensions")]
    _extensions: Option<BTreeMap<String, serde::de::IgnoredAny>>,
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

/// An operation that has passed the gate.
pub(super) struct Operation {
    pub kind: OperationType,
    /// Not counting `__typename`.
    root_fields: usize,
    work: Work,
}

enum Work {
    Execute(Box<Request>, Shape),
    Publish(Arc<express::Plan>, Vec<EventInput>),
}

/// The answer to a query or a mutation.
pub(super) enum Answer {
    /// The JSON of a response with no errors.
    Written(Vec<u8>),
    Executed {
        response: Box<Response>,
        pages: Pages,
        cause: Option<Error>,
    },
    /// The operation as a whole was refused, so there is no `data`.
    Refused(Errors),
}

pub(super) struct Engine {
    schema: Schema,
    outline: Outline,
    documents: Cache<String, Arc<Document>>,
}

impl Engine {
    pub fn new() -> Self {
        let schema = schema::build();
        Self {
            outline: Outline::of(&schema::sdl_of(&schema)),
            schema,
            documents: Cache::new(CACHED_DOCUMENTS),
        }
    }

    pub fn prepare(&self, params: Params) -> Result<Operation, Errors> {
        let Params { query, operation_name, variables, .. } = params;
        let document = match self.documents.get(&query) {
            Some(document) => document,
            None => {
                let document = Arc::new(Document::parse(&query)?);
                if query.len() <= CACHED_DOCUMENT_BYTES {
                    self.documents.insert(query, document.clone());
                }
                document
            }
        };
        let operation_name = operation_name.filter(|name| !name.is_empty());
        let operation = document.choose(operation_name.as_deref())?;
        let (kind, variables) = (operation.node.ty, variables.unwrap_or_default());
        if let Some(plan) = &document.express
            && let Some(inputs) = plan.read(&variables)
        {
            return Ok(Operation {
                kind,
                root_fields: 1,
                work: Work::Publish(plan.clone(), inputs),
            });
        }
        let Bound { document, variables, shape } =
            bind::bind(&document, operation, &variables, &self.outline)?;
        let mut request = Request::new("").variables(variables);
        request.set_parsed_query(document);
        Ok(Operation {
            kind,
            root_fields: shape.root_fields(),
            work: Work::Execute(request.into(), shape),
        })
    }

    /// Runs a query or a mutation. Without a caller, only introspection succeeds.
    pub async fn execute(&self, operation: Operation, call: Result<Arc<Call>>) -> Answer {
        match operation.work {
            Work::Publish(plan, inputs) => plan.run(call, inputs).await,
            Work::Execute(request, shape) => {
                let access = Access::new(call);
                let response = Box::pin(self.schema.execute(request.data(access.clone()))).await;
                let pages = std::mem::take(&mut *access.pages.lock());
                errors::explain(response, pages, Some(&shape))
            }
        }
    }
}
