//! `feedgate members`: adds, removes and lists the members of a group.

use serde::Deserialize;
use serde_json::json;

use super::gateway_client::{self, GatewayClient};
use crate::cli::output::print;
use crate::limits;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: gateway_client::Args,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add users to a group, and print how many were not yet members
    Add(Users),
    /// Remove users from a group, and print how many were members
    Remove(Users),
    /// Print a group's members, one id a line
    List { group: String },
}

#[derive(clap::Args)]
struct Users {
    group: String,
    #[arg(required = true)]
    users: Vec<String>,
}

pub async fn run(Args { action, connection }: Args) -> anyhow::Result<()> {
    let gateway = &mut GatewayClient::new(connection)?;
    match action {
        Action::Add(users) => change(gateway, "addMembers", users).await,
        Action::Remove(users) => change(gateway, "removeMembers", users).await,
        Action::List { group } => list(gateway, &group).await,
    }
}

async fn change(
    gateway: &mut GatewayClient,
    field: &str,
    Users { group, users }: Users,
) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Data {
        changed: usize,
    }

    let mutation = format!(
        "mutation($group: String!, $users: [String!]!) {{ changed: {field}(groupId: $group, userIds: $users) }}"
    );
    let mut total = 0;
    for users in users.chunks(limits::LIST_ENTRIES.max) {
        total += gateway
            .graphql::<Data>(&mutation, json!({ "group": group, "users": users }))
            .await?
            .changed;
    }
    print(total)
}

async fn list(gateway: &mut GatewayClient, group: &str) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Data {
        members: Page,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        user_ids: Vec<String>,
        next_cursor: Option<String>,
    }

    let query = "query($group: String!, $after: ID) {
      members(groupId: $group, first: 500, after: $after) { userIds nextCursor }
    }";
    let mut after = None;
    loop {
        let Data { members } =
            gateway.graphql(query, json!({ "group": group, "after": after })).await?;
        members.user_ids.iter().try_for_each(print)?;
        after = members.next_cursor;
        if after.is_none() {
            return Ok(());
        }
    }
}
