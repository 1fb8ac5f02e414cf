//! Clients and their limits, revocation, and erasure.

use crate::harness::*;

fn update_client(client: &Credentials, fields: &str) -> String {
    format!(r#"mutation {{ updateClient(id: "{}", input: {{{fields}}}) {{ id }} }}"#, client.id)
}

#[tokio::test]
async fn a_limited_client_neither_sees_nor_publishes_nor_erases_outside_its_limits() {
    let (site, node, admin) = start().await;
    let limited = node
        .sign_in(&site.client("acme", ALL_SCOPES, &["--groups", "g", "--devices", "d"]).await)
        .await;
    let of = |group: Value, uid: Value| json!({"event": "a.b", "userId": "ada", "groupId": group, "device": uid.as_str().map(|uid| json!({"uid": uid}))});
    let outside = [
        of(json!("h"), json!("d")),
        of(json!("g"), json!("e")),
        of(Value::Null, json!("d")),
        of(json!("g"), Value::Null),
    ];
    let ada = limited.user("ada", "").await;
    let mut sockets = [
        Socket::subscribed(&limited, "subscribeEvents").await,
        Socket::subscribed(&ada, "subscribeUserFeed").await,
    ];
    for event in &outside {
        assert_eq!(
            limited.post("/api/v1/events/", event.clone()).await.outcome(),
            (403, "insufficient_scope")
        );
    }
    let hidden = admin.publish(json!(outside)).await;
    let inside = limited.publish(of(json!("g"), json!("d"))).await;
    for socket in &mut sockets {
        assert_eq!(socket.ids(1).await, inside);
    }
    assert_eq!((limited.replay_ids("").await, ada.replay_ids("").await), (inside.clone(), inside));
    assert_eq!(limited.ask(r#"mutation { eraseEvents(userId: "ada") }"#).await, 1);
    assert_eq!(admin.replay_ids("").await, hidden);
}

#[tokio::test]
async fn a_limited_clients_idempotency_keys_are_its_own() {
    let (site, node, _) = start().await;
    for group in ["a", "b"] {
        let limited =
            node.sign_in(&site.client("acme", "events:publish", &["--groups", group]).await).await;
        let keyed = json!({"event": "a.b", "groupId": group, "idempotencyKey": "order-1"});
        assert_eq!(limited.publish(keyed.clone()).await, limited.publish(keyed).await);
    }
    assert_eq!(site.count("events").await, 2);
}

#[tokio::test]
async fn no_path_leads_to_more_rights_than_the_caller_has() {
    let (site, node, _) = start().await;
    let scopes = "clients:manage tokens:issue webhooks:manage event-types:manage a:read b:read";
    let (own, greater) = (
        site.client("acme", scopes, &["--groups", "g"]).await,
        site.client("acme", "*:read", &[]).await,
    );
    let caller = node.sign_in(&own).await;
    let create = |fields: &str| {
        format!(r#"mutation {{ createClient(input: {{name: "n", {fields}}}) {{ secret }} }}"#)
    };
    let issue = |fields: &str| {
        format!(r#"mutation {{ issueUserToken(userId: "u", {fields}) {{ accessToken }} }}"#)
    };
    for mutation in [
        create(r#"scopes: ["*:read"], groups: ["g"]"#),
        create(r#"scopes: ["a:read"]"#),
        create(r#"scopes: ["a:read"], groups: ["g", "h"]"#),
        update_client(&own, r#"scopes: ["events:erase"]"#),
        update_client(&own, "groups: null"),
        update_client(&greater, r#"scopes: [], groups: []"#),
        format!(r#"mutation {{ rotateClientSecret(id: "{}") {{ secret }} }}"#, greater.id),
        format!(r#"mutation {{ deleteClient(id: "{}") }}"#, greater.id),
        issue(r#"scopes: ["c:read"]"#),
        r#"mutation { defineEventTypes(types: [{name: "payroll.paid", category: "a"}]) { name } }"#
            .into(),
        issue(r#"groups: ["h"]"#),
        r#"mutation { defineEventTypes(types: [{name: "alarm.sos", category: "a"}]) { name } }"#
            .into(),
    ] {
        assert_eq!(caller.code(&mutation).await, "insufficient_scope", "{mutation}");
    }
    assert_eq!(caller.code(&issue(r#"scopes: ["tokens:issue"]"#)).await, "invalid_input");
    assert_eq!(caller.code(&create(r#"scopes: ["a:read"], groups: ["g"]"#)).await, "ok");

    let narrowed = caller.with_token(&text(
        &caller.ask_token(&own, &[("scope", "webhooks:manage a:read")]).await.json["access_token"],
    ));
    let keyed = async |caller: &Caller| {
        let request =
            caller.request(reqwest::Method::POST, "/graphql").header("idempotency-key", "k");
        Reply::of(request.json(&json!({"query": issue("")}))).await
    };
    assert_eq!(
        (keyed(&caller).await.code(), keyed(&narrowed).await.code()),
        ("ok", "idempotency_key_reuse")
    );
    let receiver = Receiver::answering(Answer::Status(204)).await;
    assert_eq!(
        narrowed.post("/api/v1/webhooks/", json!({"url": receiver.url})).await.outcome(),
        (403, "insufficient_scope")
    );
}

#[tokio::test]
async fn a_change_of_scopes_reaches_open_sockets_and_the_users_of_the_client() {
    let (site, node, admin) = start().await;
    let client = site.client("acme", "tokens:issue a:read b:read", &[]).await;
    let backend = node.sign_in(&client).await;
    let ada = backend.user("ada", "").await;
    let mut sockets = [
        Socket::subscribed(&backend, "subscribeEvents").await,
        Socket::subscribed(&ada, "subscribeUserFeed").await,
    ];
    site.run(&["client", "update", &client.id, "--scopes", "b:read c:read"]).await;
    until("the node knows", async || {
        ada.ask("{ viewer { scopes } }").await["scopes"] == json!(["b:read"])
    })
    .await;
    let ids = admin
        .publish(json!(["a.x", "c.x", "b.x"].map(|name| json!({"event": name, "userId": "ada"}))))
        .await;
    assert_eq!(sockets[0].ids(2).await, ids[1..]);
    assert_eq!(sockets[1].ids(1).await, ids[2..]);
}

#[tokio::test]
async fn revocation_and_expiry_end_sockets_and_streams_on_every_node() {
    let (site, _node, admin) = start().await;
    let other = site.node().await;
    let (ada, bob) =
        (admin.user("ada", "").await.on(&other), admin.user("bob", "").await.on(&other));
    let (mut hers, mut his) = (
        Socket::subscribed(&ada, "subscribeUserFeed").await,
        Socket::subscribed(&bob, "subscribeUserFeed").await,
    );
    let stream = ada
        .request(reqwest::Method::POST, "/graphql")
        .header("accept", "text/event-stream")
        .timeout(DEADLINE);
    let stream = stream
        .json(&json!({"query": "subscription { subscribeUserFeed { data } }"}))
        .send()
        .await
        .unwrap();

    admin.ask(r#"mutation { revokeUserTokens(userId: "ada") }"#).await;
    let renewed = admin.user("ada", "").await.on(&other);
    assert_eq!(renewed.code("{ viewer { userId } }").await, "ok");
    assert_eq!(hers.close_code().await, 4403);
    assert!(!stream.text().await.unwrap().contains("complete"));
    assert_eq!(ada.code("{ viewer { userId } }").await, "unauthenticated");
    his.settle().await;

    let brief = admin.user("carol", "ttlSeconds: 3").await;
    assert_eq!(Socket::subscribed(&brief, "subscribeUserFeed").await.close_code().await, 4403);
}

#[tokio::test]
async fn suspension_ends_sockets_and_holds_webhooks_until_it_is_lifted() {
    let (site, node, admin) = start().await;
    let client = site.client("acme", "*:read tokens:issue webhooks:manage", &[]).await;
    let (partner, receiver) =
        (node.sign_in(&client).await, Receiver::answering(Answer::Status(204)).await);
    let (id, witness) =
        (partner.webhook(&receiver.url, "").await, Receiver::answering(Answer::Status(204)).await);
    admin.webhook(&witness.url, "").await;
    let mut socket = Socket::subscribed(&partner.user("ada", "").await, "subscribeUserFeed").await;

    site.run(&["client", "suspend", &client.id]).await;
    assert_eq!(socket.close_code().await, 4403);
    assert_eq!(partner.ask_token(&client, &[]).await.code(), "partner_suspended");
    let held = admin.publish(events("g", 20)).await;
    witness.wait_for(20).await;
    assert!(receiver.requests().is_empty());
    assert!(site.run(&["client", "list"]).await.contains(r#""suspended":true"#));

    admin.ask(&update_client(&client, "suspended: false")).await;
    partner.deliveries(&id, "DELIVERED", 20).await;
    assert_eq!(receiver.ids(), held);
}

#[tokio::test]
async fn a_rotated_secret_stops_working_and_a_deleted_client_takes_its_webhooks_along() {
    let (site, node, admin) = start().await;
    let old = site.client("acme", "*:read webhooks:manage", &[]).await;
    let printed: Value =
        serde_json::from_str(&site.run(&["client", "rotate-secret", &old.id]).await).unwrap();
    assert_eq!(admin.ask_token(&old, &[]).await.status, 401);
    let partner =
        node.sign_in(&Credentials { secret: text(&printed["clientSecret"]), ..old.clone() }).await;

    let receiver = Receiver::answering(Answer::Status(204)).await;
    let id = partner.webhook(&receiver.url, "").await;
    admin.publish(event("g")).await;
    partner.deliveries(&id, "DELIVERED", 1).await;
    admin.ask(&format!(r#"mutation {{ deleteClient(id: "{}") }}"#, old.id)).await;
    assert_eq!(partner.code("{ webhooks { id } }").await, "unauthenticated");
    assert_eq!(site.count("webhooks").await + site.count("deliveries").await, 0);
}

#[tokio::test]
async fn erasure_leaves_no_copy_in_any_table_or_node_and_expires_no_cursor() {
    let (site, _node, admin) = start().await;
    let other = site.node().await;
    let echo = Receiver::scripted(|request| {
        Answer::Bytes(500, request.body[request.body.len() - 60..].into())
    })
    .await;
    let (id, since) = (admin.webhook(&echo.url, "").await, admin.cursor().await);
    let mut witness = Socket::subscribed(&admin.on(&other), "subscribeEvents").await;
    let private = |feeds| json!({"event": "a.b", "userId": "ada", "feeds": feeds, "data": {"name": "LOVELACE"}});
    let ids = admin.publish(json!([private(json!(["USER"])), {"event": "a.b", "userId": "bob"}, private(json!([]))])).await;
    witness.ids(3).await;
    admin.deliveries(&id, "FAILED", 3).await;
    site.execute(
        "insert into feedgate.outbox_rejects values (1, 'acme', 'ada', null, null, 'LOVELACE', '')",
    )
    .await;
    assert_eq!(
        site.tables_holding("LOVELACE").await.len(),
        4,
        "events, its partition, deliveries and rejects"
    );

    assert_eq!(admin.code("mutation { eraseEvents }").await, "invalid_input");
    assert_eq!(admin.ask(r#"mutation { eraseEvents(userId: "ada", eventIds: []) }"#).await, 0);
    assert_eq!(admin.ask(r#"mutation { eraseEvents(userId: "ada") }"#).await, 2);
    assert_eq!(site.tables_holding("LOVELACE").await, [""; 0]);
    assert_eq!(column(&admin.deliveries(&id, "FAILED", 1).await, "eventId"), ids[1..2]);

    let mut late = Socket::connect(&admin.on(&other)).await;
    late.request("1", &format!(r#"subscribeEvents(since: "{since}")"#)).await;
    let next = admin.publish_one(event("g")).await;
    assert_eq!(late.ids(2).await, [ids[1].as_str(), &next]);
    assert_eq!(
        admin.code(&format!(r#"{{ replayEvents(since: "{}") {{ hasMore }} }}"#, ids[0])).await,
        "ok"
    );
}

#[tokio::test]
async fn an_attempt_in_flight_during_an_erasure_leaves_no_record() {
    let (site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::After(std::time::Duration::from_secs(2))).await;
    let id = admin.webhook(&receiver.url, "").await;
    let ids = admin.publish(json!([event("erased"), event("erased"), event("kept")])).await;
    receiver.wait_for(1).await;
    admin.ask(r#"mutation { eraseEvents(groupId: "erased") }"#).await;
    until("the last is on record", async || {
        site.count(&format!("deliveries where event_id = '{}'", ids[2])).await == 1
    })
    .await;
    admin.deliveries(&id, "DELIVERED", 1).await;
    assert_eq!(receiver.ids(), [ids[0].as_str(), &ids[2]]);
}

#[tokio::test]
async fn defining_a_type_shows_no_one_an_event_that_the_definer_cannot_read() {
    let (site, node, admin) = start().await;
    let sign_in = async |scopes, options: &[&str]| {
        node.sign_in(&site.client("acme", scopes, options).await).await
    };
    let define = |name: &str, fields: &str| {
        format!(
            r#"mutation {{ defineEventTypes(types: [{{name: "{name}", {fields}}}]) {{ name }} }}"#
        )
    };
    let definer = sign_in("event-types:manage billing:read", &[]).await;
    let limited = sign_in("event-types:manage *:read", &["--groups", "g"]).await;
    let accomplice = sign_in("other:read", &[]).await;
    admin.publish(json!([{"event": "paid", "category": "payroll"}, {"event": "alarm.sos"}])).await;

    // An unlisted name can be listed, but its events of another category stay closed.
    definer.ask(&define("paid", r#"category: "billing""#)).await;
    let own = admin.publish(json!({"event": "paid"})).await;
    assert_eq!(definer.replay_ids("").await, own);

    let for_others = r#"category: "alarm", scopes: ["other:read"]"#;
    for (caller, name) in [(&definer, "alarm.sos"), (&definer, "paid"), (&limited, "alarm.sos")] {
        assert_eq!(caller.code(&define(name, for_others)).await, "insufficient_scope", "{name}");
    }
    assert_eq!(accomplice.replay_ids("").await, [""; 0]);

    // Anyone may narrow a type, and a client that reads everything may open it.
    let narrower = r#"category: "alarm", scopes: ["events:read", "other:read"]"#;
    limited.ask(&define("alarm.sos", narrower)).await;
    admin.ask(&define("paid", for_others)).await;
    assert_eq!(accomplice.replay_ids("").await.len(), 2);
}
