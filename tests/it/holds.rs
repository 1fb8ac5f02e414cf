//! An endpoint that is down, or that asks for a wait, holds its webhook and costs few dead letters.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::harness::*;
use crate::webhook::update;

/// Without a hold, this makes a dead letter of every event within a second.
const IMPATIENT: &str = "retryPolicy: CUSTOM, retrySchedule: [0], maxRetries: 4";

/// Waits until every delivery is settled, and checks that at most ten are dead letters.
async fn check_all_delivered_but_ten(site: &Site, events: i64) {
    let settled = "deliveries where status in ('delivered', 'exhausted') and event_type <> 'ping'";
    until("every delivery is settled", async || site.count(settled).await == events).await;
    assert!(site.count("deliveries where status = 'exhausted'").await <= 10);
}

/// Kills the node, and starts another that need not wait for its lease to run out.
pub async fn replace(site: &Site, node: Node) -> Node {
    node.kill().await;
    site.execute("delete from feedgate.leases").await;
    site.node().await
}

#[tokio::test]
async fn a_receiver_with_a_rate_limit_gets_everything_with_few_wasted_requests_though_the_node_dies()
 {
    let (site, node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    receiver.limit_rate(20);
    admin.webhook(&receiver.url, "retryPolicy: STEPPED, maxConcurrency: 8").await;
    admin.publish(events("g", 200)).await;
    receiver.wait_for(100).await;
    let _node = replace(&site, node).await;

    check_all_delivered_but_ten(&site, 200).await;
    assert!(receiver.requests().len() < 320, "{}", receiver.requests().len());
}

#[tokio::test]
async fn retry_after_holds_every_event_across_a_restart_until_a_ping_gets_through() {
    let (site, node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Header(503, "retry-after", "86400".into())).await;
    let id = admin.webhook(&receiver.url, "").await;
    let ids = admin.publish(events("g", 1000)).await;
    admin.wait_for_health(&id, "HELD").await;
    let held_until = text(&admin.webhook_field(&id, "heldUntil").await);
    let wait = held_until.parse::<chrono::DateTime<chrono::Utc>>().unwrap() - chrono::Utc::now();
    assert!((58..=60).contains(&wait.num_minutes()), "{wait}");
    assert!(admin.explain(&ids[1], &id).await.contains("held"));

    let node = replace(&site, node).await;
    let admin = admin.on(&node);
    until("the new node holds the webhook", async || node.metric("webhooks_held").await == 1.0)
        .await;
    admin.publish(events("g", 1000)).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(receiver.requests().len(), 1);
    assert_eq!(site.count("deliveries").await, 1);
    assert_eq!(admin.webhook_field(&id, "heldUntil").await, held_until);

    receiver.answer(Answer::Status(204));
    admin.ask(&format!(r#"mutation {{ pingWebhook(id: "{id}") {{ id }} }}"#)).await;
    receiver.wait_for(2002).await;
    assert_eq!(receiver.ids()[2..1002], ids);
    admin.wait_for_health(&id, "HEALTHY").await;
    assert_eq!(admin.webhook_field(&id, "heldUntil").await, Value::Null);
}

async fn outlast_an_outage(failure: Answer) {
    let (site, node, admin) = start().await;
    let receiver = Receiver::answering(failure).await;
    let id = admin.webhook(&receiver.url, &format!("{IMPATIENT}, maxConcurrency: 16")).await;
    admin.publish(events("g", 500)).await;
    let is_down = "webhook_cursors where (sender_state #>> '{hold,failed_probes}')::int >= 1";
    until("a probe has failed", async || site.count(is_down).await == 1).await;
    assert_eq!(admin.webhook_field(&id, "health").await, "HELD");

    let node = replace(&site, node).await;
    let admin = admin.on(&node);
    admin.publish(events("g", 500)).await;
    let before = receiver.requests().len();
    let requests = receiver.wait_for(before + 2).await;
    assert!(requests[before + 1].at - requests[before].at >= Duration::from_secs(2));
    assert_ne!(requests[before + 1].id(), requests[before].id());
    assert!(requests.len() < 50, "{}", requests.len());

    receiver.answer(Answer::Status(204));
    let edited_at = Instant::now();
    update(&admin, &id, r#"description: "mended""#).await;
    let probe = receiver.wait_for(requests.len() + 1).await.remove(requests.len());
    assert!(probe.at - edited_at < Duration::from_secs(4), "the next probe was due in 4 s or more");
    check_all_delivered_but_ten(&site, 1000).await;
}

#[tokio::test]
async fn a_receiver_that_gives_no_answer_is_probed_and_then_gets_everything_though_the_node_dies() {
    outlast_an_outage(Answer::Nothing).await;
}

#[tokio::test]
async fn a_receiver_that_keeps_asking_for_a_wait_is_probed_and_then_gets_everything_though_the_node_dies()
 {
    outlast_an_outage(Answer::Header(503, "retry-after", "1".into())).await;
}

#[tokio::test]
async fn failures_that_speak_of_the_event_hold_nothing() {
    let (_site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Header(500, "retry-after", "3600".into())).await;
    let id = admin.webhook(&receiver.url, "").await;
    assert_eq!(admin.webhook_field(&id, "health").await, "HEALTHY");
    admin.publish(events("g", 50)).await;
    admin.deliveries(&id, "FAILED", 50).await;
    assert_eq!(admin.webhook_field(&id, "health").await, "FAILING");
    update(&admin, &id, "active: false").await;
    assert_eq!(admin.webhook_field(&id, "health").await, "PAUSED");
}

#[tokio::test]
async fn the_rate_covers_first_attempts_retries_and_replays() {
    let (_site, _node, admin) = start().await;
    let script = |request: &Request| {
        Answer::Status(if request.header("x-delivery-attempt") == "3" { 204 } else { 500 })
    };
    let receiver = Receiver::scripted(script).await;
    let settings = "ratePerSecond: 20, maxConcurrency: 8, retryPolicy: CUSTOM, retrySchedule: [0]";
    let id = admin.webhook(&receiver.url, settings).await;
    let began = Instant::now();
    admin.publish(events("g", 20)).await;
    admin.deliveries(&id, "EXHAUSTED", 20).await;
    admin.ask(&format!(r#"mutation {{ replayDeadLetters(webhookId: "{id}") }}"#)).await;
    admin.deliveries(&id, "DELIVERED", 20).await;
    assert_eq!(receiver.requests().len(), 60);
    for (earlier, request) in receiver.requests().iter().enumerate() {
        assert!(request.at - began >= Duration::from_millis(50) * earlier as u32);
    }

    update(&admin, &id, "ratePerSecond: null").await;
    assert_eq!(admin.webhook_field(&id, "ratePerSecond").await, Value::Null);
    let zero = format!(
        r#"mutation {{ updateWebhook(id: "{id}", input: {{ratePerSecond: 0}}) {{ id }} }}"#
    );
    assert_eq!(admin.code(&zero).await, "invalid_input");
}

#[tokio::test]
async fn the_failures_that_lead_to_a_hold_get_their_retries_back() {
    let (site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(429)).await;
    let id = admin.webhook(&receiver.url, "").await;
    admin.publish(events("g", 10)).await;
    admin.wait_for_health(&id, "HELD").await;
    assert_eq!(site.count("deliveries where excused_attempts = attempt_count").await, 10);
    receiver.answer(Answer::Status(204));
    admin.deliveries(&id, "DELIVERED", 10).await;
}
