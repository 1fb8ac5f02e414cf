//! `feedgate token`: prints a backend token or a user token.

use std::time::Duration;

use anyhow::ensure;
use serde::Deserialize;
use serde_json::json;

use super::gateway_client::{self, GatewayClient};
use crate::cli::output::print;

const ISSUE_USER_TOKEN: &str = "\
    mutation($user: String!, $groups: [String!], $scopes: [String!], $ttl: Int) {
      issued: issueUserToken(userId: $user, groups: $groups, scopes: $scopes, ttlSeconds: $ttl) {
        accessToken
      }
    }";

#[derive(clap::Args)]
pub struct Args {
    /// Issue a read-only token for this user (needs the scope tokens:issue)
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// The groups whose feeds that user may read [default: the stored members decide]
    #[arg(long, value_name = "ID,...", value_delimiter = ',', requires = "user")]
    groups: Option<Vec<String>>,
    /// How long that user's token lasts, up to 24h
    #[arg(long, value_name = "DURATION", default_value = "1h", requires = "user")]
    #[arg(value_parser = humantime::parse_duration)]
    ttl: Duration,
    /// Limit the token to these scopes, separated by spaces
    #[arg(long, alias = "scopes", value_name = "SCOPES")]
    scope: Option<String>,
    #[command(flatten)]
    connection: gateway_client::Args,
}

pub async fn run(Args { user, groups, ttl, scope, connection }: Args) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Data {
        issued: Issued,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Issued {
        access_token: String,
    }

    // Client credentials are preferred, because FEEDGATE_TOKEN may hold a token that this command printed
    // earlier.
    let mut gateway = GatewayClient::new(connection.preferring_client())?;
    let scope = scope.as_deref();
    let token = if let Some(user) = user {
        let scopes = scope.map(|scope| Vec::from_iter(scope.split_whitespace()));
        let input =
            json!({ "user": user, "groups": groups, "scopes": scopes, "ttl": ttl.as_secs() });
        gateway.graphql::<Data>(ISSUE_USER_TOKEN, input).await?.issued.access_token
    } else {
        ensure!(
            gateway.can_renew_token(),
            "a client's token needs FEEDGATE_CLIENT_ID and FEEDGATE_CLIENT_SECRET"
        );
        let attempt = async |gateway: &mut GatewayClient| gateway.token(scope).await;
        gateway.retrying(attempt, |notice| eprintln!("{notice}")).await?
    };
    print(token)
}
