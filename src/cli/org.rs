use crate::auth::catalogue::BuiltIn;
use crate::auth::{Issuer, Scopes, organization};
use crate::config::DatabaseArgs;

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
        catalogue: Vec<BuiltIn>,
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

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let db = &mut crate::db::migrate(&self.database.connector()?).await?;
        match self.action {
            Action::Create { id, catalogue } => organization::create(db, &id, &catalogue).await?,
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
