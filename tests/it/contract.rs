//! What callers rely on by name: the schema, and the limits that stand before it.

use reqwest::Method;

use crate::harness::*;

#[test]
fn schema_graphql_is_the_generated_schema() {
    let hint = "run `cargo run -- schema > schema.graphql`";
    assert!(
        include_str!("../../schema.graphql").trim_end() == feedgate::api::graphql::sdl().trim_end(),
        "{hint}"
    );
}

#[tokio::test]
async fn everything_in_the_schema_is_described_and_needs_no_token_to_read() {
    let (_site, node, _) = start().await;
    let query = "{ __schema { types { name description
        fields { name description args { name description } } inputFields { name description } enumValues { name description } } } }";
    let schema = node.anonymous().ask(query).await;
    let mut pending: Vec<&Value> = schema["types"].as_array().unwrap().iter().collect();
    pending.retain(|kind| !text(&kind["name"]).starts_with("__") && kind["name"] != "ID");
    assert!(pending.len() > 30);
    while let Some(item) = pending.pop() {
        assert!(
            item["description"].as_str().is_some_and(|text| !text.is_empty()),
            "{} has no description",
            item["name"]
        );
        pending.extend(
            ["fields", "args", "inputFields", "enumValues"]
                .iter()
                .flat_map(|key| item[key].as_array())
                .flatten(),
        );
    }
}

#[tokio::test]
async fn oversized_documents_are_refused_on_every_transport_and_the_node_lives() {
    let (_site, node, admin) = start().await;
    let doubling = String::from_iter(
        (0..30).map(|n| format!("fragment F{n} on Query {{ ...F{0} ...F{0} }}", n + 1)),
    );
    let aliases = String::from_iter((0..1001).map(|n| format!("a{n}: __typename ")));
    let mut socket = Socket::connect(&admin).await;
    for query in [
        format!("{{ event(id: {}1{}) {{ data }} }}", "[".repeat(2000), "]".repeat(2000)),
        format!("{{ ...F0 }} {doubling} fragment F30 on Query {{ __typename }}"),
        format!("{{ {aliases} }}"),
        format!(
            "{{ ...F ...F ...F }} fragment F on Query {{ event(id: [{}]) {{ data }} }}",
            "1 ".repeat(20_000)
        ),
        "query ($v: [[[Int]]]) { __typename }".into(),
        format!("{{ __typename }} #{}", "x".repeat(64 * 1024)),
        "{ __schema { types { fields { type { fields { type { fields { name } } } } } } } }".into(),
    ] {
        assert_eq!(node.anonymous().code(&query).await, "too_large", "{query:.60}");
        socket.start("1", &query).await;
        assert_eq!(socket.error_code().await, "too_large");
        let stream = admin.request(Method::POST, "/graphql").header("accept", "text/event-stream");
        assert!(Reply::of(stream.json(&json!({"query": query}))).await.text.contains("too_large"));
    }
    assert_eq!(admin.code("{ ...A } fragment A on Query { ...A }").await, "invalid_input");
    assert_eq!(
        admin.code(&format!("{{ {} }}", &aliases[aliases.find("a1:").unwrap()..])).await,
        "ok"
    );
}

#[tokio::test]
async fn aliases_cannot_multiply_a_request_or_its_reply() {
    let (_site, _node, admin) = start().await;
    let id =
        admin.publish_one(json!({"event": "a.b", "data": {"text": "x".repeat(250_000)}})).await;
    let copies = String::from_iter((0..900).map(|n| format!("a{n}: data ")));
    assert_eq!(
        admin.code(&format!(r#"{{ event(id: "{id}") {{ {copies} }} }}"#)).await,
        "too_large"
    );

    let uses = String::from_iter((0..100).map(|n| format!("a{n}: event(id: $id) {{ eventId }} ")));
    let reply = admin
        .graphql(&format!("query ($id: ID!) {{ {uses} }}"), json!({"id": "x".repeat(1 << 20)}))
        .await;
    assert_eq!(reply.code(), "too_large");
}

#[tokio::test]
async fn a_body_past_8_mib_is_refused() {
    let (site, _node, admin) = start().await;
    for path in ["/graphql", "/api/v1/events/"] {
        assert_eq!(
            admin.post_text(path, " ".repeat((8 << 20) + 1)).await.outcome(),
            (413, "too_large")
        );
    }
    assert_eq!(site.count("events").await, 0);
}

#[tokio::test]
async fn a_mutation_needs_a_json_post_which_no_other_site_can_forge() {
    let (site, _node, admin) = start().await;
    let query = r#"mutation { publishEvents(events: [{event: "a.b"}]) { eventId } }"#;
    let in_url = serde_urlencoded::to_string([("query", query)]).unwrap();
    assert_eq!(admin.get(&format!("/graphql?{in_url}")).await.status, 405);
    let plain = admin.request(Method::POST, "/graphql").header("content-type", "text/plain");
    assert_eq!(Reply::of(plain.body(json!({"query": query}).to_string())).await.status, 415);
    assert_eq!(admin.post("/graphql", json!([{"query": query}])).await.status, 400);
    assert_eq!(site.count("events").await, 0);

    let preflight =
        admin.request(Method::OPTIONS, "/graphql").header("access-control-request-method", "POST");
    let reply =
        Reply::of(preflight.header("access-control-request-headers", "authorization")).await;
    assert_eq!(reply.headers["access-control-allow-origin"], "*");
    assert_eq!(reply.headers["access-control-allow-headers"], "authorization");
}
