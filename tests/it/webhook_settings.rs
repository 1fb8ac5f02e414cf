//! Custom headers, overlapping secrets, mistaken types, client tokens, and what the API says of a webhook.

use std::time::Duration;

use reqwest::Method;
use sqlx::{Connection, Executor, PgConnection};

use crate::harness::*;
use crate::webhook::update;

const TOKEN: &str = "partner-token-123";

/// An edit takes effect within a second, so this publishes events until a request shows it.
async fn wait_for_request(
    admin: &Caller,
    receiver: &Receiver,
    shows_edit: impl Fn(&Request) -> bool,
) -> Request {
    eventually("a request shows the edit", async || {
        let sent = receiver.requests().len();
        admin.publish(event("g")).await;
        Some(receiver.wait_for(sent + 1).await.remove(sent)).filter(&shows_edit)
    })
    .await
}

#[tokio::test]
async fn custom_headers_are_sent_and_never_stored_or_shown_as_text() {
    let (site, node, admin) = start().await;
    let echo = |request: &Request| {
        let given = request.headers.get("authorization").map(|value| value.as_bytes().to_vec());
        Answer::Bytes(200, given.unwrap_or_default())
    };
    let receiver = Receiver::scripted(echo).await;
    let headers = format!(
        r#"headers: [{{name: "Authorization", value: "Bearer {TOKEN}"}}, {{name: "User-Agent", value: "mine"}}]"#
    );
    let id = admin.webhook(&receiver.url, &headers).await;
    update(&admin, &id, "maxConcurrency: 2").await;
    admin.publish(event("g")).await;
    let delivered = admin.deliveries(&id, "DELIVERED", 1).await;
    let request = receiver.requests().remove(0);
    assert_eq!(request.header("authorization"), format!("Bearer {TOKEN}"));
    assert_eq!(request.header("user-agent"), "mine");
    assert_eq!(delivered[0]["attempts"][0]["responseBody"], "****** *****************");

    let path = format!("/api/v1/webhooks/{id}/");
    let shown = admin.get(&path).await;
    assert_eq!(shown.json["header_names"], json!(["Authorization", "User-Agent"]));
    assert!(!shown.text.contains(TOKEN) && !node.log().contains(TOKEN));
    for needle in [TOKEN.to_owned(), hex::encode(TOKEN)] {
        assert!(site.tables_holding(&needle).await.is_empty());
    }

    for (name, value) in [
        ("Host", "a"),
        ("content-length", "1"),
        ("Transfer-Encoding", "chunked"),
        ("Webhook-Signature", "a"),
        ("X-Signature", "a"),
        ("Idempotency-Key", "a"),
        ("bad name", "a"),
        ("X-First", "again"),
        ("X-A", "SECRET\r\nHost: b"),
    ] {
        let headers = json!([{"name": "x-first", "value": "a"}, {"name": name, "value": value}]);
        let reply = admin.send(Method::PATCH, &path, json!({"headers": headers})).await;
        assert_eq!(reply.code(), "invalid_input", "{name}");
        assert!(
            reply.text.contains("headers[1]") && !reply.text.contains("SECRET"),
            "{}",
            reply.text
        );
    }
    admin.send(Method::PATCH, &path, json!({"headers": []})).await;
    wait_for_request(&admin, &receiver, |request| !request.headers.contains_key("authorization"))
        .await;
}

