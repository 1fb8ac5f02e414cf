//! `feedgate client`: creates and changes clients, straight in the database.

use anyhow::ensure;
use serde_json::{Value, json};
use uuid::Uuid;

use super::output::print;
use crate::access::client_management::{self, Authority::Operator, Patch};
use crate::access::{Client, EnvelopeFormat, RateLimit, organization};
use crate::cli::settings::DatabaseArgs;
use crate::infra::db;
use crate::scope::Scopes;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a client and print its id and secret
    #[command(mut_arg("name", |arg| arg.required(true)), mut_arg("scopes", |arg| arg.required(true)))]
    Create {
        #[arg(long, value_name = "ID")]
        org: String,
        #[command(flatten)]
        settings: Settings,
        /// The shape of events on its webhooks and REST replay
        #[arg(long, default_value = "v1", ignore_case = true)]
        envelope: EnvelopeChoice,
    },
    /// Print the clients, one JSON object a line
    List {
        /// Only this organization's
        #[arg(long, value_name = "ID")]
        org: Option<String>,
    },
    /// Change a client; what is left out stays as it is
    Update {
        id: Uuid,
        #[command(flatten)]
        settings: Settings,
        /// Lift its limit to certain groups
        #[arg(long, conflicts_with = "groups")]
        all_groups: bool,
        /// Lift its limit to certain devices
        #[arg(long, conflicts_with = "devices")]
        all_devices: bool,
    },
    /// Refuse a client's tokens and its users', and hold its webhooks
    Suspend { id: Uuid },
    /// End a suspension
    Resume { id: Uuid },
    /// Replace a client's secret and print the new one
    RotateSecret { id: Uuid },
    /// Delete a client with its webhooks
    Delete { id: Uuid },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EnvelopeChoice {
    V1,
    Partner,
}

impl From<EnvelopeChoice> for EnvelopeFormat {
    fn from(choice: EnvelopeChoice) -> Self {
        match choice {
            EnvelopeChoice::V1 => Self::V1,
            EnvelopeChoice::Partner => Self::Partner,
        }
    }
}

#[derive(clap::Args)]
struct Settings {
    /// For people
    #[arg(long)]
    name: Option<String>,
    /// Separated by spaces, like "events:publish *:read"
    #[arg(long)]
    scopes: Option<String>,
    /// Confine it to these groups, separated by commas
    #[arg(long)]
    groups: Option<String>,
    /// Confine it to these device uids, separated by commas
    #[arg(long)]
    devices: Option<String>,
    /// `none`, or like 100/min,5000/h [default: that, or none with events:publish or tokens:issue]
    #[arg(long, value_name = "LIMIT")]
    rate_limit: Option<RateLimit>,
}

impl From<Settings> for Patch {
    fn from(Settings { name, scopes, groups, devices, rate_limit }: Settings) -> Self {
        let list = |text: String| {
            Some(
                text.split(',')
                    .map(str::trim)
                    .filter(|item| !item.is_empty())
                    .map(String::from)
                    .collect(),
            )
        };
        let scopes = scopes.as_deref().map(Scopes::split);
        Self {
            name,
            scopes,
            groups: groups.map(list),
            devices: devices.map(list),
            rate_limit,
            suspended: None,
        }
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let connector = self.database.connector()?;
        let db = &mut match self.action {
            Action::List { .. } => {
                db::open_without_migrating(&connector.accepting_read_only()).await?
            }
            _ => db::migrate(&connector).await?,
        };
        let suspension = |suspended| Patch { suspended: Some(suspended), ..Patch::default() };
        let (id, patch) = match self.action {
            Action::Create { org, settings, envelope } => {
                return print(credentials(
                    client_management::create(db, Operator, &org, envelope.into(), settings.into())
                        .await?,
                ));
            }
            Action::RotateSecret { id } => {
                return print(credentials(
                    client_management::rotate_secret(db, Operator, id).await?,
                ));
            }
            Action::Delete { id } => {
                return Ok(crate::service::delete_client(db, Operator, id).await?);
            }
            Action::List { org } => {
                if let Some(org) = &org {
                    ensure!(organization::exists(db, org).await?, "No such organization.");
                }
                let mut clients = client_management::list(db, Operator).await?;
                clients.retain(|client| org.as_ref().is_none_or(|org| *org == client.organization));
                return clients.iter().map(describe).try_for_each(print);
            }
            Action::Update { id, settings, all_groups, all_devices } => {
                let mut patch = Patch::from(settings);
                // `Some(None)` removes the limit, whereas `None` would leave it as it is.
                if all_groups {
                    patch.groups = Some(None);
                }
                if all_devices {
                    patch.devices = Some(None);
                }
                (id, patch)
            }
            Action::Suspend { id } => (id, suspension(true)),
            Action::Resume { id } => (id, suspension(false)),
        };
        print(describe(&client_management::update(db, Operator, id, patch).await?))
    }
}

fn credentials((client, secret): (Client, String)) -> Value {
    json!({"clientId": client.id, "clientSecret": secret})
}

fn describe(client: &Client) -> Value {
    json!({
        "clientId": client.id,
        "organization": client.organization,
        "name": client.name,
        "scopes": client.scopes,
        "groups": client.groups,
        "devices": client.devices,
        "envelope": client.envelope,
        "rateLimit": client.rate_limit().to_string(),
        "suspended": client.suspended,
    })
}
