//! The events that the gateway publishes about webhooks.

use std::time::Duration;

use crate::harness::*;
use crate::webhook::update;

const NOTICES: &str = r#"types: ["feedgate.*"]"#;

async fn notices(caller: &Caller) -> Vec<Value> {
    caller
        .replay(NOTICES)
        .await
        .iter()
        .map(|envelope| serde_json::from_str(envelope).unwrap())
        .collect()
}

async fn wait_for_notices(caller: &Caller, count: usize) -> Vec<Value> {
    eventually("the notices are in the log", async || {
        Some(notices(caller).await).filter(|it| it.len() >= count)
    })
    .await
}

#[tokio::test]
async fn each_notice_reaches_the_owner_and_managers_who_name_it_and_no_one_else() {
    let (site, node, admin) = start().await;
    let owner = site.client("acme", "webhooks:manage document:read", &["--groups", "g"]).await;
    let partner = node.sign_in(&owner).await;
    let bystander = node.sign_in(&site.client("acme", "*:read webhooks:manage", &[]).await).await;
    let mut named = Socket::subscribed(&partner, &format!("subscribeEvents({NOTICES})")).await;
    let mut unfiltered = Socket::subscribed(&admin, "subscribeEvents").await;
    let watcher = Receiver::answering(Answer::Status(204)).await;
    admin.webhook(&watcher.url, NOTICES).await;
    let uninformed = Receiver::answering(Answer::Status(204)).await;
    admin.webhook(&uninformed.url, r#"types: ["*"]"#).await;
    bystander.webhook(&uninformed.url, NOTICES).await;

    let receiver = Receiver::answering(Answer::Header(503, "retry-after", "3600".into())).await;
    let id = partner.webhook(&format!("{}?SECRET", receiver.url), "").await;
    let secret = json!({"event": "document.x", "groupId": "g", "data": {"a": "SECRET"}});
    let mut ids = admin.publish(json!([secret, secret])).await;
    wait_for_notices(&partner, 1).await;
    receiver.answer(Answer::Status(204));
    update(&partner, &id, r#"description: "mended""#).await;
    wait_for_notices(&partner, 2).await;
    receiver.answer(Answer::Status(410));
    ids.extend(admin.publish(secret).await);
    let seen = wait_for_notices(&partner, 4).await;

    let mut names = column(&json!(seen), "event");
    names[2..].sort();
    assert_eq!(
        names,
        ["held", "recovered", "exhausted", "paused"].map(|name| format!("feedgate.webhook.{name}"))
    );
    assert!(
        seen.iter()
            .all(|notice| notice["data"]["webhookId"] == id
                && notice["data"]["clientId"] == owner.id)
    );
    assert!(!json!(seen).to_string().contains("SECRET"));
    let notice_ids = column(&json!(seen), "eventId");
    assert_eq!(named.ids(4).await, notice_ids);
    assert_eq!(notices(&admin).await, seen);
    watcher.wait_for(4).await;
    assert_eq!(watcher.ids(), notice_ids);

    ids.extend(admin.publish(event("g")).await);
    assert_eq!(unfiltered.ids(4).await, ids);
    for filter in ["", r#"types: ["*"]"#] {
        assert_eq!(admin.replay_ids(filter).await, ids);
    }
    uninformed.wait_for(4).await;
    assert_eq!(uninformed.ids(), ids);
    assert!(admin.replay(r#"categories: ["feedgate"]"#).await.is_empty());
    for stranger in [bystander, admin.user("ada", "").await] {
        assert!(notices(&stranger).await.is_empty());
        let by_id = format!(r#"{{ event(id: "{}") {{ data }} }}"#, notice_ids[0]);
        assert_eq!(stranger.ask(&by_id).await, Value::Null);
    }
}

#[tokio::test]
async fn a_notice_that_cannot_be_delivered_causes_no_other() {
    let (_site, _node, admin) = start().await;
    let mut watchers = Vec::new();
    for answer in
        [Answer::Status(500), Answer::Status(410), Answer::Header(503, "retry-after", "60".into())]
    {
        let receiver = Receiver::answering(answer).await;
        watchers.push((
            admin.webhook(&receiver.url, &format!("{NOTICES}, retryPolicy: NONE")).await,
            receiver,
        ));
    }
    let failing = Receiver::answering(Answer::Status(500)).await;
    admin.webhook(&failing.url, "retryPolicy: NONE").await;
    admin.publish(events("g", 5)).await;
    for (id, _) in &watchers {
        admin.deliveries(id, "EXHAUSTED", 1).await;
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(column(&json!(notices(&admin).await), "event"), ["feedgate.webhook.exhausted"]);
}

#[tokio::test]
async fn no_caller_can_publish_a_notice() {
    let (site, _node, admin) = start().await;
    let forged = json!({"event": "feedgate.webhook.held"});
    assert_eq!(admin.post("/api/v1/events/", forged).await.code(), "invalid_event");
    let mutation =
        r#"mutation { publishEvents(events: [{event: "feedgate.webhook.held"}]) { eventId } }"#;
    assert_eq!(admin.code(mutation).await, "invalid_event");
    let from_sql = sqlx::query("select feedgate.publish('acme', 'feedgate.webhook.held')");
    assert!(from_sql.execute(&site.db).await.unwrap_err().to_string().contains("own notices"));
}
