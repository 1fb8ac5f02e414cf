//! Stored members, and the promise that an access change applies to every event published after it.

use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection};

use crate::harness::*;

fn for_user(user: &str) -> Value {
    json!({"event": "a.b", "userId": user})
}

async fn error_of(connection: &mut PgConnection, statement: &'static str) -> String {
    sqlx::raw_sql(statement).execute(connection).await.expect_err(statement).to_string()
}

#[tokio::test]
async fn members_are_added_removed_and_listed_through_graphql_rest_and_sql() {
    let (site, node, admin) = start().await;
    assert_eq!(admin.change_members("addMembers", "g", &["bob", "ada", "ada"]).await, 2);
    let change = json!({"group_id": "g", "user_ids": ["ada", "cy", "dan"]});
    assert_eq!(admin.post("/api/v1/members/add", change).await.json, json!({"changed": 2}));
    assert_eq!(admin.change_members("removeMembers", "g", &["dan", "nobody"]).await, 1);
    site.execute("select feedgate.add_member('acme', 'g', 'Zoe'), feedgate.remove_member('acme', 'g', 'bob')").await;
    site.execute("begin; select feedgate.add_member('acme', 'g', 'never'); rollback").await;

    let first = admin.ask(r#"{ members(groupId: "g", first: 2) { userIds nextCursor } }"#).await;
    assert_eq!(first, json!({"userIds": ["Zoe", "ada"], "nextCursor": "ada"}));
    let rest = admin.get("/api/v1/members/?group_id=g&after=ada").await.json;
    assert_eq!(rest, json!({"user_ids": ["cy"], "next_cursor": null}));
    assert_eq!(site.count("staged_members").await, 0);

    for (arguments, groups) in
        [("", json!(["g"])), ("groups: []", json!([])), (r#"groups: ["h"]"#, json!(["h"]))]
    {
        assert_eq!(
            admin.user("ada", arguments).await.ask("{ viewer { groups } }").await["groups"],
            groups
        );
    }
    let limited = node.sign_in(&site.client("acme", ALL_SCOPES, &["--groups", "h"]).await).await;
    assert_eq!(
        limited.code(r#"mutation { addMembers(groupId: "g", userIds: ["eve"]) }"#).await,
        "insufficient_scope"
    );
    admin.publish(event("g")).await;
    assert_eq!(limited.user("ada", "").await.replay("").await, [""; 0]);
}

#[tokio::test]
async fn bad_ids_and_too_many_groups_are_refused() {
    let (site, _node, admin) = start().await;
    let db = &mut *site.db.acquire().await.unwrap();
    for (statement, cause) in [
        ("select feedgate.add_member('nobody', 'g', 'ada')", "organization: does not exist"),
        ("select feedgate.add_member('acme', '', 'ada')", "group_id: must have"),
        ("select feedgate.remove_member('acme', 'g', null)", "user_id: must have"),
    ] {
        assert!(error_of(db, statement).await.contains(cause), "{statement}");
    }
    site.execute(
        "select feedgate.add_member('acme', 'g' || n, 'ada') from generate_series(1, 1000) n",
    )
    .await;
    assert_eq!(
        admin.code(r#"mutation { addMembers(groupId: "more", userIds: ["bob", "ada"]) }"#).await,
        "too_large"
    );
    assert_eq!(site.count("members").await, 1000);

    let mut socket = Socket::subscribed(&admin.user("ada", "").await, "subscribeEvents").await;
    let ids = admin.publish(event("g1000")).await;
    assert_eq!(socket.ids(1).await, ids);
}

#[tokio::test]
async fn each_sql_function_needs_its_own_grant_even_after_a_restore_without_privileges() {
    let (original, site) = (Site::new().await, Site::empty().await);
    original.copy_to(&site, &["--no-acl"]).await;
    site.run(&["migrate"]).await;
    let role = site.role().await;
    site.execute_as_superuser(&format!("grant pg_read_all_data to {}", role.name)).await;
    let db = &mut role.connect(&site).await;
    let add = "select feedgate.add_member('acme', 'g', 'ada')";
    for statement in
        [add, "insert into feedgate.staged_members values ('acme', 'g', '{ada}', true)"]
    {
        assert!(error_of(db, statement).await.contains("permission denied"), "{statement}");
    }
    site.execute(&format!("grant execute on function feedgate.add_member to {}", role.name)).await;
    sqlx::raw_sql(add).execute(&mut *db).await.unwrap();
    assert!(
        error_of(db, "select feedgate.remove_member('acme', 'g', 'ada')")
            .await
            .contains("permission denied")
    );
    assert_eq!(site.count("members").await, 1);
}

#[tokio::test]
async fn an_open_subscription_gains_and_loses_groups_and_only_the_groups_own_feed_ends() {
    let (_site, node, admin) = start().await;
    let ada = admin.user("ada", "").await;
    let mut socket = Socket::subscribed(&ada, "subscribeEvents").await;
    admin.publish(event("g")).await;
    admin.change_members("addMembers", "g", &["ada"]).await;
    let welcome = admin.publish(event("g")).await;
    assert_eq!(socket.ids(1).await, welcome);
    assert_eq!(ada.replay("").await.len(), 2);

    let of_group = r#"subscribeGroupFeed(groupId: "g")"#;
    socket.subscribe("2", of_group).await;
    let mut stream = EventStream::open(&ada, of_group, None).await;
    admin.change_members("removeMembers", "g", &["ada"]).await;
    let error = socket.message().await;
    assert_eq!(
        (&error["id"], &error["payload"][0]["extensions"]["code"]),
        (&json!("2"), &json!("not_found"))
    );
    assert_eq!(stream.response().await["errors"][0]["extensions"]["code"], "not_found");
    let ids = admin.publish(json!([event("g"), for_user("ada")])).await;
    assert_eq!(socket.ids(1).await, ids[1..]);

    assert_eq!(node.metric("memberships").await, 1.0);
    drop((socket, stream));
    until("the node holds no one's groups", async || node.metric("memberships").await == 0.0).await;
}

#[tokio::test]
async fn a_change_of_members_applies_to_the_next_event_on_every_node_and_from_one_transaction() {
    let (site, _node, admin) = start().await;
    let other = site.node().await;
    let ada = admin.user("ada", "").await.on(&other);
    let mut sockets = [
        Socket::subscribed(&ada, "subscribeEvents").await,
        Socket::subscribed(&ada.at(admin.address), "subscribeEvents").await,
    ];
    for round in 0..40 {
        let publisher = if round % 2 == 0 { admin.on(&other) } else { admin.clone() };
        if round % 4 < 2 {
            admin.change_members("addMembers", "g", &["ada"]).await;
            publisher.publish(json!({"event": "a.welcome", "groupId": "g"})).await;
        } else {
            site.execute("select feedgate.publish('acme', 'a.welcome', group_id => 'g'), feedgate.add_member('acme', 'g', 'ada')").await;
        }
        for socket in &mut sockets {
            assert!(socket.envelope().await.contains("a.welcome"), "round {round}");
        }
        if round % 4 < 2 {
            admin.change_members("removeMembers", "g", &["ada"]).await;
            publisher
                .publish(json!([{"event": "a.secret", "groupId": "g"}, for_user("ada")]))
                .await;
        } else {
            site.execute(
                "select feedgate.publish('acme', 'a.secret', group_id => 'g'), feedgate.remove_member('acme', 'g', 'ada'),
                        feedgate.publish('acme', 'a.b', user_id => 'ada')",
            )
            .await;
        }
        for socket in &mut sockets {
            assert!(socket.envelope().await.contains("a.b"), "round {round}");
        }
    }
}

/// The node's refresh of its access cache is held up by a lock, while the event is already in the log.
#[tokio::test]
async fn no_channel_sends_an_event_before_the_node_has_the_changes_that_came_before_it() {
    let (site, node, admin) = start().await;
    let narrowed = site.client("acme", ALL_SCOPES, &[]).await;
    let narrowed_caller = node.sign_in(&narrowed).await;
    let suspended = site.client("acme", ALL_SCOPES, &[]).await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    narrowed_caller.webhook(&receiver.url, "").await;
    admin.change_members("addMembers", "g", &["removed"]).await;
    let removed = admin.user("removed", "").await;
    let revoked = admin.user("revoked", r#"groups: ["g"]"#).await;
    let callers = [removed, narrowed_caller, revoked, node.sign_in(&suspended).await];
    let mut sockets = Vec::new();
    for caller in &callers {
        sockets.push(Socket::subscribed(caller, "subscribeEvents").await);
    }

    let mut lock = site.db.begin().await.unwrap();
    sqlx::query("lock table feedgate.event_types").execute(&mut *lock).await.unwrap();
    site.execute(&format!(
        "update feedgate.organizations set user_rate_limit = 'none';
         select feedgate.remove_member('acme', 'g', 'removed');
         update feedgate.clients set scopes = '{{a:read}}' where id = '{}';
         update feedgate.clients set suspended = true where id = '{}';
         insert into feedgate.revocations select 'acme', 'revoked', position + 1, now() from feedgate.journal_head",
        narrowed.id, suspended.id
    ))
    .await;
    let secret = admin
        .publish_one(json!({"event": "secret.plan", "groupId": "g", "data": {"text": "SECRET"}}))
        .await;
    let queries = [
        "{ replayEvents { events { data } } }".to_owned(),
        format!(r#"{{ event(id: "{secret}") {{ data }} }}"#),
    ];
    let reads = callers
        .iter()
        .flat_map(|caller| queries.iter().map(|query| caller.graphql(query, Value::Null)));
    let unlock = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        lock.rollback().await.unwrap();
    };
    let (replies, ()) = tokio::join!(futures::future::join_all(reads), unlock);
    for reply in replies {
        assert!(
            ["ok", "unauthenticated", "partner_suspended"].contains(&reply.code()),
            "{}",
            reply.text
        );
        assert!(!reply.text.contains("SECRET"), "{}", reply.text);
    }

    let allowed = admin.publish(for_user("removed")).await;
    for socket in &mut sockets[..2] {
        assert_eq!(socket.ids(1).await, allowed);
    }
    for socket in &mut sockets[2..] {
        assert_eq!(socket.close_code().await, 4403);
    }
    assert_eq!(receiver.wait_for(1).await[0].id(), allowed[0]);
}

#[tokio::test]
async fn one_transaction_with_thousands_of_members_is_one_change_and_reaches_open_sockets() {
    let (site, _node, admin) = start().await;
    let mut socket =
        Socket::subscribed(&admin.user("user-1500", "").await, "subscribeEvents").await;
    site.execute(
        "select feedgate.add_member('acme', 'g', 'user-' || n) from generate_series(1, 2000) n;
         select feedgate.publish('acme', 'a.welcome', group_id => 'g')",
    )
    .await;
    assert!(socket.envelope().await.contains("a.welcome"));
    assert_eq!(site.count("journal where kind = 'member'").await, 1);

    site.run(&["org", "delete", "acme", "--yes"]).await;
    assert_eq!(site.count("members").await, 0);
}

#[tokio::test]
async fn a_removal_from_sql_fails_if_its_snapshot_cannot_see_the_member() {
    let (site, _node, admin) = start().await;
    let mut db = PgConnection::connect(&site.database_url).await.unwrap();
    db.execute("begin isolation level repeatable read; select 1").await.unwrap();
    admin.change_members("addMembers", "g", &["ada"]).await;

    let error = db.execute("select feedgate.remove_member('acme', 'g', 'ada'); commit").await;
    assert_eq!(error.unwrap_err().as_database_error().unwrap().code().unwrap(), "40001");
}

#[tokio::test]
async fn a_call_from_sql_that_changes_nothing_still_holds_back_the_opposite_change() {
    let (site, _node, admin) = start().await;
    let mut db = PgConnection::connect(&site.database_url).await.unwrap();
    for (same, opposite) in [("remove_member", "addMembers"), ("add_member", "removeMembers")] {
        let call = format!("begin; select feedgate.{same}('acme', 'g', 'ada')");
        db.execute(sqlx::AssertSqlSafe(call)).await.unwrap();
        let commit_once_it_waits = async {
            let waiting = "select exists (select from pg_locks where pg_backend_pid() = any(pg_blocking_pids(pid)))";
            until("the opposite change waits", async || {
                sqlx::query_scalar(waiting).fetch_one(&mut db).await.unwrap()
            })
            .await;
            db.execute("commit").await.unwrap();
        };
        let (changed, ()) =
            tokio::join!(admin.change_members(opposite, "g", &["ada"]), commit_once_it_waits);
        assert_eq!(changed, 1);
    }
}
