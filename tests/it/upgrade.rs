//! Databases of earlier and later releases, and copies of one.

use reqwest::Method;
use sqlx::Connection;

use crate::harness::*;

/// The database in tests/fixtures/format-1, with the clocks set back to a minute after it was made.
struct Fixture {
    _server: Server,
    site: Site,
    facts: Value,
    clock: Vec<(&'static str, String)>,
}

impl Fixture {
    async fn load() -> Self {
        let facts: Value =
            serde_json::from_str(include_str!("../fixtures/format-1/facts.json")).unwrap();
        let offset = facts["madeAt"].as_i64().unwrap() + 60 - chrono::Utc::now().timestamp();
        let server = Server::start_with_clock(&[], offset).await;
        let site = Site::empty_on(&server.url()).await;
        site.execute_as_superuser("create role fixture_producer login").await;
        let dump = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/dump.sql");
        let options = ["-Xq", "--set=ON_ERROR_STOP=1", "--file", dump, &site.database_url];
        succeed(postgres_program("psql").args(options)).await;
        Self { _server: server, site, facts, clock: shifted_clock(offset) }
    }

    async fn node_with(&self, settings: &[(&str, &str)]) -> Node {
        let clock = self.clock.iter().map(|(name, value)| (*name, value.as_str()));
        self.site.node_with(&Vec::from_iter(clock.chain(settings.iter().copied()))).await
    }

    fn fact(&self, name: &str) -> String {
        text(&self.facts[name])
    }

