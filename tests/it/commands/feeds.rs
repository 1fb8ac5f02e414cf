//! `members`, `consumers`, and the flags for recipients, conditions and consumers.

use super::start;
use crate::harness::{Answer, Receiver, Value, id_of, json};

#[tokio::test]
async fn members_decide_what_a_token_without_groups_reads() {
    let (_site, _node, admin, shell) = start().await;
    assert_eq!(shell.run("members add g ada bob cy").await.lines(), ["3"]);
    assert_eq!(shell.run("members remove g bob").await.lines(), ["1"]);
    assert_eq!(shell.run("members list g").await.lines(), ["ada", "cy"]);

    let to_group = shell.run("publish a.b --to-groups g,h").await;
    let to_user = shell.run("publish a.b --to-users bob").await;
    for (user, published) in [("ada", to_group), ("bob", to_user)] {
        let token = shell.run(&format!("token --user {user}")).await;
        assert_eq!(admin.with_token(token.lines()[0]).replay_ids("").await, published.lines());
    }
}

#[tokio::test]
async fn tail_and_listen_go_on_from_their_consumers_position() {
    let (_site, _node, admin, shell) = start().await;
    let origin = admin.cursor().await;
    let numbered = |n: Value| json!({"event": "a.b", "data": {"n": n}, "device": {"uid": "w1"}});
    let ids = admin
        .publish([json!(5), json!(6), json!("5"), json!(5.0), json!(5)].map(numbered).into())
        .await;
    let flags = "--consumer job --where data.n=5 --devices w1 --count 1";

    for (start, expected) in [(format!(" --since {origin}"), &ids[0]), (String::new(), &ids[2])] {
        assert_eq!(id_of(shell.run(&format!("tail {flags}{start}")).await.lines()[0]), *expected);
    }
    let receiver = Receiver::answering(Answer::Status(500)).await;
    let listen = format!("listen --forward-to {} --retries 0 {flags}", receiver.url);
    shell.run(&listen).await.assert_failed("did not accept 1");
    receiver.answer(Answer::Status(204));
    shell.run(&listen).await.lines();
    assert_eq!(receiver.ids(), [&*ids[3], &*ids[3]]);

    let listed: Value = serde_json::from_str(shell.run("consumers list").await.lines()[0]).unwrap();
    assert_eq!((&listed["name"], &listed["pending"]), (&json!("job"), &json!(1)));
    assert_eq!(shell.run("consumers delete job").await.lines(), ["1"]);
    shell
        .run("tail --where documentId=1")
        .await
        .assert_failed("must start with a key of the envelope");
}
