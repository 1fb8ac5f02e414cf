//! What an operator can see of each organization, and can do about it.

use crate::harness::*;

async fn organizations(site: &Site) -> Vec<Value> {
    site.run(&["org", "list"])
        .await
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[tokio::test]
async fn the_memory_budget_is_a_third_of_what_the_process_may_use() {
    let site = Site::new().await;
    let node = site.limited_node(3 << 29, 1024, &[]).await;
    assert_eq!(node.metric("memory_budget_bytes").await, f64::from(1 << 29));
}

#[tokio::test]
async fn metrics_count_requests_by_route_and_name_the_busy_organizations() {
    let (_site, node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(500)).await;
    let webhook = admin.webhook(&receiver.url, "").await;
    assert_eq!(admin.post("/api/v1/events/", events("g", 3)).await.status, 201);
    assert_eq!(admin.post("/api/v1/events/", events("g", 1001)).await.status, 413);
    assert_eq!(admin.get("/no/such/path").await.status, 404);
    admin.deliveries(&webhook, "FAILED", 3).await;
    let socket = Socket::subscribed(&admin, "subscribeEvents").await;

    let sockets = r#"organization_sockets{organization="acme"}"#;
    for (name, expected) in [
        (r#"requests_total{route="events",status="201"}"#, 1.0),
        (r#"requests_total{route="events",status="413"}"#, 1.0),
        (r#"requests_total{route="other",status="404"}"#, 1.0),
        (r#"refusals_total{limit="events_per_call"}"#, 1.0),
        (r#"organization_events_published_total{organization="acme"}"#, 3.0),
        (r#"organization_webhook_failures_total{organization="acme"}"#, 3.0),
        (sockets, 1.0),
    ] {
        assert_eq!(node.metric(name).await, expected, "{name}");
    }
    drop(socket);
    until("the socket is no longer counted", async || node.metric(sockets).await == 0.0).await;
}

#[tokio::test]
async fn status_names_failing_webhooks_their_dead_letters_and_lagging_consumers() {
    let site = Site::new().await;
    site.add_old_partition(0).await;
    let node = site.node_with(&[("FEEDGATE_RETENTION", "365d")]).await;
    let admin = site.admin(&node).await;
    let receiver = Receiver::answering(Answer::Status(500)).await;
    let webhook = admin.webhook(&format!("{}?key=secret", receiver.url), "retryPolicy: NONE").await;
    let ada = admin.user("ada", r#"groups: ["g", "quiet"]"#).await;
    for (group, consumer) in [("g", "inbox"), ("quiet", "idle")] {
        Socket::subscribed(
            &ada,
            &format!(r#"subscribeGroupFeed(groupId: "{group}", consumer: "{consumer}")"#),
        )
        .await;
    }
    until("both have gone", async || node.metric("subscriptions").await == 0.0).await;
    admin.publish(events("g", 2)).await;
    admin.deliveries(&webhook, "EXHAUSTED", 2).await;

    // The positions and the events are made to look an hour old.
    site.execute(
        "update feedgate.positions set cursor = feedgate.cursor_at(now() - interval '2 hours');
         update feedgate.events set id = feedgate.tick_id(feedgate.id_tick(id) - (3600000::bigint << 12), '\\x8000000000000000')",
    )
    .await;
    site.admin(&node).await.publish(event("other")).await;
    admin.deliveries(&webhook, "EXHAUSTED", 3).await;

    let status = site.run(&["status"]).await;
    let name = format!(r#"{webhook} of "acme" (client "test", 127.0.0.1)"#);
    for line in [
        format!("{name} has been failing for"),
        format!("Dead letters:    3\n  {name} has 3\n"),
        r#"Consumers:       1 lagging"#.to_owned(),
        r#""inbox" of "acme" (user "ada") is lagging by 60 minutes"#.to_owned(),
    ] {
        assert!(status.contains(&line), "{line} is not in:\n{status}");
    }
    assert!(!status.contains("secret"));
}

#[tokio::test]
async fn a_users_rate_limit_is_a_setting_of_the_organization() {
    let (site, _node, admin) = start().await;
    site.run(&["org", "set-user-rate-limit", "acme", "2/h"]).await;
    assert_eq!(organizations(&site).await[0]["userRateLimit"], "2/h");
    let ada = admin.user("ada", "").await;
    for expected in ["ok", "ok", "rate_limited"] {
        assert_eq!(ada.code("{ latestCursor }").await, expected);
    }
    assert!(
        site.complaint(&["org", "set-user-rate-limit", "nobody", "none"]).await.contains("No such")
    );
}

#[tokio::test]
async fn a_deleted_organization_leaves_no_row_and_no_socket_and_its_neighbour_keeps_everything() {
    let (site, node, kept_admin) = start().await;
    let kept_events = kept_admin.publish(events("g", 3)).await;
    site.run(&["org", "create", "doomed", "--catalogue", "documents"]).await;
    let admin = node.sign_in(&site.client("doomed", ALL_SCOPES, &[]).await).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let webhook = admin.webhook(&receiver.url, r#"groups: ["hooked"]"#).await;
    admin.publish(event("hooked")).await;
    admin.deliveries(&webhook, "DELIVERED", 1).await;
    for _ in 0..3 {
        admin.publish(events("g", 1000)).await;
    }
    admin.ask(r#"mutation { revokeUserTokens(userId: "bob") }"#).await;
    let ada = admin.user("ada", "").await;
    let mut socket = Socket::subscribed(&ada, r#"subscribeUserFeed(consumer: "inbox")"#).await;

    let listed = organizations(&site).await;
    assert_eq!(column(&json!(listed), "organization"), ["acme", "doomed"]);
    assert_eq!((&listed[1]["clients"], &listed[1]["webhooks"]), (&json!(1), &json!(1)));
    assert!(site.complaint(&["org", "delete", "doomed"]).await.contains("--yes"));
    assert!(
        site.run(&["org", "delete", "doomed", "--yes"]).await.contains(r#""erasedEvents":3001"#)
    );

    assert_eq!(socket.close_code().await, 4403);
    assert_eq!(admin.code("{ latestCursor }").await, "unauthenticated");
    // The journal names what has changed, and keeps that for an hour.
    assert_eq!(site.tables_holding("doomed").await, ["journal"]);
    assert_eq!(site.count("deliveries").await, 0);
    assert_eq!(kept_admin.replay_ids("").await, kept_events);

    site.run(&["org", "create", "doomed"]).await;
    let successor = node.sign_in(&site.client("doomed", ALL_SCOPES, &[]).await).await;
    assert!(successor.replay("").await.is_empty());
    assert_eq!(successor.ask("{ eventTypes { name } }").await, json!([]));
}
