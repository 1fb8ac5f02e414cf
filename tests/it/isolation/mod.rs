//! No caller can hurt another.
//!
//! In each test, one caller asks far too much of a node that has little memory and few descriptors. The
//! test checks how the node answers that caller. It then ends with [`Scene::finish`], which checks that two
//! well-behaved users, the neighbours, were served the whole time.

mod anonymous;
mod bodies;
mod changes;
mod history;
mod neighbour;
mod positions;
mod raw_http;
mod replies;
mod sockets;
mod tenant_limits;
mod webhooks;

use std::pin::pin;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::time::timeout;

use crate::harness::*;
use neighbour::Neighbour;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

const ADDRESS_SPACE: usize = 1024 * MIB;
const DESCRIPTORS: usize = 2048;

/// This is more than the default, which leaves less room for what the budget does not count.
const MEMORY_BUDGET: usize = ADDRESS_SPACE / 2;
const ORGANIZATION_SHARE: usize = MEMORY_BUDGET / 2;
const USER_SHARE: usize = ORGANIZATION_SHARE / 8;
/// What the neighbours and the node's caches may reserve besides the hostile caller's share.
const MEMORY_OF_OTHERS: usize = 16 * MIB;

/// The size of a large event's data, which is close to the limit for an envelope.
const LARGE_EVENT_BYTES: usize = 250_000;

/// A limited node, on which both neighbours are receiving events.
struct Scene {
    node: Node,
    site: Site,
    /// A backend of `acme`, which is the hostile caller's organization.
    admin: Caller,
    /// The neighbour in `acme`.
    colleague: Neighbour,
    /// The neighbour in `globex`.
    outsider: Neighbour,
    /// The memory that was reserved before the hostile caller began.
    reserved_at_start: usize,
}

impl Scene {
    /// Each neighbour has one socket with one subscription.
    const NEIGHBOURS: usize = 2;

    /// The users of `acme` have no rate limit here, so that it does not hide the limit under test.
    async fn start() -> Self {
        let site = Site::new().await;
        site.run(&["org", "set-user-rate-limit", "acme", "none"]).await;
        Self::on(site).await
    }

    /// Starts on a site that the test has prepared.
    async fn on(site: Site) -> Self {
        raise_own_descriptor_limit();
        site.run(&["org", "create", "globex", "--catalogue", "documents"]).await;
        let budget = MEMORY_BUDGET.to_string();
        let node =
            site.limited_node(ADDRESS_SPACE, DESCRIPTORS, &[("FEEDGATE_MEMORY", &budget)]).await;
        until("the node is ready", async || node.is_ready().await).await;
        assert_eq!(node.metric("memory_budget_bytes").await as usize, MEMORY_BUDGET);

        let admin = site.admin(&node).await;
        let colleague = Neighbour::start(&site, &node, "acme").await;
        let outsider = Neighbour::start(&site, &node, "globex").await;
        let reserved_at_start = node.metric("memory_reserved_bytes").await as usize;
        Self { node, site, admin, colleague, outsider, reserved_at_start }
    }

    /// Checks that both neighbours were served throughout, and that the node is still healthy.
    async fn finish(mut self) {
        assert!(self.node.is_running(), "the node has exited");
        self.colleague.finish().await;
        self.outsider.finish().await;
        until("the node is ready", async || self.node.is_ready().await).await;
        assert!(self.node.is_running(), "the node has exited");
    }

    /// A user of `acme` who may read the group `g`.
    async fn user(&self, id: &str) -> Caller {
        self.admin.user(id, r#"groups: ["g"]"#).await
    }

    async fn metric(&self, name: &str) -> usize {
        self.node.metric(name).await as usize
    }

    /// How many times this limit has refused something.
    async fn refusals(&self, limit: &str) -> usize {
        self.metric(&format!(r#"refusals_total{{limit="{limit}"}}"#)).await
    }

    /// How much more memory is reserved than at the start.
    async fn added_memory(&self) -> usize {
        self.metric("memory_reserved_bytes").await.saturating_sub(self.reserved_at_start)
    }

    /// Runs `work`, and checks during and after it that the reserved memory stays within `share`.
    async fn within_share<T>(&self, share: usize, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let outcome = timeout(Duration::from_millis(100), &mut work).await;
            let added = self.added_memory().await;
            assert!(added <= share + MEMORY_OF_OTHERS, "{added} bytes for a share of {share}");
            if let Ok(output) = outcome {
                return output;
            }
        }
    }

    async fn wait_until_memory_is_returned(&self) {
        until("the memory is returned", async || self.added_memory().await < 2 * MIB).await;
    }

    async fn wait_until_only_neighbours_subscribe(&self) {
        until("only the neighbours have subscriptions", async || {
            self.metric("subscriptions").await == Self::NEIGHBOURS
        })
        .await;
    }
}

/// The tests that run at the same time hold more connections than the usual soft limit of 1,024 allows.
fn raise_own_descriptor_limit() {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(10_000)), hard).unwrap();
}

/// Publishes large events to the group `g`, and returns their ids.
async fn publish_large_events(backend: &Caller, count: usize) -> Vec<String> {
    let mut large = event("g");
    large["data"] = json!({"text": "x".repeat(LARGE_EVENT_BYTES)});
    let mut ids = Vec::new();
    for _ in 0..count {
        ids.push(backend.publish_one(large.clone()).await);
    }
    ids
}

/// Selects the same field `count` times, each time under another alias.
fn aliases(count: usize, field: &str) -> String {
    (0..count).map(|number| format!("a{number}: {field} ")).collect()
}

/// A list of 1,000 different names of 200 bytes each. No list may have more entries.
fn long_names(prefix: &str) -> Vec<String> {
    (0..1000).map(|number| format!("{:x<200}", format!("{prefix}-{number}-"))).collect()
}
