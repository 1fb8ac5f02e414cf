//! Stored positions: resuming with no cursor code, on any node.

use nix::sys::signal::Signal;

use crate::harness::*;

const OPERATION: &str = "5d1c4a52-8c0e-4b8e-9b61-0d6c1f0b7a11";
const FEED: &str = r#"subscribeGroupFeed(groupId: "g")"#;
const NAMED: &str =
    r#"subscribeGroupFeed(groupId: "g", consumer: "worker", acknowledge: ON_RECEIPT)"#;

async fn resume(caller: &Caller, id: &str, field: &str) -> Socket {
    let mut socket = Socket::connect(caller).await;
    socket.request(id, field).await;
    socket
}

/// Publishes an event, has `socket` confirm it, and waits until that is stored.
async fn confirm_one(site: &Site, admin: &Caller, socket: &mut Socket) {
    let id = admin.publish_one(event("g")).await;
    assert_eq!(socket.ids(1).await, [id.as_str()]);
    let ping = socket.receive_any().await.unwrap();
    socket.answer(&ping).await;
    until("the position is saved", async || {
        site.count(&format!("positions where cursor = '{id}'")).await == 1
    })
    .await;
}

#[tokio::test]
async fn a_position_moves_only_over_what_was_confirmed_and_survives_its_node() {
    let (site, node, admin) = start().await;
    let mut socket = Socket::connect(&admin).await;
    socket.subscribe(OPERATION, FEED).await;
    confirm_one(&site, &admin, &mut socket).await;

    socket.confirms = false;
    let unconfirmed = admin.publish(events("g", 3)).await;
    assert_eq!(socket.ids(3).await, unconfirmed);
    assert_eq!(socket.receive_any().await.unwrap()["type"], "ping");
    socket.send(json!({"type": "pong", "payload": {"confirm": 999}})).await;
    socket.settle().await;
    node.kill().await;

    let other = site.node().await;
    let admin = admin.on(&other);
    let meanwhile = admin.publish(events("g", 2)).await;
    assert_eq!(
        resume(&admin, OPERATION, FEED).await.ids(5).await,
        [unconfirmed, meanwhile].concat()
    );
}

#[tokio::test]
async fn a_subscriber_cut_off_before_its_first_event_misses_nothing() {
    let (_site, _node, admin) = start().await;
    Socket::connect(&admin).await.subscribe(OPERATION, FEED).await;
    let missed = admin.publish(events("g", 2)).await;
    assert_eq!(resume(&admin, OPERATION, FEED).await.ids(2).await, missed);
}

#[tokio::test]
async fn a_graceful_restart_gives_neither_gap_nor_duplicate() {
    let (site, mut node, admin) = start().await;
    let other = site.node().await;
    let elsewhere = admin.on(&other);
    let mut socket = Socket::subscribed(&admin, NAMED).await;
    let publisher = tokio::spawn({
        let elsewhere = elsewhere.clone();
        async move {
            let mut ids = Vec::new();
            for _ in 0..300 {
                ids.extend(elsewhere.publish(events("g", 5)).await);
            }
            ids
        }
    });

    let mut seen = socket.ids(100).await;
    node.signal(Signal::SIGTERM);
    let code = loop {
        match socket.receive().await {
            Ok(next) => seen.push(text(&next["payload"]["data"]["feed"]["eventId"])),
            Err(code) => break code,
        }
    };
    assert_eq!(code, 1012);
    seen.extend(resume(&elsewhere, "1", NAMED).await.ids(1500 - seen.len()).await);
    assert_eq!(seen, publisher.await.unwrap());
    assert!(node.exit().await.success());
}

#[tokio::test]
async fn a_draining_node_is_not_ready_and_gives_up_on_a_client_that_never_confirms() {
    let (site, mut node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, NAMED).await;
    socket.confirms = false;
    let unconfirmed = admin.publish(event("g")).await;
    assert_eq!(socket.ids(1).await, unconfirmed);
    node.signal(Signal::SIGTERM);
    until("readiness is off", async || !node.is_ready().await).await;
    assert_eq!(Socket::open(&admin, "graphql-transport-ws").await.init(&admin).await, Err(1012));
    assert_eq!(socket.close_code().await, 1012);
    assert!(node.exit().await.success());

    let next = site.node().await;
    assert_eq!(resume(&admin.on(&next), "1", NAMED).await.ids(1).await, unconfirmed);
}

#[tokio::test]
async fn the_later_of_position_and_since_wins() {
    let (site, _node, admin) = start().await;
    let named_since = |cursor: &str| {
        format!(r#"subscribeGroupFeed(groupId: "g", consumer: "worker", since: "{cursor}")"#)
    };
    let origin = admin.cursor().await;
    confirm_one(&site, &admin, &mut Socket::subscribed(&admin, NAMED).await).await;
    let later = admin.publish(events("g", 3)).await;
    assert_eq!(resume(&admin, "1", &named_since(&origin)).await.ids(1).await, later[..1]);
    assert_eq!(resume(&admin, "1", &named_since(&later[1])).await.ids(1).await, later[2..]);
}

#[tokio::test]
async fn a_consumer_belongs_to_its_caller_feed_and_name() {
    let (_site, _node, admin) = start().await;
    let (ada, bob) =
        (admin.user("ada", r#"groups: ["g"]"#).await, admin.user("bob", r#"groups: ["g"]"#).await);
    Socket::subscribed(&ada, NAMED).await;
    let missed = admin.publish(event("g")).await;
    let mut strangers = [
        Socket::subscribed(&bob, NAMED).await,
        Socket::subscribed(&ada, r#"subscribeEvents(consumer: "worker")"#).await,
        Socket::subscribed(&ada, r#"subscribeGroupFeed(groupId: "g", consumer: "other")"#).await,
    ];
    let live = admin.publish(event("g")).await;
    for socket in &mut strangers {
        assert_eq!(socket.ids(1).await, live);
    }
    let ada_again = admin.user("ada", r#"groups: ["g"]"#).await;
    assert_eq!(resume(&ada_again, "other", NAMED).await.ids(2).await, [missed, live].concat());
}

#[tokio::test]
async fn complete_ends_an_unnamed_position_and_keeps_a_named_one() {
    let (site, _node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, NAMED).await;
    socket.subscribe(OPERATION, FEED).await;
    socket.subscribe("not a uuid", FEED).await;
    assert_eq!(site.count("positions").await, 2);
    for id in ["1", OPERATION] {
        socket.send(json!({"type": "complete", "id": id})).await;
    }
    until("the unnamed one is gone", async || site.count("positions where not named").await == 0)
        .await;
    assert_eq!(site.count("positions").await, 1);
}
