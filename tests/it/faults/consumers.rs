//! Consumers that reconnect for ever, to any node, and now and then cut their own connection.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Method;
use tokio_util::task::AbortOnDropHandle;

use super::Balancer;
use super::checker::{History, Promise, Row, Seen};
use super::client::{connect, next_event, try_graphql};
use crate::harness::*;

/// A connection is dropped, with whatever is on its way, after up to this many events.
const CUT_AFTER: usize = 20_000;

const WORKER: &str = r#"subscribeEvents(consumer: "worker")"#;

#[derive(Clone)]
enum Channel {
    /// A socket with a UUID for its operation, and no cursor code.
    Stored(&'static str),
    /// A socket that passes its last id as `since`.
    Since,
    EventStream,
    Poll,
    /// A named consumer on a socket. It receives more than it handles, acknowledges, and crashes.
    Worker,
    /// A named consumer that polls, and now and then crashes before it acknowledges.
    PollingWorker,
}

pub struct Consumer {
    pub sees: fn(&Row) -> bool,
    history: Arc<Mutex<History>>,
    task: Option<AbortOnDropHandle<()>>,
    _receiver: Option<Receiver>,
}

impl Consumer {
    pub async fn start_all(balancer: &Balancer, acme: &Caller, rival: &Caller) -> Vec<Self> {
        let ada = acme.user("ada", r#"groups: ["a"], ttlSeconds: 86400"#).await;
        let all_acme: fn(&Row) -> bool = |row| row.organization == "acme";
        let adas: fn(&Row) -> bool = |row| {
            row.organization == "acme"
                && (row.users.contains(&"ada".into()) || row.groups.contains(&"a".into()))
        };
        let group_a: fn(&Row) -> bool =
            |row| row.organization == "acme" && row.groups.contains(&"a".into());
        let mut consumers = Vec::new();
        for (name, caller, channel, sees) in [
            (
                "stored position, group feed",
                &ada,
                Channel::Stored(r#"subscribeGroupFeed(groupId: "a")"#),
                group_a,
            ),
            (
                "stored position, all of a user's feeds",
                &ada,
                Channel::Stored("subscribeEvents"),
                adas,
            ),
            ("socket with since", acme, Channel::Since, all_acme),
            ("socket of another organization", rival, Channel::Since, |row| {
                row.organization == "rival"
            }),
            ("server-sent events", &ada, Channel::EventStream, adas),
            ("replay poller", acme, Channel::Poll, all_acme),
            ("worker that acknowledges", &ada, Channel::Worker, adas),
            ("poller that acknowledges", acme, Channel::PollingWorker, all_acme),
        ] {
            let promise =
                if matches!(channel, Channel::Stored(_) | Channel::Worker | Channel::PollingWorker)
                {
                    Promise::MayRepeat
                } else {
                    Promise::Once
                };
            let history = History::shared(name, promise);
            let reader = Reader {
                channel,
                history: history.clone(),
                operation: uuid::Uuid::new_v4().to_string(),
                origin: caller.cursor().await,
            };
            match reader.channel {
                Channel::Stored(field) => {
                    Socket::connect(caller).await.subscribe(&reader.operation, field).await
                }
                Channel::Worker => Socket::connect(caller).await.subscribe("1", WORKER).await,
                _ => {}
            }
            let task = tokio::spawn(reader.run(balancer.clone(), caller.clone()));
            consumers.push(Self {
                sees,
                history,
                task: Some(AbortOnDropHandle::new(task)),
                _receiver: None,
            });
        }

        for (name, one_in, promise, settings) in [
            ("webhook", usize::MAX, Promise::Webhook, ""),
            ("webhook that fails now and then", 200, Promise::Webhook, ""),
            (
                "webhook in order by user",
                200,
                Promise::OrderedByUser,
                "orderBy: USER, maxConcurrency: 8",
            ),
        ] {
            let history = History::shared(name, promise);
            let kept = history.clone();
            let receiver = Receiver::scripted(move |request| {
                let is_first = request.header("x-delivery-attempt") == "1";
                if is_first && fastrand::usize(..one_in) == 0 {
                    kept.lock().refused.insert(Seen::of(&request.body).id);
                    return Answer::Status(503);
                }
                kept.lock().events.push(Seen { is_retry: !is_first, ..Seen::of(&request.body) });
                Answer::Status(204)
            });
            let receiver = receiver.await;
            let retries = "retryPolicy: CUSTOM, retrySchedule: [1], maxRetries: 10";
            acme.webhook(&receiver.url, &format!(r#"groups: ["a"], {retries}, {settings}"#)).await;
            consumers.push(Self { sees: group_a, history, task: None, _receiver: Some(receiver) });
        }
        consumers
    }

    /// The history without the `lost` events, once it has every other or has long stopped growing.
    pub async fn finish(self, expected: &[Seen], lost: &HashSet<uuid::Uuid>) -> History {
        let (mut length, mut grew_at) = (0, tokio::time::Instant::now());
        while grew_at.elapsed() < DEADLINE
            && !self.task.as_ref().is_some_and(|task| task.is_finished())
        {
            let history = self.history.lock().without(lost);
            if history.check(expected).is_ok() {
                break;
            }
            if history.events.len() > length {
                (length, grew_at) = (history.events.len(), tokio::time::Instant::now());
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        self.history.lock().without(lost)
    }
}

struct Reader {
    channel: Channel,
    history: Arc<Mutex<History>>,
    operation: String,
    origin: String,
}

impl Reader {
    async fn run(self, balancer: Balancer, caller: Caller) {
        loop {
            let since = self
                .history
                .lock()
                .events
                .last()
                .map_or(self.origin.clone(), |last| last.id.to_string());
            let (caller, count) = (balancer.route(&caller), fastrand::usize(1..CUT_AFTER));
            match self.channel {
                Channel::Stored(field) => {
                    self.read_socket(&caller, &self.operation, field, count).await
                }
                Channel::Since => {
                    self.read_socket(
                        &caller,
                        "1",
                        &format!(r#"subscribeEvents(since: "{since}")"#),
                        count,
                    )
                    .await
                }
                Channel::EventStream => self.read_stream(&caller, &since, count).await,
                Channel::Poll => self.poll(&caller, &since).await,
                Channel::Worker => self.work(&caller, count / 20).await,
                Channel::PollingWorker => self.poll_and_acknowledge(&caller).await,
            };
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn keep(&self, envelope: &Value) {
        self.history.lock().events.push(Seen::of(envelope.as_str().expect("an envelope")));
    }

    async fn read_socket(
        &self,
        caller: &Caller,
        id: &str,
        field: &str,
        count: usize,
    ) -> Option<()> {
        let mut socket = connect(caller).await?;
        socket.request(id, field).await;
        for _ in 0..count {
            self.keep(&next_event(&mut socket).await?["data"]);
        }
        Some(())
    }

    /// The last few events that it receives are never handled, as in a crash.
    async fn work(&self, caller: &Caller, count: usize) -> Option<()> {
        let mut socket = connect(caller).await?;
        socket.start("1", &format!("subscription {{ feed: {WORKER} {{ data receipt }} }}")).await;
        for number in 0..count {
            let event = next_event(&mut socket).await?;
            self.keep(&event["data"]);
            if fastrand::u8(..10) == 0 {
                socket
                    .start(
                        &format!("ack {number}"),
                        &format!("mutation {{ acknowledge(receipt: {}) }}", event["receipt"]),
                    )
                    .await;
            }
        }
        for _ in 0..fastrand::u8(..20) {
            tokio::time::timeout(Duration::from_millis(20), next_event(&mut socket))
                .await
                .ok()??;
        }
        Some(())
    }

    async fn poll_and_acknowledge(&self, caller: &Caller) -> Option<()> {
        let page = try_graphql(
            caller,
            r#"{ page: replayEvents(consumer: "poller", limit: 500) { events { data } receipt } }"#,
        )
        .await?;
        if fastrand::u8(..5) > 0 {
            for event in page["page"]["events"].as_array()? {
                self.keep(&event["data"]);
            }
            try_graphql(
                caller,
                &format!("mutation {{ acknowledge(receipt: {}) }}", page["page"]["receipt"]),
            )
            .await?;
        }
        Some(())
    }

    async fn read_stream(&self, caller: &Caller, since: &str, count: usize) -> Option<()> {
        let request = caller
            .request(Method::POST, "/graphql")
            .header("accept", "text/event-stream")
            .header("last-event-id", since);
        let mut response = request
            .json(&json!({"query": "subscription { subscribeEvents { data } }"}))
            .send()
            .await
            .ok()?;
        let (mut unread, target) = (Vec::new(), self.history.lock().events.len() + count);
        while response.status() == 200 && self.history.lock().events.len() < target {
            unread.extend(response.chunk().await.ok()??);
            let whole = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
            for json in str::from_utf8(&unread[..whole])
                .unwrap()
                .lines()
                .filter_map(|line| line.strip_prefix("data: "))
            {
                self.keep(&serde_json::from_str::<Value>(json).unwrap()["data"]["subscribeEvents"]["data"]);
            }
            unread.drain(..whole);
        }
        Some(())
    }

    async fn poll(&self, caller: &Caller, since: &str) -> Option<()> {
        let query =
            format!(r#"{{ replayEvents(since: "{since}", limit: 500) {{ events {{ data }} }} }}"#);
        for event in try_graphql(caller, &query).await?["replayEvents"]["events"].as_array()? {
            self.keep(&event["data"]);
        }
        Some(())
    }
}
