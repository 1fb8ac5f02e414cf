//! Acknowledges the events that a command has handled, if it runs under `--consumer`.

use serde::de::IgnoredAny;
use serde_json::json;

use super::failure::Failure;
use super::gateway_client::GatewayClient;
use super::socket::Received;

pub struct Acknowledger {
    gateway: GatewayClient,
    /// The receipt of the last event that was handled. It covers the earlier ones too.
    receipt: Option<String>,
    /// How many events wait for their acknowledgement.
    pub waiting: usize,
}

impl Acknowledger {
    pub fn new(gateway: GatewayClient) -> Self {
        Self { gateway, receipt: None, waiting: 0 }
    }

    pub fn note_handled(&mut self, event: Received) {
        self.waiting += usize::from(event.receipt.is_some());
        self.receipt = event.receipt;
    }

    pub async fn send(&mut self) -> Result<(), Failure> {
        if let Some(receipt) = self.receipt.take() {
            let mutation = "mutation($receipt: ID!) { acknowledge(receipt: $receipt) }";
            self.gateway.graphql::<IgnoredAny>(mutation, json!({ "receipt": receipt })).await?;
        }
        self.waiting = 0;
        Ok(())
    }
}
