//! A node behind PgBouncer in transaction mode.

use futures::future::join_all;

use crate::harness::*;

async fn node_behind(pooler: &Pooler, site: &Site, settings: &[(&str, &str)]) -> Node {
    let urls =
        [("DATABASE_URL", &*pooler.url), ("FEEDGATE_DIRECT_DATABASE_URL", &*site.database_url)];
    site.node_with(&[&urls, settings].concat()).await
}

#[tokio::test]
async fn every_kind_of_call_and_loop_works_through_the_pooler() {
    let site = Site::new().await;
    let pooler = Pooler::before(&site, 4).await;
    let node = node_behind(&pooler, &site, &[("FEEDGATE_RETENTION", "8s")]).await;
    let admin = site.admin(&node).await;
    let receiver = Receiver::answering(Answer::Status(500)).await;
    let webhook = admin.webhook(&receiver.url, "retryPolicy: NONE").await;
    let ada = admin.user("ada", r#"groups: ["g"]"#).await;
    let mut socket = Socket::subscribed(&ada, r#"subscribeEvents(consumer: "c")"#).await;

    admin.publish(events("g", 4)).await;
    pooler.ask("select feedgate.publish('acme', 'a.b', group_id => 'g')").await;
    socket.ids(5).await;
    admin.deliveries(&webhook, "EXHAUSTED", 5).await;
    admin.ask(&format!(r#"mutation {{ replayDeadLetters(webhookId: "{webhook}") }}"#)).await;
    receiver.wait_for(10).await;

    let caller = async || {
        for _ in 0..15 {
            admin.ask("{ deliveries { deliveries { id } } }").await;
            admin.ask("{ replayEvents { hasMore } }").await;
            admin.ask(r#"mutation { eraseEvents(userId: "nobody") }"#).await;
        }
    };
    join_all((0..6).map(|_| caller())).await;
    until("retention has removed everything", async || {
        site.count("events").await + site.count("deliveries").await == 0
    })
    .await;
    assert!(
        !node.log().contains("ERROR") && !node.log().contains("prepared statement"),
        "{}",
        node.log()
    );
}

#[tokio::test]
async fn nothing_that_feedgate_sets_reaches_an_application_on_the_same_pool() {
    let site = Site::empty().await;
    site.set("default_transaction_isolation = serializable").await;
    let pooler = Pooler::before(&site, 1).await;
    let session_state = "select (select string_agg(name || '=' || setting, ' ' order by name) from pg_settings
                                 where name not like 'plpgsql.%'),
                                (select count(*) from pg_locks where pid = pg_backend_pid() and locktype = 'advisory')";
    let before = pooler.ask(session_state).await;
    assert!(before.contains("default_transaction_isolation=serializable"));

    site.run(&["org", "create", "acme", "--catalogue", "documents", "--database-url", &pooler.url])
        .await;
    let node = node_behind(&pooler, &site, &[]).await;
    let admin = site.admin(&node).await;
    admin.publish(event("g")).await;
    admin.ask("{ deliveries { hasMore } replayEvents { hasMore } }").await;
    assert_eq!(pooler.ask(session_state).await, before);
}

#[tokio::test]
async fn nodes_that_write_the_same_rows_do_not_fail_where_the_default_is_serializable() {
    let site = Site::new().await;
    site.set("default_transaction_isolation = serializable").await;
    let nodes = [site.node().await, site.node().await];
    let client = site.client("acme", ALL_SCOPES, &["--rate-limit", "150/s"]).await;
    let admin = nodes[0].sign_in(&client).await;

    let caller = async |node: &Node| {
        let admin = admin.on(node);
        for round in 0..15 {
            let keyed = json!({"event": "a.b", "idempotencyKey": round.to_string()});
            let request = admin.request(reqwest::Method::POST, "/api/v1/events/");
            let reply = Reply::of(request.header("idempotency-key", round).json(&keyed)).await;
            assert!(["ok", "rate_limited"].contains(&reply.code()), "{}", reply.text);
            let revoked = admin.code(r#"mutation { revokeUserTokens(userId: "ada") }"#).await;
            assert!(["ok", "rate_limited"].contains(&&*revoked), "{revoked}");
        }
    };
    join_all(nodes.iter().cycle().take(4).map(caller)).await;
    assert!((1..=15).contains(&site.count("events").await));
}

#[tokio::test]
async fn a_switch_to_a_restored_copy_strands_no_outbox_row() {
    let (original_server, copy_server) = (Server::start(&[]).await, Server::start(&[]).await);
    let original = Site::on(&original_server.url()).await;
    let copy = Site::empty_on(&copy_server.url()).await;
    // The two servers' transaction ids must have nothing to do with each other.
    original.execute("do $$ begin for n in 1..3000 loop perform pg_current_xact_id(); commit; end loop; end $$").await;
    let pooler = Pooler::before(&original, 10).await;
    let node = node_behind(&pooler, &original, &[]).await;
    let admin = original.admin(&node).await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    pooler.ask("select feedgate.publish('acme', 'test.before')").await;
    assert!(socket.envelope().await.contains("test.before"));

    pooler.command("PAUSE").await;
    original.execute("select feedgate.publish('acme', 'test.during')").await;
    original.copy_to(&copy, &[]).await;
    copy.execute("select feedgate.publish('acme', 'test.after')").await;
    pooler.lead_to(&copy).await;
    pooler.command("RESUME").await;

    until("the outbox is drained", async || copy.count("outbox").await == 0).await;
    assert_eq!(admin.code_when_available("{ clients { envelope } }").await, "ok");
    let envelopes = admin.replay("").await;
    assert!(
        envelopes[1].contains("test.during") && envelopes[2].contains("test.after"),
        "{envelopes:?}"
    );
}
