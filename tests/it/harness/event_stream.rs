use reqwest::{Method, Response};

use super::{Caller, DEADLINE, Value, json};

/// A subscription over server-sent events.
pub struct EventStream {
    response: Response,
    unread: Vec<u8>,
}

impl EventStream {
    /// Returns once the subscription to `field` is running.
    pub async fn open(caller: &Caller, field: &str, last_event_id: Option<&str>) -> Self {
        let query = format!("subscription {{ feed: {field} {{ eventId data receipt }} }}");
        let request = caller
            .request(Method::POST, "/graphql")
            .header("accept", "text/event-stream")
            .header("last-event-id", last_event_id.unwrap_or_default());
        let response =
            request.json(&json!({"query": query})).timeout(DEADLINE).send().await.unwrap();
        assert_eq!(response.status(), 200);
        Self { response, unread: Vec::new() }
    }

    /// The next GraphQL response.
    pub async fn response(&mut self) -> Value {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line = Vec::from_iter(self.unread.drain(..=end));
                if let Some(json) = line.strip_prefix(b"data: ") {
                    return serde_json::from_slice(json).unwrap();
                }
            }
            self.unread.extend(self.response.chunk().await.unwrap().expect("the stream goes on"));
        }
    }

    pub async fn event(&mut self) -> Value {
        self.response().await["data"]["feed"].take()
    }
}