#[tokio::test]
async fn a_second_rotation_keeps_the_first_overlap_unless_it_has_none() {
    let (_site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let created = admin.post("/api/v1/webhooks/", json!({"url": receiver.url})).await.json;
    let id = text(&created["id"]);
    let rotation = |seconds: u32| {
        format!(
            r#"mutation {{ rotateWebhookSecret(id: "{id}", overlapSeconds: {seconds}) {{ secret overlapEndsAt }} }}"#
        )
    };
    let request_with_signatures = async |count: usize| {
        let has_them =
            |request: &Request| request.header("webhook-signature").split(' ').count() == count;
        wait_for_request(&admin, &receiver, has_them).await
    };

    let first = admin.ask(&rotation(3600)).await;
    admin.ask(&rotation(600)).await;
    assert_eq!(admin.webhook_field(&id, "overlapEndsAt").await, first["overlapEndsAt"]);
    assert!(request_with_signatures(3).await.is_signed_with(&text(&created["secret"])));
    for _ in 0..3 {
        admin.ask(&rotation(600)).await;
    }
    assert_eq!(admin.code(&rotation(600)).await, "too_large");

    let last = admin.ask(&rotation(0)).await;
    assert_eq!(admin.webhook_field(&id, "overlapEndsAt").await, Value::Null);
    assert!(request_with_signatures(1).await.is_signed_with(&text(&last["secret"])));
}

#[tokio::test]
async fn types_that_are_surely_mistakes_are_refused_when_a_webhook_is_made_or_edited() {
    let (_site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let path = format!("/api/v1/webhooks/{}/", admin.webhook(&receiver.url, "").await);
    for entry in ["alarm*", "*.sos", "alarm.sos alarm.fall"] {
        let settings = json!({"url": receiver.url, "types": ["alarm.*", entry]});
        for (method, path) in [(Method::POST, "/api/v1/webhooks/"), (Method::PATCH, &path)] {
            let reply = admin.send(method, path, settings.clone()).await;
            assert!(
                reply.code() == "invalid_input" && reply.text.contains("types[1]"),
                "{}",
                reply.text
            );
        }
    }
}

#[tokio::test]
async fn a_platform_sets_up_a_partners_webhook_with_a_token_that_gains_no_later_scope() {
    let (site, node, admin) = start().await;
    let partner = site.client("acme", "webhooks:manage document:read", &[]).await;
    let issue =
        format!(r#"mutation {{ issueClientToken(clientId: "{}") {{ accessToken }} }}"#, partner.id);
    let as_partner = admin.with_token(&text(&admin.ask(&issue).await["accessToken"]));
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let id = as_partner.webhook(&receiver.url, "").await;
    assert_eq!(column(&node.sign_in(&partner).await.ask("{ webhooks { id } }").await, "id"), [id]);
    assert_eq!(admin.ask("{ webhooks { id } }").await, json!([]));

    let weaker =
        node.sign_in(&site.client("acme", "clients:manage document:read", &[]).await).await;
    assert_eq!(weaker.code(&issue).await, "insufficient_scope");
    let update = |fields: &str| {
        format!(
            r#"mutation {{ updateClient(id: "{}", input: {{{fields}}}) {{ id }} }}"#,
            partner.id
        )
    };
    admin.ask(&update(r#"scopes: ["webhooks:manage", "document:read", "clients:manage"]"#)).await;
    assert_eq!(as_partner.code("{ clients { id } }").await, "insufficient_scope");
    admin.ask(&update("suspended: true")).await;
    assert_eq!(as_partner.code("{ webhooks { id } }").await, "partner_suspended");
    assert_eq!(admin.code(&issue).await, "conflict");
}

#[tokio::test]
async fn an_explanation_blames_no_later_filter_and_mentions_a_pause() {
    let (_site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(500)).await;
    let id = admin.webhook(&receiver.url, r#"types: ["a.*"]"#).await;
    let ids = admin.publish(json!([{"event": "b.x", "groupId": "g"}, {"event": "a.x"}])).await;
    admin.deliveries(&id, "FAILED", 1).await;
    assert!(admin.explain(&ids[0], &id).await.contains("types filter"));

    update(&admin, &id, r#"types: [], groups: ["h"], active: false"#).await;
    let left_out = admin.explain(&ids[0], &id).await;
    assert!(left_out.contains("edited since") && !left_out.contains("groups"), "{left_out}");
    let failed = admin.explain(&ids[1], &id).await;
    assert!(failed.contains("retry is scheduled") && failed.contains("paused"), "{failed}");
}

#[tokio::test]
async fn an_event_that_expired_during_a_pause_is_explained_before_and_after_resuming() {
    let (site, _node, admin) = start_with(&[("FEEDGATE_RETENTION", "3s")]).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let id = admin.webhook(&receiver.url, "").await;
    update(&admin, &id, "active: false").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let event = admin.publish_one(event("g")).await;
    until("the event is gone", async || site.count("events").await == 0).await;
    assert!(admin.explain(&event, &id).await.contains("paused or behind"));

    update(&admin, &id, "active: true").await;
    until("the miss is noted", async || {
        admin.webhook_field(&id, "missedEventsBefore").await.is_string()
    })
    .await;
    assert!(admin.explain(&event, &id).await.contains("paused or behind"));
}

#[tokio::test]
async fn a_paused_webhook_lags_only_once_an_event_waits_for_it_and_keeps_its_place() {
    let (site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let id = admin.webhook(&receiver.url, r#"types: ["rare.*"]"#).await;
    update(&admin, &id, "active: false").await;
    until("the worker has the pause", async || {
        site.count("webhook_cursors where sender_state -> 'quiet' <> 'null'").await == 1
    })
    .await;
    let passed_over = admin.publish_one(json!({"event": "other.x"})).await;
    // These are more than one search for the lag reads.
    for _ in 0..25 {
        admin.publish(events("g", 1000)).await;
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(admin.webhook_field(&id, "lagSeconds").await, 0);

    let rare = admin.publish_one(json!({"event": "rare.x"})).await;
    until("the lag shows", async || admin.webhook_field(&id, "lagSeconds").await != 0).await;
    update(&admin, &id, r#"active: true, types: ["rare.*", "other.*"]"#).await;
    receiver.wait_for(2).await;
    assert_eq!(receiver.ids(), [passed_over, rare]);
}

#[tokio::test]
async fn deleting_a_webhook_waits_for_its_cursor_before_it_locks_a_delivery() {
    let (site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(500)).await;
    let id = admin.webhook(&receiver.url, "").await;
    admin.publish(event("g")).await;
    admin.deliveries(&id, "FAILED", 1).await;

    // This takes the locks of the recorder, in its order.
    let mut db = PgConnection::connect(&site.database_url).await.unwrap();
    db.execute("begin; select from feedgate.webhook_cursors for no key update").await.unwrap();
    let record = async {
        let waiting = "select exists (select from pg_locks where pg_backend_pid() = any(pg_blocking_pids(pid)))";
        until("the deletion waits", async || {
            sqlx::query_scalar(waiting).fetch_one(&mut db).await.unwrap()
        })
        .await;
        db.execute("select from feedgate.deliveries for update nowait; commit").await.unwrap();
    };
    let deletion = format!(r#"mutation {{ deleteWebhook(id: "{id}") }}"#);
    let (deleted, ()) = tokio::join!(admin.ask(&deletion), record);
    assert_eq!(deleted, id);
}
