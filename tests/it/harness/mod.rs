//! Real Postgres, real gateway processes and real sockets, all on loopback.

mod caller;
mod event_stream;
mod node;
mod pooler;
mod programs;
mod proxy;
mod receiver;
mod server;
mod site;
mod socket;

use std::time::Duration;

pub use caller::{Caller, Reply, event, events, id_of};
pub use event_stream::EventStream;
pub use node::Node;
pub use pooler::Pooler;
pub use programs::{free_port, postgres_program, shifted_clock, succeed};
pub use proxy::Proxy;
pub use receiver::{Answer, Receiver, Request};
pub use serde_json::{Value, json};
pub use server::{Server, Standby};
pub use site::{ALL_SCOPES, Credentials, MASTER_KEY, Role, Site, port_of, with_port};
pub use socket::Socket;

/// No wait is longer. It is generous because tests share a few cores with each other.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Waits until `probe` gives a value, and fails the test if it never does.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + DEADLINE;
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(tokio::time::Instant::now() < deadline, "timed out waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// The usual start: a database with the organization `acme`, one node, and a backend with every scope.
pub async fn start() -> (Site, Node, Caller) {
    start_with(&[]).await
}

pub async fn start_with(settings: &[(&str, &str)]) -> (Site, Node, Caller) {
    let site = Site::new().await;
    let node = site.node_with(settings).await;
    let admin = site.admin(&node).await;
    (site, node, admin)
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}")).to_owned()
}

/// The given field of every object in an array.
pub fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array()
        .unwrap_or_else(|| panic!("not an array: {rows}"))
        .iter()
        .map(|row| text(&row[field]))
        .collect()
}