    fn credentials(&self, name: &str) -> Credentials {
        let client = &self.facts[name];
        Credentials { id: text(&client["clientId"]), secret: text(&client["clientSecret"]) }
    }
}

#[tokio::test]
async fn an_application_function_that_is_bound_to_the_old_publish_keeps_working() {
    let fixture = Fixture::load().await;
    let site = &fixture.site;
    site.execute("create function public.announce() returns void language sql begin atomic select feedgate.publish('acme', 'a.bound'); end").await;
    let node = fixture.node_with(&[]).await;
    site.execute("select public.announce()").await;
    let is_definer = "select prosecdef from pg_proc where proname = 'publish_without_recipients'";
    assert!(!sqlx::query_scalar::<_, bool>(is_definer).fetch_one(&site.db).await.unwrap());
    let backend = node.anonymous().with_token(&fixture.fact("backendToken"));
    until("the event is in the log", async || {
        backend.replay(r#"types: "a.bound""#).await.len() == 1
    })
    .await;
}

#[tokio::test]
async fn a_database_made_by_0_1_0_opens_whole() {
    let fixture = Fixture::load().await;
    let site = &fixture.site;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    site.execute(&format!("update feedgate.webhooks set url = '{}'", receiver.url)).await;
    let node = fixture.node_with(&[]).await;
    let with_token = |name| node.anonymous().with_token(&fixture.fact(name));
    let (backend, ada) = (with_token("backendToken"), with_token("userToken"));

    // Events, and the outbox rows that were waiting.
    let stored: Vec<String> = serde_json::from_value(fixture.facts["envelopes"].clone()).unwrap();
    until("the outbox is drained", async || site.count("outbox").await == 0).await;
    let envelopes = backend.replay("").await;
    assert_eq!((&envelopes[..4], envelopes.len()), (&stored[..], 6));
    assert!(envelopes[4].contains(r#"{"n":1}"#) && envelopes[5].contains(r#"{"n":2}"#));

    // Credentials, limits, the catalogue and revocations.
    let partner = node.sign_in(&fixture.credentials("partner")).await;
    assert_eq!(partner.replay("").await, stored[..2]);
    let types =
        node.sign_in(&fixture.credentials("backend")).await.ask("{ eventTypes { name } }").await;
    assert!(column(&types, "name").contains(&"paid".to_owned()));
    assert_eq!(with_token("revokedUserToken").code("{ latestCursor }").await, "unauthenticated");

    // Both kinds of idempotency key.
    let keyed = json!({"event": "documentCreated", "idempotencyKey": "first"});
    assert_eq!(backend.publish_one(keyed).await, id_of(&stored[0]));
    let again =
        backend.request(Method::POST, "/api/v1/events/").header("idempotency-key", "request-1");
    let reply = Reply::of(again.body(fixture.fact("keyedRequest"))).await;
    assert_eq!(reply.text, fixture.fact("keyedReply"));
    assert!(reply.headers.contains_key("x-idempotent-replayed"));

    // A position, which had confirmed the first event.
    let mut socket = Socket::connect(&ada).await;
    socket.request("1", r#"subscribeGroupFeed(groupId: "g", consumer: "inbox")"#).await;
    assert_eq!([socket.envelope().await, socket.envelope().await], [&*stored[1], &*stored[3]]);

    assert_eq!(
        ada.ask("{ consumers { name cursor pending } }").await,
        json!([{"name": "inbox", "cursor": id_of(&stored[0]), "pending": 2}])
    );

    // A paused webhook, with its secret, its backlog and its dead letter.
    let webhook = fixture.fact("webhookId");
    let dead = backend.deliveries(&webhook, "EXHAUSTED", 1).await;
    assert_eq!(dead[0]["attempts"][0]["responseStatus"], 500);
    backend
        .ask(&format!(
            r#"mutation {{ updateWebhook(id: "{webhook}", input: {{active: true}}) {{ id }} }}"#
        ))
        .await;
    receiver.wait_for(1).await;
    backend.ask(&format!(r#"mutation {{ replayDeadLetters(webhookId: "{webhook}") }}"#)).await;
    let requests = receiver.wait_for(2).await;
    assert_eq!([&requests[0].body, &requests[1].body], [&stored[3], &stored[1]]);
    assert!(requests.iter().all(|request| request.is_signed_with(&fixture.fact("webhookSecret"))));

    // A producer's grant, a new revocation of an old token, and the retention that no one has set.
    let producer = &mut Role { name: "fixture_producer".into() }.connect(site).await;
    sqlx::query("select feedgate.publish('acme', 'a.b', data => '{}'::jsonb)")
        .execute(producer)
        .await
        .unwrap();
    backend.ask(r#"mutation { revokeUserTokens(userId: "ada") }"#).await;
    assert_eq!(ada.code("{ latestCursor }").await, "unauthenticated");
    assert!(site.run(&["status"]).await.contains("Retention:       365d"));
}

#[tokio::test]
async fn neither_a_command_that_only_reads_nor_a_node_with_the_wrong_key_migrates() {
    let fixture = Fixture::load().await;
    let empty = Site::empty().await;
    for command in [&["status"][..], &["client", "list"]] {
        for site in [&fixture.site, &empty] {
            assert!(site.complaint(command).await.contains("feedgate migrate"));
        }
    }
    let wrong_key = ["serve", "--listen", "127.0.0.1:0", "--master-key", &"x".repeat(32)];
    assert!(fixture.site.complaint(&wrong_key).await.contains("FEEDGATE_MASTER_KEY"));
    assert_eq!(fixture.site.count("_migrations").await, 4);
    let schema = "select to_regnamespace('feedgate') is null";
    assert!(sqlx::query_scalar::<_, bool>(schema).fetch_one(&empty.db).await.unwrap());

    let current = Site::new().await;
    current.set("default_transaction_read_only = on").await;
    assert!(current.run(&["status"]).await.contains("Log head"));
}

#[tokio::test]
async fn a_migration_that_has_to_wait_holds_up_no_producer_and_probes_are_answered() {
    let fixture = Fixture::load().await;
    let publish = || sqlx::query("select feedgate.publish('acme', 'a.b')");
    let mut slow = sqlx::PgConnection::connect(&fixture.site.database_url).await.unwrap();
    let mut slow = slow.begin().await.unwrap();
    publish().execute(&mut *slow).await.unwrap();

    let address = format!("127.0.0.1:{}", free_port());
    let caller = Caller::new(address.parse().unwrap());
    let while_waiting = async {
        let probe = || Reply::try_of(caller.request(Method::GET, "/healthz"));
        let alive = eventually("the node listens", async || probe().await.ok()).await;
        assert_eq!((alive.status, caller.get("/readyz").await.status), (200, 503));
        assert_eq!(caller.code("{ __typename }").await, "unavailable");
        let waiting = "select count(*) > 0 from pg_locks where not granted";
        until("the migration waits for its lock", async || {
            sqlx::query_scalar(waiting).fetch_one(&fixture.site.db).await.unwrap()
        })
        .await;
        let producer = tokio::time::timeout(DEADLINE, publish().execute(&fixture.site.db));
        producer.await.expect("the migration lets the producer through").unwrap();
        assert_eq!(fixture.site.count("_migrations").await, 4);
        slow.commit().await.unwrap();
    };
    let settings = [("FEEDGATE_LISTEN", address.as_str())];
    let (node, ()) = tokio::join!(fixture.node_with(&settings), while_waiting);
    assert!(node.is_ready().await);
}

#[tokio::test]
async fn a_release_serves_a_later_releases_database_until_that_shuts_it_out() {
    let site = Site::new().await;
    site.execute(
        "insert into feedgate._migrations values (9999, 'later', now(), true, '', 0);
         alter table feedgate.clients add column later text",
    )
    .await;
    let node = site.node().await;
    site.admin(&node).await.publish(event("g")).await;

    site.execute(
        "update feedgate.compatibility set oldest_schema_version = 9999, oldest_release = '7.0.0'",
    )
    .await;
    until("the running node is not ready", async || !node.is_ready().await).await;
    for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["status"]] {
        assert!(site.complaint(command).await.contains("needs Feedgate 7.0.0 or later"));
    }
}

#[tokio::test]
async fn a_node_with_sending_off_serves_a_copy_and_leaves_its_webhooks_waiting() {
    let (site, _node, admin) = start_with(&[("FEEDGATE_SEND_WEBHOOKS", "false")]).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    admin.webhook(&receiver.url, "").await;
    let ids = admin.publish(event("g")).await;
    until("the event has waited for a second", async || {
        admin.ask("{ webhooks { lagSeconds } }").await[0]["lagSeconds"].as_i64() > Some(0)
    })
    .await;
    assert_eq!((receiver.ids().len(), site.count("leases").await), (0, 0));

    let _sender = site.node().await;
    assert_eq!(receiver.wait_for(1).await[0].id(), ids[0]);
}
