//! A caller without a token holds connections open, or asks for expensive introspection.

use futures::future::join_all;

use super::raw_http::RawConnection;
use super::{DESCRIPTORS, KIB, Scene, USER_SHARE, aliases};
use crate::harness::*;

const CONNECTIONS_WITHOUT_TOKEN: usize = DESCRIPTORS / 16;

/// Begins a request, and stops in the middle of a header of this length.
async fn leave_headers_unfinished(caller: &Caller, header_bytes: usize) -> RawConnection {
    let padding = "x".repeat(header_bytes);
    let mut connection = RawConnection::open(caller).await;
    connection
        .send(&format!("GET /readyz HTTP/1.1\r\nHost: localhost\r\nPadding: {padding}"))
        .await;
    connection
}

#[tokio::test]
async fn the_oldest_connections_with_unfinished_headers_are_closed_to_make_room() {
    let scene = Scene::start().await;
    let anonymous = scene.node.anonymous();

    let mut connections = Vec::new();
    let open_too_many = async {
        for _ in 0..3 * CONNECTIONS_WITHOUT_TOKEN {
            connections.push(leave_headers_unfinished(&anonymous, 32 * KIB).await);
        }
    };
    scene.within_share(USER_SHARE, open_too_many).await;

    let count_open = || connections.iter().filter(|connection| !connection.is_closed()).count();
    until("the node has closed the connections past its limit", async || {
        count_open() <= CONNECTIONS_WITHOUT_TOKEN
    })
    .await;
    assert!(connections[..CONNECTIONS_WITHOUT_TOKEN].iter().all(RawConnection::is_closed));
    assert!(count_open() > 0, "the newest connections were closed too");
    scene.finish().await;
}

#[tokio::test]
async fn headers_past_64_kib_are_refused() {
    let scene = Scene::start().await;
    let anonymous = scene.node.anonymous();

    let mut within_limit = leave_headers_unfinished(&anonymous, 63 * KIB).await;
    within_limit.send("\r\n\r\n").await;
    assert_ne!(within_limit.reply_head().await.status, 431);

    let mut past_limit = leave_headers_unfinished(&anonymous, 65 * KIB).await;
    assert_eq!(past_limit.reply_head().await.status, 431);
    scene.finish().await;
}

#[tokio::test]
async fn aliased_introspection_without_a_token_stays_within_a_users_share() {
    let scene = Scene::start().await;
    let anonymous = scene.node.anonymous();
    let schema = "__schema { types { name description fields { name description args { name description } } } }";
    // Each alias selects ten fields, and a document may have 1,000.
    let query = format!("{{ {} }}", aliases(99, schema));

    let requests = join_all((0..12).map(|_| anonymous.code(&query)));
    for code in scene.within_share(USER_SHARE, requests).await {
        assert!(["ok", "rate_limited", "too_large"].contains(&code.as_str()), "{code}");
    }

    scene.wait_until_memory_is_returned().await;
    assert_eq!(anonymous.code(&format!("{{ {schema} }}")).await, "ok");
    scene.finish().await;
}
