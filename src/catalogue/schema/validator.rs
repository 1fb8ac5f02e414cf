//! Compiled schemas. They can be far larger than their text, so a node keeps only those in recent use.

use std::sync::{Arc, LazyLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::json::JsonText;
use jsonschema::paths::LocationSegment;
use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::size::{self, Size};
use crate::event::json;
use crate::infra::error::{Error, Result};

const CACHE_BYTES: u64 = 64 << 20;
const USUAL_SCHEMAS: usize = 256;
const BYTES_PER_PART: usize = 1024;
/// The regular expression library refuses a pattern that compiles to more than this.
const PATTERN_BYTES: usize = 256 * 1024;
const PATTERN_CACHE_BYTES: usize = 32 * 1024;
/// A message can list a whole `enum`, or name a key of any length.
const MAX_MESSAGE_CHARS: usize = 300;
/// To say why no alternative fits, the library keeps an error for each part of each alternative and each
/// value. That takes up to 200 bytes for each part and byte of data, so it is done only up to this product.
const MAX_EXPLAINED_STEPS: usize = 100_000;
const PATTERN_RULES: &str =
    ". A pattern must be small, with no backreference, lookahead or lookbehind";

static COMPILED: LazyLock<Cache<Uuid, Arc<Compiled>, ByBytes>> = LazyLock::new(|| {
    // With one shard, the largest schema fits.
    let options = OptionsBuilder::new()
        .shards(1)
        .estimated_items_capacity(USUAL_SCHEMAS)
        .weight_capacity(CACHE_BYTES)
        .build();
    Cache::with_options(
        options.expect("they are complete"),
        ByBytes,
        DefaultHashBuilder::default(),
        DefaultLifecycle::default(),
    )
});

pub(super) struct Compiled {
    validator: Validator<JsonText>,
    pub size: Size,
    text_bytes: usize,
}

/// How an event's data breaks its schema. It quotes no value of the data.
#[derive(Debug)]
pub struct Violation {
    /// Such as `data.signers[0].id`.
    pub path: String,
    pub cause: String,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Uuid, Arc<Compiled>> for ByBytes {
    fn weight(&self, _: &Uuid, compiled: &Arc<Compiled>) -> u64 {
        let Size { parts, patterns, .. } = compiled.size;
        (8 * compiled.text_bytes + parts * BYTES_PER_PART + patterns * PATTERN_BYTES) as u64
    }
}

pub(super) fn find(digest: Uuid) -> Option<Arc<Compiled>> {
    COMPILED.get(&digest)
}

pub(super) fn find_or_compile(digest: Uuid, text: &RawValue) -> Result<Arc<Compiled>> {
    if let Some(compiled) = find(digest) {
        return Ok(compiled);
    }
    let document = size::parse(text)?;
    let size = size::measure(&document)?;
    // This engine never backtracks, so a match takes time in proportion to the text.
    let patterns =
        PatternOptions::regex().size_limit(PATTERN_BYTES).dfa_size_limit(PATTERN_CACHE_BYTES);
    let options = jsonschema::options_for::<JsonText>()
        .with_draft(Draft::Draft202012)
        .offline()
        .with_pattern_options(patterns);
    let validator = options.build(&document).map_err(|error| {
        let mut cause = shorten(error.to_string());
        if matches!(error.kind(), ValidationErrorKind::Format { format } if format == "regex") {
            cause += PATTERN_RULES;
        }
        Error::invalid(&path_from("schema", &error), cause)
    })?;
    let compiled = Arc::new(Compiled { validator, size, text_bytes: text.get().len() });
    COMPILED.insert(digest, compiled.clone());
    Ok(compiled)
}

impl Compiled {
    pub fn check(&self, data: &str) -> Result<(), Violation> {
        // An event may hold what the parser refuses, such as the number 1e400.
        let readable;
        let document = match JsonText::parse(data.as_bytes()) {
            Ok(document) => document,
            Err(_) => {
                readable = json::within_parser_limits(data);
                JsonText::parse(&readable).map_err(|cause| Violation {
                    path: "data".into(),
                    cause: json::error_cause(&cause),
                })?
            }
        };
        if self.validator.is_valid(document.root()) {
            return Ok(());
        }
        if self.size.parts_in_alternatives * data.len() > MAX_EXPLAINED_STEPS {
            let cause = "does not match the schema, and is too large to say where".into();
            return Err(Violation { path: "data".into(), cause });
        }
        self.validator.validate(document.root()).map_err(|error| Violation {
            path: path_from("data", &error),
            cause: shorten(error.masked().to_string()),
        })
    }
}

fn path_from(root: &str, error: &ValidationError) -> String {
    let mut path = root.to_owned();
    for segment in error.instance_path() {
        match segment {
            LocationSegment::Property(key) => path += &format!(".{key}"),
            LocationSegment::Index(index) => path += &format!("[{index}]"),
        }
    }
    shorten(path)
}

fn shorten(text: String) -> String {
    match text.char_indices().nth(MAX_MESSAGE_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
