//! `feedgate dev`: runs a private Postgres and one node, with a demo organization and no configuration.

mod demo;
pub mod postgres;

use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::output::print;
use super::serve;
use crate::access::client_management::{self, Authority::Operator, Patch};
use crate::access::organization;
use crate::catalogue::BuiltIn;
use crate::cli::settings::NodeArgs;
use crate::infra::db::{self, Address, Connector};
use crate::infra::error::Error;
use crate::infra::keys;
use crate::node::Node;
use crate::scope;
use postgres::Postgres;

const ORGANIZATION: &str = "demo";
const LINK_LIFETIME: TimeDelta = TimeDelta::days(7);

#[derive(clap::Args)]
pub struct Args {
    /// Where the data is kept between runs [default: a folder of your own]
    #[arg(long, env = "FEEDGATE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Publish a trickle of realistic events from both catalogues
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    node: NodeArgs,
}

/// The secrets that `dev` generates on its first run, and keeps in `dev.json` in the data directory.
#[derive(Serialize, Deserialize)]
struct Secrets {
    master_key: String,
    client_id: Uuid,
    client_secret: String,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let is_local = [Some(self.node.listen), self.node.metrics_listen]
            .iter()
            .flatten()
            .all(|address| address.ip().is_loopback());
        ensure!(is_local, "`dev` listens on loopback only; use `feedgate serve` for anything else");
        let data_dir = self.data_dir.clone().unwrap_or_else(postgres::default_data_dir);
        let server = Postgres::start(&data_dir).await?;
        let outcome = self.serve(server.url(), &data_dir).await;
        server.stop().await;
        outcome
    }

    async fn serve(mut self, database_url: &str, data_dir: &Path) -> anyhow::Result<()> {
        let stop = serve::termination()?;
        // The private server has no TLS, whatever the user's own `PG` variables ask for.
        let connector = || {
            Address::parse(database_url, |_| None).map(Connector::new).map_err(anyhow::Error::msg)
        };
        let secrets =
            Secrets::ensure(&mut db::migrate(&connector()?).await?, &data_dir.join("dev.json"))
                .await?;
        let master_key = secrets.master_key.parse().map_err(anyhow::Error::msg)?;
        let exempt = &mut self.node.webhook_allow.get_or_insert_default().exempt;
        exempt.extend(["127.0.0.0/8".parse::<ipnet::IpNet>()?, "::1/128".parse()?]);
        let node =
            Node::start(self.node.into_settings(connector()?, connector()?, master_key)).await?;

        let Secrets { master_key, client_id, client_secret } = &secrets;
        let url = format!("http://{}", node.address);
        let gateway = node.gateway.clone();
        let token = gateway.tokens.issue(*client_id, None, None, LINK_LIFETIME).text;
        let program =
            std::env::current_exe().map_or("feedgate".into(), |path| path.display().to_string());
        print(format!(
            include_str!("banner.txt"),
            data_dir = data_dir.display(),
            url = url,
            client_id = client_id,
            client_secret = client_secret,
            database_url = database_url,
            master_key = master_key,
            program = program,
            token = token,
        ))?;
        tokio::select! {
            outcome = node.run_until(stop) => outcome,
            () = demo::publish_forever(&gateway, *client_id), if self.demo => unreachable!("the trickle never ends"),
        }
    }
}

impl Secrets {
    /// Reads the secrets. It creates the file, the organization and the client if they are missing, for
    /// example because the client was deleted through the API.
    async fn ensure(db: &mut PgConnection, path: &Path) -> anyhow::Result<Self> {
        let mut secrets = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self {
                master_key: hex::encode(keys::random::<32>()),
                client_id: Uuid::nil(),
                client_secret: String::new(),
            },
            read => serde_json::from_slice(&read?)
                .with_context(|| format!("could not read {}", path.display()))?,
        };
        match organization::create(db, ORGANIZATION, &BuiltIn::ALL).await {
            Ok(()) | Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error.into()),
        }
        let known = client_management::list(db, Operator)
            .await?
            .into_iter()
            .find(|client| client.id == secrets.client_id);
        let (client, secret) = match known {
            Some(client) if client.has_secret(&secrets.client_secret) => return Ok(secrets),
            Some(client) => client_management::rotate_secret(db, Operator, client.id).await?,
            None => {
                let scopes =
                    scope::ACTIONS.into_iter().chain([scope::READ_ALL]).map(String::from).collect();
                let settings =
                    Patch { name: Some("dev".into()), scopes: Some(scopes), ..Patch::default() };
                client_management::create(db, Operator, ORGANIZATION, Default::default(), settings)
                    .await?
            }
        };
        secrets.client_id = client.id;
        secrets.client_secret = secret;
        // Write a temporary file and rename it, so that a crash cannot leave the master key half written.
        let temporary = path.with_extension("new");
        let mut file = std::fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&temporary)?;
        file.write_all(&serde_json::to_vec_pretty(&secrets)?)?;
        file.sync_all()?;
        std::fs::rename(temporary, path)?;
        Ok(secrets)
    }
}
