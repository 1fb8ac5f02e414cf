//! `feedgate consumers`: lists and deletes the caller's named consumers.

use serde::Deserialize;
use serde_json::{Value, json};

use super::gateway_client::{self, GatewayClient};
use crate::cli::output::print;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: gateway_client::Args,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each consumer with its pending events and its lag, as one JSON object a line
    List,
    /// Forget the positions of this name, and print how many there were
    Delete { name: String },
}

pub async fn run(Args { action, connection }: Args) -> anyhow::Result<()> {
    let gateway = &mut GatewayClient::new(connection)?;
    match action {
        Action::List => list(gateway).await,
        Action::Delete { name } => {
            let mutation = "mutation($name: String!) { deleteConsumer(name: $name) }";
            let data: Value = gateway.graphql(mutation, json!({ "name": name })).await?;
            print(&data["deleteConsumer"])
        }
    }
}

async fn list(gateway: &mut GatewayClient) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Data {
        consumers: Vec<Value>,
    }

    // Measuring a consumer reads the log, so the pages are short.
    let query = "query($after: String) {
      consumers(first: 10, after: $after) { name userId groupId cursor pending lagSeconds }
    }";
    let mut after = Value::Null;
    loop {
        let Data { consumers } = gateway.graphql(query, json!({ "after": after })).await?;
        let Some(last) = consumers.last() else { return Ok(()) };
        after = last["name"].clone();
        consumers.iter().try_for_each(print)?;
    }
}
