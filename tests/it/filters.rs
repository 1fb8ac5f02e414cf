//! `where`, `devices`, `from` and `to`.

use crate::harness::*;

const WHERE: &str = r#"where: [{path: "data.documentId", in: ["d1", 7]}, {path: "data.size", gte: 9007199254740993}]"#;

/// Returns the ids of those that pass `WHERE`.
async fn publish_samples(admin: &Caller) -> Vec<String> {
    let samples = [
        (r#"{"documentId":"d1","size":9007199254740993}"#, true),
        (r#"{"documentId":"d1","size":9007199254740992}"#, false),
        (r#"{"documentId":"d2","size":1e30}"#, false),
        (r#"{"documentId":"7","size":1e30}"#, false),
        (r#"{"documentId":"d1","size":"big"}"#, false),
        (r#"{"size":1e30}"#, false),
        (r#"{"documentId":7.0,"size":1e400}"#, true),
        (r#"{"documentId":"\u00641","size":1e30}"#, true),
    ];
    let events = samples.map(|(data, _)| json!({"event": "a.b", "groupId": "g", "data": data}));
    let ids = admin.publish(json!(events)).await;
    ids.into_iter().zip(samples).filter(|(_, (_, passes))| *passes).map(|(id, _)| id).collect()
}

fn rest_replay(parameters: &[(&str, &str)]) -> String {
    format!("/api/v1/partner/outbound-events/?{}", serde_urlencoded::to_string(parameters).unwrap())
}

#[tokio::test]
async fn the_same_conditions_choose_the_same_events_on_every_channel() {
    let (_site, _node, admin) = start().await;
    let ada = admin.user("ada", r#"groups: ["g", "h"]"#).await;
    let origin = admin.cursor().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let mut of_group =
        Socket::subscribed(&admin, &format!(r#"subscribeGroupFeed(groupId: "g", {WHERE})"#)).await;
    let mut of_user = Socket::subscribed(&ada, &format!("subscribeEvents({WHERE})")).await;
    let mut stream = EventStream::open(&ada, &format!("subscribeEvents({WHERE})"), None).await;
    let webhook = admin.webhook(&receiver.url, WHERE).await;

    let wanted = publish_samples(&admin).await;
    assert_eq!(of_group.ids(3).await, wanted);
    assert_eq!(of_user.ids(3).await, wanted);
    for id in &wanted {
        assert_eq!(stream.event().await["eventId"], *id);
    }
    receiver.wait_for(3).await;
    assert_eq!(receiver.ids(), wanted);
    assert_eq!(admin.replay_ids(WHERE).await, wanted);
    assert_eq!(admin.replay_ids(&format!(r#"webhookId: "{webhook}""#)).await, wanted);
    let mut late = Socket::connect(&ada).await;
    late.request("1", &format!(r#"subscribeEvents(since: "{origin}", {WHERE})"#)).await;
    assert_eq!(late.ids(3).await, wanted);
    let as_json =
        r#"[{"path":"data.documentId","in":["d1",7]},{"path":"data.size","gte":9007199254740993}]"#;
    let page = ada.get(&rest_replay(&[("where", as_json)])).await;
    // An event holds `1e400`, which the test's JSON parser refuses, so the text is searched.
    assert_eq!(page.text.matches("eventId").count(), wanted.len(), "{}", page.text);
    assert!(wanted.iter().all(|id| page.text.contains(id)));

    let path = format!("/api/v1/webhooks/{webhook}/");
    assert!(admin.get(&path).await.text.contains(as_json));
    let left_out = &admin.replay_ids("").await[1];
    let explanation = admin
        .ask(&format!(
            r#"{{ explainDelivery(eventId: "{left_out}", webhookId: "{webhook}") {{ reason }} }}"#
        ))
        .await;
    assert!(text(&explanation["reason"]).contains("where"));
    admin.send(reqwest::Method::PATCH, &path, json!({"where": []})).await;
    assert_eq!(admin.ask("{ webhooks { where } }").await, json!([{"where": null}]));
}

#[tokio::test]
async fn a_narrow_subscription_that_waits_for_long_reads_nothing_from_postgres() {
    let (_site, node, admin) = start().await;
    let field = r#"subscribeGroupFeed(groupId: "g", where: {path: "data.id", eq: "mine"})"#;
    let mut narrow = Socket::subscribed(&admin, field).await;
    let mut whole = Socket::subscribed(&admin, r#"subscribeGroupFeed(groupId: "g")"#).await;
    // These are more than the node keeps in memory.
    for _ in 0..15 {
        admin.publish(events("g", 1000)).await;
        whole.ids(1000).await;
    }
    let reads = node.metric("catch_up_reads_total").await;
    let mine = admin.publish(json!({"event": "a.b", "groupId": "g", "data": {"id": "mine"}})).await;
    assert_eq!(narrow.ids(1).await, mine);
    assert_eq!(node.metric("catch_up_reads_total").await, reads);
}

#[tokio::test]
async fn devices_filter_subscriptions_and_replay() {
    let (_site, _node, admin) = start().await;
    let mut socket = Socket::subscribed(&admin, r#"subscribeEvents(devices: ["w2"])"#).await;
    let of_device = |uid| json!({"event": "a.b", "device": {"uid": uid}});
    let ids = admin.publish(json!([of_device("w1"), {"event": "a.b"}, of_device("w2")])).await;
    assert_eq!(socket.ids(1).await, ids[2..]);
    assert_eq!(admin.replay_ids(r#"devices: ["w2"]"#).await, ids[2..]);
    assert_eq!(
        column(&admin.get(&rest_replay(&[("devices", "w2, w3")])).await.json["data"], "eventId"),
        ids[2..]
    );
    assert_eq!(admin.code("{ replayEvents(devices: []) { hasMore } }").await, "invalid_filter");
}

#[tokio::test]
async fn from_is_inclusive_and_to_is_exclusive_in_both_directions() {
    let (_site, _node, admin) = start().await;
    let mut ids = Vec::new();
    for _ in 0..4 {
        ids.push(
            admin.publish_one(json!({"event": "a.b", "timestamp": "2001-01-01T00:00:00Z"})).await,
        );
        tokio::time::sleep(std::time::Duration::from_millis(3)).await;
    }
    let arrival =
        |index: usize| ids[index].parse::<feedgate::event::EventId>().unwrap().time().to_rfc3339();
    let period = format!(r#"from: "{}", to: "{}""#, arrival(1), arrival(3));
    assert_eq!(admin.replay_ids(&period).await, ids[1..3]);
    let page = async |arguments: String| {
        admin
            .ask(&format!(
                "{{ replayEvents({arguments}) {{ events {{ eventId }} hasMore resumeCursor }} }}"
            ))
            .await
    };
    let backwards =
        page(format!(r#"{period}, before: "7fffffff-ffff-7fff-8000-000000000000""#)).await;
    assert_eq!(column(&backwards["events"], "eventId"), [&*ids[2], &*ids[1]]);

    // A poller that goes on from such a page misses nothing after `to`, and its cursor is never in the future.
    let rest = page(format!("since: {}", page(period).await["resumeCursor"])).await;
    assert_eq!(column(&rest["events"], "eventId"), ids[3..]);
    let future = page(r#"from: "2999-01-01T00:00:00Z""#.into()).await;
    assert_eq!(future, json!({"events": [], "hasMore": false, "resumeCursor": ids[3]}));

    let unescaped =
        admin.get(&format!("/api/v1/partner/outbound-events/?from={}", arrival(2))).await;
    assert_eq!(column(&unescaped.json["data"], "eventId"), ids[2..]);
    for bad in
        [r#"from: "2026-01-01""#, r#"from: "2026-01-02T00:00:00Z", to: "2026-01-01T00:00:00Z""#]
    {
        assert_eq!(
            admin.code(&format!("{{ replayEvents({bad}) {{ hasMore }} }}")).await,
            "invalid_input"
        );
    }
}

#[tokio::test]
async fn a_bad_condition_or_an_unknown_parameter_is_refused_by_name() {
    let (_site, _node, admin) = start().await;
    let reply = admin
        .graphql(r#"{ replayEvents(where: {path: "documentId", eq: 1}) { hasMore } }"#, Value::Null)
        .await;
    assert!(
        reply.code() == "invalid_input" && reply.text.contains("where[0].path"),
        "{}",
        reply.text
    );
    let reply = admin.get(&rest_replay(&[("ts_after", "2026-01-01T00:00:00Z")])).await;
    assert!(
        reply.outcome() == (400, "invalid_input") && reply.text.contains("ts_after"),
        "{}",
        reply.text
    );
}
