//! Follows a feed across restarts, lost connections and expired tokens. It yields every event once and in
//! order.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::backoff::Backoff;
use super::failure::Failure;
use super::gateway_client::GatewayClient;
use super::socket::{Received, Socket};
use crate::event::EventId;

/// The backoff is reset after a connection that lasted this long.
const RESET_BACKOFF_AFTER: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "events")]
#[command(next_help_heading = "Which events")]
pub struct Args {
    /// Only this group's feed [default: all that the token may see]
    #[arg(long, value_name = "ID", conflicts_with = "user")]
    group: Option<String>,
    /// Only this user's feed
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only these event names; `prefix.*` matches many
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = trimmed)]
    types: Option<Vec<String>>,
    /// Only these categories
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = trimmed)]
    categories: Option<Vec<String>>,
    /// Start after this event id or cursor [default: now]
    #[arg(long, value_name = "CURSOR")]
    since: Option<EventId>,
    /// Exit after this many events
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<u64>,
}

/// Trims a list item, so that `--types "a, b"` matches `b` and not `" b"`.
fn trimmed(name: &str) -> Result<String, std::convert::Infallible> {
    Ok(name.trim().to_owned())
}

impl Args {
    fn operation(&self, since: EventId) -> Value {
        let (field, declared, passed) = match (&self.group, &self.user) {
            (Some(_), _) => ("subscribeGroupFeed", "$id: String!", "groupId: $id"),
            (_, Some(_)) => ("subscribeUserFeed", "$id: String", "userId: $id"),
            (None, None) => ("subscribeEvents", "", ""),
        };
        let query = format!(
            "subscription($since: ID, $types: [String!], $categories: [String!] {declared}) {{
              event: {field}(since: $since, types: $types, categories: $categories {passed}) {{
                eventId data
              }}
            }}"
        );
        let id = self.group.as_ref().or(self.user.as_ref());
        let types = &self.types;
        let variables =
            json!({ "id": id, "since": since, "types": types, "categories": self.categories });
        json!({ "query": query, "variables": variables })
    }
}

pub struct LiveFeed {
    gateway: GatewayClient,
    args: Args,
    /// The last event handed out, or where we began.
    cursor: EventId,
    received: u64,
    socket: Socket,
    connected_at: Instant,
    backoff: Backoff,
}

impl LiveFeed {
    /// Every event committed after this returns will come out of [`LiveFeed::next`].
    pub async fn open(mut gateway: GatewayClient, args: Args) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Data {
            now: EventId,
        }

        // Get a cursor before subscribing, so that nothing is missed if the connection is lost before the
        // first event.
        let Data { now } = gateway.graphql("{ now: latestCursor }", json!({})).await?;
        let cursor = args.since.unwrap_or(now);
        let attempt = async |gateway: &mut GatewayClient| subscribe(gateway, &args, cursor).await;
        let socket = gateway.retrying(attempt, |notice| eprintln!("{notice}")).await?;
        let connected_at = Instant::now();
        let backoff = Backoff::default();
        Ok(Self { gateway, args, cursor, received: 0, socket, connected_at, backoff })
    }

    pub fn cursor(&self) -> EventId {
        self.cursor
    }

    /// The next event, or `None` once there have been as many as were asked for.
    pub async fn next(&mut self) -> Result<Option<Received>, Failure> {
        if self.args.count == Some(self.received) {
            return Ok(None);
        }
        loop {
            match self.socket.next().await {
                Ok(event) => {
                    self.cursor = event.id;
                    self.received += 1;
                    return Ok(Some(event));
                }
                Err(failure) => self.reconnect(failure).await?,
            }
        }
    }

    /// Keeps trying to reconnect while the failure is transient, or is a refused token that can be renewed.
    async fn reconnect(&mut self, mut failure: Failure) -> Result<(), Failure> {
        if self.connected_at.elapsed() > RESET_BACKOFF_AFTER {
            self.backoff = Backoff::default();
        }
        loop {
            if failure.is_unauthenticated() && self.gateway.can_renew_token() {
                self.gateway.forget_token();
            } else if !failure.is_transient() {
                return Err(failure);
            }
            let wait = self.backoff.next_wait().max(failure.retry_after());
            eprintln!("{failure}; reconnecting in {:.1} s", wait.as_secs_f32());
            tokio::time::sleep(wait).await;

            match subscribe(&mut self.gateway, &self.args, self.cursor).await {
                Ok(socket) => {
                    eprintln!("Reconnected; going on after {}", self.cursor);
                    self.socket = socket;
                    self.connected_at = Instant::now();
                    return Ok(());
                }
                Err(next) => failure = next,
            }
        }
    }
}

async fn subscribe(
    gateway: &mut GatewayClient,
    args: &Args,
    since: EventId,
) -> Result<Socket, Failure> {
    let token = gateway.token(None).await?;
    Socket::subscribe(&gateway.endpoint("/graphql"), &token, args.operation(since)).await
}
