//! A user asks for very large replies, or does not read them.

use futures::future::join_all;

use super::raw_http::RawConnection;
use super::{LARGE_EVENT_BYTES, MIB, Scene, USER_SHARE, aliases, publish_large_events};
use crate::harness::*;

/// This many copies of a large event fit in a user's share, but not in the buffers of a TCP connection.
const COPIES: usize = 26;

/// Publishes a large event, and returns a query that selects it [`COPIES`] times.
async fn query_with_large_reply(scene: &Scene) -> String {
    let id = publish_large_events(&scene.admin, 1).await.remove(0);
    format!(r#"{{ event(id: "{id}") {{ {} }} }}"#, aliases(COPIES, "data"))
}

fn query_with_333_pages() -> String {
    format!("{{ {} }}", aliases(333, "replayEvents(limit: 500) { events { eventId } }"))
}

#[tokio::test]
async fn seventy_unread_queries_for_55_mib_each_stay_within_the_users_share() {
    let scene = Scene::start().await;
    publish_large_events(&scene.admin, 15).await;
    let hostile = scene.user("hostile").await;
    let query =
        format!("{{ replayEvents(limit: 500) {{ events {{ {} }} }} }}", aliases(15, "data"));

    let ask_without_reading = async || {
        let mut connection = RawConnection::post_query(&hostile, &query).await;
        let status = connection.reply_head().await.status;
        // The node may shorten the page, find it too large, or have no room for it at the moment.
        assert!([200, 413, 429].contains(&status), "{status}");
        connection
    };
    let requests = join_all((0..70).map(|_| ask_without_reading()));
    let connections = scene.within_share(USER_SHARE, requests).await;

    drop(connections);
    scene.wait_until_memory_is_returned().await;
    scene.finish().await;
}

#[tokio::test]
async fn unread_replies_get_their_user_refused_until_the_node_ends_their_connections() {
    let scene = Scene::start().await;
    let query = query_with_large_reply(&scene).await;
    let hostile = scene.user("hostile").await;

    let mut unread = Vec::new();
    let ask_until_refused = async {
        for _ in 0..30 {
            let mut connection = RawConnection::post_query(&hostile, &query).await;
            let head = connection.reply_head().await;
            if head.status != 200 {
                return head;
            }
            unread.push(connection);
        }
        panic!("the user was never refused");
    };
    let refusal = scene.within_share(USER_SHARE, ask_until_refused).await;
    assert_eq!(refusal.status, 429);
    assert!(refusal.has_header("retry-after"));
    assert!(scene.refusals("memory").await > 0);
    assert!(!unread.is_empty());
    assert_eq!(scene.user("another").await.code(&query).await, "ok");

    scene.wait_until_memory_is_returned().await;
    // Only the oldest connection is read, because reading would let a newer reply continue.
    let received = unread.remove(0).count_remaining_bytes().await;
    assert!(received < COPIES * LARGE_EVENT_BYTES, "the whole reply was kept");
    assert_eq!(hostile.code(&query).await, "ok");
    scene.finish().await;
}

#[tokio::test]
async fn an_unread_reply_ends_a_socket_but_unread_events_do_not() {
    let scene = Scene::start().await;
    let query = query_with_large_reply(&scene).await;
    let mut stalled = Socket::subscribed(&scene.user("slow").await, "subscribeEvents").await;
    let ids = publish_large_events(&scene.admin, COPIES).await;

    let mut hostile = Socket::connect(&scene.user("hostile").await).await;
    hostile.start("1", &query).await;
    until("the reply holds memory", async || scene.added_memory().await > MIB).await;
    until("the node ends a socket", async || scene.metric("sockets").await < Scene::NEIGHBOURS + 2)
        .await;

    assert!(hostile.receive().await.is_err(), "the whole reply was kept");
    assert_eq!(stalled.ids(ids.len()).await, ids);
    scene.wait_until_memory_is_returned().await;
    scene.finish().await;
}

#[tokio::test]
async fn a_query_with_more_root_fields_than_the_default_rate_limit_is_too_large() {
    let scene = Scene::on(Site::new().await).await;
    scene.admin.publish(events("g", 500)).await;
    let hostile = scene.user("hostile").await;

    let events_read_before = scene.metric("history_events_read_total").await;
    assert_eq!(hostile.code(&query_with_333_pages()).await, "too_large");
    let events_read = scene.metric("history_events_read_total").await - events_read_before;
    assert!(events_read < 500, "{events_read} events were read for a refused query");
    scene.finish().await;
}

#[tokio::test]
async fn each_root_field_counts_as_one_call_of_the_rate_limit() {
    let site = Site::new().await;
    // The window is a day, so that it cannot end during the test.
    site.run(&["org", "set-user-rate-limit", "acme", "200/d"]).await;
    let scene = Scene::on(site).await;
    let hostile = scene.user("hostile").await;
    let query = format!("{{ {} }}", aliases(120, "replayEvents(limit: 1) { hasMore }"));

    assert_eq!(hostile.code(&query).await, "ok");
    let refusal = hostile.graphql(&query, Value::Null).await;
    assert_eq!(refusal.outcome(), (429, "rate_limited"));
    assert!(refusal.headers.contains_key("retry-after"));
    assert!(scene.refusals("rate_limit").await > 0);
    scene.finish().await;
}

#[tokio::test]
async fn with_no_rate_limit_a_query_for_333_pages_stays_within_the_users_share() {
    let scene = Scene::start().await;
    // Each page takes 2 MB, so all of them together are larger than the node's whole budget.
    publish_large_events(&scene.admin, 8).await;
    let hostile = scene.user("hostile").await;

    let code = scene.within_share(USER_SHARE, hostile.code(&query_with_333_pages())).await;
    assert!(["ok", "rate_limited", "too_large"].contains(&code.as_str()), "{code}");
    scene.wait_until_memory_is_returned().await;
    scene.finish().await;
}
