//! A user leaves stored positions behind.

use uuid::Uuid;

use super::Scene;
use crate::harness::*;

const SUBSCRIPTIONS_PER_SOCKET: usize = 200;

fn with_consumer(name: &str) -> String {
    format!(r#"subscribeEvents(consumer: "{name}")"#)
}

/// Opens a socket whose subscriptions have UUIDs as their ids, so that each gets an unnamed position.
async fn socket_with_unnamed_positions(user: &Caller, count: usize) -> Socket {
    let mut socket = Socket::connect(user).await;
    for _ in 0..count {
        socket.request(&Uuid::new_v4().to_string(), "subscribeEvents").await;
    }
    socket.settle().await;
    socket
}

/// The keys of the `count` positions that were used last.
async fn latest_positions(site: &Site, count: usize) -> Vec<Uuid> {
    let query = "select key from feedgate.positions order by used_at desc limit $1";
    sqlx::query_scalar(query).bind(count as i64).fetch_all(&site.db).await.unwrap()
}

async fn count_stored(site: &Site, keys: &[Uuid]) -> usize {
    let query = sqlx::query_scalar("select count(*) from feedgate.positions where key = any($1)");
    let count: i64 = query.bind(keys).fetch_one(&site.db).await.unwrap();
    count as usize
}

/// Makes the sweep of positions run from its start, and waits until it has finished.
async fn sweep(site: &Site) {
    let has_finished = async || {
        site.count("maintenance_jobs where name = 'positions' and succeeded_at is not null").await
            == 1
    };
    until("the previous sweep has finished", has_finished).await;
    site.execute("update feedgate.maintenance_jobs set succeeded_at = null").await;
    until("the sweep has finished", has_finished).await;
}

#[tokio::test]
async fn a_users_1001st_consumer_name_is_refused_and_the_old_names_keep_working() {
    let scene = Scene::start().await;
    let mut socket = Socket::connect(&scene.user("hostile").await).await;
    for number in 0..1000 {
        socket.subscribe("1", &with_consumer(&format!("name-{number}"))).await;
        socket.send(json!({"type": "complete", "id": "1"})).await;
    }

    socket.request("1", &with_consumer("one-too-many")).await;
    assert_eq!(socket.error_code().await, "too_large");
    assert_eq!(scene.refusals("consumers_per_user").await, 1);
    assert_eq!(scene.site.count("positions").await, 1000);

    let missed = scene.admin.publish(event("g")).await;
    socket.request("1", &with_consumer("name-0")).await;
    assert_eq!(socket.ids(1).await, missed);

    Socket::subscribed(&scene.user("another").await, &with_consumer("one-too-many")).await;
    assert_eq!(scene.site.count("positions").await, 1001);
    scene.finish().await;
}

#[tokio::test]
async fn a_user_keeps_little_more_than_the_2000_unnamed_positions_that_were_used_last() {
    let scene = Scene::start().await;
    let site = &scene.site;
    let leave_positions = async |user: &Caller, count: usize| {
        let socket = socket_with_unnamed_positions(user, count).await;
        let keys = latest_positions(site, count).await;
        drop(socket);
        scene.wait_until_only_neighbours_subscribe().await;
        keys
    };
    let of_another_user = leave_positions(&scene.user("another").await, 1).await;

    let hostile = scene.user("hostile").await;
    let mut keys_by_socket = Vec::new();
    for _ in 0..11 {
        keys_by_socket.push(leave_positions(&hostile, SUBSCRIPTIONS_PER_SOCKET).await);
    }

    // The excess is deleted at about one new position in a hundred.
    while count_stored(site, &keys_by_socket[0]).await > 0 {
        assert!(keys_by_socket.len() < 25, "the oldest positions were never deleted");
        keys_by_socket.push(leave_positions(&hostile, SUBSCRIPTIONS_PER_SOCKET).await);
    }

    let latest = &keys_by_socket[keys_by_socket.len() - 10..];
    assert_eq!(count_stored(site, &latest.concat()).await, 2000);
    assert!(site.count("positions").await as usize <= 2001 + 2 * SUBSCRIPTIONS_PER_SOCKET);
    assert_eq!(count_stored(site, &of_another_user).await, 1);
    scene.finish().await;
}

#[tokio::test]
async fn the_unnamed_positions_of_a_closed_tab_are_kept_for_one_day_instead_of_thirty() {
    let scene = Scene::start().await;
    let site = &scene.site;
    let user = scene.user("visitor").await;
    let sweep_after = async |time: &str| {
        site.execute(&format!(
            "update feedgate.positions
             set used_at = now() - interval '{time}', check_at = now() - interval '1 minute'"
        ))
        .await;
        sweep(site).await;
    };

    // This connection breaks, so its client may come back for the position.
    drop(socket_with_unnamed_positions(&user, 1).await);
    for close_code in [1000, 1001] {
        let mut socket = socket_with_unnamed_positions(&user, 3).await;
        socket.subscribe("named", &with_consumer(&format!("name-{close_code}"))).await;
        socket.close(close_code).await;
    }
    scene.wait_until_only_neighbours_subscribe().await;
    until("the positions are marked as closed", async || {
        site.count("positions where is_closed and not named").await == 6
    })
    .await;

    sweep_after("23 hours").await;
    assert_eq!(site.count("positions where not named").await, 7);
    sweep_after("25 hours").await;
    assert_eq!(site.count("positions where not named and is_closed").await, 0);
    assert_eq!(site.count("positions where not named").await, 1);
    sweep_after("31 days").await;
    assert_eq!(site.count("positions where not named").await, 0);
    assert_eq!(site.count("positions where named").await, 2);
    scene.finish().await;
}

#[tokio::test]
async fn the_sweep_looks_only_at_positions_that_are_due_for_a_check() {
    let scene = Scene::start().await;
    let site = &scene.site;
    drop(socket_with_unnamed_positions(&scene.user("visitor").await, 1).await);
    scene.wait_until_only_neighbours_subscribe().await;

    site.execute("update feedgate.positions set used_at = now() - interval '31 days'").await;
    sweep(site).await;
    assert_eq!(site.count("positions").await, 1);

    site.execute("update feedgate.positions set check_at = now() - interval '1 minute'").await;
    sweep(site).await;
    assert_eq!(site.count("positions").await, 0);
    scene.finish().await;
}
