//! Writes event types as a TypeScript module.

use serde_json::json;

use crate::catalogue::schema::{Alternative, Field, Kind, Object, Shape};

const OPENING: &str = "// Printed by `feedgate types`. Print it again when the catalogue changes.

/** The `data` of each event type in the catalogue. */
export interface EventData {
";

const ENDING: &str = r#"}

export interface EnvelopeOf<Name extends keyof EventData> {
  version: "1.0";
  eventId: string;
  timestamp: string;
  level: string;
  event: Name;
  category: string;
  groupId: string | null;
  userId: string | null;
  requestId: string | null;
  batchId: string | null;
  error: unknown;
  data: EventData[Name];
  device?: { uid: string; imei: string | null };
}

/** `switch (envelope.event)` narrows `envelope.data`. Let `default` ignore events that are added later. */
export type Envelope ="#;

pub struct TypedEvent {
    pub name: String,
    pub description: Option<String>,
    pub data: Shape,
}

pub fn module(events: &[TypedEvent]) -> String {
    let mut out = OPENING.to_owned();
    for TypedEvent { name, description, data } in events {
        let field = Field {
            shape: data.clone(),
            is_required: true,
            description: description.as_deref().map(Into::into),
        };
        out += &member(name, &field, 1);
    }
    out += ENDING;
    for event in events {
        out += &format!("\n  | EnvelopeOf<{}>", json!(event.name));
    }
    out + if events.is_empty() { " never;" } else { ";" }
}

/// One member of an object type, on lines of its own.
fn member(name: &str, field: &Field, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let comment = field
        .description
        .as_deref()
        .map_or_else(String::new, |text| format!("{indent}/** {} */\n", comment_text(text)));
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let key = if is_identifier { name.to_owned() } else { json!(name).to_string() };
    let mark = if field.is_required { "" } else { "?" };
    format!("{comment}{indent}{key}{mark}: {};\n", type_of(&field.shape, depth))
}

/// A description is someone else's text, so it must not be able to end its comment.
fn comment_text(text: &str) -> String {
    text.replace(char::is_control, " ").replace("*/", "*\\/")
}

fn type_of(shape: &Shape, depth: usize) -> String {
    match shape {
        Shape::Any => "unknown".into(),
        Shape::OneOf(alternatives) if alternatives.is_empty() => "never".into(),
        Shape::OneOf(alternatives) => {
            let mut types = Vec::from_iter(alternatives.iter().map(|it| alternative(it, depth)));
            types.dedup();
            types.join(" | ")
        }
    }
}

fn alternative(alternative: &Alternative, depth: usize) -> String {
    match alternative {
        Alternative::Scalar(Kind::Integer) => "number".into(),
        Alternative::Scalar(kind) => kind.name().into(),
        Alternative::Literal(value) => value.to_string(),
        Alternative::Array(items) => format!("Array<{}>", type_of(items, depth)),
        Alternative::Object(fields) => object(fields, depth),
    }
}

/// An object with named fields gets no index signature, so that a misspelt field is an error.
fn object(Object { fields, others }: &Object, depth: usize) -> String {
    if fields.is_empty() {
        return format!("Record<string, {}>", type_of(others, depth));
    }
    let members =
        String::from_iter(fields.iter().map(|(name, field)| member(name, field, depth + 1)));
    format!("{{\n{members}{}}}", "  ".repeat(depth))
}
