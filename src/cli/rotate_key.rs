//! `feedgate rotate-key`: encrypts the database's keys under a new master key.

use anyhow::anyhow;

use crate::cli::settings::{DatabaseArgs, KeyArgs};
use crate::infra::keys::Keyring;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    current: KeyArgs,
    /// The master key from now on
    #[arg(long, env = "FEEDGATE_NEW_MASTER_KEY", hide_env_values = true, value_name = "KEY")]
    new_master_key: String,
    /// Also void every token issued so far, on each node as it restarts: use it if the old key has leaked
    #[arg(long)]
    end_tokens: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let new = self
            .new_master_key
            .parse()
            .map_err(|cause| anyhow!("FEEDGATE_NEW_MASTER_KEY {cause}"))?;
        let db = &mut crate::infra::db::migrate(&self.database.connector()?).await?;
        Keyring::rotate(db, (&self.current.master_key()?, &new), self.end_tokens).await?;
        super::output::print(
            "Rotated. Running nodes carry on; start each with the new key from now on.",
        )
    }
}
