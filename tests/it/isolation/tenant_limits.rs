//! An organization grows what every node keeps in memory: its catalogue, its clients and its webhooks.

use super::{Scene, long_names};
use crate::harness::*;

const CREATE_CLIENT: &str =
    r#"mutation { createClient(input: {name: "new", scopes: ["*:read"]}) { client { id } } }"#;

/// Returns the code of the reply.
async fn define_types(admin: &Caller, types: Vec<Value>) -> String {
    let mutation =
        "mutation ($types: [EventTypeInput!]!) { defineEventTypes(types: $types) { name } }";
    admin.graphql(mutation, json!({"types": types})).await.code().to_owned()
}

/// Returns the code of the reply.
async fn create_webhook(admin: &Caller, input: Value) -> String {
    let mutation =
        "mutation ($input: WebhookInput!) { createWebhook(input: $input) { webhook { id } } }";
    admin.graphql(mutation, json!({"input": input})).await.code().to_owned()
}

/// Adds clients named `inserted` to `acme`. `groups` is an SQL expression.
async fn insert_clients(site: &Site, count: usize, groups: &str) {
    site.execute(&format!(
        "insert into feedgate.clients (id, organization, name, secret_hash, scopes, groups, envelope)
         select gen_random_uuid(), 'acme', 'inserted', sha256(''), '{{*:read}}', {groups}, 'v1'
         from generate_series(1, {count})"
    ))
    .await;
}

/// Calls `create` until it is refused as too large, and returns how many calls succeeded before that.
async fn create_until_too_large(
    most_calls: usize,
    mut create: impl AsyncFnMut(usize) -> String,
) -> usize {
    for number in 0..most_calls {
        match create(number).await.as_str() {
            "ok" => {}
            "too_large" => return number,
            other => panic!("call {number} failed with {other}"),
        }
    }
    panic!("none of {most_calls} calls was refused");
}

