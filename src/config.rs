//! Flags and environment variables, turned into each module's own settings.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use ipnet::IpNet;

use crate::db::Database;
use crate::keys::MasterKey;
use crate::log::retention::Retention;
use crate::webhook::Guard;

/// Secrets are taken as plain text and parsed afterwards, because clap repeats a bad value in its error.
#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// PostgreSQL 14 or later. Everything lives in the schema `feedgate`
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL", global = true)]
    database_url: Option<String>,
}

impl DatabaseArgs {
    pub fn database(&self) -> anyhow::Result<Database> {
        let url =
            self.database_url.as_deref().context("DATABASE_URL (or --database-url) is required")?;
        Database::new(url).map_err(|cause| anyhow!("DATABASE_URL is not a Postgres URL: {cause}"))
    }
}

#[derive(clap::Args)]
pub struct KeyArgs {
    /// 32 characters or more; the same on every node
    #[arg(long, env = "FEEDGATE_MASTER_KEY", hide_env_values = true, value_name = "KEY")]
    master_key: Option<String>,
}

impl KeyArgs {
    pub fn master_key(&self) -> anyhow::Result<MasterKey> {
        let text = self
            .master_key
            .as_deref()
            .context("FEEDGATE_MASTER_KEY (or --master-key) is required")?;
        text.parse().map_err(|cause| anyhow!("FEEDGATE_MASTER_KEY {cause}"))
    }
}

#[derive(clap::Args)]
pub struct NodeArgs {
    /// The public address
    #[arg(long, env = "FEEDGATE_LISTEN", default_value = "127.0.0.1:4000", value_name = "ADDR")]
    pub listen: SocketAddr,
    /// Serve Prometheus /metrics here
    #[arg(long, env = "FEEDGATE_METRICS_LISTEN", value_name = "ADDR")]
    pub metrics_listen: Option<SocketAddr>,
    /// How long events are kept, from 1s up. It is stored for all nodes [default: as stored, at first 30d]
    #[arg(long, env = "FEEDGATE_RETENTION", value_name = "TIME")]
    pub retention: Option<Retention>,
    /// Ranges exempt from the webhook address guard, separated by commas; only these take plain http
    #[arg(long, env = "FEEDGATE_WEBHOOK_ALLOW", value_name = "CIDRS", value_parser = parse_guard)]
    pub webhook_allow: Option<Guard>,
    /// Extra trusted roots for webhook receivers, as PEM
    #[arg(long, env = "FEEDGATE_WEBHOOK_CA_FILE", value_name = "FILE")]
    pub webhook_ca_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct ServeArgs {
    #[command(flatten)]
    database: DatabaseArgs,
    /// A connection that bypasses the pooler, for migrations and LISTEN [default: DATABASE_URL]
    #[arg(long, env = "FEEDGATE_DIRECT_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    direct_database_url: Option<String>,
    #[command(flatten)]
    key: KeyArgs,
    #[command(flatten)]
    node: NodeArgs,
}

pub struct Settings {
    pub database: Database,
    pub direct_database: Database,
    pub master_key: MasterKey,
    pub node: NodeArgs,
}

impl ServeArgs {
    pub fn settings(self) -> anyhow::Result<Settings> {
        let direct = self.direct_database_url.as_deref().map(Database::new).transpose();
        let direct = direct.map_err(|cause| {
            anyhow!("FEEDGATE_DIRECT_DATABASE_URL is not a Postgres URL: {cause}")
        });
        match (self.database.database(), direct, self.key.master_key()) {
            (Ok(database), Ok(direct), Ok(master_key)) => Ok(Settings {
                direct_database: direct.unwrap_or(database.clone()),
                database,
                master_key,
                node: self.node,
            }),
            (database, direct, key) => {
                let mistakes = [database.err(), direct.err(), key.err()].into_iter().flatten();
                Err(anyhow!(
                    mistakes.map(|mistake| mistake.to_string()).collect::<Vec<_>>().join("\n")
                ))
            }
        }
    }
}

/// A bare address stands for itself.
fn parse_guard(text: &str) -> Result<Guard, String> {
    let range = |text: &str| {
        let single = || text.parse::<std::net::IpAddr>().map(IpNet::from);
        text.parse()
            .or_else(|_| single())
            .map_err(|_| format!("{text:?} is not a range like 10.1.0.0/16"))
    };
    let exempt = text
        .split([',', ' '])
        .filter(|text| !text.is_empty())
        .map(range)
        .collect::<Result<_, _>>()?;
    Ok(Guard { exempt })
}
