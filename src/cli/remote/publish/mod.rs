//! `feedgate publish`: publishes one event from the arguments, or many from a file or standard input.

mod batch;
mod bulk;
mod input;
mod records;

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use serde::Serialize;
use serde_json::value::RawValue;

use super::feed::trimmed;
use super::gateway_client::{self, GatewayClient};
use crate::cli::output::print;
use batch::Batch;
use input::Input;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  feedgate publish documentCreated --group g1 --data '{\"id\":\"d1\"}'
  feedgate publish --file events.jsonl
  producer | feedgate publish")]
pub struct Args {
    /// Read events from this file: JSON objects, arrays of them, or JSON Lines [default: stdin]
    #[arg(long, short, value_name = "PATH", conflicts_with = "one")]
    file: Option<PathBuf>,
    /// Leave out the first N events, to go on where a run stopped
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "one")]
    skip: u64,
    #[command(flatten)]
    one: OneEvent,
    #[command(flatten)]
    connection: gateway_client::Args,
}

// Serializes as an `EventInput`.
#[derive(clap::Args, Serialize)]
#[group(id = "one", requires = "event")]
#[command(next_help_heading = "One event")]
#[serde(rename_all = "camelCase")]
struct OneEvent {
    /// The event's name, such as documentCreated or alarm.sos
    #[arg(help_heading = None)]
    event: Option<String>,
    /// The payload, a JSON object [default: {}]
    #[arg(long, short, value_name = "JSON", value_parser = json)]
    data: Option<Box<RawValue>>,
    /// Send it to this group's feed
    #[arg(long = "group", value_name = "ID")]
    group_id: Option<String>,
    /// Send it to this user's feed
    #[arg(long = "user", value_name = "ID")]
    user_id: Option<String>,
    /// Also send it to these users' feeds
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = trimmed)]
    #[serde(skip_serializing_if = "Option::is_none")]
    to_users: Option<Vec<String>>,
    /// Also send it to these groups' feeds
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = trimmed)]
    #[serde(skip_serializing_if = "Option::is_none")]
    to_groups: Option<Vec<String>>,
    /// Its family [default: the catalogue's, else the name up to its first dot]
    #[arg(long, value_name = "NAME")]
    category: Option<String>,
    /// The uid of the device that it is about
    #[arg(long, value_name = "UID")]
    #[serde(serialize_with = "device")]
    device: Option<String>,
    /// When it happened, in RFC 3339 with an offset [default: now]
    #[arg(long, value_name = "TIME")]
    timestamp: Option<String>,
    /// Its severity [default: INFO]
    #[arg(long)]
    level: Option<String>,
    /// Publishing the same key again within 24 hours gives the first event's id
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

fn json(text: &str) -> serde_json::Result<Box<RawValue>> {
    serde_json::from_str(text)
}

fn device<S: serde::Serializer>(uid: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    uid.as_ref().map(|uid| serde_json::json!({ "uid": uid })).serialize(serializer)
}

pub async fn run(Args { file, skip, one, connection }: Args) -> anyhow::Result<()> {
    let mut gateway = GatewayClient::new(connection)?;
    let Some(name) = &one.event else {
        return bulk::publish(&mut gateway, Input::open(file.as_deref())?, skip).await;
    };
    // "events.jsonl" is a valid name, and would be published as one.
    let extension = Path::new(name).extension().unwrap_or_default();
    ensure!(
        name != "-" && !["json", "jsonl", "ndjson"].iter().any(|known| extension == *known),
        "{name} looks like a file, not an event's name: use --file {name}"
    );
    ensure!(!name.starts_with(['{', '[']), "give the event's name here, and its JSON with --data");

    let mut batch = Batch::default();
    batch.push(1, &serde_json::to_string(&one)?);
    let published = match batch.send(&mut gateway, |notice| eprintln!("{notice}")).await {
        Ok(published) => published,
        Err(failure) if batch.in_doubt => bail!("{failure}. The event may have been published."),
        Err(failure) => bail!(failure),
    };
    for event in published {
        if event.duplicate {
            eprintln!("That idempotency key was used before; nothing new was published.");
        }
        print(event.event_id)?;
    }
    Ok(())
}
