//! The database's address comes to lead to another server: a standby, or a copy.

use std::time::Duration;

use tokio::time::sleep;

use crate::harness::*;

const READ: &str = "{ replayEvents { events { eventId } } }";

/// A primary, its standby, and a node that reaches the primary through `address`.
struct Pair {
    primary: Server,
    standby: Standby,
    address: Proxy,
    /// The database by way of `address`.
    site: Site,
    node: Node,
    admin: Caller,
}

impl Pair {
    /// The two numbers say how many seconds each server's clock is ahead.
    async fn start(primary_clock: i64, standby_clock: i64) -> Self {
        let primary = Server::start_with_clock(&[], primary_clock).await;
        let address = Proxy::to(primary.port).await;
        let site = Site::on(&primary.url()).await.at_port(address.port);
        let standby = primary.standby(standby_clock).await;
        let node = site.node().await;
        let admin = site.admin(&node).await;
        Self { primary, standby, address, site, node, admin }
    }

    /// The standby has everything so far, and misses everything from now on.
    async fn lose_touch(&self) {
        self.primary.wait_for(&self.standby).await;
        self.standby.link.block();
    }

    async fn fail_over(&mut self) {
        self.primary.crash().await;
        self.standby.server.promote().await;
        self.address.redirect(self.standby.server.port);
    }

