//! `feedgate.publish`, inside a producer's own transaction.

use sqlx::AssertSqlSafe;

use crate::harness::*;

fn call(arguments: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("select feedgate.publish(organization => 'acme', {arguments})"))
}

#[tokio::test]
async fn an_open_transaction_blocks_no_one_and_its_late_commit_is_not_skipped() {
    let (site, _node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    admin.webhook(&receiver.url, "").await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;

    let (mut slow, mut undone) = (site.db.begin().await.unwrap(), site.db.begin().await.unwrap());
    sqlx::query(call("event => 'test.slow'")).execute(&mut *slow).await.unwrap();
    sqlx::query(call("event => 'test.undone'")).execute(&mut *undone).await.unwrap();
    sqlx::query(call("event => 'test.quick'")).execute(&site.db).await.unwrap();
    let quick = socket.envelope().await;
    assert_eq!(admin.replay("").await, [quick.as_str()]);
    undone.rollback().await.unwrap();
    slow.commit().await.unwrap();

    let both = [quick, socket.envelope().await];
    assert!(both[0].contains("test.quick") && both[1].contains("test.slow"));
    assert_eq!(admin.replay("").await, both);
    assert_eq!(
        Vec::from_iter(receiver.wait_for(2).await.into_iter().map(|request| request.body)),
        both
    );
}

#[tokio::test]
async fn several_nodes_drain_each_row_once_and_in_order() {
    let (site, _node, admin) = start().await;
    let _others = [site.node().await, site.node().await];
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    site.execute("select feedgate.publish('acme', 'test.row', data => json_build_object('n', n)) from generate_series(1, 5000) n").await;
    for n in 1..=5000 {
        assert!(socket.envelope().await.ends_with(&format!(r#""data":{{"n":{n}}}}}"#)));
    }
    assert_eq!((site.count("outbox").await, site.count("events").await), (0, 5000));
}

#[tokio::test]
async fn it_takes_every_field_and_any_kind_of_json() {
    let (site, _node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    let all = r#"event => 'alarm.sos', group_id => 'g', user_id => 'u', feeds => '{user}', level => 'WARN', request_id => 'r',
        batch_id => 'b', error => '"no"', device => '{"uid":"d","imei":"1"}', "timestamp" => '2026-04-24 12:00+02',
        idempotency_key => 'k', data => '{"z": 1.10, "a": "\u0000"}'"#;
    for arguments in [
        all,
        all,
        "event => 'a.b', data => '{\"j\": 1}'::json",
        "event => 'a.b', data => '{\"b\": 2}'::jsonb",
    ] {
        sqlx::query(call(arguments)).execute(&site.db).await.unwrap();
    }
    let expected = concat!(
        r#""timestamp":"2026-04-24T10:00:00.000Z","level":"WARN","event":"alarm.sos","category":"alarm","groupId":"g","#,
        r#""userId":"u","requestId":"r","batchId":"b","error":"no","data":{"z":1.10,"a":"\u0000"},"device":{"uid":"d","imei":"1"}}"#
    );
    for ending in [expected, r#""data":{"j":1}}"#, r#""data":{"b":2}}"#] {
        let envelope = socket.envelope().await;
        assert!(envelope.ends_with(ending), "{envelope}");
    }
    assert!(admin.replay(r#"groupId: "g""#).await.is_empty());
}

#[tokio::test]
async fn bad_input_raises_in_the_producer_with_its_cause() {
    let site = Site::new().await;
    for (arguments, cause) in [
        ("event => 'nodot'", "category: is required"),
        ("event => 'é.a'", "event: must be printable ASCII"),
        ("event => null", "event: must not be empty"),
        (r"event => 'a.b', user_id => E'a\nb'", "user_id: must not hold control"),
        ("event => 'a.b', group_id => repeat('é', 128)", "group_id: is longer"),
        ("event => 'a.b', data => '[1]'", "data: must be a JSON object"),
        ("event => 'a.b', data => '{oops'", "invalid input syntax for type json"),
        (
            "event => 'a.b', data => repeat('{\"a\":', 65) || '1' || repeat('}', 65)",
            "data: is nested",
        ),
        ("event => 'a.b', feeds => '{GROUP}'", "feeds: names a feed"),
        ("event => 'a.b', feeds => '{ALL}'", "feeds: may hold only"),
        ("event => 'a.b', device => '{\"imei\":\"1\"}'", "device: must be an object"),
        ("event => 'a.b', device => '\"d\"'", "device: must be an object"),
        ("event => 'a.b', \"timestamp\" => 'infinity'", "timestamp: is out of range"),
    ] {
        let error = sqlx::query(call(arguments)).execute(&site.db).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{arguments}: {error}");
    }
    let stranger = sqlx::query("select feedgate.publish('nobody', 'a.b')").execute(&site.db).await;
    assert!(stranger.unwrap_err().to_string().contains("organization: does not exist"));
    assert_eq!(site.count("outbox").await, 0);
}

#[tokio::test]
async fn sql_and_the_gateway_agree_on_the_limits_to_the_byte() {
    let (site, _node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    for more in ["user_id => 'é\"'", r#"device => '{"uid": "d"}', error => '{"a": [1, 2]}'"#] {
        let sized = |length| {
            call(&format!(
                "event => 'a.b', {more}, data => json_build_object('a', repeat('x', {length}))"
            ))
        };
        sqlx::query(sized(0)).execute(&site.db).await.unwrap();
        let room = 256 * 1024 - socket.envelope().await.len();
        assert!(sqlx::query(sized(room + 1)).execute(&site.db).await.is_err(), "{more}");
        sqlx::query(sized(room)).execute(&site.db).await.unwrap();
        assert_eq!(socket.envelope().await.len(), 256 * 1024);
    }
    sqlx::query(call("event => 'a.b', data => repeat('{\"[\":', 64) || '1' || repeat('}', 64)"))
        .execute(&site.db)
        .await
        .unwrap();
    assert!(socket.envelope().await.ends_with(&"}".repeat(65)));
}

#[tokio::test]
async fn a_row_that_the_gateway_refuses_is_parked_and_holds_nothing_up() {
    let (site, _node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, "subscribeEvents").await;
    site.execute(
        r#"insert into feedgate.outbox (organization, input) values ('acme', '{"event":"nodot"}');
           select feedgate.publish('acme', 'test.next')"#,
    )
    .await;
    assert!(socket.envelope().await.contains("test.next"));
    let status = site.run(&["status"]).await;
    assert!(
        status.contains("Outbox rejects:  1") && status.contains("category: is required"),
        "{status}"
    );
}

#[tokio::test]
async fn events_arrive_in_the_order_of_their_commits() {
    // No node runs yet, so both transactions are in the outbox when it is first read.
    let site = Site::new().await;
    let mut slow = site.db.begin().await.unwrap();
    sqlx::query(call("event => 'commit.second'")).execute(&mut *slow).await.unwrap();
    sqlx::query(call("event => 'commit.first'")).execute(&site.db).await.unwrap();
    sqlx::query(call("event => 'commit.third'")).execute(&mut *slow).await.unwrap();
    slow.commit().await.unwrap();

    let node = site.node().await;
    let admin = site.admin(&node).await;
    until("the outbox is drained", async || site.count("outbox").await == 0).await;
    let envelopes = admin.replay("").await;
    assert_eq!(envelopes.len(), 3);
    for (envelope, name) in envelopes.iter().zip(["first", "second", "third"]) {
        assert!(envelope.contains(&format!("commit.{name}")), "{envelopes:?}");
    }
}

#[tokio::test]
async fn one_organizations_backlog_does_not_hold_up_anothers_event() {
    let site = Site::new().await;
    site.run(&["org", "create", "rival"]).await;
    site.execute("select feedgate.publish('rival', 'test.flood') from generate_series(1, 5000)")
        .await;
    site.execute("select feedgate.publish('acme', 'test.single')").await;
    let _node = site.node().await;
    until("the outbox is drained", async || site.count("outbox").await == 0).await;
    let ahead_of_it =
        "events where id < (select id from feedgate.events where organization = 'acme')";
    assert!(site.count(ahead_of_it).await < 1000);
}

#[tokio::test]
async fn three_nodes_read_the_outbox_no_more_than_one_would() {
    const EVENTS: i64 = 20_000;
    let site = Site::new().await;
    let nodes = [site.node().await, site.node().await, site.node().await];
    // Statistics that show a single organization tempt the planner to ignore its index.
    site.execute(&format!(
        "select feedgate.publish('acme', 'a.b') from generate_series(1, {EVENTS}); analyze feedgate.outbox"
    ))
    .await;
    until("every event is in the log", async || site.count("events").await == EVENTS).await;

    // A backend reports its statistics when it ends.
    for node in nodes {
        node.stop().await;
    }
    until("the backends have ended", async || site.node_connections().await == 0).await;
    let read = "select sum(idx_tup_read)::bigint from pg_stat_user_indexes where relid = 'feedgate.outbox'::regclass";
    let read: i64 = sqlx::query_scalar(read).fetch_one(&site.db).await.unwrap();
    // Each row is found, read, locked and deleted.
    assert!((EVENTS..6 * EVENTS).contains(&read), "{read} index rows were read");
}

#[tokio::test]
async fn another_node_takes_the_outbox_over_from_one_that_freezes() {
    let (site, first, admin) = start().await;
    until("the first node has the lease", async || site.count("outbox_lease").await == 1).await;
    let second = site.node().await;
    let mut socket = Socket::subscribed(&admin.on(&second), "subscribeEvents").await;
    first.signal(nix::sys::signal::SIGSTOP);
    sqlx::query(call("event => 'test.after'")).execute(&site.db).await.unwrap();
    assert!(socket.envelope().await.contains("test.after"));
}
