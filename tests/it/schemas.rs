//! Event types with a JSON Schema, and the `envelope` field.

use reqwest::Method;

use crate::harness::*;

const DEFINE: &str = "mutation ($types: [EventTypeInput!]!, $force: Boolean) {
    defineEventTypes(types: $types, force: $force) { schema } }";

fn paid(schema: Value) -> Value {
    json!({"name": "paid", "category": "billing", "schema": schema})
}

fn requiring_id() -> Value {
    json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}, "lines": {"items": {"type": "number"}}}})
}

async fn define(admin: &Caller, entry: Value, force: bool) -> Reply {
    admin.graphql(DEFINE, json!({"types": [entry], "force": force})).await
}

#[tokio::test]
async fn a_publish_that_breaks_the_schema_is_refused_whole_and_names_the_path() {
    let (site, _node, admin) = start().await;
    assert_eq!(define(&admin, paid(requiring_id()), false).await.code(), "ok");
    let good = json!({"event": "paid", "data": {"id": "p1", "more": true}});
    for (data, cause) in [
        (json!({"idd": 5}), r#"events[1].data: "id" is a required property"#),
        (json!({"id": "p1", "lines": [1, "SECRET"]}), "events[1].data.lines[1]: "),
    ] {
        let events = json!([good, {"event": "paid", "data": data}]);
        let by_shortcut =
            "mutation ($events: [EventInput!]!) { publishEvents(events: $events) { eventId } }";
        let by_executor = "mutation ($events: [EventInput!]!) { __typename publishEvents(events: $events) { eventId } }";
        for reply in [
            admin.graphql(by_shortcut, json!({"events": events})).await,
            admin.graphql(by_executor, json!({"events": events})).await,
            admin.post("/api/v1/events/", events).await,
        ] {
            assert_eq!(reply.code(), "invalid_event");
            assert!(
                reply.text.contains(&cause.replace('"', "\\\"")) && !reply.text.contains("SECRET"),
                "{}",
                reply.text
            );
        }
    }
    assert_eq!(site.count("events").await, 0);
    admin.publish(good).await;
}

#[tokio::test]
async fn an_event_from_sql_that_breaks_the_schema_is_delivered_counted_and_shown() {
    let (site, node, admin) = start().await;
    define(&admin, paid(requiring_id()), false).await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    site.execute(r#"select feedgate.publish('acme', 'paid', data => d) from unnest(array['{"id":1}', '{"id":"ok"}', '{"id":2}']) d"#).await;
    socket.ids(3).await;
    until("they are counted", async || site.count("schema_violations where count = 2").await == 1)
        .await;
    assert_eq!(node.metric("schema_violations_total").await, 2.0);
    let status = site.run(&["status"]).await;
    assert!(status.contains(r#"2 x "paid" of "acme", the last with "data.id: "#), "{status}");
}

#[tokio::test]
async fn a_schema_that_would_break_readers_needs_force_and_one_that_is_left_out_is_kept() {
    let (_site, _node, admin) = start().await;
    define(&admin, paid(requiring_id()), false).await;
    let mut optional = requiring_id();
    optional["required"] = json!([]);
    for (schema, reason) in
        [(optional.clone(), "stops requiring data.id"), (Value::Null, "removes data.id")]
    {
        let reply = define(&admin, paid(schema.clone()), false).await;
        assert!(reply.code() == "invalid_input" && reply.text.contains(reason), "{}", reply.text);
        assert!(admin.post("/api/v1/event-types/", paid(schema)).await.text.contains(reason));
    }

    let described =
        json!({"name": "paid", "category": "billing", "description": "An invoice was paid."});
    assert_eq!(
        define(&admin, described, false).await.json["data"]["defineEventTypes"][0]["schema"],
        requiring_id()
    );
    assert_eq!(
        admin.post("/api/v1/event-types/?force=true", paid(optional.clone())).await.json["data"][0]
            ["schema"],
        optional
    );
    admin.publish(json!({"event": "paid"})).await;
    define(&admin, paid(Value::Null), true).await;
    admin.publish(json!({"event": "paid", "data": {"id": 5}})).await;
}

#[tokio::test]
async fn deleting_a_type_ends_its_schema_and_shows_no_one_what_the_deleter_cannot_read() {
    let (site, node, admin) = start().await;
    let mut entry = paid(requiring_id());
    entry["scopes"] = json!(["payroll:read"]);
    define(&admin, entry, false).await;
    let manager =
        node.sign_in(&site.client("acme", "event-types:manage billing:read", &[]).await).await;
    let delete = r#"mutation { deleteEventType(name: "paid") }"#;
    assert_eq!(manager.code(delete).await, "insufficient_scope");

    assert_eq!(
        admin.send(Method::DELETE, "/api/v1/event-types/paid/", Value::Null).await.status,
        204
    );
    assert_eq!(admin.ask(delete).await, false);
    admin.publish(json!({"event": "paid", "category": "billing"})).await;
}

#[tokio::test]
async fn the_built_in_schemas_require_nothing_pass_their_examples_and_are_in_the_openapi_document()
{
    let (_site, _node, admin) = start().await;
    let document = admin.get("/api/v1/openapi.json").await.json;
    let types = admin.ask("{ eventTypes { name example schema } }").await;
    assert_eq!(types.as_array().unwrap().len(), 24);
    for entry in types.as_array().unwrap() {
        let name = text(&entry["name"]);
        admin.publish(json!([{"event": name}, {"event": name, "data": entry["example"]}])).await;
        let properties = &entry["schema"]["properties"];
        assert!(
            entry["example"]
                .as_object()
                .unwrap()
                .keys()
                .all(|key| properties[key]["type"].is_string()),
            "{name}"
        );
        assert_eq!(
            document["components"]["schemas"][format!("EventData.{name}")]["properties"],
            *properties
        );
    }
}

#[tokio::test]
async fn envelope_has_the_bytes_of_data_as_an_object_on_every_field_and_transport() {
    let (_site, _node, admin) = start().await;
    let origin = admin.cursor().await;
    let data = r#"{"z":1.10,"big":123456789012345678901234567890,"text":"caf\u00e9"}"#;
    let id = admin.publish_one(json!({"event": "a.b", "groupId": "g", "data": data})).await;
    let envelope = admin.replay("").await.remove(0);
    let expected = format!(r#"{{"envelope":{envelope},"data":{}}}"#, json!(envelope));
    for query in [
        format!(r#"{{ event(id: "{id}") {{ envelope data }} }}"#),
        "{ replayEvents { events { envelope data } } }".into(),
    ] {
        let reply = admin.graphql(&query, Value::Null).await;
        assert!(reply.text.contains(&expected), "{}", reply.text);
    }

    let query = format!(
        r#"subscription {{ feed: subscribeGroupFeed(groupId: "g", since: "{origin}") {{ envelope data }} }}"#
    );
    let mut socket = Socket::connect(&admin).await;
    socket.start("1", &query).await;
    assert_eq!(socket.event().await, serde_json::from_str::<Value>(&expected).unwrap());
    for accept in ["text/event-stream", "multipart/mixed"] {
        let request = admin.request(Method::POST, "/graphql").header("accept", accept);
        let mut response =
            request.json(&json!({"query": query})).timeout(DEADLINE).send().await.unwrap();
        let mut received = String::new();
        while !received.contains(&expected) {
            received += str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
        }
    }
}