    async fn revoke(&self, user: &str) {
        let revoke = format!(r#"mutation {{ revokeUserTokens(userId: "{user}") }}"#);
        assert_eq!(self.admin.code_when_available(&revoke).await, "ok");
    }
}

#[tokio::test]
async fn a_revocation_covers_a_token_that_was_issued_after_changes_that_the_standby_missed() {
    let mut pair = Pair::start(0, 0).await;
    pair.lose_touch().await;
    for user in ["one", "two", "three"] {
        pair.revoke(user).await;
    }
    let ada = pair.admin.user("ada", "").await;

    pair.fail_over().await;
    assert_eq!(ada.code_when_available(READ).await, "ok");
    pair.revoke("ada").await;
    assert_eq!(ada.code(READ).await, "unauthenticated");
    assert_eq!(ada.on(&pair.site.node().await).code(READ).await, "unauthenticated");
    assert_eq!(pair.admin.user("ada", "").await.code(READ).await, "ok");
}

#[tokio::test]
async fn a_node_that_reconnects_late_learns_of_the_changes_made_meanwhile() {
    let mut pair = Pair::start(0, 0).await;
    let late_address = Proxy::to(pair.primary.port).await;
    let late = pair.site.node_with(&[("DATABASE_URL", &late_address.url(&pair.site))]).await;
    let doomed = pair.site.client("acme", "*:read", &[]).await;
    let readers = [pair.admin.user("ada", "").await.on(&late), late.sign_in(&doomed).await];
    pair.lose_touch().await;
    for user in ["one", "two", "three"] {
        pair.revoke(user).await;
    }
    let mut socket = Socket::subscribed(&readers[0], "subscribeEvents").await;

    // The new primary's journal then reaches the position that the late node has, with other changes.
    pair.fail_over().await;
    pair.revoke("ada").await;
    pair.admin.ask(&format!(r#"mutation {{ deleteClient(id: "{}") }}"#, doomed.id)).await;
    pair.revoke("four").await;
    pair.admin.publish_when_possible(json!({"event": "a.b", "userId": "ada"})).await;

    late_address.redirect(pair.standby.server.port);
    for reader in &readers {
        assert_eq!(reader.code_when_available(READ).await, "unauthenticated");
    }
    assert!([4403, 1013].contains(&socket.close_code().await));
}

#[tokio::test]
async fn a_standby_whose_clock_is_behind_leaves_no_gap_on_any_channel() {
    let mut pair = Pair::start(0, -30).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    pair.admin.webhook(&receiver.url, "").await;
    pair.lose_touch().await;
    // The standby misses this subscription's position too.
    let mut socket = Socket::subscribed(&pair.admin, r#"subscribeEvents(consumer: "c")"#).await;
    let lost = pair.admin.publish_one(event("g")).await;
    socket.ids(1).await;
    receiver.wait_for(1).await;

    pair.fail_over().await;
    let mut ids = vec![pair.admin.publish_when_possible(event("g")).await];
    ids.extend(pair.admin.publish(events("g", 54)).await);
    assert!(ids[0] > lost);

    assert_eq!(socket.close_code().await, 1013);
    let mut socket = Socket::connect(&pair.admin).await;
    socket.request("1", r#"subscribeEvents(consumer: "c")"#).await;
    assert_eq!(socket.ids(55).await, ids);
    let poll = format!(r#"{{ replayEvents(since: "{lost}") {{ events {{ eventId }} }} }}"#);
    assert_eq!(column(&pair.admin.ask(&poll).await["events"], "eventId"), ids);
    receiver.wait_for(56).await;
    assert_eq!(receiver.ids()[1..], ids);
}

#[tokio::test]
async fn a_node_that_starts_after_the_failover_also_mints_ids_above_the_lost_ones() {
    // Here it is the primary whose clock is wrong, so the new node's own clock is no guide.
    let mut pair = Pair::start(30, 0).await;
    pair.lose_touch().await;
    sleep(Duration::from_millis(200)).await;
    let lost = pair.admin.publish_one(event("g")).await;
    pair.node.signal(nix::sys::signal::SIGKILL);

    pair.fail_over().await;
    let node = pair.site.node().await;
    assert!(pair.admin.on(&node).publish_one(event("g")).await > lost);
}

#[tokio::test]
async fn sockets_stay_open_through_a_failover_that_loses_nothing() {
    let mut pair = Pair::start(0, -30).await;
    pair.primary.require_standby().await;
    let mut socket = Socket::subscribed(&pair.admin, "subscribeEvents").await;
    let before = pair.admin.publish_one(event("g")).await;
    pair.fail_over().await;
    let after = pair.admin.publish_when_possible(event("g")).await;
    assert_eq!(socket.ids(2).await, [before, after]);
}

#[tokio::test]
async fn a_node_serves_nothing_from_a_standby_and_heals_once_the_primary_is_back() {
    let pair = Pair::start(0, 0).await;
    let ada = pair.admin.user("ada", "").await;
    let bob = pair.admin.user("bob", "").await;
    pair.lose_touch().await;
    pair.revoke("bob").await;

    pair.address.redirect(pair.standby.server.port);
    pair.address.cut();
    until("the node is not ready", async || !pair.node.is_ready().await).await;
    for _ in 0..10 {
        assert_eq!(
            (&*ada.code(READ).await, &*bob.code(READ).await),
            ("unavailable", "unavailable")
        );
        assert!(!pair.node.is_ready().await);
        sleep(Duration::from_millis(200)).await;
    }

    pair.address.redirect(pair.primary.port);
    until("the node is ready", async || pair.node.is_ready().await).await;
    assert_eq!((&*ada.code(READ).await, &*bob.code(READ).await), ("ok", "unauthenticated"));
    pair.admin.publish(event("g")).await;
    let standby = pair.site.at_port(pair.standby.server.port);
    until("no connection is left on the standby", async || standby.node_connections().await == 0)
        .await;
}

#[tokio::test]
async fn a_url_with_two_hosts_follows_the_primary() {
    let mut pair = Pair::start(0, 0).await;
    let (standby, primary) = (pair.standby.server.port, pair.primary.port);
    let url = pair.site.database_url.replace(
        &format!("127.0.0.1:{}", pair.address.port),
        &format!("127.0.0.1:{standby},127.0.0.1:{primary}"),
    );
    let node = pair.site.node_with(&[("DATABASE_URL", &url)]).await;
    let admin = pair.admin.on(&node);
    let before = admin.publish_one(event("g")).await;
    pair.lose_touch().await;
    pair.fail_over().await;
    let after = admin.publish_when_possible(event("g")).await;
    assert_eq!(admin.replay_ids("").await, [before, after]);
}

/// The steps of "Moving by logical replication" in docs/operations.md.
#[tokio::test]
async fn a_database_that_is_moved_by_logical_replication_has_its_sequences_repaired() {
    let (old_server, new_server) =
        (Server::start(&["wal_level = logical"]).await, Server::start(&[]).await);
    let (old, new) = (Site::on(&old_server.url()).await, Site::empty_on(&new_server.url()).await);
    let node = old.node().await;
    let admin = old.admin(&node).await;
    let mut ids = admin.publish(events("g", 3)).await;

    old.copy_to(&new, &["--schema-only"]).await;
    new.execute("select feedgate.extend_partitions(7 * 86400000)").await;
    old.execute_as_superuser(
        "create publication feedgate for all tables with (publish_via_partition_root = true)",
    )
    .await;
    let source = &old.superuser_url;
    new.execute_as_superuser(&format!(
        "create subscription feedgate connection '{source}' publication feedgate"
    ))
    .await;
    // A partition that only the old server has must not stop the subscriber.
    old.execute("select feedgate.extend_partitions(30 * 86400000::bigint)").await;
    ids.extend(admin.publish(event("g")).await);
    node.stop().await;
    old.execute("select feedgate.publish('acme', 'test.waiting') from generate_series(1, 2)").await;
    let is_copying = "select count(*) > 0 from pg_subscription_rel where srsubstate <> 'r'";
    until("the copy has caught up", async || {
        let is_copying: bool = sqlx::query_scalar(is_copying).fetch_one(&new.db).await.unwrap();
        !is_copying && new.count("outbox").await == 2
    })
    .await;
    new.execute_as_superuser("drop subscription feedgate").await;

    let node = new.node().await;
    let admin = admin.on(&node);
    let mut socket = Socket::connect(&admin).await;
    socket.request("1", &format!(r#"subscribeEvents(since: "{}")"#, ids[0])).await;
    assert_eq!(socket.ids(5).await[..3], ids[1..]);
    let next_position = "select nextval('feedgate.outbox_position_seq')";
    assert!(sqlx::query_scalar::<_, i64>(next_position).fetch_one(&new.db).await.unwrap() > 2);

    // A sequence that falls behind under a running node is repaired too, with no event to prompt it.
    new.execute("select setval('feedgate.last_tick', 0)").await;
    until("the sequence is repaired", async || {
        new.count("last_tick where last_value > 0").await == 1
    })
    .await;
    let next = admin.publish_when_possible(event("g")).await;
    assert_eq!(socket.ids(1).await, [next]);
}

#[tokio::test]
async fn a_host_that_never_answers_does_not_keep_a_node_from_the_next_one() {
    let site = Site::new().await;
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hosts = format!("@{},", silent.local_addr().unwrap());
    let url = site.database_url.replace('@', &hosts) + "?connect_timeout=11";
    let settings = [("DATABASE_URL", &*url), ("FEEDGATE_DIRECT_DATABASE_URL", &*site.database_url)];
    let node = site.node_with(&settings).await;
    site.admin(&node).await.publish(event("g")).await;
}

#[tokio::test]
async fn a_node_moves_wholly_to_a_copy_though_the_original_keeps_running() {
    let (original_server, copy_server) = (Server::start(&[]).await, Server::start(&[]).await);
    let original = Site::on(&original_server.url()).await;
    let copy = original.at_port(copy_server.port);
    let create = format!("create database {} owner feedgate", original.database_name());
    Site::empty_on(&copy_server.url()).await.execute_as_superuser(&create).await;
    let address = Proxy::before(&original).await;
    let node = original.node_with(&[("DATABASE_URL", &address.url(&original))]).await;
    let admin = original.admin(&node).await;
    original.copy_to(&copy, &[]).await;

    // Only a request needs a new connection.
    address.redirect(copy_server.port);
    assert_eq!(
        admin.code_when_available(r#"mutation { revokeUserTokens(userId: "bob") }"#).await,
        "ok"
    );
    admin.publish_when_possible(event("g")).await;
    assert_eq!((original.count("events").await, copy.count("events").await), (0, 1));

    // Back on the original, no revocation would cover a token from the copy.
    let ada = admin.user("ada", "").await;
    assert_eq!(ada.on(&original.node().await).code(READ).await, "unauthenticated");
}
