//! A node starts under the roles and settings that real installations have.

use crate::harness::*;

/// The block of shell commands that follows "In production" in the README.
fn production_commands() -> &'static str {
    let readme = include_str!("../../README.md");
    let (_, rest) = readme.split_once("In production").unwrap();
    let (_, rest) = rest.split_once("```sh\n").unwrap();
    rest.split_once("```").unwrap().0
}

/// Publishes an event, and waits until a webhook has it and its delivery is on record.
async fn assert_works(admin: &Caller) {
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let webhook = admin.webhook(&receiver.url, "").await;
    let ids = admin.publish(event("g")).await;
    assert_eq!(column(&admin.deliveries(&webhook, "DELIVERED", 1).await, "eventId"), ids);
    admin.ask(&format!(r#"mutation {{ pingWebhook(id: "{webhook}") {{ status }} }}"#)).await;
    admin.ask("{ clients { envelope } webhooks { retryPolicy } }").await;
}

#[tokio::test]
async fn the_readmes_production_commands_start_a_node() {
    let site = Site::empty().await;
    // Two things differ from the README: the binary is built already, and the database is this test's.
    let script = production_commands()
        .replace("cargo install --locked --path .\n", "")
        .replace("postgres://feedgate@db/app", &site.database_url)
        .replace("feedgate serve", "exec feedgate serve");
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_feedgate")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut shell = tokio::process::Command::new("bash");
    shell.args(["-e", "-c", &script]).env_clear().env("PATH", path).kill_on_drop(true);
    let node = Node::start(shell, &[]).await;

    let printed: Value = serde_json::from_str(&node.printed[0]).unwrap();
    let client =
        Credentials { id: text(&printed["clientId"]), secret: text(&printed["clientSecret"]) };
    let backend = node.sign_in(&client).await;
    let ids = backend.publish(event("g")).await;
    assert_eq!(backend.replay_ids("").await, ids);
}

#[tokio::test]
async fn nothing_depends_on_the_search_path() {
    for search_path in ["''", "feedgate", "public"] {
        let site = Site::empty().await;
        site.set(&format!("search_path = {search_path}")).await;
        site.run(&["org", "create", "acme", "--catalogue", "documents"]).await;
        let node = site.node().await;
        assert_works(&site.admin(&node).await).await;
    }
}

#[tokio::test]
async fn a_role_that_owns_only_the_schema_can_migrate_and_serve() {
    let site = Site::empty().await;
    let role = site.role().await;
    site.execute_as_superuser(&format!("create schema feedgate authorization {}", role.name)).await;
    let url = role.url(&site);
    site.run(&["org", "create", "acme", "--catalogue", "documents", "--database-url", &url]).await;
    let node = site.node_with(&[("DATABASE_URL", &url)]).await;
    let client = site.client("acme", ALL_SCOPES, &["--database-url", &url]).await;
    assert_works(&node.sign_in(&client).await).await;
}

#[tokio::test]
async fn a_variable_that_is_empty_counts_as_unset() {
    let empty = [
        "FEEDGATE_METRICS_LISTEN",
        "FEEDGATE_RETENTION",
        "FEEDGATE_WEBHOOK_CA_FILE",
        "FEEDGATE_DIRECT_DATABASE_URL",
        "FEEDGATE_DATABASE_CONNECTIONS",
        "FEEDGATE_SEND_WEBHOOKS",
        "FEEDGATE_SHUTDOWN_DELAY",
        "FEEDGATE_LOG",
        "PGSSLMODE",
        "PGSSLROOTCERT",
    ];
    let (_site, node, admin) = start_with(&empty.map(|name| (name, ""))).await;
    assert_works(&admin).await;
    assert!(node.log().contains("listening"));
}