#[tokio::test]
async fn a_catalogue_of_5000_types_with_examples_can_be_edited_but_cannot_pass_16_mib() {
    let site = Site::new().await;
    // The examples take 15 MB together.
    site.execute(
        "insert into feedgate.event_types (organization, name, category, scopes, example)
         select 'acme', 'type' || number, 'bulk', '{bulk:read}',
                json_build_object('text', repeat('x', 3000))::text
         from generate_series(1, 5000 - (select count(*) from feedgate.event_types)) number",
    )
    .await;
    let scene = Scene::on(site).await;
    let admin = &scene.admin;

    for edit in 0..10 {
        let category = format!("category{edit}");
        let entry = json!({"name": "type1", "category": category});
        assert_eq!(define_types(admin, vec![entry]).await, "ok");
        until("new events get the new category", async || {
            let id = admin.publish_one(json!({"event": "type1"})).await;
            let found = admin.ask(&format!(r#"{{ event(id: "{id}") {{ data }} }}"#)).await;
            text(&found["data"]).contains(&category)
        })
        .await;
    }

    let example = json!({"text": "x".repeat(16_000)});
    let larger = (1..=200).map(
        |number| json!({"name": format!("type{number}"), "category": "bulk", "example": example}),
    );
    assert_eq!(define_types(admin, larger.collect()).await, "too_large");
    assert_eq!(scene.site.count("event_types where length(example) > 10000").await, 0);
    scene.finish().await;
}

#[tokio::test]
async fn long_lists_of_scopes_count_towards_the_16_mib_of_a_catalogue() {
    let scene = Scene::start().await;
    let scopes: Vec<String> =
        long_names("scope").iter().map(|name| format!("{name}:read")).collect();
    let define_ten_types = async |call: usize| {
        let types = (0..10).map(|number| {
            json!({"name": format!("type-{call}-{number}"), "category": "bulk", "scopes": scopes})
        });
        define_types(&scene.admin, types.collect()).await
    };

    // Each call adds 10,000 entries, which count as 269 bytes each. Six calls take 15.4 MiB.
    assert_eq!(create_until_too_large(10, define_ten_types).await, 6);
    // Defining the same types again adds nothing.
    assert_eq!(define_ten_types(0).await, "ok");
    scene.finish().await;
}

#[tokio::test]
async fn an_organizations_5001st_client_is_refused() {
    let site = Site::new().await;
    for _ in 0..10 {
        insert_clients(&site, 499, "null").await;
    }
    let scene = Scene::on(site).await;

    create_until_too_large(20, async |_| scene.admin.code(CREATE_CLIENT).await).await;
    assert_eq!(scene.site.count("clients where organization = 'acme'").await, 5000);
    assert_eq!(scene.outsider.backend.code(CREATE_CLIENT).await, "ok");
    scene.finish().await;
}

#[tokio::test]
async fn clients_that_take_more_than_16_mib_can_be_changed_but_cannot_grow() {
    let scene = Scene::start().await;
    let admin = &scene.admin;
    let id = text(&admin.ask(CREATE_CLIENT).await["client"]["id"]);
    let update = async |fields: &str| {
        let mutation =
            format!(r#"mutation {{ updateClient(id: "{id}", input: {{{fields}}}) {{ id }} }}"#);
        admin.code(&mutation).await
    };
    // The groups of each client count as 264,000 bytes, so 63 of these clients fit and 64 do not.
    let groups = "array(select rpad(entry || '-', 200, 'x') from generate_series(1, 1000) entry)";
    insert_clients(&scene.site, 63, groups).await;
    assert_eq!(admin.code(CREATE_CLIENT).await, "ok");
    insert_clients(&scene.site, 1, groups).await;

    assert_eq!(admin.code(CREATE_CLIENT).await, "too_large");
    assert_eq!(update(r#"groups: ["g"]"#).await, "too_large");
    assert_eq!(update("suspended: true").await, "ok");
    assert_eq!(scene.outsider.backend.code(CREATE_CLIENT).await, "ok");
    scene.finish().await;
}

#[tokio::test]
async fn an_organizations_20_001st_webhook_is_refused() {
    let site = Site::new().await;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let url = &receiver.url;
    insert_clients(&site, 200, "null").await;
    // Each statement gives every client one paused webhook. One large statement would be much slower.
    for _ in 0..100 {
        site.execute(&format!(
            "insert into feedgate.webhooks (id, organization, client_id, url, active, types, devices,
               groups, retry_policy, retry_schedule, max_concurrency, secret, starts_after)
             select gen_random_uuid(), 'acme', id, '{url}', false, '{{}}', '{{}}',
               '{{}}', 'none', '{{}}', 1, '', feedgate.head()
             from feedgate.clients"
        ))
        .await;
    }
    site.execute(
        "delete from feedgate.webhooks where id = (select id from feedgate.webhooks limit 1)",
    )
    .await;
    let scene = Scene::on(site).await;

    let input = json!({"url": url, "types": ["nothing.matches"]});
    assert_eq!(create_webhook(&scene.admin, input.clone()).await, "ok");
    assert_eq!(create_webhook(&scene.admin, input.clone()).await, "too_large");
    assert_eq!(scene.site.count("webhooks").await, 20_000);
    assert_eq!(create_webhook(&scene.outsider.backend, input).await, "ok");
    scene.finish().await;
}

#[tokio::test]
async fn webhooks_cannot_take_more_than_16_mib_and_can_still_be_paused_at_that_limit() {
    let scene = Scene::start().await;
    let admin = &scene.admin;
    let receiver = Receiver::answering(Answer::Status(204)).await;
    let input = json!({"url": receiver.url, "devices": long_names("device")});

    // The devices of each webhook count as 264,000 bytes, so 63 of these webhooks fit and 64 do not.
    let create = async |_| create_webhook(admin, input.clone()).await;
    assert_eq!(create_until_too_large(70, create).await, 63);

    let id = text(&admin.ask("{ webhooks { id } }").await[0]["id"]);
    assert_eq!(crate::webhook::update(admin, &id, "active: false").await["active"], false);
    assert_eq!(create_webhook(&scene.outsider.backend, input).await, "ok");
    scene.finish().await;
}
