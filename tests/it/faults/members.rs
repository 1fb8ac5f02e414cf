//! A user who stays signed in is added to a group and removed again, around each fault. The welcome must
//! arrive, and the secret that follows the removal must not.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, PgPool};
use tokio_util::task::AbortOnDropHandle;

use super::Balancer;
use super::client::{connect, next_event, try_graphql};
use crate::harness::*;

pub struct Members {
    balancer: Balancer,
    admin: Caller,
    db: PgPool,
    /// The names of the events that the user has received.
    received: Arc<Mutex<HashSet<String>>>,
    _reader: AbortOnDropHandle<()>,
}

impl Members {
    /// `admin` is a backend of the organization `club`.
    pub async fn start(balancer: &Balancer, admin: Caller, db: PgPool) -> Self {
        let received = Arc::default();
        let reader = read(
            balancer.clone(),
            admin.user("mia", "ttlSeconds: 86400").await,
            admin.cursor().await,
            Arc::clone(&received),
        );
        Self {
            balancer: balancer.clone(),
            admin,
            db,
            received,
            _reader: AbortOnDropHandle::new(tokio::spawn(reader)),
        }
    }

    /// Even rounds go through the API, each call to any node. Odd rounds commit a change with its event.
    pub async fn add_and_remove(&self, round: usize) {
        let group = format!("group-{round}");
        for (change, event) in [("add", "welcome"), ("remove", "secret")] {
            let name = format!("{event}.{round}");
            let marker = format!("after-{name}");
            if round.is_multiple_of(2) {
                self.mutate(&format!(r#"{change}Members(groupId: "{group}", userIds: "mia")"#))
                    .await;
                let events = format!(
                    r#"[{{event: "{name}", groupId: "{group}"}}, {{event: "{marker}", userId: "mia"}}]"#
                );
                self.mutate(&format!("publishEvents(events: {events}) {{ eventId }}")).await;
            } else {
                let statement = format!(
                    "select feedgate.publish('club', '{name}', group_id => '{group}'),
                            feedgate.{change}_member('club', '{group}', 'mia'),
                            feedgate.publish('club', '{marker}', user_id => 'mia')"
                );
                until("the transaction commits", async || {
                    sqlx::raw_sql(AssertSqlSafe(&*statement)).execute(&self.db).await.is_ok()
                })
                .await;
            }
            until(&format!("{marker} arrives"), async || self.received.lock().contains(&marker))
                .await;
            assert_eq!(self.received.lock().contains(&name), change == "add", "{name}");
        }
    }

    /// A secret must not come later either, such as after a reconnection.
    pub fn check_no_secret_arrived(&self) {
        let received = self.received.lock();
        assert!(!received.iter().any(|name| name.starts_with("secret")), "{received:?}");
    }

    async fn mutate(&self, field: &str) {
        let mutation = format!("mutation {{ {field} }}");
        eventually(field, async || try_graphql(&self.balancer.route(&self.admin), &mutation).await)
            .await;
    }
}

async fn read(
    balancer: Balancer,
    user: Caller,
    mut since: String,
    received: Arc<Mutex<HashSet<String>>>,
) {
    loop {
        if let Some(mut socket) = connect(&balancer.route(&user)).await {
            socket.start("1", &format!(r#"subscription {{ feed: subscribeEvents(since: "{since}") {{ envelope }} }}"#)).await;
            while let Some(event) = next_event(&mut socket).await {
                since = text(&event["envelope"]["eventId"]);
                received.lock().insert(text(&event["envelope"]["event"]));
            }
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
