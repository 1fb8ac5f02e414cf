//! `feedgate org`: creates organizations, and sets their identity providers.

use crate::access::{Issuer, organization};
use crate::catalogue::BuiltIn;
use crate::cli::settings::DatabaseArgs;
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
    /// Create an organization
    Create {
        id: String,
        /// Built-in event types to start with
        #[arg(long, value_delimiter = ',', ignore_case = true)]
        catalogue: Vec<CatalogueChoice>,
    },
    /// Accept user tokens from the organization's own identity provider
    SetIssuer {
        id: String,
        /// The tokens' `iss`
        #[arg(long, value_name = "ISS")]
        issuer: String,
        /// The tokens' `aud`
        #[arg(long, value_name = "AUD")]
        audience: String,
        /// Where the provider's keys are: https, or http on loopback
        #[arg(long, value_name = "URL")]
        jwks_url: String,
        /// The read scopes that its tokens hold, separated by spaces
        #[arg(long)]
        scopes: String,
        /// The claim that lists a user's groups
        #[arg(long, default_value = "groups", value_name = "NAME")]
        groups_claim: String,
    },
    /// Stop accepting the identity provider's tokens
    RemoveIssuer { id: String },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CatalogueChoice {
    /// Locations, alarms, geofences, health, commands and messages of tracked devices
    Devices,
    /// Documents, recipients, templates, tasks, uploads and credit
    Documents,
}

impl From<CatalogueChoice> for BuiltIn {
    fn from(choice: CatalogueChoice) -> Self {
        match choice {
            CatalogueChoice::Devices => Self::Devices,
            CatalogueChoice::Documents => Self::Documents,
        }
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let db = &mut crate::infra::db::migrate(&self.database.connector()?).await?;
        match self.action {
            Action::Create { id, catalogue } => {
                let catalogues = Vec::from_iter(catalogue.into_iter().map(BuiltIn::from));
                organization::create(db, &id, &catalogues).await?;
            }
            Action::SetIssuer { id, issuer, audience, jwks_url, scopes, groups_claim } => {
                let scopes = Scopes::parse_reads(Scopes::split(&scopes))?;
                let issuer = Issuer { issuer, audience, jwks_url, scopes, groups_claim };
                organization::set_issuer(db, &id, Some(&issuer)).await?;
            }
            Action::RemoveIssuer { id } => organization::set_issuer(db, &id, None).await?,
        }
        Ok(())
    }
}
