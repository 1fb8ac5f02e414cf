//! Callers send request bodies that are too large, hold too many values, or never end.

use futures::future::join_all;

use super::raw_http::RawConnection;
use super::{KIB, MIB, Scene, USER_SHARE, aliases};
use crate::harness::*;

/// Sends a valid query, in a body that is padded with spaces to this length.
async fn post_padded(caller: &Caller, bytes: usize) -> Reply {
    let body = json!({"query": "{ __typename }"}).to_string();
    let padding = " ".repeat(bytes - body.len());
    caller.post_text("/graphql", body + &padding).await
}

/// A body of almost 8 MiB, whose variable is a list of 2.79 million empty strings.
fn body_of_empty_strings() -> String {
    let query = "query ($types: [String!]) { replayEvents(types: $types) { hasMore } }";
    let strings = r#""","#.repeat(2_790_000);
    format!(r#"{{"query": "{query}", "variables": {{"types": [{strings}""]}}}}"#)
}

#[tokio::test]
async fn the_limit_on_a_body_depends_on_what_the_caller_may_do() {
    let scene = Scene::start().await;
    let check_limit = async |caller: Caller, limit: usize| {
        assert_eq!(post_padded(&caller, limit).await.outcome(), (200, "ok"));
        assert_eq!(post_padded(&caller, limit + 1).await.outcome(), (413, "too_large"));
    };
    let client_with =
        async |scope: &str| scene.node.sign_in(&scene.site.client("acme", scope, &[]).await).await;

    for scope in ["events:publish", "event-types:manage", "events:erase"] {
        check_limit(client_with(scope).await, 8 * MIB).await;
    }
    check_limit(client_with("webhooks:manage").await, MIB).await;
    check_limit(scene.user("hostile").await, 256 * KIB).await;
    assert_eq!(scene.refusals("request_body").await, 5);

    let anonymous = scene.node.anonymous();
    assert_eq!(post_padded(&anonymous, 128 * KIB).await.outcome(), (200, "ok"));
    assert_eq!(post_padded(&anonymous, 128 * KIB + 1).await.status, 401);
    scene.finish().await;
}

#[tokio::test]
async fn sixty_bodies_of_8_mib_from_a_user_are_refused_before_they_have_arrived() {
    let scene = Scene::start().await;
    let hostile = scene.user("hostile").await;
    let body = body_of_empty_strings();

    let send_the_beginning = async || {
        let mut connection = RawConnection::begin_post(&hostile, body.len()).await;
        connection.send(&body[..512 * KIB]).await;
        connection.reply_head().await.status
    };
    let requests = join_all((0..60).map(|_| send_the_beginning()));
    assert_eq!(scene.within_share(USER_SHARE, requests).await, [413; 60]);
    scene.finish().await;
}

#[tokio::test]
async fn variables_with_more_than_100_000_values_are_too_large() {
    let scene = Scene::start().await;
    let refusals_after = async |uses: usize, ids: usize| {
        let query = format!(
            "mutation ($ids: [ID!]) {{ {} }}",
            aliases(uses, "eraseEvents(eventIds: $ids)")
        );
        let reply = scene.admin.graphql(&query, json!({"ids": vec![""; ids]})).await;
        (reply.code().to_owned(), scene.refusals("variable_values").await)
    };
    assert_eq!(refusals_after(1, 99_000).await, ("ok".into(), 0));
    assert_eq!(refusals_after(1, 101_000).await, ("too_large".into(), 1));
    assert_eq!(refusals_after(2, 60_000).await, ("too_large".into(), 2));

    // A publisher may send a body of this size, so only the number of values can stop it.
    let reply = scene.admin.post_text("/graphql", body_of_empty_strings()).await;
    assert_eq!(reply.code(), "too_large");
    scene.wait_until_memory_is_returned().await;
    scene.finish().await;
}

#[tokio::test]
async fn bodies_that_stop_one_byte_short_are_refused_once_they_fill_the_users_share() {
    const BODY_BYTES: usize = 256 * KIB;
    let scene = Scene::start().await;
    let hostile = scene.user("hostile").await;
    let all_but_one_byte = " ".repeat(BODY_BYTES - 1);

    let stop_short = async || {
        let mut connection = RawConnection::begin_post(&hostile, BODY_BYTES).await;
        connection.send(&all_but_one_byte).await;
        connection
    };
    // Each body reserves four times its length, so these need 100 MiB together.
    let requests = join_all((0..100).map(|_| stop_short()));
    let mut connections = scene.within_share(USER_SHARE, requests).await;

    // A request that has room gets no reply, because the node is still waiting for its last byte.
    let replies = connections.iter_mut().map(|connection| Box::pin(connection.reply_head()));
    let first_reply = async { futures::future::select_all(replies).await.0 };
    let refusal = scene.within_share(USER_SHARE, first_reply).await;
    assert_eq!(refusal.status, 429);
    assert!(refusal.has_header("retry-after"));
    assert!(scene.refusals("memory").await > 0);

    drop(connections);
    scene.wait_until_memory_is_returned().await;
    scene.finish().await;
}
