//! Large deletions go in small batches, keep their progress, and hold up no one.

use crate::harness::*;

const OLD_PARTITION: &str = "partitions where name like 'events_0_%'";
/// A batch grows until it takes 150 ms, which at 10,000 rows a second is this many.
const LARGEST_BATCH: i64 = 1500;

/// Makes each deleted row of a table take a set time, as in a far larger table.
/// The size of every statement's deletion is noted in `public.deletions`.
async fn watch_deletions(site: &Site, table: &str, rows_per_second: u32) {
    site.execute(&format!(
        "create table public.deletions (rows bigint);
         create function public.note_deletion() returns trigger language plpgsql as $$ begin
           insert into public.deletions select count(*) from gone;
           perform pg_sleep((select count(*) from gone) / {rows_per_second}.0);
           return null;
         end $$;
         create trigger note_deletion after delete on feedgate.{table} referencing old table as gone
           for each statement execute function public.note_deletion()"
    ))
    .await;
}

async fn largest_deletion(site: &Site) -> i64 {
    sqlx::query_scalar("select max(rows) from public.deletions").fetch_one(&site.db).await.unwrap()
}

fn last_success(job: &str) -> String {
    format!(r#"maintenance_last_success_timestamp_seconds{{task="{job}"}}"#)
}

#[tokio::test]
async fn a_partition_too_large_for_one_statement_is_marked_in_batches_and_dropped() {
    let site = Site::new().await;
    site.add_old_partition(500_000).await;
    site.set("statement_timeout = '500ms'").await;
    let node = site.node().await;
    until("some events are marked", async || site.count("watermarks").await > 0).await;
    node.kill().await;
    until("its backends have ended", async || site.node_connections().await == 0).await;
    // A node that started over would put a watermark on this feed.
    site.execute("update feedgate.events set user_feed = -5 where id = (select id from feedgate.events order by id limit 1)").await;
    let node = site.node().await;
    until("the partition is gone", async || site.count(OLD_PARTITION).await == 0).await;
    assert_eq!(site.count("watermarks").await, 101);
    until("the success is exported", async || {
        node.metric(&last_success("drop_partitions")).await > 0.0
    })
    .await;
}

#[tokio::test]
async fn a_backup_delays_only_the_dropping_of_a_partition_and_is_named() {
    let site = Site::new().await;
    site.add_old_partition(10).await;
    // This is what pg_dump does for as long as it runs.
    let mut backup = site.db.begin().await.unwrap();
    let begin_dump = "set transaction isolation level repeatable read; set local application_name = 'pg_dump';
                      lock table feedgate.events in access share mode; select count(*) from feedgate.events";
    sqlx::raw_sql(begin_dump).execute(&mut *backup).await.unwrap();

    // At 39 days the partition is due, and its rows are not yet old enough to be deleted one by one.
    let settings = [("FEEDGATE_RETENTION", "38d")];
    let nodes = [site.node_with(&settings).await, site.node_with(&settings).await];
    until("it is logged", async || nodes.iter().any(|node| node.log().contains("(pg_dump)"))).await;
    let status = eventually("the backup is named", async || {
        Some(site.run(&["status"]).await).filter(|status| status.contains("(pg_dump)"))
    })
    .await;
    assert!(
        status.contains("1 failing") && status.contains("Oldest event:    40 days"),
        "{status}"
    );
    assert!(nodes[0].metric("oldest_event_age_seconds").await >= 40.0 * 86400.0);
    assert_eq!(nodes[0].metric(&last_success("drop_partitions")).await, 0.0);
    until("the other jobs have run", async || {
        site.count("maintenance_jobs where succeeded_at is null").await == 1
    })
    .await;

    // An event from beyond the last partition makes the writer add one.
    site.execute("select setval('feedgate.last_tick', feedgate.clock_tick() + (20 * 86400000::bigint << 12))").await;
    site.admin(&nodes[0]).await.publish(event("g")).await;

    backup.commit().await.unwrap();
    until("the partition is gone", async || site.count(OLD_PARTITION).await == 0).await;
}

#[tokio::test]
async fn a_partition_that_was_left_half_detached_is_dropped() {
    let site = Site::new().await;
    site.add_old_partition(10).await;
    let name = format!("select name from feedgate.{OLD_PARTITION}");
    let name: String =
        sqlx::query_scalar(sqlx::AssertSqlSafe(name)).fetch_one(&site.db).await.unwrap();
    let mut reader = site.db.begin().await.unwrap();
    sqlx::query("select count(*) from feedgate.events").execute(&mut *reader).await.unwrap();
    let detach =
        format!("alter table feedgate.events detach partition feedgate.{name} concurrently");
    let mut psql = postgres_program("psql");
    psql.args(["-X", "-c", "set lock_timeout = 100", "-c", &detach, &site.database_url]);
    psql.output().await.unwrap();
    reader.commit().await.unwrap();
    assert_eq!(site.count("partitions where detaching").await, 1);

    let _node = site.node().await;
    until("the partition is gone", async || site.count(OLD_PARTITION).await == 0).await;
}

#[tokio::test]
async fn a_sweep_shrinks_its_batches_to_fit_the_statement_timeout() {
    let site = Site::new().await;
    site.execute(
        "insert into feedgate.event_keys
         select gen_random_uuid(), feedgate.cursor_at(now() - interval '2 days' + n * interval '1 ms')
         from generate_series(1, 1500) n",
    )
    .await;
    watch_deletions(&site, "event_keys", 400).await;
    site.set("statement_timeout = '2s'").await;
    let _node = site.node().await;
    until("the keys are gone", async || site.count("event_keys").await == 0).await;
    assert!(largest_deletion(&site).await < 1000);
}

#[tokio::test]
async fn a_job_that_cannot_get_its_lock_fails_alone() {
    let site = Site::new().await;
    site.execute("insert into feedgate.rate_windows values (gen_random_uuid(), 1, now(), 1)").await;
    let mut lock = site.db.begin().await.unwrap();
    sqlx::query("lock table feedgate.positions").execute(&mut *lock).await.unwrap();
    let _node = site.node().await;
    until("a later job has run", async || site.count("rate_windows").await == 0).await;
    assert_eq!(
        site.count("maintenance_jobs where error is not null and name = 'positions'").await,
        1
    );

    lock.rollback().await.unwrap();
    until("the job has recovered", async || {
        site.count("maintenance_jobs where error is not null or succeeded_at is null").await == 0
    })
    .await;
}

async fn publish_for_user(admin: &Caller, user: &str, thousands: usize) {
    for _ in 0..thousands {
        admin.publish(Value::Array(vec![json!({"event": "a.b", "userId": user}); 1000])).await;
    }
}

#[tokio::test]
async fn an_erasure_goes_in_batches_and_counts_them_all() {
    let (site, _node, admin) = start().await;
    publish_for_user(&admin, "ada", 6).await;
    publish_for_user(&admin, "bob", 1).await;
    watch_deletions(&site, "events", 10_000).await;
    assert_eq!(admin.ask(r#"mutation { eraseEvents(userId: "ada") }"#).await, 6000);
    assert!(largest_deletion(&site).await <= LARGEST_BATCH);
    assert_eq!((site.count("events").await, site.count("erasures").await), (1000, 0));
}

#[tokio::test]
async fn an_erasure_whose_node_dies_is_finished_by_another() {
    let (site, node, admin) = start().await;
    publish_for_user(&admin, "someone-erased", 20).await;
    watch_deletions(&site, "events", 10_000).await;
    tokio::select! {
        _ = admin.ask(r#"mutation { eraseEvents(userId: "someone-erased") }"#) => panic!("it ended too soon"),
        () = until("the erasure is under way", async || site.count("events").await < 20_000) => {}
    }
    node.kill().await;
    assert!(site.count("events").await > 0);

    let _node = site.node().await;
    until("no trace is left", async || site.tables_holding("someone-erased").await.is_empty())
        .await;
}

#[tokio::test]
async fn a_webhook_with_many_dead_letters_replays_and_is_deleted_in_batches() {
    let (site, _node, admin) = start_with(&[("FEEDGATE_SEND_WEBHOOKS", "false")]).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let webhook = admin.webhook(&receiver.url, "").await;
    site.execute(&format!(
        "insert into feedgate.deliveries (id, webhook_id, event_id, status, attempt_count, event_type, attempts)
         select id, '{webhook}', id, 'exhausted', 1, 'a.b', '[]'
         from generate_series(1, 5000) n, feedgate.cursor_at(now() - n * interval '1 ms') id"
    ))
    .await;
    assert_eq!(
        admin.ask(&format!(r#"mutation {{ replayDeadLetters(webhookId: "{webhook}") }}"#)).await,
        5000
    );

    watch_deletions(&site, "deliveries", 10_000).await;
    admin.ask(&format!(r#"mutation {{ deleteWebhook(id: "{webhook}") }}"#)).await;
    assert_eq!(admin.ask("{ deliveries { deliveries { id } } }").await["deliveries"], json!([]));
    until("the deliveries are gone", async || {
        site.count("deliveries").await + site.count("deleted_webhooks").await == 0
    })
    .await;
    assert!(largest_deletion(&site).await <= LARGEST_BATCH);
}

#[tokio::test]
async fn an_erasure_under_an_idempotency_key_may_outlast_the_timeout_on_idle_transactions() {
    let (site, _node, admin) = start().await;
    publish_for_user(&admin, "ada", 11).await;
    watch_deletions(&site, "events", 500).await;
    let request = admin.request(reqwest::Method::POST, "/graphql").header("idempotency-key", "k");
    let reply =
        Reply::of(request.json(&json!({"query": r#"mutation { eraseEvents(userId: "ada") }"#})))
            .await;
    assert_eq!(reply.json, json!({"data": {"eraseEvents": 11_000}}));
}
