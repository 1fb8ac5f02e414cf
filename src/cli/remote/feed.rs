//! Follows a feed across restarts, lost connections and expired tokens. It yields every event once and in
//! order.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::acknowledger::Acknowledger;
use super::backoff::Backoff;
use super::condition;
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
    /// Only events of these devices
    #[arg(long, value_name = "UID,...", value_delimiter = ',', value_parser = trimmed)]
    devices: Option<Vec<String>>,
    /// Only events with PATH=VALUE, such as data.documentId=d1, or that pass a JSON condition; may be repeated
    #[arg(long = "where", value_name = "CONDITION", value_parser = condition::parse)]
    conditions: Vec<Box<RawValue>>,
    /// Go on from the position stored under this name, and acknowledge each event that is handled
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// Start after this event id or cursor [default: now]
    #[arg(long, value_name = "CURSOR")]
    since: Option<EventId>,
    /// Exit after this many events
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<u64>,
}

/// Trims a list item, so that `--types "a, b"` matches `b` and not `" b"`.
pub(super) fn trimmed(name: &str) -> Result<String, std::convert::Infallible> {
    Ok(name.trim().to_owned())
}

#[derive(Serialize)]
struct Variables<'a> {
    id: Option<&'a String>,
    since: Option<EventId>,
    types: &'a Option<Vec<String>>,
    categories: &'a Option<Vec<String>>,
    devices: &'a Option<Vec<String>>,
    conditions: &'a [Box<RawValue>],
    consumer: &'a Option<String>,
}

impl Args {
    /// The JSON of the request. It is built as text, so that the conditions keep their numbers.
    fn operation(&self, since: Option<EventId>) -> serde_json::Result<String> {
        let (field, declared, passed) = match (&self.group, &self.user) {
            (Some(_), _) => ("subscribeGroupFeed", "$id: String!", "groupId: $id"),
            (_, Some(_)) => ("subscribeUserFeed", "$id: String", "userId: $id"),
            (None, None) => ("subscribeEvents", "", ""),
        };
        let query = format!(
            "subscription($since: ID, $types: [String!], $categories: [String!], $devices: [String!],
                          $conditions: [Condition!], $consumer: String {declared}) {{
              event: {field}(since: $since, types: $types, categories: $categories, devices: $devices,
                             where: $conditions, consumer: $consumer {passed}) {{
                eventId data receipt
              }}
            }}"
        );
        let Self { group, user, types, categories, devices, conditions, consumer, .. } = self;
        let id = group.as_ref().or(user.as_ref());
        let variables = Variables { id, since, types, categories, devices, conditions, consumer };
        Ok(format!(
            r#"{{"query":{},"variables":{}}}"#,
            json!(query),
            serde_json::to_string(&variables)?
        ))
    }
}

pub struct LiveFeed {
    gateway: GatewayClient,
    args: Args,
    /// The last event handed out, or where we began. `None` if that is a consumer's stored position.
    cursor: Option<EventId>,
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
        let is_resuming = has_position(&mut gateway, &args).await?;
        let cursor = args.since.or((!is_resuming).then_some(now));
        let attempt = async |gateway: &mut GatewayClient| subscribe(gateway, &args, cursor).await;
        let socket = gateway.retrying(attempt, |notice| eprintln!("{notice}")).await?;
        let connected_at = Instant::now();
        let backoff = Backoff::default();
        Ok(Self { gateway, args, cursor, received: 0, socket, connected_at, backoff })
    }

    pub fn cursor(&self) -> Option<EventId> {
        self.cursor
    }

    /// For the events that this feed hands out.
    pub fn acknowledger(&self) -> Acknowledger {
        Acknowledger::new(self.gateway.clone())
    }

    /// Where the next event comes after, for a message to the user.
    pub fn describe_cursor(&self) -> String {
        self.cursor.map_or_else(|| "the consumer's position".into(), |cursor| cursor.to_string())
    }

    /// The next event, or `None` once there have been as many as were asked for.
    pub async fn next(&mut self) -> Result<Option<Received>, Failure> {
        if self.args.count == Some(self.received) {
            return Ok(None);
        }
        loop {
            match self.socket.next().await {
                Ok(event) => {
                    self.cursor = Some(event.id);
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
                    eprintln!("Reconnected; going on after {}", self.describe_cursor());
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
    since: Option<EventId>,
) -> Result<Socket, Failure> {
    let token = gateway.token(None).await?;
    Socket::subscribe(&gateway.endpoint("/graphql"), &token, &args.operation(since)?).await
}

/// Whether `--consumer` names a position that is already stored for the chosen feed.
async fn has_position(gateway: &mut GatewayClient, args: &Args) -> Result<bool, Failure> {
    #[derive(Deserialize)]
    struct Data {
        consumers: Vec<Stored>,
    }
    #[derive(Deserialize)]
    struct Stored {
        user: Option<String>,
        group: Option<String>,
    }

    let Some(name) = &args.consumer else { return Ok(false) };
    let query = "query($name: String) { consumers(name: $name) { user: userId group: groupId } }";
    let Data { consumers } = gateway.graphql(query, json!({ "name": name })).await?;
    Ok(consumers.iter().any(|stored| stored.user == args.user && stored.group == args.group))
}
