//! The OpenAPI document, made from the routes and the types that they use.

use serde_json::{Value, json};
use utoipa::OpenApi;
use uuid::Uuid;

use crate::access::Organization;
use crate::api::error::ErrorBody;
use crate::catalogue::{BuiltIn, EventType};
use crate::event::{Device, EventId, partner_envelope};
use crate::publish::EventInput;

/// The error statuses that any route which needs a token can return.
const REFUSALS: [(&str, &str); 9] = [
    ("400", "The request is not valid; the message names the field and the cause"),
    ("401", "The token is missing, malformed, expired or revoked"),
    ("403", "`insufficient_scope`, `scope_not_available` or `partner_suspended`"),
    ("404", "It does not exist, or is someone else's"),
    ("409", "`conflict`, `version_conflict` or `idempotency_key_reuse`"),
    ("413", "Past a limit"),
    ("429", "Over the rate limit; see Retry-After"),
    ("500", "`internal_error`: a fault in the gateway, whose log has the cause"),
    ("503", "The database is unavailable; see Retry-After"),
];

#[derive(OpenApi)]
#[openapi(info(title = "Feedgate"), components(schemas(ErrorBody)))]
struct Base;

/// Completes the description of the routes with what they all share, and with the webhook request.
pub fn describe(routes: utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(Base::openapi().merge_from(routes));
    document["security"] = json!([{"oauth2": []}]);
    document["components"]["securitySchemes"]["oauth2"] = json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/o/token/", "scopes": {}}}});

    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for (method, operation) in paths.filter_map(Value::as_object_mut).flatten() {
        if operation.get("security").is_none() {
            describe_protected(method, operation);
        }
    }
    let built_in = Vec::from_iter(BuiltIn::ALL.into_iter().flat_map(BuiltIn::types));
    for entry in &built_in {
        let mut schema = json!(entry.schema);
        schema["description"] =
            json!(format!("The `data` of the built-in event type `{}`.", entry.name));
        document["components"]["schemas"][format!("EventData.{}", entry.name)] = schema;
    }
    let samples = built_in.into_iter().map(sample);
    document["webhooks"]["event"]["post"] = json!({
        "summary": "An event, as a webhook is sent it",
        "description": "Each sample is in the envelope that its catalogue's readers usually take.",
        "security": [],
        "requestBody": {"content": {"application/json": {
            "schema": {"$ref": "#/components/schemas/AnyEnvelope"},
            "examples": serde_json::Map::from_iter(samples),
        }}},
        "responses": {"2XX": {"description": "Delivered"}, "410": {"description": "Gone: pauses the webhook"}},
    });
    document
}

fn describe_protected(method: &str, operation: &mut Value) {
    for (status, description) in REFUSALS {
        let content =
            json!({"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}});
        operation["responses"][status] = json!({"description": description, "content": content});
    }
    if method == "post" {
        let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
        parameters.push(json!({
            "name": "Idempotency-Key",
            "in": "header",
            "description": "For 24 hours, the same key and body get the same reply and have no further effect.",
            "schema": {"type": "string", "minLength": 1, "maxLength": 255},
        }));
        operation["parameters"] = parameters.into();
    }
}

/// A catalogue entry's example, put through the code that encodes real events.
fn sample(entry: EventType) -> (String, Value) {
    let is_device = entry.name.contains('.');
    let input = EventInput {
        event: entry.name.as_str().into(),
        category: Some(entry.category.into()),
        group_id: Some("grp_1".into()),
        device: is_device
            .then(|| Device { uid: "dev_1".into(), imei: Some("353456789012345".into()) }),
        timestamp: Some("2026-05-11T10:00:00Z".into()),
        data: entry.example,
        ..EventInput::default()
    };
    let draft =
        input.draft(&Organization::new("example".into())).expect("built-in examples are valid");
    let envelope = draft.with_id(EventId::from_tick(1_778_493_600_000 << 12, 1 << 63)).envelope;
    let envelope = if is_device { partner_envelope(&envelope, Uuid::max()) } else { envelope };
    let value: Value = serde_json::from_str(&envelope).expect("envelopes are JSON");
    (entry.name, json!({"summary": entry.description, "value": value}))
}
