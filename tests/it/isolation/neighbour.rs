//! A well-behaved user, who is sent a numbered event about every 50 ms.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

const USER_ID: &str = "neighbour";
const PUBLISH_INTERVAL: Duration = Duration::from_millis(50);

pub struct Neighbour {
    /// The client that publishes this user's events. The hostile caller never uses it.
    pub backend: Caller,
    user: Caller,
    stop: CancellationToken,
    publisher: AbortOnDropHandle<Vec<String>>,
    subscriber: AbortOnDropHandle<Vec<String>>,
}

impl Neighbour {
    pub async fn start(site: &Site, node: &Node, organization: &str) -> Self {
        let backend = node.sign_in(&site.client(organization, ALL_SCOPES, &[]).await).await;
        let user = backend.user(USER_ID, "groups: []").await;
        let socket = Socket::subscribed(&user, "subscribeUserFeed").await;
        let stop = CancellationToken::new();
        let publisher = tokio::spawn(publish_until_stopped(backend.clone(), stop.clone()));
        let subscriber = tokio::spawn(receive_until_last(socket));
        Self {
            backend,
            user,
            stop,
            publisher: AbortOnDropHandle::new(publisher),
            subscriber: AbortOnDropHandle::new(subscriber),
        }
    }

    /// Checks that every event was published and arrived in order, and that new connections are served.
    pub async fn finish(self) {
        self.stop.cancel();
        let published = self.publisher.await.expect("every publish for a neighbour succeeds");
        let received = self.subscriber.await.expect("a neighbour's subscription keeps running");
        assert_eq!(received, published);

        // A new `Caller` has no open connection that it could use again.
        let user = Caller::new(self.user.address).with_token(self.user.token.as_ref().unwrap());
        assert_eq!(user.replay_ids("").await, published);
        let mut socket = Socket::subscribed(&user, "subscribeUserFeed").await;
        let ids = self.backend.publish(numbered_event(published.len(), true)).await;
        assert_eq!(socket.ids(1).await, ids);
    }
}

fn numbered_event(number: usize, is_last: bool) -> Value {
    let data = json!({"number": number, "isLast": is_last});
    json!({"event": "neighbour.numbered", "userId": USER_ID, "data": data})
}

/// Returns the ids of the events. The last event is marked, so that the subscriber knows when to stop.
async fn publish_until_stopped(backend: Caller, stop: CancellationToken) -> Vec<String> {
    let mut ids = Vec::new();
    while !stop.is_cancelled() {
        ids.push(backend.publish_one(numbered_event(ids.len(), false)).await);
        sleep(PUBLISH_INTERVAL).await;
    }
    ids.push(backend.publish_one(numbered_event(ids.len(), true)).await);
    ids
}

/// Returns the ids of the events, in the order in which they arrived.
async fn receive_until_last(mut socket: Socket) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let envelope: Value = serde_json::from_str(&socket.envelope().await).unwrap();
        assert_eq!(envelope["data"]["number"], ids.len());
        ids.push(text(&envelope["eventId"]));
        if envelope["data"]["isLast"] == true {
            return ids;
        }
    }
}
