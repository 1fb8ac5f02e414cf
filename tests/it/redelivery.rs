//! Replaying and dismissing dead letters in bulk, and sending a period again.

use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use tokio::time::{Instant, sleep};

use crate::harness::*;

/// A webhook with this many dead letters.
async fn with_dead_letters(admin: &Caller, count: usize) -> (Receiver, String) {
    let receiver = Receiver::answering(Answer::Status(500)).await;
    let id = admin.webhook(&receiver.url, "retryPolicy: NONE, maxConcurrency: 4").await;
    admin.publish(events("g", count)).await;
    until("all are dead letters", async || {
        admin.webhook_field(&id, "deadLetterCount").await == count
    })
    .await;
    (receiver, id)
}

async fn now_between_events() -> String {
    sleep(Duration::from_millis(20)).await;
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
    sleep(Duration::from_millis(20)).await;
    now
}

#[tokio::test]
async fn a_bulk_replay_is_paced_and_gives_way_to_live_events() {
    let (_site, _node, admin) = start().await;
    let (receiver, id) = with_dead_letters(&admin, 300).await;
    receiver.answer(Answer::Status(204));
    let began = Instant::now();
    let reply = admin.post(&format!("/api/v1/webhooks/{id}/replay-dead-letters"), json!({})).await;
    assert_eq!((reply.status, &reply.json), (202, &json!({"count": 300})));
    receiver.wait_for(301).await;
    let live = admin.publish(events("g", 100)).await;

    admin.deliveries(&id, "DELIVERED", 400).await;
    assert!(began.elapsed() >= Duration::from_millis(2900));
    let ids = receiver.ids();
    let places = Vec::from_iter((0..ids.len()).filter(|place| live.contains(&ids[*place])));
    assert!(places[99] - places[0] < 110, "the live events were not sent together: {places:?}");
    assert!(places[99] < ids.len() - 1);
}

#[tokio::test]
async fn replayed_dead_letters_do_not_die_again_at_a_receiver_with_a_rate_limit_though_the_node_dies()
 {
    let (site, node, admin) = start().await;
    let (receiver, id) = with_dead_letters(&admin, 100).await;
    receiver.limit_rate(20);
    admin.ask(&format!(r#"mutation {{ replayDeadLetters(webhookId: "{id}") }}"#)).await;
    receiver.wait_for(150).await;
    let node = crate::holds::replace(&site, node).await;

    until("all are settled", async || site.count("deliveries where status = 'pending'").await == 0)
        .await;
    let dead_letters = admin.on(&node).webhook_field(&id, "deadLetterCount").await;
    assert!(dead_letters.as_i64().unwrap() <= 2, "{dead_letters}");
}

#[tokio::test]
async fn dismissed_dead_letters_leave_the_list_unsent_and_can_still_be_replayed_one_by_one() {
    let (_site, _node, admin) = start().await;
    let (receiver, id) = with_dead_letters(&admin, 3).await;
    assert_eq!(
        admin.ask(&format!(r#"mutation {{ dismissDeadLetters(webhookId: "{id}") }}"#)).await,
        3
    );
    let again = admin.post(&format!("/api/v1/webhooks/{id}/dismiss-dead-letters"), json!({})).await;
    assert_eq!(again.json, json!({"count": 0}));
    assert_eq!(admin.ask("{ deadLetters { deliveries { id } } }").await["deliveries"], json!([]));
    assert_eq!(
        admin.ask(&format!(r#"mutation {{ replayDeadLetters(webhookId: "{id}") }}"#)).await,
        0
    );
    let dismissed = admin.deliveries(&id, "DISMISSED", 3).await[0].take();
    assert!(admin.explain(&text(&dismissed["eventId"]), &id).await.contains("dismissed"));

    receiver.answer(Answer::Status(204));
    admin.ask(&format!("mutation {{ replayDelivery(id: {}) {{ id }} }}", dismissed["id"])).await;
    admin.deliveries(&id, "DELIVERED", 1).await;
    assert_eq!(receiver.requests().len(), 4);
}

#[tokio::test]
async fn a_period_is_sent_again_with_the_same_bytes_and_only_its_matching_events() {
    let (site, _node, admin) = start().await;
    let since_before = now_between_events().await;
    let from_before_the_webhook = admin.publish(event("g")).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let id = admin.webhook(&receiver.url, r#"groups: ["g"], ratePerSecond: 5000"#).await;
    let from = now_between_events().await;
    admin.publish(event("other")).await;
    admin.publish(events("g", 600)).await;
    let to = now_between_events().await;
    admin.publish(event("g")).await;
    let first = receiver.wait_for(601).await;
    let is_done = async || {
        site.count("resends").await + site.count("deliveries where status <> 'delivered'").await
            == 0
    };
    until("all are recorded", async || site.count("deliveries").await == 601).await;

    let resend =
        format!(r#"mutation {{ resendEvents(webhookId: "{id}", from: "{from}", to: "{to}") }}"#);
    assert_eq!(admin.ask(&resend).await, true);
    until("the period is sent", is_done).await;
    let again = receiver.requests().split_off(601);
    assert!(again.iter().map(|it| &it.body).eq(first[..600].iter().map(|it| &it.body)));
    assert!(again.iter().all(|request| request.header("x-delivery-attempt") == "2"));

    let path = format!("/api/v1/webhooks/{id}/resend");
    assert_eq!(admin.post(&path, json!({"from": since_before, "to": from})).await.status, 202);
    until("the earlier period is sent", is_done).await;
    assert_eq!(receiver.ids()[1201..], from_before_the_webhook);
    assert_eq!(admin.post(&path, json!({"from": to, "to": from})).await.code(), "invalid_input");
}

#[tokio::test]
async fn a_resend_waits_while_the_webhook_is_paused_and_only_ten_can_wait() {
    let (_site, _node, admin) = start().await;
    let from = now_between_events().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let id = admin.webhook(&receiver.url, "").await;
    admin.publish(event("g")).await;
    admin.deliveries(&id, "DELIVERED", 1).await;
    crate::webhook::update(&admin, &id, "active: false").await;
    sleep(Duration::from_secs(1)).await;
    let resend = format!(r#"mutation {{ resendEvents(webhookId: "{id}", from: "{from}") }}"#);
    for _ in 0..10 {
        admin.ask(&resend).await;
    }
    assert_eq!(admin.code(&resend).await, "too_large");
    assert_eq!(receiver.requests().len(), 1);
    crate::webhook::update(&admin, &id, "active: true").await;
    receiver.wait_for(2).await;
}
