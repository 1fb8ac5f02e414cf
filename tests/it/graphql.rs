//! Where the specification and async-graphql's executor differ, callers get the specification.

use crate::harness::*;

#[tokio::test]
async fn a_variable_that_is_left_out_leaves_its_field_out() {
    let (site, _node, admin) = start().await;
    let id = site.client("acme", "a:read", &["--groups", "g"]).await.id;
    let update = "mutation ($id: ID!, $name: String, $groups: [String!]) {
        updateClient(id: $id, input: {name: $name, groups: $groups}) { name groups } }";
    assert_eq!(
        admin.field(update, json!({"id": id, "name": "n"})).await,
        json!({"name": "n", "groups": ["g"]})
    );
    assert_eq!(
        admin.field(update, json!({"id": id, "groups": null})).await,
        json!({"name": "n", "groups": null})
    );

    let typo = r#"mutation ($d: [String!]) { createClient(input: {name: "n", scopes: [], group: ["g"], devices: $d}) { secret } }"#;
    for query in [
        typo,
        update,
        "query ($l: [Nope] = [1]) { __typename }",
        "query ($unused: ID) { __typename }",
    ] {
        let reply = admin.graphql(query, Value::Null).await;
        assert!(
            reply.code() == "invalid_input" && reply.json.get("data").is_none(),
            "{}",
            reply.text
        );
    }
}

#[tokio::test]
async fn a_mutation_runs_once_however_often_it_is_selected_and_not_after_one_that_failed() {
    let (site, _node, admin) = start().await;
    let publish = r#"publishEvents(events: [{event: "a.b"}])"#;
    let twice = format!(
        "mutation {{ ...A {publish} {{ duplicate }} }} fragment A on Mutation {{ {publish} {{ eventId }} }}"
    );
    let reply = admin.ask(&twice).await;
    assert_eq!(reply, json!([{"eventId": admin.replay_ids("").await[0], "duplicate": false}]));

    assert_eq!(
        admin
            .code(&format!(
                "mutation {{ {publish} {{ eventId }} publishEvents(events: []) {{ eventId }} }}"
            ))
            .await,
        "invalid_input"
    );
    assert_eq!(
        admin
            .code(&format!(r#"mutation {{ deleteWebhook(id: "x") {publish} {{ eventId }} }}"#))
            .await,
        "not_found"
    );
    let skipped = admin
        .graphql(
            &format!("mutation ($no: Boolean = true) {{ {publish} @skip(if: $no) {{ eventId }} }}"),
            Value::Null,
        )
        .await;
    assert_eq!((skipped.json, site.count("events").await), (json!({"data": {}}), 1));
}

#[tokio::test]
async fn a_result_has_its_fields_in_order_and_null_where_one_failed() {
    let (_site, node, admin) = start().await;
    let ada = admin.user("ada", "").await;
    let nullable = ada.graphql(r#"{ replayEvents { hasMore } webhook(id: "x") { id } viewer { userId @skip(if: true) } }"#, Value::Null).await;
    assert!(
        nullable.text.starts_with(
            r#"{"data":{"replayEvents":{"hasMore":false},"webhook":null,"viewer":{}},"errors""#
        ),
        "{}",
        nullable.text
    );
    let required = ada.graphql("{ viewer { userId } clients { id } }", Value::Null).await;
    assert_eq!(
        (required.outcome(), &required.json["data"]),
        ((200, "scope_not_available"), &Value::Null)
    );
    let anonymous =
        node.anonymous().graphql(r#"{ __typename event(id: "x") { data } }"#, Value::Null).await;
    assert_eq!(anonymous.outcome(), (401, "unauthenticated"));
}

#[tokio::test]
async fn selections_merge_under_any_directives() {
    let (_site, _node, admin) = start().await;
    let ids = admin.publish(events("g", 2)).await;
    let query = "query ($a: Boolean!, $b: Boolean!, $c: Boolean!) {
        ... @include(if: $a) { replayEvents @include(if: $b) { events { eventId } none: events { data @skip(if: true) } } }
        replayEvents @include(if: $c) { events { __typename } }
        ... @skip(if: $a) { clients { id } } }";
    let reply = admin.graphql(query, json!({"a": true, "b": true, "c": true})).await;
    let messages =
        Value::from_iter(ids.iter().map(|id| json!({"eventId": id, "__typename": "EventMessage"})));
    assert_eq!(
        reply.json,
        json!({"data": {"replayEvents": {"events": messages, "none": [{}, {}]}}})
    );
}

#[tokio::test]
async fn only_the_named_operation_of_a_document_runs() {
    let (_site, _node, admin) = start().await;
    let query = "query A($limit: Int) { ...Page } query B($limit: Int = 0) { ...Page } query C { viewer { ...Who } }
        fragment Page on Query { replayEvents(limit: $limit) { hasMore } } fragment Who on Viewer { userId }";
    for (name, code) in [
        (json!("A"), "ok"),
        (json!("B"), "invalid_limit"),
        (json!("C"), "ok"),
        (json!("D"), "invalid_input"),
        (Value::Null, "invalid_input"),
    ] {
        assert_eq!(
            admin.post("/graphql", json!({"query": query, "operationName": name})).await.code(),
            code,
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_stream_whose_reader_has_stalled_still_ends_with_its_token() {
    let (_site, node, admin) = start().await;
    let ada = admin.user("ada", r#"groups: ["g"]"#).await;
    let request =
        ada.request(reqwest::Method::POST, "/graphql").header("accept", "text/event-stream");
    let _unread = request
        .json(&json!({"query": "subscription { subscribeEvents { data } }"}))
        .send()
        .await
        .unwrap();
    let large = json!({"event": "a.b", "groupId": "g", "data": {"text": "x".repeat(200_000)}});
    for _ in 0..10 {
        admin.publish(json!(vec![&large; 20])).await;
    }
    assert!(node.metric("events_sent_total").await < 200.0);
    admin.ask(r#"mutation { revokeUserTokens(userId: "ada") }"#).await;
    until("the stream is gone", async || node.metric("subscriptions").await == 0.0).await;
}
