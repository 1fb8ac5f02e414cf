//! An organization has many webhooks whose endpoints fail or hang.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use axum::http::StatusCode;
use bytes::Bytes;
use tokio::net::TcpListener;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{DESCRIPTORS, ORGANIZATION_SHARE, Scene, publish_large_events};
use crate::harness::*;

const REQUESTS_PER_NODE: usize = DESCRIPTORS / 8;
const REQUESTS_PER_ORGANIZATION: usize = REQUESTS_PER_NODE / 2;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);

/// An endpoint that answers 500. Unlike a [`Receiver`], it does not keep the bodies that it is sent.
struct FailingEndpoint {
    url: String,
    requests: Arc<AtomicI64>,
    _server: AbortOnDropHandle<()>,
}

impl FailingEndpoint {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicI64::new(0));
        let counter = requests.clone();
        let routes = axum::Router::new().fallback(async move |_body: Bytes| {
            counter.fetch_add(1, SeqCst);
            StatusCode::INTERNAL_SERVER_ERROR
        });
        let server = tokio::spawn(async move { axum::serve(listener, routes).await.unwrap() });
        Self { url, requests, _server: AbortOnDropHandle::new(server) }
    }
}

/// A site as an outage leaves it. Each of 200 webhooks has a retry due for each of 40 large events, and
/// the bodies of those retries come to 2 GB.
async fn site_with_due_retries(url: &str) -> Site {
    let (site, node, admin) = start_with(&[("FEEDGATE_SEND_WEBHOOKS", "false")]).await;
    publish_large_events(&admin, 40).await;
    for _ in 0..2 {
        let client = site.admin(&node).await;
        for _ in 0..100 {
            client.webhook(url, r#"groups: ["g"]"#).await;
        }
    }
    node.stop().await;

    // A delivery's id is the first half of the event's id and the second half of the webhook's.
    site.execute(
        "insert into feedgate.deliveries
           (id, webhook_id, event_id, status, attempt_count, next_attempt_at, event_type, attempts)
         select (left(event.id::text, 19) || right(webhook.id::text, 17))::uuid, webhook.id, event.id,
                'failed', 1, now(), 'documentCreated', '[]'
         from feedgate.events event, feedgate.webhooks webhook",
    )
    .await;
    site
}

/// Checks that a new webhook of this backend gets each of its events at the first attempt.
async fn check_that_a_healthy_webhook_is_served(backend: &Caller) {
    const EVENTS: usize = 20;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    // With no retries, a delivery whose first attempt failed could never be delivered.
    let id = backend.webhook(&receiver.url, r#"groups: ["healthy"], retryPolicy: NONE"#).await;
    let published = backend.publish(events("healthy", EVENTS)).await;
    backend.deliveries(&id, "DELIVERED", EVENTS).await;
    assert_eq!(receiver.ids(), published);
}

#[tokio::test]
async fn a_node_that_starts_with_2_gb_of_due_retries_serves_every_webhook_within_its_budget() {
    let endpoint = FailingEndpoint::start().await;
    let mut scene = Scene::on(site_with_due_retries(&endpoint.url).await).await;
    // The retries began with the node, so what was reserved at the start is theirs too.
    scene.reserved_at_start = 0;

    let retried_webhooks = "webhooks where id in
        (select webhook_id from feedgate.deliveries where attempt_count > 1)";
    let every_webhook_is_served = async {
        check_that_a_healthy_webhook_is_served(&scene.colleague.backend).await;
        check_that_a_healthy_webhook_is_served(&scene.outsider.backend).await;
        until("every failing webhook has made a retry", async || {
            scene.site.count(retried_webhooks).await == 200
        })
        .await;
    };
    // The webhooks of each of the two clients may use a quarter of the organization's share.
    scene.within_share(ORGANIZATION_SHARE / 2, every_webhook_is_served).await;

    // A retry that has to wait for memory must not be recorded as a failed attempt.
    let recorded = scene.site.count("deliveries where attempt_count > 1").await;
    let received = endpoint.requests.load(SeqCst);
    assert!(recorded <= received, "{recorded} retries were recorded, but {received} arrived");
    scene.finish().await;
}

#[tokio::test]
async fn a_hundred_hanging_webhooks_get_a_limited_number_of_requests_and_healthy_ones_are_served() {
    const WEBHOOKS: usize = 100;
    let scene = Scene::start().await;
    let hanging = Receiver::answering(Answer::After(DEADLINE)).await;
    for _ in 0..WEBHOOKS {
        scene.admin.webhook(&hanging.url, r#"groups: ["g"], maxConcurrency: 64"#).await;
    }
    until("the node holds the webhooks", async || scene.metric("webhooks_held").await == WEBHOOKS)
        .await;

    let published_at = Instant::now();
    scene.admin.publish(events("g", 200)).await;
    hanging.wait_for(WEBHOOKS).await;
    check_that_a_healthy_webhook_is_served(&scene.colleague.backend).await;
    check_that_a_healthy_webhook_is_served(&scene.outsider.backend).await;

    // The requests that arrived before the first one could time out were all in flight together. Later,
    // the endpoint may count a new request before it has noticed the end of an old one.
    let first_timeout = published_at + ATTEMPT_TIMEOUT;
    let together = hanging.requests().iter().filter(|request| request.at < first_timeout).count();
    assert!(together <= REQUESTS_PER_ORGANIZATION, "{together} requests were in flight");
    assert!(hanging.most_in_flight() <= REQUESTS_PER_NODE);
    scene.finish().await;
}

#[tokio::test]
async fn a_node_that_has_no_file_descriptor_left_spends_no_attempt() {
    let (site, node, admin) = start().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let id = admin.webhook(&receiver.url, "retryPolicy: NONE, maxConcurrency: 4").await;
    until("the node holds the webhook", async || node.metric("webhooks_held").await == 1.0).await;

    // The connections that are already open go on working, and publishing needs no other.
    node.limit_descriptors(3).await;
    let published = admin.publish(events("g", 10)).await;
    until("the node has tried", async || node.log().contains("could not make an attempt")).await;
    node.limit_descriptors(1024).await;

    admin.deliveries(&id, "DELIVERED", 10).await;
    assert_eq!(site.count("deliveries where attempt_count = 1").await, 10);
    let mut received = receiver.ids();
    received.sort();
    assert_eq!(received, published);
}
