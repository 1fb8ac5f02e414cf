//! A user signs in before each fault and is revoked after it. No node may accept them again.

use std::time::Duration;

use super::Balancer;
use crate::harness::*;

/// A revocation reaches every node within this.
const PROPAGATION: Duration = Duration::from_secs(1);

pub struct Revocations {
    balancer: Balancer,
    admin: Caller,
    revoked: Vec<Caller>,
}

pub struct User {
    id: String,
    caller: Caller,
}

impl Revocations {
    pub fn new(balancer: &Balancer, admin: &Caller) -> Self {
        Self { balancer: balancer.clone(), admin: admin.clone(), revoked: Vec::new() }
    }

    /// The token follows some other access changes, which a standby may be about to miss.
    pub async fn sign_in_next_user(&self) -> User {
        for bystander in ["one", "two", "three"] {
            self.mutate(&format!(r#"revokeUserTokens(userId: "{bystander}")"#)).await;
        }
        let id = format!("user-{}", self.revoked.len());
        let issue =
            format!(r#"issueUserToken(userId: "{id}", ttlSeconds: 86400) {{ accessToken }}"#);
        let token = text(&self.mutate(&issue).await["accessToken"]);
        User { id, caller: self.admin.with_token(&token) }
    }

    pub async fn revoke(&mut self, user: User) {
        self.mutate(&format!(r#"revokeUserTokens(userId: "{}")"#, user.id)).await;
        self.revoked.push(user.caller);
        self.check_every_node().await;
    }

    pub async fn check_every_node(&self) {
        tokio::time::sleep(PROPAGATION).await;
        let nodes = self.balancer.0.lock().clone();
        for node in nodes {
            for (number, user) in self.revoked.iter().enumerate() {
                let code = user.at(node).code_when_available("{ replayEvents { hasMore } }").await;
                assert_eq!(code, "unauthenticated", "user-{number} at {node}");
            }
        }
    }

    async fn mutate(&self, field: &str) -> Value {
        let mutation = format!("mutation {{ result: {field} }}");
        eventually(field, async || {
            let mut reply = self.balancer.route(&self.admin).graphql(&mutation, Value::Null).await;
            assert!(["ok", "unavailable"].contains(&reply.code()), "{}", reply.text);
            (reply.code() == "ok").then(|| reply.json["data"]["result"].take())
        })
        .await
    }
}
