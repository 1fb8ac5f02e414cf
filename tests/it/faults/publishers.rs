//! Publishers that try again until they are acknowledged, as the docs tell users to.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use sqlx::PgPool;
use tokio::sync::Semaphore;

use super::Balancer;
use crate::harness::*;

pub const BATCH: usize = 25;

pub enum Door {
    /// Retries under each event's `idempotencyKey`.
    GraphQl(Caller),
    /// Retries under an `Idempotency-Key` header.
    Rest(Caller),
    Sql(PgPool),
}

#[derive(Clone)]
pub struct Acknowledged {
    pub publisher: usize,
    pub number: usize,
    /// SQL returns none.
    pub id: Option<String>,
}

/// The `toUsers` and `toGroups` of a publisher's event, by its number.
pub fn further_recipients(number: usize) -> (Vec<String>, Vec<String>) {
    let every = |nth, ids: [&str; 2]| {
        if number.is_multiple_of(nth) { ids.map(String::from).into() } else { Vec::new() }
    };
    (every(7, ["ada", "dan"]), every(11, ["a", "f"]))
}

impl Door {
    pub async fn publish(
        self,
        publisher: usize,
        balancer: Balancer,
        allowance: Arc<Semaphore>,
    ) -> Vec<Acknowledged> {
        let mut acknowledged = Vec::new();
        while let Ok(permit) = allowance.acquire().await {
            permit.forget();
            let numbers = acknowledged.len()..acknowledged.len() + BATCH;
            let events = Value::from_iter(numbers.clone().map(|number| {
                let key = (!matches!(self, Self::Rest(_))).then(|| format!("{publisher}/{number}"));
                let (group, user) = (["a", "b", "c", "d", "e"][number % 5], ["ada", "bob", "cy"][number % 3]);
                let (to_users, to_groups) = further_recipients(number);
                json!({"event": "test.x", "groupId": group, "userId": user, "toUsers": to_users, "toGroups": to_groups,
                       "idempotencyKey": key, "data": {"at": [publisher, number]}})
            }));
            let deadline = tokio::time::Instant::now() + 2 * DEADLINE;
            let ids = loop {
                if let Some(ids) = self.try_once(&balancer, &events, numbers.start).await {
                    break ids;
                }
                assert!(
                    tokio::time::Instant::now() < deadline,
                    "publisher {publisher} is never acknowledged"
                );
                tokio::time::sleep(Duration::from_millis(25)).await;
            };
            let mut ids = ids.into_iter();
            acknowledged.extend(numbers.map(|number| Acknowledged {
                publisher,
                number,
                id: ids.next(),
            }));
        }
        acknowledged
    }

    async fn try_once(
        &self,
        balancer: &Balancer,
        events: &Value,
        first: usize,
    ) -> Option<Vec<String>> {
        let (request, pointer) = match self {
            Self::GraphQl(caller) => {
                let query =
                    "mutation ($e: [EventInput!]!) { publishEvents(events: $e) { eventId } }";
                let request = balancer.route(caller).request(Method::POST, "/graphql");
                (
                    request.json(&json!({"query": query, "variables": {"e": events}})),
                    "/data/publishEvents",
                )
            }
            Self::Rest(caller) => {
                let request = balancer.route(caller).request(Method::POST, "/api/v1/events/");
                (request.header("idempotency-key", first).json(events), "/data")
            }
            Self::Sql(pool) => {
                let statement = "select feedgate.publish('acme', e ->> 'event', group_id => e ->> 'groupId', data => e -> 'data',
                    user_id => e ->> 'userId', idempotency_key => e ->> 'idempotencyKey',
                    to_users => array(select jsonb_array_elements_text(e -> 'toUsers')),
                    to_groups => array(select jsonb_array_elements_text(e -> 'toGroups'))) from jsonb_array_elements($1) e";
                return sqlx::query(statement)
                    .bind(events)
                    .execute(pool)
                    .await
                    .ok()
                    .map(|_| Vec::new());
            }
        };
        let reply =
            Reply::try_of(request).await.ok().filter(|reply| reply.code() != "unavailable")?;
        Some(column(
            reply.json.pointer(pointer).unwrap_or_else(|| panic!("{}", reply.text)),
            "eventId",
        ))
    }
}
