use std::net::SocketAddr;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};

use super::{Credentials, DEADLINE, Node, Value, column, json, text};

/// An HTTP client of one node, with a token or without.
#[derive(Clone)]
pub struct Caller {
    pub address: SocketAddr,
    pub token: Option<String>,
    client: Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

pub fn event(group: &str) -> Value {
    json!({"event": "documentCreated", "groupId": group})
}

/// Events with envelopes of about 400 bytes.
pub fn events(group: &str, count: usize) -> Value {
    let padded =
        json!({"event": "documentCreated", "groupId": group, "data": {"padding": "x".repeat(140)}});
    Value::Array(vec![padded; count])
}

pub fn id_of(envelope: &str) -> String {
    envelope.strip_prefix(r#"{"version":"1.0","eventId":""#).expect("a 1.0 envelope")[..36]
        .to_owned()
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        Self::try_of(request).await.unwrap()
    }

    pub async fn try_of(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.timeout(DEADLINE).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    /// The error code in REST's shape or in GraphQL's, or `ok`.
    pub fn code(&self) -> &str {
        let (rest, graphql) = (&self.json["code"], &self.json["errors"][0]["extensions"]["code"]);
        rest.as_str().or(graphql.as_str()).unwrap_or("ok")
    }

    pub fn outcome(&self) -> (u16, &str) {
        (self.status, self.code())
    }
}

impl Caller {
    pub fn new(address: SocketAddr) -> Self {
        // Loading the system's roots for each client would take longer than most tests.
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { address, token: None, client }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    /// The same caller, at another node.
    pub fn on(&self, node: &Node) -> Self {
        self.at(node.address)
    }

    pub fn at(&self, address: SocketAddr) -> Self {
        Self { address, ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("http://{}{path}", self.address));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send(Method::POST, path, body).await
    }

    pub async fn send(&self, method: Method, path: &str, body: Value) -> Reply {
        Reply::of(self.request(method, path).json(&body)).await
    }

    pub async fn post_text(&self, path: &str, body: impl Into<String>) -> Reply {
        Reply::of(
            self.request(Method::POST, path)
                .header("content-type", "application/json")
                .body(body.into()),
        )
        .await
    }

    pub async fn ask_token(&self, client: &Credentials, more: &[(&str, &str)]) -> Reply {
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &client.id),
            ("client_secret", &client.secret),
        ];
        Reply::of(self.request(Method::POST, "/o/token/").form(&[&form, more].concat())).await
    }

    pub async fn graphql(&self, query: &str, variables: Value) -> Reply {
        self.post("/graphql", json!({"query": query, "variables": variables})).await
    }

    /// The value of an operation's one root field. The operation must succeed.
    pub async fn field(&self, query: &str, variables: Value) -> Value {
        let reply = self.graphql(query, variables).await;
        assert_eq!(reply.outcome(), (200, "ok"), "{query}: {}", reply.text);
        reply.json["data"].as_object().unwrap().values().next().unwrap().clone()
    }

    pub async fn ask(&self, query: &str) -> Value {
        self.field(query, Value::Null).await
    }

    pub async fn code(&self, query: &str) -> String {
        self.graphql(query, Value::Null).await.code().to_owned()
    }

    /// Publishes one event or an array, and returns the ids.
    pub async fn publish(&self, events: Value) -> Vec<String> {
        let events = if events.is_array() { events } else { json!([events]) };
        let mutation =
            "mutation ($events: [EventInput!]!) { publishEvents(events: $events) { eventId } }";
        column(&self.field(mutation, json!({"events": events})).await, "eventId")
    }

    pub async fn publish_one(&self, event: Value) -> String {
        self.publish(event).await.remove(0)
    }

    /// Publishes one event, trying again under a key as a client should after `unavailable`.
    pub async fn publish_when_possible(&self, mut event: Value) -> String {
        event["idempotencyKey"] = json!(uuid::Uuid::new_v4());
        let attempt = async || {
            let reply = self.post("/api/v1/events/", event.clone()).await;
            assert!(
                [(201, "ok"), (503, "unavailable")].contains(&reply.outcome()),
                "{}",
                reply.text
            );
            (reply.status == 201).then(|| text(&reply.json["data"][0]["eventId"]))
        };
        super::eventually("publishing works", attempt).await
    }

    /// The code of the first answer that is not `unavailable`.
    pub async fn code_when_available(&self, query: &str) -> String {
        let attempt = async || Some(self.code(query).await).filter(|code| code != "unavailable");
        super::eventually(&format!("{query} is answered"), attempt).await
    }

    pub async fn cursor(&self) -> String {
        text(&self.ask("{ latestCursor }").await)
    }

    /// Every envelope that `replayEvents` gives with these arguments, over however many pages.
    pub async fn replay(&self, arguments: &str) -> Vec<String> {
        let query = format!(
            "query ($since: ID) {{ replayEvents(since: $since, limit: 500, {arguments}) {{ events {{ data }} nextCursor }} }}"
        );
        let (mut envelopes, mut since) = (Vec::new(), Value::Null);
        for _ in 0..100_000 {
            let mut page = self.field(&query, json!({"since": since})).await;
            envelopes.extend(column(&page["events"], "data"));
            since = page["nextCursor"].take();
            if since.is_null() {
                return envelopes;
            }
        }
        panic!("replay never ended");
    }

    pub async fn replay_ids(&self, arguments: &str) -> Vec<String> {
        self.replay(arguments).await.iter().map(|envelope| id_of(envelope)).collect()
    }

    /// A user of this backend. `arguments` go to `issueUserToken`.
    pub async fn user(&self, id: &str, arguments: &str) -> Self {
        let issued = self
            .ask(&format!(
                r#"mutation {{ issueUserToken(userId: "{id}", {arguments}) {{ accessToken }} }}"#
            ))
            .await;
        self.with_token(&text(&issued["accessToken"]))
    }

    /// Returns the code of the answer.
    pub async fn acknowledge(&self, receipt: &Value) -> String {
        self.code(&format!("mutation {{ acknowledge(receipt: {receipt}) }}")).await
    }

    /// `field` is `addMembers` or `removeMembers`. Returns what it answered.
    pub async fn change_members(&self, field: &str, group: &str, users: &[&str]) -> Value {
        self.ask(&format!(r#"mutation {{ {field}(groupId: "{group}", userIds: {users:?}) }}"#))
            .await
    }

    /// Creates a webhook with these further input fields, and returns its id.
    pub async fn webhook(&self, url: &str, fields: &str) -> String {
        let mutation = format!(
            r#"mutation {{ createWebhook(input: {{url: "{url}", {fields}}}) {{ webhook {{ id }} }} }}"#
        );
        text(&self.ask(&mutation).await["webhook"]["id"])
    }

    pub async fn webhook_field(&self, id: &str, field: &str) -> Value {
        self.ask(&format!(r#"{{ webhook(id: "{id}") {{ {field} }} }}"#)).await[field].take()
    }

    pub async fn wait_for_health(&self, id: &str, health: &str) {
        let has_it = async || self.webhook_field(id, "health").await == health;
        super::until(&format!("the webhook is {health}"), has_it).await;
    }

    /// The reason that `explainDelivery` gives.
    pub async fn explain(&self, event: &str, webhook: &str) -> String {
        let query = format!(
            r#"{{ explainDelivery(eventId: "{event}", webhookId: "{webhook}") {{ reason }} }}"#
        );
        text(&self.ask(&query).await["reason"])
    }

    /// A webhook's deliveries, newest first, once there are `count` of this status.
    pub async fn deliveries(&self, webhook: &str, status: &str, count: usize) -> Value {
        let query = format!(
            r#"{{ deliveries(webhookId: "{webhook}", status: {status}, first: 500) {{ deliveries {{
                id eventId eventType attemptCount nextAttemptAt attempts {{ number responseStatus responseBody error }} }} }} }}"#
        );
        let found = async || {
            Some(self.ask(&query).await["deliveries"].take())
                .filter(|it| it.as_array().unwrap().len() == count)
        };
        super::eventually(&format!("{count} deliveries are {status}"), found).await
    }
}
