//! `token`, `publish`, `tail`, `listen` and `dev`, run as a user would run them.

mod feeds;
mod shell;

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use crate::harness::{
    ALL_SCOPES, Answer, Caller, DEADLINE, MASTER_KEY, Node, Receiver, Site, Value, event, events,
    id_of, json, until,
};
use shell::{Running, Shell};

async fn start() -> (Site, Node, Caller, Shell) {
    let site = Site::new().await;
    let (node, client) = (site.node().await, site.client("acme", ALL_SCOPES, &[]).await);
    let (admin, shell) = (node.sign_in(&client).await, Shell::of(&node, &client));
    (site, node, admin, shell)
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|n| format!(r#"{{"event":"test.numbered","data":{{"n":{n}}}}}"#)).collect()
}

async fn numbers_in_the_log(admin: &Caller) -> Vec<usize> {
    let number = |envelope: &String| {
        serde_json::from_str::<Value>(envelope).unwrap()["data"]["n"].as_u64().unwrap() as usize
    };
    admin.replay("").await.iter().map(number).collect()
}

#[tokio::test]
async fn token_prints_one_for_the_client_or_for_a_user() {
    let (_site, _node, admin, shell) = start().await;
    let viewer = async |shell: &Shell, line| {
        let caller = admin.with_token(shell.run(line).await.lines()[0]);
        caller.ask("{ viewer { userId groups scopes } }").await
    };
    assert_eq!(
        viewer(&shell, "token --scope events:publish").await,
        json!({"userId": null, "groups": null, "scopes": ["events:publish"]})
    );
    let with_a_stale_token = shell.with("FEEDGATE_TOKEN", "stale");
    assert_eq!(
        viewer(&with_a_stale_token, "token --user ada --groups g1,g2 --scope alarm:read").await,
        json!({"userId": "ada", "groups": ["g1", "g2"], "scopes": ["alarm:read"]})
    );

    shell
        .with("FEEDGATE_CLIENT_SECRET", "wrong")
        .run("token")
        .await
        .assert_failed("invalid_client");
    shell.with("FEEDGATE_CLIENT_SECRET", "").run("token").await.assert_failed("no credentials");
}

#[tokio::test]
async fn publish_makes_one_event_of_its_arguments() {
    let (_site, _node, admin, shell) = start().await;
    let data = r#"{"z":1.10,"a":123456789012345678901234567890}"#;
    let line = format!(
        "publish alarm.sos --group g1 --user ada --device w1 --level WARN --idempotency-key k \
         --timestamp 2026-04-24T12:00:00+02:00 --data {data}"
    );
    let (first, again) = (shell.run(&line).await, shell.run(&line).await);
    assert_eq!(first.lines(), again.lines());
    shell.run("publish events.jsonl").await.assert_failed("use --file events.jsonl");
    shell.run("publish alarm.sos --data []").await.assert_failed("error: data: must be");

    let id = first.lines()[0];
    let expected = format!(
        r#"{{"version":"1.0","eventId":"{id}","timestamp":"2026-04-24T10:00:00.000Z","level":"WARN","event":"alarm.sos","category":"alarm","groupId":"g1","userId":"ada","requestId":null,"batchId":null,"error":null,"data":{data},"device":{{"uid":"w1","imei":null}}}}"#
    );
    assert_eq!(admin.replay("").await, [expected]);
}

#[tokio::test]
async fn publish_reads_files_as_people_save_them() {
    let (_site, _node, admin, shell) = start().await;
    let data = r#"{"z":1.10,"é":"\u00e9","a":1e400}"#;
    let one = format!(r#"{{"event":"a.b","data":{data}}}"#);
    let pretty = one.replace(',', ",\r\n    ").replace(':', ": ");
    let mut printed = Vec::new();
    for content in [
        format!("{one}\n{one}"),
        format!("\u{feff}{one}\r\n\r\n{one}\r\n \r\n"),
        format!("[\r\n  {pretty},\r\n  {pretty}\r\n]\r\n"),
        format!("{pretty}\n{pretty}\n"),
    ] {
        printed.extend(
            shell.run_on_file("publish", &content).await.lines().into_iter().map(String::from),
        );
    }

    let envelopes = admin.replay("").await;
    assert_eq!(envelopes.len(), 8);
    for (envelope, id) in envelopes.iter().zip(printed) {
        assert!(id_of(envelope) == id && envelope.ends_with(&format!("{data}}}")), "{envelope}");
    }
}

#[tokio::test]
async fn publish_names_the_bad_line_and_can_go_on_from_where_it_stopped() {
    let (_site, _node, admin, shell) = start().await;
    let good = numbered(2500);
    let with = |index: usize, bad: &str| {
        let mut lines = good.clone();
        lines[index] = bad.to_owned();
        format!("\n{}", lines.join("\n"))
    };

    let refused = shell.run_on_file("publish", &with(1499, r#"{"event":"a.b","colour":1}"#)).await;
    refused.assert_failed("line 1501 (event 1500): colour: unknown field");
    refused.assert_failed(
        "Events 1 to 1000 were published. The rest were not; to go on, add --skip 1000.",
    );
    assert_eq!(refused.stdout.lines().count(), 1000);

    let malformed = shell.run_on_file("publish --skip 1000", &with(2100, "{event}")).await;
    malformed.assert_failed("line 2102: invalid JSON");
    malformed.assert_failed("add --skip 2000.");

    assert_eq!(shell.run_on_file("publish --skip 2000", &good.join("\n")).await.lines().len(), 500);
    assert_eq!(numbers_in_the_log(&admin).await, Vec::from_iter(0..2500));
}

#[tokio::test]
async fn publish_keeps_batches_of_large_events_within_the_request_limit() {
    let (_site, _node, _admin, shell) = start().await;
    let large = json!({"event": "a.b", "data": {"text": "x".repeat(250_000)}}).to_string();
    assert_eq!(shell.run_on_file("publish", &large.repeat(36)).await.lines().len(), 36);
}

#[tokio::test]
async fn publish_sends_what_a_pipe_has_given_without_waiting_for_more() {
    let (_site, _node, admin, shell) = start().await;
    let mut publish = shell.start("publish");
    let mut pipe = publish.process.stdin.take().unwrap();
    for line in numbered(3) {
        pipe.write_all(line.as_bytes()).await.unwrap();
        publish.stdout.line_with("-").await;
    }
    publish.signal(Signal::SIGINT);
    publish.finish().await.assert_failed("Events 1 to 3 were published. The rest were not");
    assert_eq!(numbers_in_the_log(&admin).await, [0, 1, 2]);
}

#[tokio::test]
async fn publish_repeats_a_batch_under_one_key_and_no_sooner_than_it_is_told() {
    let id = uuid::Uuid::now_v7().to_string();
    let (created, calls) =
        (json!({"data": [{"eventId": id, "duplicate": false}]}), AtomicUsize::new(0));
    let gateway = Receiver::scripted(move |_| match calls.fetch_add(1, SeqCst) {
        0 => Answer::Header(429, "retry-after", "1".into()),
        1 => Answer::Status(503),
        _ => Answer::Bytes(201, created.to_string().into()),
    })
    .await;
    let shell = Shell::default().with("FEEDGATE_URL", &gateway.url).with("FEEDGATE_TOKEN", "t");
    assert_eq!(shell.run("publish a.b").await.lines(), [id]);

    let requests = gateway.requests();
    assert_eq!(gateway.ids(), vec![requests[0].id(); 3]);
    assert!(requests.iter().all(|request| request.body == requests[0].body));
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(1));
}

#[tokio::test]
async fn publish_loses_and_repeats_nothing_when_the_node_is_killed() {
    let (site, node, admin, shell) = start().await;
    let lines = numbered(4000);
    let mut publish = shell.start("publish");
    let mut pipe = publish.process.stdin.take().unwrap();
    pipe.write_all(lines[..2000].concat().as_bytes()).await.unwrap();
    publish.stdout.line_with("-").await;

    let address = node.address.to_string();
    node.kill().await;
    pipe.write_all(lines[2000..].concat().as_bytes()).await.unwrap();
    drop(pipe);
    let (_node, finished) = tokio::join!(
        async { site.node_with(&[("FEEDGATE_LISTEN", &address)]).await },
        publish.finish()
    );
    assert_eq!(finished.lines().len(), 3999);
    assert_eq!(numbers_in_the_log(&admin).await, Vec::from_iter(0..4000));
}

#[tokio::test]
async fn tail_writes_the_exact_envelopes_of_the_feed_that_it_is_asked_for() {
    let (site, _node, admin, shell) = start().await;
    let since = admin.cursor().await;
    let live = shell.follow("tail -n 4").await;
    admin
        .publish(json!([
            {"event": "documentCreated", "groupId": "g2", "data": {"text": "\u{1b}[2J\u{9b}é"}},
            {"event": "documentCreated", "groupId": "g1"},
            {"event": "alarm.sos", "userId": "ada"},
            {"event": "test.other", "groupId": "g1", "userId": "ada"},
        ]))
        .await;
    let all = admin.replay("").await;
    assert_eq!(live.finish().await.lines(), all);

    for (filter, expected) in [
        ("--group g1", [1, 3]),
        ("--user ada", [2, 3]),
        ("--types alarm.*,test.other", [2, 3]),
        ("--user ada --categories alarm,test", [2, 3]),
        ("--types test.*,documentCreated --group g1", [1, 3]),
    ] {
        let tail = shell.run(&format!("tail -n 2 --since {since} {filter}")).await;
        assert_eq!(tail.lines(), expected.map(|index| &all[index]), "{filter}");
    }
    assert_eq!(site.count("positions").await, 0);
}

#[tokio::test]
async fn tail_misses_nothing_while_its_node_is_away_and_its_token_is_voided() {
    let (site, node, admin, shell) = start().await;
    let (other, address) = (site.node().await, node.address.to_string());
    let (admin, mut tail) = (admin.on(&other), shell.follow("tail -n 600").await);

    // Before its first event, when there is no event id to resume from.
    node.kill().await;
    let mut ids = admin.publish(events("g1", 100)).await;
    let node = site.node_with(&[("FEEDGATE_LISTEN", &address)]).await;
    for id in &ids {
        assert_eq!(&id_of(&tail.stdout.line_with("").await), id);
    }

    node.stop().await;
    ids = admin.publish(events("g1", 500)).await;
    let new_key = MASTER_KEY.to_uppercase();
    site.run(&["rotate-key", "--new-master-key", &new_key, "--end-tokens"]).await;
    let _node =
        site.node_with(&[("FEEDGATE_LISTEN", &address), ("FEEDGATE_MASTER_KEY", &new_key)]).await;
    let tail = tail.finish().await;
    assert_eq!(Vec::from_iter(tail.lines().into_iter().map(id_of)), ids);
    assert!(tail.stderr.contains("the token was refused"), "{}", tail.stderr);
}

#[tokio::test]
async fn tail_fails_with_the_cause_when_trying_again_cannot_help() {
    let (_site, _node, admin, shell) = start().await;
    let ada = admin.user("ada", r#"groups: ["g1"]"#).await.token.unwrap();
    let shell = shell.with("FEEDGATE_TOKEN", &ada);
    shell.run("tail --group g2").await.assert_failed("not_found");

    // The client's credentials are at hand too, and must not take the place of the user's token.
    let tail = shell.follow("tail").await;
    admin.ask(r#"mutation { revokeUserTokens(userId: "ada") }"#).await;
    tail.finish().await.assert_failed("the token was refused");
}

#[tokio::test]
async fn tail_ends_quietly_when_its_reader_leaves() {
    let (_site, _node, _admin, shell) = start().await;
    let Running { mut process, stdout, mut stderr } = shell.follow("tail").await;
    drop(stdout);
    assert!(timeout(DEADLINE, process.wait()).await.unwrap().unwrap().success());
    assert_eq!(stderr.0.fill_buf().await.unwrap(), b"");
}

#[tokio::test]
async fn listen_sends_what_a_webhook_would() {
    let (site, node, admin, _) = start().await;
    for envelope in ["v1", "partner"] {
        let client = site.client("acme", "*:read webhooks:manage", &["--envelope", envelope]).await;
        let [local, hooked] = [(); 2].map(|()| Receiver::answering(Answer::Status(204)));
        let (local, hooked) = tokio::join!(local, hooked);
        node.sign_in(&client).await.webhook(&hooked.url, "").await;
        let line = format!("listen -n 1 --forward-to {}", local.url);
        let listen = Shell::of(&node, &client).follow(&line).await;

        admin
            .publish(json!({"event": "alarm.sos", "device": {"uid": "w1"}, "data": {"a": "é"}}))
            .await;
        let listen = listen.finish().await;
        let secret = listen.lines()[0].strip_prefix("Signing secret: ").unwrap();
        let (forwarded, real) = (&local.requests()[0], &hooked.wait_for(1).await[0]);
        assert!(forwarded.is_signed_with(secret));
        assert_eq!((&forwarded.body, forwarded.headers.len()), (&real.body, real.headers.len()));
        for (name, value) in &real.headers {
            let varies = ["host", "x-signature", "webhook-signature", "webhook-timestamp"];
            assert!(forwarded.headers[name] == value || varies.contains(&name.as_str()), "{name}");
        }
    }
}

#[tokio::test]
async fn listen_waits_for_a_receiver_that_is_down() {
    let (_site, _node, admin, shell) = start().await;
    let door = TcpSocket::new_v4().unwrap();
    door.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (address, secret) = (door.local_addr().unwrap(), "whsec_c2VjcmV0");
    let line = format!("listen -n 3 --retries 0 --secret {secret} --forward-to http://{address}");
    let mut listen = shell.follow(&line).await;
    let ids = admin.publish(events("g1", 3)).await;
    listen.stdout.line_with("attempt 2").await;

    let (door, receiver) =
        (door.listen(8).unwrap(), Receiver::answering(Answer::Status(200)).await);
    let behind = url::Url::parse(&receiver.url).unwrap().authority().to_owned();
    let relay = async {
        loop {
            let (mut from, _) = door.accept().await.unwrap();
            let mut to = TcpStream::connect(&behind).await.unwrap();
            let _ = tokio::io::copy_bidirectional(&mut from, &mut to).await;
        }
    };
    tokio::select! {
        listen = listen.finish() => assert!(!listen.lines().concat().contains(secret)),
        () = relay => {}
    }
    assert_eq!(receiver.ids(), ids);
    assert!(receiver.requests().iter().all(|request| request.is_signed_with(secret)));
}

#[tokio::test]
async fn listen_follows_no_redirect_and_says_how_to_resend_what_it_gave_up_on() {
    let (_site, _node, admin, shell) = start().await;
    let elsewhere = Receiver::answering(Answer::Status(200)).await;
    let redirect = Answer::Header(307, "location", elsewhere.url.clone());
    let receiver = Receiver::scripted(move |request| match request.body.contains("moved") {
        true => redirect.clone(),
        false => Answer::Status(200),
    })
    .await;
    let behind_a_proxy = shell.with("HTTP_PROXY", &elsewhere.url);
    let line = format!("listen --retries 1 --forward-to {}", receiver.url);
    let mut listen = behind_a_proxy.follow(&format!("{line} -n 3")).await;
    let ids = admin.publish(json!([event("g1"), event("moved"), event("g1")])).await;

    let advice = listen.stderr.line_with("To send it again: ").await;
    listen.finish().await.assert_failed("did not accept 1 of the events");
    assert_eq!(receiver.ids(), [0, 1, 1, 2].map(|index| &*ids[index]));
    assert_eq!(receiver.requests()[2].header("x-delivery-attempt"), "2");
    assert!(elsewhere.requests().is_empty());

    receiver.answer(Answer::Status(200));
    shell.run(&format!("{line} {}", advice.split_once(": ").unwrap().1)).await.lines();
    assert_eq!(receiver.ids()[4..], [&*ids[1]]);
}

fn start_dev(dir: &Path) -> Running {
    let shell = Shell::default().with("FEEDGATE_DATA_DIR", dir.to_str().unwrap());
    shell.start("dev --listen 127.0.0.1:0")
}

/// Returns once `dev` is ready, with a shell into which its `export` lines have been pasted.
async fn ready_dev(dir: &Path) -> (Running, Shell) {
    let (mut dev, mut shell) = (start_dev(dir), Shell::default());
    loop {
        let line = dev.stdout.line_with("=").await;
        match line.trim().strip_prefix("export ").and_then(|rest| rest.split_once('=')) {
            Some((name, value)) => shell = shell.with(name, value),
            None => return (dev, shell),
        }
    }
}

/// Every process of the private Postgres, and the script that watches it, holds this lock.
fn postgres_is_gone(dir: &Path) -> bool {
    File::open(dir.join("postgres")).unwrap().try_lock().is_ok()
}

#[tokio::test]
async fn dev_keeps_its_data_and_credentials_and_leaves_nothing_running() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    let (dev, first) = ready_dev(dir).await;
    let marker = first.run("publish test.marker").await;
    let mut ids = vec![first.run("publish documentCreated").await.lines()[0].to_owned()];
    start_dev(dir).finish().await.assert_failed("is in use by another process");
    dev.signal(Signal::SIGTERM);
    assert_eq!(dev.finish().await.code, Some(0));
    until("Postgres is gone", async || postgres_is_gone(dir)).await;

    let (dev, second) = ready_dev(dir).await;
    ids.push(second.run("publish documentCreated").await.lines()[0].to_owned());
    assert!(!postgres_is_gone(dir));
    dev.signal(Signal::SIGKILL);
    until("Postgres is gone", async || postgres_is_gone(dir)).await;

    let (dev, third) = ready_dev(dir).await;
    let with_the_first_credentials = first.with("FEEDGATE_URL", &third.0["FEEDGATE_URL"]);
    let tail =
        with_the_first_credentials.run(&format!("tail -n 2 --since {}", marker.lines()[0])).await;
    assert_eq!(Vec::from_iter(tail.lines().into_iter().map(id_of)), ids);
    dev.signal(Signal::SIGINT);
    assert_eq!(dev.finish().await.code, Some(0));
}
