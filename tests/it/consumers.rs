//! Named consumers: a position that moves only when the application acknowledges.

use crate::harness::*;

const WORKER: &str = r#"subscribeEvents(consumer: "worker")"#;
const TABS: [&str; 2] =
    ["5d1c4a52-8c0e-4b8e-9b61-0d6c1f0b7a11", "5d1c4a52-8c0e-4b8e-9b61-0d6c1f0b7a22"];

async fn open(caller: &Caller, id: &str, field: &str) -> Socket {
    let mut socket = Socket::connect(caller).await;
    socket.request_receipts(id, field).await;
    socket
}

/// For a consumer that has nothing waiting.
async fn open_and_settle(caller: &Caller, id: &str, field: &str) -> Socket {
    let mut socket = open(caller, id, field).await;
    socket.settle().await;
    socket
}

async fn take(socket: &mut Socket, count: usize) -> Value {
    let mut events = Vec::new();
    for _ in 0..count {
        events.push(socket.event().await);
    }
    events.into()
}

async fn pending(caller: &Caller) -> Value {
    caller.ask("{ consumers { pending } }").await[0]["pending"].take()
}

#[tokio::test]
async fn what_was_received_and_confirmed_but_not_acknowledged_comes_again_on_any_node() {
    let (site, node, admin) = start().await;
    let mut socket = open_and_settle(&admin, TABS[0], WORKER).await;
    let ids = admin.publish(events("g", 5)).await;
    let received = take(&mut socket, 5).await;
    let ping = socket.receive_any().await.unwrap();
    socket.answer(&ping).await;
    socket.settle().await;
    assert_eq!(admin.acknowledge(&received[1]["receipt"]).await, "ok");
    assert_eq!(admin.acknowledge(&received[0]["receipt"]).await, "ok");
    until("the tab's own position is stored", async || {
        site.count(&format!("positions where not named and cursor >= '{}'", ids[1])).await == 1
    })
    .await;
    node.kill().await;

    let other = site.node().await;
    for id in ["1", TABS[0]] {
        let again = take(&mut open(&admin.on(&other), id, WORKER).await, 3).await;
        assert_eq!(column(&again, "eventId"), ids[2..]);
    }
}

