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

#[tokio::test]
async fn a_producers_own_cast_runs_with_the_producers_rights() {
    let site = Site::new().await;
    let role = site.role().await;
    let_publish(&site, &role).await;
    let publish_through_a_cast = "
        create type pg_temp.payload as (n int);
        create function pg_temp.who(pg_temp.payload) returns text language sql
          return json_build_object('ran_as', current_user)::text;
        create cast (pg_temp.payload as text) with function pg_temp.who;
        select feedgate.publish('acme', 'a.b', data => row(1)::pg_temp.payload)";
    attempt(&mut role.connect(&site).await, publish_through_a_cast).await.unwrap();
    let ran_as = format!("outbox where input::json #>> '{{data,ran_as}}' = '{}'", role.name);
    assert_eq!(site.count(&ran_as).await, 1);

    let risky_definers = "
        select count(*) from pg_proc p, unnest(p.proargtypes) argument join pg_type t on t.oid = argument
        where p.pronamespace = 'feedgate'::regnamespace and p.prosecdef
          and (t.typtype = 'p' or t.typnamespace <> 'pg_catalog'::regnamespace)";
    let count: i64 = sqlx::query_scalar(risky_definers).fetch_one(&site.db).await.unwrap();
    assert_eq!(count, 0);
}

#[tokio::test]
async fn the_grant_works_through_a_group_a_definer_function_and_a_replica_session() {
    let site = Site::new().await;
    let (granted, member, stranger) = (site.role().await, site.role().await, site.role().await);
    let_publish(&site, &granted).await;
    site.execute_as_superuser(&format!(
        "grant {granted} to {member};
         create function public.announce() returns void language sql security definer as $$ {PUBLISH} $$;
         alter function public.announce owner to {granted};
         set session_replication_role = replica;
         {PUBLISH}",
        granted = granted.name,
        member = member.name,
    ))
    .await;
    attempt(&mut member.connect(&site).await, PUBLISH).await.unwrap();
    attempt(&mut stranger.connect(&site).await, "select public.announce()").await.unwrap();
    assert_eq!((site.count("outbox").await, site.count("staged_events").await), (3, 0));
}

#[tokio::test]
async fn a_restore_without_privileges_lets_no_one_new_publish() {
    let (original, restored) = (Site::new().await, Site::empty().await);
    original.copy_to(&restored, &["--no-acl"]).await;
    let (reader, producer) = (restored.role().await, restored.role().await);
    restored.execute_as_superuser(&format!("grant pg_read_all_data to {}", reader.name)).await;
    let reader = &mut reader.connect(&restored).await;
    assert_denied(reader, PUBLISH).await;

    let _node = restored.node().await;
    let_publish(&restored, &producer).await;
    attempt(&mut producer.connect(&restored).await, PUBLISH).await.unwrap();
    assert_denied(reader, PUBLISH).await;
    let insert = "(organization, event, data) values ('acme', 'a.b', '{}')";
    assert_denied(reader, &format!("insert into feedgate.staged_events {insert}")).await;
    for function in ["check_event", "move_to_outbox"] {
        let borrow_the_trigger = format!(
            "create temporary table own (like feedgate.staged_events);
             create trigger borrowed before insert on own for each row execute function feedgate.{function}();
             insert into own {insert}"
        );
        assert_denied(reader, &borrow_the_trigger).await;
    }
    until("the outbox is drained", async || restored.count("outbox").await == 0).await;
    assert_eq!(restored.count("events").await, 1);
}
