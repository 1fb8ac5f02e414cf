//! One event for several users and groups.

use crate::harness::*;

#[tokio::test]
async fn each_recipient_gets_the_same_bytes_once_live_and_from_history() {
    let (site, _node, admin) = start().await;
    let other_node = site.node().await;
    let origin = admin.cursor().await;
    let ada = admin.user("ada", r#"groups: ["legal", "sales"]"#).await.on(&other_node);
    let bob = admin.user("bob", "").await;
    let stranger = admin.user("eve", r#"groups: ["other"]"#).await;
    let mut live = [
        Socket::subscribed(&ada, "subscribeEvents").await,
        Socket::subscribed(&ada, r#"subscribeGroupFeed(groupId: "legal")"#).await,
        Socket::subscribed(&bob, "subscribeUserFeed").await,
    ];
    let mut wrapper = Socket::connect(&bob).await;
    wrapper.start("1", "subscription { feed: subscribeUserFeed { userId } }").await;
    wrapper.settle().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    admin.webhook(&receiver.url, r#"groups: ["legal"]"#).await;

    let to_all = json!({"event": "a.b", "userId": "ada", "groupId": "sales", "toUsers": ["ada", "bob", "bob"], "toGroups": ["legal", "sales"]});
    admin.publish(to_all.clone()).await;
    assert_eq!(admin.post("/api/v1/events/", to_all).await.status, 201);
    site.execute(
        "select feedgate.publish('acme', 'a.b', to_users => '{bob}', to_groups => '{legal}')",
    )
    .await;
    let requests = receiver.wait_for(3).await;
    let envelopes = admin.replay("").await;
    assert!(
        envelopes.iter().all(|envelope| !envelope.contains("bob") && !envelope.contains("legal"))
    );
    assert_eq!(Vec::from_iter(requests.into_iter().map(|request| request.body)), envelopes);
    for socket in &mut live {
        assert_eq!(
            [socket.envelope().await, socket.envelope().await, socket.envelope().await],
            *envelopes
        );
    }
    assert_eq!(wrapper.event().await, json!({"userId": "bob"}));

    for (caller, arguments) in
        [(&ada, ""), (&ada, r#"groupId: "legal""#), (&bob, ""), (&admin, r#"userId: "bob""#)]
    {
        assert_eq!(caller.replay(arguments).await, envelopes, "{arguments}");
    }
    let new_node = site.node().await;
    let mut late = Socket::connect(&bob.on(&new_node)).await;
    late.request("1", &format!(r#"subscribeUserFeed(since: "{origin}")"#)).await;
    assert_eq!(late.envelope().await, envelopes[0]);
    assert_eq!(stranger.replay("").await, [""; 0]);
}

#[tokio::test]
async fn pages_of_own_and_further_events_skip_and_repeat_nothing_in_either_direction() {
    let (_site, _node, admin) = start().await;
    let mut rng = fastrand::Rng::with_seed(1);
    let crowd = Vec::from_iter((0..999).map(|n| format!("someone-{n}")).chain(["ada".into()]));
    let mut wanted = Vec::new();
    for _ in 0..60 {
        let (fields, is_for_ada) = match rng.u8(..6) {
            0 => (json!({"userId": "ada"}), true),
            1 => (json!({"toUsers": crowd}), true),
            2 => (json!({"toGroups": ["g"], "toUsers": ["ada"], "groupId": "g"}), true),
            3 => (json!({"toGroups": ["h"]}), true),
            4 => (json!({"userId": "ada", "feeds": [], "toUsers": ["bob"]}), false),
            _ => (json!({"toUsers": ["bob"]}), false),
        };
        let mut event = fields;
        event["event"] = json!("a.b");
        let id = admin.publish_one(event).await;
        wanted.extend(is_for_ada.then_some(id));
    }
    let ada = admin.user("ada", r#"groups: ["g", "h"]"#).await;
    for (argument, mut cursor) in
        [("since", Value::Null), ("before", json!("7fffffff-ffff-7fff-8000-000000000000"))]
    {
        let mut found = Vec::new();
        for _ in 0..40 {
            let mut page = ada.ask(&format!("{{ replayEvents({argument}: {cursor}, limit: 3) {{ events {{ eventId }} nextCursor }} }}")).await;
            found.extend(column(&page["events"], "eventId"));
            cursor = page["nextCursor"].take();
            if cursor.is_null() {
                break;
            }
        }
        assert_eq!(found, wanted, "{argument}");
        wanted.reverse();
    }
}

#[tokio::test]
async fn a_limited_client_names_only_its_groups_and_sees_what_is_sent_to_them() {
    let (site, node, admin) = start().await;
    let limited = node.sign_in(&site.client("acme", ALL_SCOPES, &["--groups", "g,h"]).await).await;
    for (fields, code) in [
        (r#"groupId: "g", toGroups: ["h"], toUsers: ["ada"]"#, "ok"),
        (r#"toGroups: ["g"]"#, "ok"),
        (r#"groupId: "g", toGroups: ["h", "other"]"#, "insufficient_scope"),
        (r#"groupId: "other", toGroups: ["g"]"#, "insufficient_scope"),
        (r#"toUsers: ["ada"]"#, "insufficient_scope"),
    ] {
        let mutation = format!(
            r#"mutation {{ publishEvents(events: {{event: "a.b", {fields}}}) {{ eventId }} }}"#
        );
        assert_eq!(limited.code(&mutation).await, code, "{fields}");
    }
    let ids = admin.publish(json!([{"event": "a.b", "groupId": "other", "toGroups": ["h"]}, {"event": "a.b", "toGroups": ["other"]}])).await;
    assert_eq!(limited.replay_ids("").await[2..], ids[..1]);
}

#[tokio::test]
async fn bad_recipients_are_refused_on_every_way_in() {
    let (site, _node, admin) = start().await;
    let long = Vec::from_iter((0..1000).map(|n| format!("{n:0>250}")));
    for (users, code, cause) in [
        (json!(["ada", ""]), "invalid_event", "must not be empty"),
        (json!(Vec::from_iter((0..1001).map(|n| n.to_string()))), "too_large", "1,000"),
        (json!(long), "too_large", "256 KiB"),
    ] {
        let reply = admin.post("/api/v1/events/", json!({"event": "a.b", "toUsers": users})).await;
        assert!(reply.code() == code && reply.text.contains(cause), "{}", reply.text);
        let from_sql = sqlx::query(
            "select feedgate.publish('acme', 'a.b', to_users => array(select jsonb_array_elements_text($1)))",
        );
        let error = from_sql.bind(users).execute(&site.db).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }

    let keyed = json!({"event": "a.b", "toUsers": ["ada"], "idempotencyKey": "once"});
    admin.publish(json!([keyed, keyed])).await;
    assert_eq!((site.count("events").await, site.count("recipients").await), (1, 1));
}

#[tokio::test]
async fn erasing_a_user_or_a_group_takes_them_off_other_peoples_events() {
    let (site, _node, admin) = start().await;
    let origin = admin.cursor().await;
    let gone = admin.user("erased-user", r#"groups: ["erased-group"]"#).await;
    let mut cached = Socket::subscribed(&gone, "subscribeEvents").await;
    let shared =
        json!({"event": "a.b", "toUsers": ["erased-user", "bob"], "toGroups": ["erased-group"]});
    admin.publish(json!(vec![shared; 250])).await;
    admin.publish(json!({"event": "a.b", "userId": "erased-user", "toUsers": ["bob"]})).await;
    cached.ids(251).await;
    let kept = admin.replay("").await[..250].to_vec();
    site.execute("select feedgate.publish('acme', 'a.b', to_users => '{erased-user}')").await;

    assert_eq!(admin.ask(r#"mutation { eraseEvents(userId: "erased-user") }"#).await, 1);
    assert_eq!(site.tables_holding("erased-user").await, [""; 0]);
    assert_eq!(gone.replay("").await, kept);
    assert_eq!(admin.ask(r#"mutation { eraseEvents(groupId: "erased-group") }"#).await, 0);
    assert_eq!(site.tables_holding("erased-group").await, [""; 0]);
    assert_eq!(admin.replay(r#"userId: "bob""#).await, kept);
    assert_eq!(site.count("recipients").await, 250);

    let mut socket = Socket::connect(&gone).await;
    socket.request("1", &format!(r#"subscribeEvents(since: "{origin}")"#)).await;
    let later = admin.publish(json!({"event": "a.b", "userId": "erased-user"})).await;
    assert_eq!(socket.ids(1).await, later);
}

#[tokio::test]
async fn retention_removes_the_recipients_and_tells_one_that_missed_the_event() {
    let (site, _node, admin) = start_with(&[("FEEDGATE_RETENTION", "3s")]).await;
    let origin = admin.cursor().await;
    admin.publish(json!({"event": "a.b", "toUsers": ["ada"]})).await;
    until("all is gone", async || site.count("events").await + site.count("recipients").await == 0)
        .await;
    for (user, code) in [("ada", "cursor_expired"), ("bob", "ok")] {
        let replay =
            format!(r#"{{ replayEvents(userId: "{user}", since: "{origin}") {{ hasMore }} }}"#);
        assert_eq!(admin.code(&replay).await, code);
    }
}

#[tokio::test]
async fn a_limited_client_erases_an_event_with_no_group_id_only_if_all_its_groups_are_its_own() {
    let (site, node, admin) = start().await;
    let limited = node.sign_in(&site.client("acme", ALL_SCOPES, &["--groups", "g"]).await).await;
    let own = json!({"event": "a.b", "toGroups": ["g"], "toUsers": ["ada"]});
    let shared = json!({"event": "a.b", "toGroups": ["g", "h"]});
    let ids = admin.publish(json!([own, shared])).await;

    limited.ask(r#"mutation { eraseEvents(userId: "ada") }"#).await;
    assert!(admin.replay_ids(r#"userId: "ada""#).await.is_empty());
    assert_eq!(limited.ask(&format!("mutation {{ eraseEvents(eventIds: {ids:?}) }}")).await, 1);
    assert_eq!(admin.replay_ids("").await, ids[1..]);
}
