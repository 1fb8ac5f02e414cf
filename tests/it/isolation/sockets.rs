//! A user opens too many sockets or subscriptions, or makes them hold too much memory.

use super::{MIB, Scene, USER_SHARE, aliases, long_names};
use crate::harness::*;

const TRY_AGAIN_LATER: u16 = 1013;
const LARGE_FILTERS_PER_SOCKET: usize = 20;

/// Opens a socket whose subscriptions have 200 KB of `types` each, or returns the code that closed it.
async fn socket_with_large_filters(user: &Caller, socket_number: usize) -> Result<Socket, u16> {
    let query = "subscription ($types: [String!]) {
        feed: subscribeEvents(types: $types) { eventId data }
    }";
    let mut socket = Socket::open(user, "graphql-transport-ws").await;
    socket.init(user).await?;
    for number in 0..LARGE_FILTERS_PER_SOCKET {
        let id = format!("{socket_number}-{number}");
        let mut types = long_names(&id);
        types[0] = "documentCreated".to_owned();
        let payload = json!({"query": query, "variables": {"types": types}});
        socket.send(json!({"type": "subscribe", "id": id, "payload": payload})).await;
        socket.try_settle().await?;
    }
    Ok(socket)
}

#[tokio::test]
async fn a_filter_that_does_not_fit_the_users_share_closes_only_its_own_socket() {
    let scene = Scene::start().await;
    let hostile = scene.user("hostile").await;

    let mut sockets = Vec::new();
    let subscribe_until_closed = async {
        for number in 0..44 {
            match socket_with_large_filters(&hostile, number).await {
                Ok(socket) => sockets.push(socket),
                Err(close_code) => return close_code,
            }
        }
        panic!("no socket was closed");
    };
    assert_eq!(scene.within_share(USER_SHARE, subscribe_until_closed).await, TRY_AGAIN_LATER);
    assert!(scene.refusals("memory").await > 0);
    assert!(!sockets.is_empty());

    let id = scene.admin.publish_one(event("g")).await;
    for mut socket in sockets {
        let received = socket.ids(LARGE_FILTERS_PER_SOCKET).await;
        assert_eq!(received, vec![id.clone(); LARGE_FILTERS_PER_SOCKET]);
    }
    scene.wait_until_memory_is_returned().await;
    scene.finish().await;
}

#[tokio::test]
async fn a_users_1001st_subscription_is_refused_until_another_one_ends() {
    let scene = Scene::start().await;
    let hostile = scene.user("hostile").await;
    let mut full_sockets = Vec::new();
    for _ in 0..5 {
        let mut socket = Socket::connect(&hostile).await;
        for number in 0..200 {
            socket.request(&number.to_string(), "subscribeEvents").await;
        }
        socket.settle().await;
        full_sockets.push(socket);
    }

    let mut socket = Socket::connect(&hostile).await;
    socket.request("1", "subscribeEvents").await;
    assert_eq!(socket.error_code().await, "too_large");
    assert_eq!(scene.refusals("subscriptions_per_user").await, 1);

    full_sockets[0].send(json!({"type": "complete", "id": "0"})).await;
    full_sockets[0].settle().await;
    socket.subscribe("1", "subscribeEvents").await;
    let ids = scene.admin.publish(event("g")).await;
    assert_eq!(socket.ids(1).await, ids);
    scene.finish().await;
}

#[tokio::test]
async fn a_socket_past_the_users_limit_on_connections_is_closed_until_another_one_ends() {
    let scene = Scene::start().await;
    let hostile = scene.user("hostile").await;
    let try_connect = async || -> Result<Socket, u16> {
        let mut socket = Socket::open(&hostile, "graphql-transport-ws").await;
        assert_eq!(socket.init(&hostile).await?["type"], "connection_ack");
        Ok(socket)
    };

    let mut sockets = Vec::new();
    let close_code = loop {
        match try_connect().await {
            Ok(socket) => sockets.push(socket),
            Err(close_code) => break close_code,
        }
        assert!(sockets.len() <= 250, "the user has more than 250 sockets");
    };
    assert_eq!(close_code, TRY_AGAIN_LATER);
    // The limit can be below 250, because a user gets at most half of what the organization has left.
    assert!(sockets.len() >= 200, "the user got only {} sockets", sockets.len());
    assert!(scene.refusals("connections").await > 0);

    sockets.pop().unwrap().close(1000).await;
    sockets.push(eventually("the user can connect again", async || try_connect().await.ok()).await);
    scene.finish().await;
}

#[tokio::test]
async fn stalled_sockets_are_closed_when_their_unsent_events_do_not_fit_the_users_share() {
    const SOCKETS: usize = 16;
    let scene = Scene::start().await;
    let hostile = scene.user("hostile").await;
    let query = format!("subscription {{ subscribeEvents {{ {} }} }}", aliases(16, "data"));
    let mut sockets = Vec::new();
    for _ in 0..SOCKETS {
        let mut socket = Socket::connect(&hostile).await;
        socket.start("1", &query).await;
        socket.settle().await;
        sockets.push(socket);
    }

    // Each quotation mark is escaped twice, so a message with 16 copies of this event takes almost 8 MiB.
    // The buffers of a TCP connection hold about half of that.
    let mut large = event("g");
    large["data"] = json!({"text": "\"".repeat(MIB / 8 - 1000)});
    scene.admin.publish(large).await;
    let some_are_closed = until("the node closes a stalled socket", async || {
        scene.metric("sockets").await < Scene::NEIGHBOURS + SOCKETS
    });
    scene.within_share(USER_SHARE, some_are_closed).await;

    drop(sockets);
    scene.wait_until_memory_is_returned().await;
    scene.finish().await;
}
