//! Database faults heal with no restart of the gateway, and operators can see and change what they must.

use feedgate::cli::dev::postgres::Postgres;
use nix::sys::signal::Signal;

use crate::harness::*;

const EVENTS: &str = "/api/v1/events/";

#[tokio::test]
async fn an_outage_is_reported_as_such_and_then_heals() {
    let mut postgres = Postgres::temporary().await.unwrap();
    let site = Site::on(postgres.url()).await;
    let node = site.node().await;
    let admin = site.admin(&node).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    admin.webhook(&receiver.url, "").await;
    let mut socket = Socket::subscribed(&admin, r#"subscribeEvents(consumer: "c")"#).await;

    postgres.crash().await;
    until("readiness is off", async || !node.is_ready().await).await;
    assert_eq!(node.anonymous().get("/healthz").await.status, 200);
    let refused = admin.post(EVENTS, event("g")).await;
    assert_eq!(
        (refused.outcome(), refused.headers.contains_key("retry-after")),
        ((503, "unavailable"), true)
    );
    assert_eq!(admin.code("{ latestCursor }").await, "unavailable");
    assert_eq!(Socket::open(&admin, "graphql-transport-ws").await.init(&admin).await, Err(1013));
    assert_eq!(socket.close_code().await, 1013);

    postgres.restart().await.unwrap();
    let ids = vec![admin.publish_when_possible(event("g")).await];
    until("readiness is back", async || node.is_ready().await).await;
    let mut socket = Socket::connect(&admin).await;
    socket.request("1", r#"subscribeEvents(consumer: "c")"#).await;
    assert_eq!(socket.ids(1).await, ids);
    assert_eq!(receiver.wait_for(1).await[0].id(), ids[0]);
}

#[tokio::test]
async fn connections_that_are_cut_or_die_silently_are_replaced() {
    let site = Site::new().await;
    let proxy = Proxy::before(&site).await;
    let (node, healthy) =
        (site.node_with(&[("DATABASE_URL", &proxy.url(&site))]).await, site.node().await);
    let admin = site.admin(&node).await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    let listeners = async || {
        let query = "select count(*) from pg_stat_activity where datname = current_database() and (query ilike 'listen%' or query = 'select')";
        sqlx::query_scalar::<_, i64>(query).fetch_one(&site.db).await.unwrap()
    };

    for fault in [Proxy::cut, Proxy::silence] {
        admin.ask("{ clients { id } replayEvents { hasMore } }").await;
        fault(&proxy);
        let ids = [
            admin.on(&healthy).publish(event("g")).await,
            vec![admin.publish_when_possible(event("g")).await],
        ]
        .concat();
        assert_eq!(socket.ids(2).await, ids);
        until("the pools work", async || {
            admin.code("{ clients { id } replayEvents { hasMore } }").await == "ok"
        })
        .await;
        until("both nodes listen", async || listeners().await == 2).await;
    }
}

#[tokio::test]
async fn a_lost_notification_only_delays_an_event() {
    let (site, _node, admin) = start().await;
    // Notifications do not cross databases, so this node listens and hears nothing.
    let elsewhere = Site::new().await;
    let deaf = site.node_with(&[("FEEDGATE_DIRECT_DATABASE_URL", &elsewhere.database_url)]).await;
    let reader = deaf.sign_in(&site.client("acme", "*:read", &[]).await).await;
    let mut socket = Socket::subscribed(&reader, "subscribeEvents").await;
    let ids = admin.publish(event("g")).await;
    assert_eq!(socket.ids(1).await, ids);
}

#[tokio::test]
async fn an_exhausted_pool_stops_neither_publishing_nor_feeds() {
    let (site, _node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    let mut lock = site.db.begin().await.unwrap();
    sqlx::query("lock table feedgate.clients").execute(&mut *lock).await.unwrap();
    let mut stuck = futures::stream::FuturesUnordered::from_iter(
        (0..30).map(|_| admin.code("{ clients { id } }")),
    );
    assert_eq!(futures::StreamExt::next(&mut stuck).await.unwrap(), "unavailable");

    let ids = admin.publish(event("g")).await;
    assert_eq!(socket.ids(1).await, ids);
    assert_eq!(admin.replay_ids("").await, ids);
    lock.rollback().await.unwrap();
    assert_eq!(admin.code("{ clients { id } }").await, "ok");
}

#[tokio::test]
async fn a_node_that_was_frozen_sends_nothing_that_was_revoked_meanwhile() {
    let (site, _node, admin) = start().await;
    let frozen = site.node().await;
    let ada = admin.user("ada", "").await.on(&frozen);
    let mut socket = Socket::subscribed(&ada, "subscribeUserFeed").await;
    frozen.signal(Signal::SIGSTOP);
    admin.ask(r#"mutation { revokeUserTokens(userId: "ada") }"#).await;
    admin.publish(json!({"event": "a.b", "userId": "ada"})).await;
    // The journal no longer tells what changed, so the node has to read everything again.
    site.execute("delete from feedgate.journal").await;
    socket.start("2", "{ replayEvents { events { data } } }").await;
    // Past the second for which a node may go on what it last heard.
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    frozen.signal(Signal::SIGCONT);
    assert_eq!(socket.close_code().await, 4403);
}

#[tokio::test]
async fn a_database_that_goes_back_in_time_closes_sockets_for_a_fresh_start() {
    let (site, _node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    admin.publish(event("g")).await;
    socket.ids(1).await;
    site.execute("delete from feedgate.events").await;
    site.execute("select setval('feedgate.last_tick', last_value - 1) from feedgate.last_tick")
        .await;
    assert_eq!(socket.close_code().await, 1013);
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    let ids = admin.publish(event("g")).await;
    assert_eq!(socket.ids(1).await, ids);
}

#[tokio::test]
async fn the_master_key_can_change_without_losing_secrets_and_a_wrong_one_is_refused() {
    const NEW_KEY: &str = "another master key, of 32 characters or more";
    let (site, node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let created = admin.post("/api/v1/webhooks/", json!({"url": receiver.url})).await.json;
    node.stop().await;
    site.run(&["rotate-key", "--new-master-key", NEW_KEY]).await;

    let refused = site.try_run(&["serve", "--listen", "127.0.0.1:0"]).await;
    let complaint = String::from_utf8_lossy(&refused.stderr);
    assert!(
        !refused.status.success()
            && complaint.contains("FEEDGATE_MASTER_KEY")
            && !complaint.contains(MASTER_KEY)
    );

    let node = site.node_with(&[("FEEDGATE_MASTER_KEY", NEW_KEY)]).await;
    admin.on(&node).publish(event("g")).await;
    assert!(receiver.wait_for(1).await[0].is_signed_with(&text(&created["secret"])));

    node.stop().await;
    site.run(&[
        "rotate-key",
        "--master-key",
        NEW_KEY,
        "--new-master-key",
        MASTER_KEY,
        "--end-tokens",
    ])
    .await;
    let node = site.node().await;
    assert_eq!(admin.on(&node).code("{ viewer { organization } }").await, "unauthenticated");
}

#[tokio::test]
async fn neither_logs_nor_tables_hold_a_secret_and_logs_hold_no_payload() {
    let site = Site::new().await;
    let (node, client) = (site.node().await, site.client("acme", ALL_SCOPES, &[]).await);
    let (admin, receiver) =
        (node.sign_in(&client).await, Receiver::answering(Answer::Status(410)).await);
    let create =
        admin.request(reqwest::Method::POST, "/api/v1/webhooks/").header("idempotency-key", "k");
    let created = Reply::of(create.json(&json!({"url": receiver.url}))).await.json;
    admin.publish(json!({"event": "a.b", "data": {"private": "PAYLOAD"}})).await;
    admin.post(EVENTS, json!({"event": "bad", "data": {"private": "PAYLOAD"}})).await;
    admin.deliveries(&text(&created["id"]), "EXHAUSTED", 1).await;

    for secret in
        [&client.secret, &text(&created["secret"]), admin.token.as_ref().unwrap(), MASTER_KEY]
    {
        assert!(!node.log().contains(secret));
        assert_eq!(site.tables_holding(secret).await, [""; 0]);
    }
    assert!(node.log().contains("pausing a webhook") && !node.log().contains("PAYLOAD"));
}
