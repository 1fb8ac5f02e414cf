//! `feedgate types`: prints the TypeScript type of the envelopes in the organization's catalogue.

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};

use super::gateway_client::{self, GatewayClient};
use super::typescript::{self, TypedEvent};
use crate::catalogue::schema::Schema;
use crate::cli::output::print;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: gateway_client::Args,
}

#[derive(Deserialize)]
struct Data {
    types: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    description: Option<String>,
    schema: Option<Value>,
}

pub async fn run(Args { connection }: Args) -> anyhow::Result<()> {
    let query = "{ types: eventTypes { name description schema } }";
    let Data { types } = GatewayClient::new(connection)?.graphql(query, json!({})).await?;
    let mut events = Vec::with_capacity(types.len());
    for Entry { name, description, schema } in types {
        let schema = Schema::stored(schema.unwrap_or(json!({})).to_string())?;
        let data =
            schema.shape().with_context(|| format!("could not read the schema of {name:?}"))?;
        events.push(TypedEvent { name, description, data });
    }
    print(typescript::module(&events).trim_end())
}