#[tokio::test]
async fn every_transport_and_both_kinds_of_replay_share_the_position() {
    let (_site, _node, admin) = start().await;
    let mut stream = EventStream::open(&admin, WORKER, None).await;
    let ids = admin.publish(events("g", 6)).await;
    admin.acknowledge(&stream.event().await["receipt"]).await;

    let mut legacy = Socket::open(&admin, "graphql-ws").await;
    legacy.init(&admin).await.unwrap();
    let start = |id, query: &str| json!({"type": "start", "id": id, "payload": {"query": query}});
    legacy
        .send(start("1", &format!("subscription {{ feed: {WORKER} {{ eventId receipt }} }}")))
        .await;
    let mut next_result = async |id: &str| loop {
        let mut message = legacy.message().await;
        if message["type"] == "data" && message["id"] == id {
            break message["payload"]["data"].take();
        }
    };
    let event = next_result("1").await["feed"].take();
    assert_eq!(event["eventId"], ids[1]);
    legacy
        .send(start("2", &format!("mutation {{ acknowledge(receipt: {}) }}", event["receipt"])))
        .await;
    until("the socket's acknowledgement counts", async || pending(&admin).await == 4).await;

    let page = admin.ask(r#"{ replayEvents(consumer: "worker", limit: 2) { events { eventId receipt } receipt } }"#).await;
    assert_eq!(column(&page["events"], "eventId"), ids[2..4]);
    admin.acknowledge(&page["events"][0]["receipt"]).await;

    let path = "/api/v1/partner/outbound-events/?consumer=worker&limit=2";
    let page = admin.get(path).await.json;
    assert_eq!(column(&page["data"], "eventId"), ids[3..5]);
    assert_eq!(
        admin.post("/api/v1/acknowledge", json!({"receipt": page["receipt"]})).await.status,
        204
    );
    let listed = admin.get("/api/v1/consumers/").await.json["data"].take();
    assert_eq!((&listed[0]["cursor"], &listed[0]["pending"]), (&json!(ids[4]), &json!(1)));

    let without_name = admin.ask("{ replayEvents(limit: 1) { events { receipt } receipt } }").await;
    assert_eq!(without_name, json!({"events": [{"receipt": null}], "receipt": null}));
    let on_receipt = r#"subscribeEvents(consumer: "screen", acknowledge: ON_RECEIPT)"#;
    let refusal = EventStream::open(&admin, on_receipt, None).await.response().await;
    assert_eq!(refusal["errors"][0]["extensions"]["code"], "invalid_input");
}

#[tokio::test]
async fn a_new_poller_starts_at_the_oldest_event_and_a_pages_receipt_passes_what_was_left_out() {
    let (_site, _node, admin) = start().await;
    let ids = admin.publish(json!([{"event": "a.wanted"}, {"event": "a.other"}])).await;
    let poll = |types: &str| {
        format!(
            r#"{{ replayEvents(consumer: "poller", types: "{types}") {{ events {{ eventId }} receipt }} }}"#
        )
    };
    for _ in 0..2 {
        assert_eq!(column(&admin.ask(&poll("a.wanted")).await["events"], "eventId"), ids[..1]);
    }
    admin.acknowledge(&admin.ask(&poll("a.wanted")).await["receipt"]).await;
    assert_eq!(admin.ask(&poll("*")).await["events"], json!([]));
    let backwards =
        format!(r#"{{ replayEvents(consumer: "poller", before: "{}") {{ hasMore }} }}"#, ids[1]);
    assert_eq!(admin.code(&backwards).await, "invalid_input");
}

#[tokio::test]
async fn a_tab_that_was_cut_gets_what_the_other_tab_acknowledged_or_confirmed() {
    let (_site, _node, admin) = start().await;
    for (name, mode) in [("explicit", "EXPLICIT"), ("screen", "ON_RECEIPT")] {
        let field = format!(r#"subscribeEvents(consumer: "{name}", acknowledge: {mode})"#);
        let [staying, leaving] =
            TABS.map(|id| id.replace("5d1c", if name == "screen" { "aaaa" } else { "bbbb" }));
        let mut socket = open_and_settle(&admin, &staying, &field).await;
        drop(open_and_settle(&admin, &leaving, &field).await);
        let before = admin.cursor().await;
        let ids = admin.publish(events("g", 3)).await;
        let received = take(&mut socket, 3).await;
        if mode == "EXPLICIT" {
            admin.acknowledge(&received[2]["receipt"]).await;
        } else {
            let ping = socket.receive_any().await.unwrap();
            socket.answer(&ping).await;
        }
        let position = format!(r#"{{ consumers(name: "{name}") {{ cursor }} }}"#);
        until("the consumer has moved", async || admin.ask(&position).await[0]["cursor"] == ids[2])
            .await;

        assert_eq!(
            column(&take(&mut open(&admin, &leaving, &field).await, 3).await, "eventId"),
            ids
        );
        let over_http = format!(r#"subscribeEvents(consumer: "{name}")"#);
        assert_eq!(
            EventStream::open(&admin, &over_http, Some(&before)).await.event().await["eventId"],
            ids[0]
        );
    }
}

#[tokio::test]
async fn a_change_of_filters_skips_nothing() {
    let (_site, _node, admin) = start().await;
    let with_types =
        |types: &str| format!(r#"subscribeEvents(consumer: "worker", types: {types})"#);
    drop(open_and_settle(&admin, "1", &with_types(r#"["a.old"]"#)).await);
    let ids = admin.publish(json!([{"event": "a.new"}, {"event": "a.old"}])).await;
    assert_eq!(pending(&admin).await, 1);

    let mut socket = open(&admin, "1", &with_types(r#"["a.old", "a.new"]"#)).await;
    assert_eq!(column(&take(&mut socket, 2).await, "eventId"), ids);
    assert_eq!(pending(&admin).await, 2);
}

#[tokio::test]
async fn a_consumer_whose_filter_matches_nothing_for_the_whole_retention_does_not_expire() {
    let (site, _node, admin) = start_with(&[("FEEDGATE_RETENTION", "3s")]).await;
    let field = r#"subscribeEvents(consumer: "rare", where: {path: "data.n", eq: 1})"#;
    open_and_settle(&admin, "1", field).await;
    let started = admin.ask("{ consumers { cursor } }").await;
    for _ in 0..2 {
        let _socket = open_and_settle(&admin, "1", field).await;
        let other = admin.publish_one(json!({"event": "a.b", "data": {"n": 2}})).await;
        wait_for_quiet_span(&site, &other).await;
    }
    until("the events are gone", async || site.count("events").await == 0).await;
    assert_eq!(admin.ask("{ consumers { cursor } }").await, started);

    let mut socket = open_and_settle(&admin, "1", field).await;
    let wanted = admin.publish_one(json!({"event": "a.b", "data": {"n": 1}})).await;
    assert_eq!(socket.event().await["eventId"], wanted);
    // The removed event may have been one for this filter.
    let mut widened = open(&admin, "1", r#"subscribeEvents(consumer: "rare")"#).await;
    assert_eq!(widened.error_code().await, "cursor_expired");
}

#[tokio::test]
async fn pending_counts_to_a_thousand_and_deleting_forgets_the_name_on_every_feed() {
    let (_site, _node, admin) = start().await;
    let ada = admin.user("ada", r#"groups: ["g"]"#).await;
    for field in [
        r#"subscribeUserFeed(consumer: "bell")"#,
        r#"subscribeGroupFeed(groupId: "g", consumer: "bell")"#,
        r#"subscribeEvents(consumer: "list")"#,
    ] {
        open_and_settle(&ada, "1", field).await;
    }
    admin.publish(events("g", 1000)).await;
    admin.publish(json!([{"event": "a.b", "userId": "ada"}, {"event": "a.b", "userId": "bob"}, event("g")])).await;

    let listed = ada.ask(r#"{ consumers(name: "bell") { userId groupId pending } }"#).await;
    assert_eq!(listed.as_array().unwrap().len(), 2);
    for expected in [
        json!({"userId": "ada", "groupId": null, "pending": 1}),
        json!({"userId": null, "groupId": "g", "pending": 1000}),
    ] {
        assert!(listed.as_array().unwrap().contains(&expected), "{listed}");
    }
    assert_eq!(
        column(&ada.ask("{ consumers(first: 1) { name } }").await, "name"),
        ["bell", "bell"]
    );
    until("a lag shows", async || {
        ada.ask(r#"{ consumers(after: "bell") { lagSeconds } }"#).await[0]["lagSeconds"] != 0
    })
    .await;
    assert_eq!(admin.ask("{ consumers { name } }").await, json!([]));

    assert_eq!(ada.ask(r#"mutation { deleteConsumer(name: "bell") }"#).await, 2);
    assert_eq!(
        ada.send(reqwest::Method::DELETE, "/api/v1/consumers/list", Value::Null).await.json,
        json!({"deleted": 1})
    );
    assert_eq!(ada.ask("{ consumers { name } }").await, json!([]));
}

#[tokio::test]
async fn acknowledging_uses_up_no_rate_limit_and_takes_only_the_owners_real_receipts() {
    let (site, _node, admin) = start().await;
    site.run(&["org", "set-user-rate-limit", "acme", "3/h"]).await;
    let ada = admin.user("ada", r#"groups: ["g"]"#).await;
    let mut socket = open_and_settle(&ada, "1", WORKER).await;
    admin.publish(events("g", 30)).await;
    let received = take(&mut socket, 30).await;
    let receipts =
        Vec::from_iter(received.as_array().unwrap().iter().map(|event| &event["receipt"]));
    for receipts in receipts.chunks(3) {
        assert_eq!(ada.acknowledge(receipts[0]).await, "ok");
        assert_eq!(
            ada.post("/api/v1/acknowledge", json!({"receipt": receipts[1]})).await.status,
            204
        );
        socket.start("2", &format!("mutation {{ acknowledge(receipt: {}) }}", receipts[2])).await;
        assert_eq!(socket.message().await["payload"], json!({"data": {"acknowledge": true}}));
        assert_eq!(socket.message().await["type"], "complete");
    }
    assert_eq!(pending(&ada).await, 0);

    let mixed = format!(
        r#"mutation {{ acknowledge(receipt: {}) deleteConsumer(name: "none") }}"#,
        receipts[0]
    );
    assert_eq!([ada.code(&mixed).await, ada.code(&mixed).await], ["ok", "rate_limited"]);
    assert_eq!(ada.acknowledge(receipts[0]).await, "ok");

    let bob = admin.user("bob", r#"groups: ["g"]"#).await;
    assert_eq!(bob.acknowledge(receipts[0]).await, "not_found");
    assert_eq!(ada.acknowledge(&received[0]["eventId"]).await, "invalid_input");
    let future = text(receipts[0])
        .replace(&text(&received[0]["eventId"]), "7fffffff-ffff-7fff-8000-000000000000");
    assert_eq!(ada.acknowledge(&json!(future)).await, "invalid_cursor");
}

async fn wait_for_quiet_span(site: &Site, upto: &str) {
    until("the quiet span is stored", async || {
        site.count(&format!("positions where quiet_to = '{upto}'")).await == 1
    })
    .await;
}

#[tokio::test]
async fn a_token_that_cannot_see_an_event_does_not_move_the_consumer_past_it() {
    let (site, _node, admin) = start().await;
    let in_g = admin.user("ada", r#"groups: ["g"]"#).await;
    let in_h = admin.user("ada", r#"groups: ["h"]"#).await;
    let field = r#"subscribeEvents(consumer: "shared", types: ["a.wanted"])"#;
    open_and_settle(&in_g, "1", field).await;
    let _other_tab = open_and_settle(&in_h, "1", field).await;
    let wanted = admin.publish_one(json!({"event": "a.wanted", "groupId": "g"})).await;
    let other = admin.publish_one(json!({"event": "a.other", "groupId": "h"})).await;
    wait_for_quiet_span(&site, &other).await;

    assert_eq!(pending(&in_g).await, 1);
    assert_eq!(open(&in_g, "1", field).await.event().await["eventId"], wanted);
}

#[tokio::test]
async fn an_acknowledgement_that_is_not_counted_stores_no_reply_for_its_idempotency_key() {
    let (site, _node, admin) = start().await;
    let receipt =
        admin.ask(r#"{ replayEvents(consumer: "w") { receipt } }"#).await["receipt"].take();
    let mutation = json!({"query": format!("mutation {{ acknowledge(receipt: {receipt}) }}")});
    for (path, body) in
        [("/graphql", mutation), ("/api/v1/acknowledge", json!({"receipt": receipt}))]
    {
        let request = admin.request(reqwest::Method::POST, path).header("idempotency-key", path);
        assert_eq!(Reply::of(request.json(&body)).await.code(), "ok");
    }
    assert_eq!(site.count("idempotent_requests").await, 0);
}
