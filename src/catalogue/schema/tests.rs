//! What a schema accepts, which schemas are refused, and which changes break readers.

use serde_json::{Value, json};

use super::*;

fn schema(document: Value) -> Result<Schema> {
    Schema::new(serde_json::value::to_raw_value(&document).unwrap())
}

fn with_field(field: Value) -> Schema {
    schema(json!({"properties": {"a": field}, "$defs": {"id": {"type": "string"}}})).unwrap()
}

#[test]
fn a_violation_names_its_path_and_quotes_no_value() {
    let schema = with_field(
        json!({"type": "array", "items": {"required": ["id"], "properties": {"id": {"type": "integer"}}}}),
    );
    assert!(schema.check(r#"{"a":[{"id":1}],"other":1e400,"half":"\ud800"}"#).is_ok());
    let violation = schema.check(r#"{"a":[{"id":1},{"id":"SECRET"}]}"#).unwrap_err();
    assert_eq!(violation.path, "data.a[1].id");
    assert!(
        violation.cause.contains("integer") && !violation.cause.contains("SECRET"),
        "{violation:?}"
    );
}

#[test]
fn a_schema_that_could_fetch_or_take_without_end_is_refused() {
    let mut doubling = json!({"d0": {"type": "string"}});
    for level in 1..12 {
        let inner = json!({"$ref": format!("#/$defs/d{}", level - 1)});
        doubling[format!("d{level}")] = json!({"anyOf": [inner, inner]});
    }
    let choice = json!({"anyOf": [{"required": ["a"]}, {"required": ["b"]}, {"required": ["c"]}]});
    for (document, cause) in [
        (json!({"$ref": "http://127.0.0.1:1/schema"}), "must point to a part of this schema"),
        (json!({"$ref": "file:///etc/hostname"}), "must point to a part of this schema"),
        (json!({"$schema": "http://127.0.0.1:1/dialect"}), "$schema must be"),
        (json!({"properties": {"a": {"$ref": "#"}}}), "must not lead back"),
        (json!({"$dynamicRef": "#a"}), "not supported"),
        (json!({"$ref": "#/$defs/d11", "$defs": doubling}), "5,000 subschemas"),
        (json!({"allOf": vec![choice; 20]}), "100,000 combinations"),
        (json!({"properties": {"a": {"pattern": r"(a+)\1"}}}), "schema.properties.a.pattern"),
        (json!({"properties": {"a": {"pattern": "(?=a)"}}}), "schema.properties.a.pattern"),
        (json!({"properties": {"a": {"type": "text"}}}), "schema.properties.a.type"),
    ] {
        let message = schema(document.clone()).unwrap_err().to_string();
        assert!(message.contains(cause), "{document}: {message}");
    }
}

#[test]
fn a_change_may_add_fields_and_may_not_remove_retype_or_loosen_one() {
    let string = json!({"type": "string"});
    let object = json!({"type": "object", "properties": {"b": string}, "required": ["b"]});
    let optional = json!({"type": "object", "properties": {"b": string}});
    for (old, new, reason) in [
        (&string, json!({"$ref": "#/$defs/id", "maxLength": 5}), None),
        (&string, json!({"enum": ["x", "y"]}), None),
        (&json!({}), string.clone(), None),
        (&optional, object.clone(), None),
        (
            &object,
            json!({"allOf": [object, {"properties": {"c": string}, "required": ["c"]}]}),
            None,
        ),
        (
            &string,
            json!({"type": "integer"}),
            Some("changes the type of data.a from string to integer"),
        ),
        (
            &string,
            json!({"anyOf": [string, {"type": "null"}]}),
            Some("from string to string or null"),
        ),
        (&string, json!({}), Some("from string to anything")),
        (&string, json!(false), Some("removes data.a")),
        (&object, optional.clone(), Some("stops requiring data.a.b")),
        (&object, json!({"oneOf": [object, {"type": "object"}]}), Some("removes data.a.b")),
        (
            &json!({"items": object}),
            json!({"items": {"type": "object"}}),
            Some("removes data.a[].b"),
        ),
        (
            &json!({"additionalProperties": string}),
            json!({"type": "object"}),
            Some("type of data.a.*"),
        ),
    ] {
        let outcome = with_field(old.clone()).check_replacement(Some(&with_field(new.clone())));
        match (outcome.map_err(|error| error.to_string()), reason) {
            (Ok(()), None) => {}
            (Err(message), Some(reason)) if message.contains(reason) => {}
            (outcome, _) => panic!("{old} to {new}: {outcome:?}"),
        }
    }
    assert!(
        with_field(string)
            .check_replacement(None)
            .unwrap_err()
            .to_string()
            .contains("removes data.a")
    );
}

fn random_schema(rng: &mut fastrand::Rng, depth: u32) -> Value {
    let inner = |rng: &mut fastrand::Rng| random_schema(rng, depth - 1);
    match rng.u8(..if depth == 0 { 2 } else { 7 }) {
        0 => json!({"type": rng.choice(["string", "integer", "number", "null", "object"])}),
        1 => json!({"enum": [rng.u8(..2), "x"]}),
        2 => json!({"type": "array", "items": inner(rng)}),
        3 => json!({"anyOf": [inner(rng), inner(rng)]}),
        4 => json!({"allOf": [inner(rng), inner(rng)]}),
        _ => {
            json!({"type": "object", "properties": {"a": inner(rng), "b": inner(rng)}, "required": (&["a", "b"][..rng.usize(..3)])})
        }
    }
}

fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 1 } else { 5 }) {
        0 | 1 => rng.choice([json!("x"), json!("y"), json!(0), json!(1.5), Value::Null]).unwrap(),
        2 => (0..rng.u8(..3)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => ["a", "b"]
            .into_iter()
            .take(rng.usize(..3))
            .map(|key| (key, random_value(rng, depth - 1)))
            .collect(),
    }
}

fn fits(value: &Value, shape: &Shape) -> bool {
    let Shape::OneOf(alternatives) = shape else { return true };
    alternatives.iter().any(|alternative| match (alternative, value) {
        (Alternative::Literal(literal), _) => literal == value,
        (Alternative::Array(item), Value::Array(items)) => {
            items.iter().all(|value| fits(value, item))
        }
        (Alternative::Object(object), Value::Object(members)) => {
            object.fields.iter().all(|(name, field)| {
                members.get(name).map_or(!field.is_required, |value| fits(value, &field.shape))
            })
        }
        (Alternative::Scalar(Kind::Number), _) => value.is_number(),
        (Alternative::Scalar(kind), _) => *kind == Alternative::Literal(value.clone()).kind(),
        _ => false,
    })
}

#[test]
fn a_shape_admits_the_values_that_the_validator_admits() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut valid_count = 0;
    for _ in 0..300 {
        let schema = with_field(random_schema(&mut rng, 3));
        let shape = schema.shape().unwrap();
        assert_eq!(compatibility::check(&shape, &shape), Ok(()), "{}", schema.text());
        for _ in 0..30 {
            let data = json!({"a": random_value(&mut rng, 2)});
            let is_valid = schema.check(&data.to_string()).is_ok();
            assert_eq!(fits(&data, &shape), is_valid, "{data} under {}", schema.text());
            valid_count += usize::from(is_valid);
        }
    }
    assert!(valid_count > 500);
}

#[test]
fn large_data_that_fits_no_alternative_is_refused_without_collecting_every_error() {
    let alternatives = vec![serde_json::json!({"items": false}); 100];
    let text = serde_json::json!({"properties": {"a": {"anyOf": alternatives}}}).to_string();
    let schema = Schema::new(RawValue::from_string(text).unwrap()).unwrap();
    let path_for = |values: usize| {
        schema.check(&serde_json::json!({"a": vec![0; values]}).to_string()).unwrap_err().path
    };
    assert_eq!(path_for(10), "data.a");
    assert_eq!(path_for(100_000), "data");
}
