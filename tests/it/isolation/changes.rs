//! A revocation or an erasure affects only those whom it concerns.

use super::Scene;
use crate::harness::*;

const ERASURES: &str = "journal where kind = 'erasure'";

/// Returns how many events were erased.
async fn erase_group(backend: &Caller, group: &str) -> Value {
    backend.ask(&format!(r#"mutation {{ eraseEvents(groupId: "{group}") }}"#)).await
}

/// Subscribes to the group `g` from this cursor, and returns the id of the first event.
async fn first_event_after(backend: &Caller, cursor: &str) -> String {
    let mut socket = Socket::connect(backend).await;
    socket.request("1", &format!(r#"subscribeGroupFeed(groupId: "g", since: "{cursor}")"#)).await;
    socket.ids(1).await.remove(0)
}

#[tokio::test]
async fn a_revocation_wakes_only_the_connections_of_its_user() {
    let scene = Scene::start().await;
    let mut bystanders = Vec::new();
    for number in 0..50 {
        let user = scene.user(&format!("bystander-{number}")).await;
        bystanders.push(Socket::subscribed(&user, "subscribeUserFeed").await);
    }

    // A node that was briefly stale wakes all of its connections, so one try may count too many.
    let mut woken_by_try = Vec::new();
    for number in 0..5 {
        let id = format!("revoked-{number}");
        let mut socket = Socket::subscribed(&scene.user(&id).await, "subscribeUserFeed").await;
        let woken_before = scene.metric("connections_woken_total").await;
        scene.admin.ask(&format!(r#"mutation {{ revokeUserTokens(userId: "{id}") }}"#)).await;
        assert_eq!(socket.close_code().await, 4403);
        woken_by_try.push(scene.metric("connections_woken_total").await - woken_before);
    }
    assert!(woken_by_try.iter().any(|woken| (1..=2).contains(woken)), "{woken_by_try:?}");

    for socket in &mut bystanders {
        socket.settle().await;
    }
    scene.finish().await;
}

#[tokio::test]
async fn an_erasure_that_erases_nothing_is_not_announced_to_the_nodes() {
    let scene = Scene::start().await;
    scene.admin.publish(event("g")).await;

    for _ in 0..20 {
        assert_eq!(erase_group(&scene.admin, "empty").await, 0);
    }
    assert_eq!(scene.site.count(ERASURES).await, 0);

    assert_eq!(erase_group(&scene.admin, "g").await, 1);
    assert!(scene.site.count(ERASURES).await > 0);
    scene.finish().await;
}

#[tokio::test]
async fn an_erasure_drops_the_cached_events_of_its_own_organization_only() {
    let scene = Scene::start().await;
    let acme = &scene.admin;
    let globex = &scene.outsider.backend;
    // The node caches a feed's events only while the feed has a subscriber.
    let field = r#"subscribeGroupFeed(groupId: "g")"#;
    let mut acme_socket = Socket::subscribed(acme, field).await;
    let mut globex_socket = Socket::subscribed(globex, field).await;

    // Events stay in the cache for only a few seconds, so a slow try may have to read Postgres.
    until("the other organization's event is still cached after an erasure", async || {
        let cursor = acme.cursor().await;
        let erased = acme.publish(event("g")).await;
        let kept = globex.publish(event("g")).await;
        assert_eq!(acme_socket.ids(1).await, erased);
        assert_eq!(globex_socket.ids(1).await, kept);

        let erase = format!(r#"mutation {{ eraseEvents(eventIds: ["{}"]) }}"#, erased[0]);
        assert_eq!(acme.ask(&erase).await, 1);
        let later = acme.publish(event("g")).await;
        assert_eq!(acme_socket.ids(1).await, later);
        assert_eq!(first_event_after(acme, &cursor).await, later[0]);

        let reads_before = scene.metric("catch_up_reads_total").await;
        assert_eq!(first_event_after(globex, &cursor).await, kept[0]);
        scene.metric("catch_up_reads_total").await == reads_before
    })
    .await;
    scene.finish().await;
}
