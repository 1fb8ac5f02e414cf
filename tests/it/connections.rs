//! A node keeps to its number of connections, and `/readyz` tells whether it can do its job.

use std::time::Duration;

use futures::future::join_all;
use nix::sys::signal::Signal;
use sqlx::{Connection, PgConnection};
use tokio::time::{Instant, sleep};

use crate::harness::*;

const READ: &str = "{ clients { id } replayEvents { hasMore } }";

#[tokio::test]
async fn a_silent_synchronous_standby_never_takes_a_node_past_its_connections() {
    let primary = Server::start(&[]).await;
    let site = Site::on(&primary.url()).await;
    let standby = primary.standby(0).await;
    primary.require_standby().await;
    let node = site.node_with(&[("FEEDGATE_DATABASE_CONNECTIONS", "13")]).await;
    let admin = site.admin(&node).await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;

    standby.link.block();
    // Callers that give up, for longer than any of the node's own deadlines.
    let end = Instant::now() + Duration::from_secs(15);
    while Instant::now() < end {
        let revoke = format!(r#"mutation {{ revokeUserTokens(userId: "{}") }}"#, fastrand::u32(..));
        let calls =
            async { tokio::join!(admin.post("/api/v1/events/", event("g")), admin.code(&revoke)) };
        tokio::time::timeout(Duration::from_millis(500), calls).await.err();
        assert!(site.node_connections().await <= 13);
    }
    assert!(!node.is_ready().await);
    // Nothing that the standby lacks has been shown to anyone.
    socket.settle().await;

    standby.link.redirect(primary.port);
    until("the node is ready", async || node.is_ready().await).await;
    admin.publish_when_possible(event("g")).await;
}

#[tokio::test]
async fn when_postgres_is_full_the_writer_comes_first_and_idle_connections_go_back() {
    // Eleven connections are left for the node, which would like eighteen.
    let server = Server::start(&["max_connections = 14"]).await;
    let site = Site::on(&server.url()).await;
    let node = site.node().await;
    let admin = site.admin(&node).await;
    let burst = async || join_all((0..40).map(|_| admin.code(READ))).await;
    assert!(burst().await.iter().all(|code| code == "ok"));
    admin.publish(event("g")).await;

    // After every connection is lost, reads and the loops compete for the room.
    site.execute_as_superuser(
        "select pg_terminate_backend(pid) from pg_stat_activity where usename = 'feedgate'",
    )
    .await;
    tokio::join!(async { (burst().await, burst().await) }, admin.publish_when_possible(event("g")));

    until("the pools have given their connections back", async || {
        site.node_connections().await <= 9
    })
    .await;
    PgConnection::connect(&site.database_url).await.unwrap();
    assert!(node.is_ready().await);
}

#[tokio::test]
async fn a_node_that_gets_no_connection_for_requests_is_not_ready_until_it_does() {
    let (site, node, admin) = start().await;
    let allow = async |allowed: bool| {
        let mut superuser = url::Url::parse(&site.superuser_url).unwrap();
        superuser.set_path("postgres");
        let statement =
            format!("alter database {} allow_connections {allowed}", site.database_name());
        Site::at(superuser.as_str()).execute_as_superuser(&statement).await;
    };
    until("the pools are empty", async || site.node_connections().await <= 9).await;
    allow(false).await;
    assert_eq!(admin.code(READ).await, "unavailable");
    assert!(!node.is_ready().await);
    allow(true).await;
    until("the node is ready", async || node.is_ready().await).await;
}

#[tokio::test]
async fn after_sigterm_a_node_serves_for_its_delay_while_not_ready() {
    let (_site, mut node, admin) = start_with(&[("FEEDGATE_SHUTDOWN_DELAY", "5s")]).await;
    node.signal(Signal::SIGTERM);
    until("the node is not ready", async || !node.is_ready().await).await;
    sleep(Duration::from_millis(500)).await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    let ids = admin.publish(event("g")).await;
    assert_eq!(socket.ids(1).await, ids);
    assert_eq!(socket.close_code().await, 1012);
    assert!(node.exit().await.success());
}

#[tokio::test]
async fn a_statement_that_cannot_work_is_an_internal_error_and_not_an_outage() {
    let (site, node, admin) = start().await;
    site.execute("alter table feedgate.deliveries rename attempts to renamed").await;
    let graphql = admin.graphql("{ deliveries { hasMore } }", Value::Null).await;
    for reply in [graphql, admin.get("/api/v1/webhooks/deliveries/").await] {
        assert_eq!(reply.outcome(), (500, "internal_error"));
        assert!(!reply.headers.contains_key("retry-after") && !reply.text.contains("attempts"));
    }
    let is_logged = |line: &str| line.contains("ERROR") && line.contains("attempts");
    until("the cause is logged", async || node.log().lines().any(is_logged)).await;
    assert!(node.is_ready().await);
}

#[tokio::test]
async fn a_call_whose_connection_goes_silent_fails_in_seconds_and_the_next_one_works() {
    let site = Site::new().await;
    let proxy = Proxy::to(url::Url::parse(&site.database_url).unwrap().port().unwrap()).await;
    let node = site.node_with(&[("DATABASE_URL", &proxy.url(&site))]).await;
    let admin = site.admin(&node).await;

    let mut lock = site.db.begin().await.unwrap();
    sqlx::query("lock table feedgate.webhooks").execute(&mut *lock).await.unwrap();
    let silence = async {
        let waiting = "select count(*) > 0 from pg_stat_activity
                       where datname = current_database() and wait_event_type = 'Lock' and query like 'select w.id, w.organization%'";
        until("the call has sent its statement", async || {
            sqlx::query_scalar(waiting).fetch_one(&site.db).await.unwrap()
        })
        .await;
        proxy.silence();
        lock.rollback().await.unwrap();
    };
    let list = "{ webhooks { id } }";
    let (code, ()) = tokio::join!(admin.code(list), silence);
    assert_eq!(code, "unavailable");
    assert_eq!(admin.code_when_available(list).await, "ok");
}
