//! Who may call `feedgate.publish`, and that calling it gives nothing more.

use sqlx::{AssertSqlSafe, PgConnection};

use crate::harness::*;

const PUBLISH: &str = "select feedgate.publish('acme', 'a.b')";

async fn attempt(connection: &mut PgConnection, statements: &str) -> Result<(), String> {
    let outcome = sqlx::raw_sql(AssertSqlSafe(statements)).execute(connection).await;
    outcome.map(drop).map_err(|error| error.to_string())
}

async fn assert_denied(connection: &mut PgConnection, statements: &str) {
    let error = attempt(connection, statements).await.expect_err(statements);
    assert!(error.contains("permission denied"), "{statements}: {error}");
}

/// The two statements of docs/events.md.
async fn let_publish(site: &Site, role: &Role) {
    site.execute(&format!("grant usage on schema feedgate to {}", role.name)).await;
    site.execute(&format!("grant execute on function feedgate.publish to {}", role.name)).await;
}

#[tokio::test]
async fn a_producer_needs_usage_and_execute_and_gets_nothing_else() {
    let site = Site::new().await;
    let role = site.role().await;
    let producer = &mut role.connect(&site).await;
    site.execute(&format!("grant usage on schema feedgate to {}", role.name)).await;
    assert_denied(producer, PUBLISH).await;

    let_publish(&site, &role).await;
    attempt(producer, PUBLISH).await.unwrap();
    assert_eq!(site.count("outbox").await, 1);
    for forbidden in
        ["select * from feedgate.outbox", "select * from feedgate.events", "select feedgate.head()"]
    {
        assert_denied(producer, forbidden).await;
    }
}
