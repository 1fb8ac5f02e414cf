//! Old events go, cursors learn of it, and no table grows for ever.

use crate::harness::*;

const SHORT: [(&str, &str); 1] = [("FEEDGATE_RETENTION", "3s")];

#[tokio::test]
async fn only_a_cursor_that_lost_events_expires_and_its_replacement_loses_no_more() {
    let (site, node, admin) = start_with(&SHORT).await;
    let quiet = admin.publish_one(event("quiet")).await;
    let busy = admin.publish(events("busy", 3)).await;
    until("the events are gone", async || site.count("events").await == 0).await;
    node.stop().await;
    let node = site.node_with(&[("FEEDGATE_RETENTION", "30d")]).await;
    let admin = admin.on(&node);
    let kept = admin.publish(json!([event("quiet"), event("busy")])).await;

    let replay = |group: &str, since: &str| {
        format!(
            r#"{{ replayEvents(groupId: "{group}", since: "{since}") {{ events {{ eventId }} }} }}"#
        )
    };
    assert_eq!(column(&admin.ask(&replay("quiet", &quiet)).await["events"], "eventId"), kept[..1]);

    let expired = admin.graphql(&replay("busy", &busy[1]), Value::Null).await;
    assert_eq!(expired.code(), "cursor_expired");
    let oldest = text(&expired.json["errors"][0]["extensions"]["oldestAvailableCursor"]);
    assert_eq!(column(&admin.ask(&replay("busy", &oldest)).await["events"], "eventId"), kept[1..]);

    let rest = admin.get(&format!("/api/v1/partner/outbound-events/?since={quiet}")).await;
    assert_eq!(
        (rest.outcome(), text(&rest.json["error"]["oldest_available_cursor"])),
        ((410, "cursor_expired"), oldest.clone())
    );

    let mut socket = Socket::connect(&admin).await;
    socket
        .request("1", &format!(r#"subscribeGroupFeed(groupId: "busy", since: "{}")"#, busy[1]))
        .await;
    assert_eq!(
        socket.message().await["payload"][0]["extensions"],
        json!({"code": "cursor_expired", "oldestAvailableCursor": oldest})
    );
    socket
        .request("1", &format!(r#"subscribeGroupFeed(groupId: "quiet", since: "{quiet}")"#))
        .await;
    assert_eq!(socket.ids(1).await, kept[..1]);
}

#[tokio::test]
async fn the_cursor_of_an_emptied_log_is_good() {
    let (site, _node, admin) = start_with(&SHORT).await;
    admin.publish(event("g")).await;
    until("the event is gone", async || site.count("events").await == 0).await;
    let resume = admin.ask("{ replayEvents { resumeCursor } }").await;
    for cursor in [admin.cursor().await, text(&resume["resumeCursor"])] {
        assert_eq!(
            admin.code(&format!(r#"{{ replayEvents(since: "{cursor}") {{ hasMore }} }}"#)).await,
            "ok"
        );
    }
}

#[tokio::test]
async fn the_setting_changes_the_stored_retention_and_a_node_without_it_keeps_that() {
    let site = Site::new().await;
    site.add_old_partition(1).await;
    site.node_with(&[("FEEDGATE_RETENTION", "365d")]).await.stop().await;

    site.execute("update feedgate.maintenance_jobs set succeeded_at = null").await;
    let node = site.node().await;
    until("every job has run", async || {
        site.count("maintenance_jobs where succeeded_at is null").await == 0
    })
    .await;
    assert_eq!((site.count("events").await, site.count("watermarks").await), (1, 0));
    assert_eq!(node.metric("retention_seconds").await, 365.0 * 86400.0);

    site.node_with(&[("FEEDGATE_RETENTION", "1min")]).await.stop().await;
    until("the other node has removed the event", async || site.count("events").await == 0).await;
}

#[tokio::test]
async fn deliveries_go_with_their_events_and_a_paused_webhook_learns_what_it_missed() {
    let (site, node, admin) = start_with(&SHORT).await;
    let receiver = Receiver::answering(Answer::Status(410)).await;
    let id = admin.webhook(&receiver.url, r#"groups: ["g"]"#).await;
    admin.publish(json!([event("g"), {"event": "a.b", "groupId": "g", "feeds": []}])).await;
    admin.deliveries(&id, "EXHAUSTED", 1).await;
    until("both are gone", async || {
        site.count("events").await + site.count("deliveries").await == 0
    })
    .await;

    // A node caches events for a few seconds, and could still send the removed one from there.
    node.stop().await;
    let node = site.node_with(&[("FEEDGATE_RETENTION", "30d")]).await;
    let admin = admin.on(&node);
    receiver.answer(Answer::Status(204));
    admin
        .ask(&format!(
            r#"mutation {{ updateWebhook(id: "{id}", input: {{active: true}}) {{ id }} }}"#
        ))
        .await;
    let next = admin.publish_one(event("g")).await;
    assert_eq!(receiver.wait_for(2).await[1].id(), next);
    let query = format!(r#"{{ webhook(id: "{id}") {{ missedEventsBefore }} }}"#);
    until("the gap is reported", async || {
        admin.ask(&query).await["missedEventsBefore"].is_string()
    })
    .await;
}

#[tokio::test]
async fn expired_rows_are_swept_from_every_small_table_and_fresh_ones_stay() {
    let site = Site::new().await;
    let rows = |age: &str| {
        format!(
            "insert into feedgate.event_keys values (gen_random_uuid(), feedgate.cursor_at({age}));
             insert into feedgate.watermarks values (floor(random() * 1e15), feedgate.cursor_at({age}));
             insert into feedgate.positions values (gen_random_uuid(), gen_random_uuid(), false, {age});
             insert into feedgate.idempotent_requests values (gen_random_uuid(), gen_random_uuid(), 200, '', {age});
             insert into feedgate.outbox_rejects values (floor(random() * 1e15), 'acme', null, null, null, '', '', {age});
             insert into feedgate.revocations values ('acme', gen_random_uuid(), 0, {age});
             insert into feedgate.rate_windows values (gen_random_uuid(), 60, {age} + interval '1 hour', 1);"
        )
    };
    site.execute(&(rows("now() - interval '2 years'") + &rows("now()"))).await;
    site.execute("update feedgate.journal set at = now() - interval '1 day'").await;
    let _node = site.node().await;
    for table in [
        "event_keys",
        "watermarks",
        "positions",
        "idempotent_requests",
        "outbox_rejects",
        "revocations",
        "rate_windows",
    ] {
        until(&format!("{table} is swept"), async || site.count(table).await == 1).await;
    }
    assert_eq!(site.count("journal where at < now() - interval '1 hour'").await, 0);
}
