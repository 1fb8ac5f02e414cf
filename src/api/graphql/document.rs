//! Parsing and validating a document. Nothing here depends on variables, so the result can be cached.

use apollo_compiler::executable::Operation;
use apollo_compiler::parser::{Parser, SourceSpan};
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, Schema};
use async_graphql::{Pos, ServerError};

use super::compat;
use super::document_size::{self, DocumentSize};
use super::errors::Errors;
use crate::infra::error::{Error, Result};
use crate::limits;

/// A document full of mistakes gets a short reply.
const MAX_ERRORS: usize = 10;
const MAX_MESSAGE_CHARS: usize = 300;

/// A document that is valid for the schema.
pub(super) struct Document {
    pub executable: ExecutableDocument,
    pub size: DocumentSize,
}

impl Document {
    pub fn parse(schema: &Valid<Schema>, text: &str) -> Result<Self, Errors> {
        let mut parser = Parser::new().recursion_limit(limits::DOCUMENT_DEPTH.max);
        let parsed = parser.parse_ast(text, "query");
        limits::DOCUMENT_DEPTH.check("query", parser.recursion_reached())?;
        let syntax = parsed.map_err(|invalid| to_errors(&invalid.errors))?;
        let size = document_size::measure(&syntax)?;

        let executable = match syntax.to_executable_validate(schema) {
            Ok(valid) => valid.into_inner(),
            Err(invalid) => {
                let errors = to_errors(&invalid.errors);
                if !errors.is_empty() {
                    return Err(errors.into());
                }
                invalid.partial
            }
        };
        let document = Self { executable, size };
        match compat::check_missed_rules(schema, &document.executable) {
            Ok(()) => Ok(document),
            Err(violation) => {
                let line_and_column = document.line_and_column(violation.location);
                Err(ServerError::new(violation.message, line_and_column).into())
            }
        }
    }

    /// The operation with this name, or else the only one.
    pub fn operation(&self, name: Option<&str>) -> Result<&Operation> {
        let cause = match name {
            Some(_) => "the document has no operation of that name",
            None => "is required when the document has several operations",
        };
        let found = self.executable.operations.get(name);
        found.map(|operation| &**operation).map_err(|_| Error::invalid("operationName", cause))
    }

    /// The line and column at which `span` starts.
    pub fn line_and_column(&self, span: Option<SourceSpan>) -> Option<Pos> {
        let start = span?.line_column(&self.executable.sources)?;
        Some(Pos { line: start.line, column: start.column })
    }
}

fn to_errors(diagnostics: &DiagnosticList) -> Vec<ServerError> {
    let real = diagnostics.iter().filter(|diagnostic| !compat::is_too_strict(diagnostic.error));
    let (secondary, primary): (Vec<_>, Vec<_>) =
        real.partition(|diagnostic| compat::may_follow_from_another_error(diagnostic.error));
    let reported = if primary.is_empty() { secondary } else { primary };
    reported
        .into_iter()
        .take(MAX_ERRORS)
        .map(|diagnostic| {
            let error = diagnostic.to_json();
            let line_and_column =
                error.locations.first().map(|at| Pos { line: at.line, column: at.column });
            ServerError::new(format!("{:.MAX_MESSAGE_CHARS$}", error.message), line_and_column)
        })
        .collect()
}
