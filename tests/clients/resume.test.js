// A stock client with no cursor code and no deduplication, on the options that the docs give.
import assert from "node:assert/strict";
import { test } from "node:test";
import WebSocket from "ws";
import { Api, Feed } from "./harness/api.js";
import { CLIENTS } from "./harness/clients.js";
import { socketEndpoint, startDev, startNode } from "./harness/gateway.js";
import { Inbox } from "./harness/inbox.js";
import { loseEvents, startProxy } from "./harness/proxy.js";
import { until } from "./harness/wait.js";
import { connect } from "./recipes/socket.ts";

globalThis.WebSocket = WebSocket;
const dev = await startDev();

async function subscribe(t, url, ttlSeconds) {
  const feed = new Feed(dev.api);
  const inbox = new Inbox();
  const closeCodes = [];
  const client = connect(socketEndpoint(url), () => feed.token(ttlSeconds));
  client.on("closed", ({ code }) => closeCodes.push(code));
  const unsubscribe = client.subscribe(
    { query: "subscription { subscribeUserFeed { data } }" },
    {
      next: ({ data }) => inbox.next(data.subscribeUserFeed.data),
      error: inbox.error,
      complete: () => inbox.error(new Error("The subscription completed")),
    },
  );
  t.after(unsubscribe);
  await inbox.live(feed);
  return { feed, inbox, closeCodes };
}

/** Repeats are allowed. Without them, every event must be there, in order. */
async function assertNoGap(inbox, feed) {
  const expected = await inbox.settle(feed);
  assert.deepEqual([...new Set(inbox.values)], expected);
}

test("graphql-ws misses nothing when its connection is cut, twice", async (t) => {
  const proxy = await startProxy(t, dev.url);
  const { feed, inbox, closeCodes } = await subscribe(t, proxy.url);

  for (let cuts = 0; cuts < 2; cuts++) {
    await loseEvents(proxy, feed);
    proxy.cut();
    await feed.publishMany(20);
    await assertNoGap(inbox, feed);
  }
  assert.deepEqual(closeCodes, [1006, 1006]);
});

test("graphql-ws misses nothing when its node is killed and it moves to another", async (t) => {
  const [first, second] = await Promise.all([startNode(t, dev), startNode(t, dev)]);
  const proxy = await startProxy(t, first.url);
  const { feed, inbox, closeCodes } = await subscribe(t, proxy.url);

  await loseEvents(proxy, feed);
  await first.stop("SIGKILL");
  proxy.cut();
  await feed.publishUntil("a reconnection to fail", () => closeCodes.length >= 2);
  proxy.target = second.url;

  await assertNoGap(inbox, feed);
});

test("graphql-ws sees neither gap nor duplicate across a rolling restart", async (t) => {
  let node = await startNode(t, dev);
  const proxy = await startProxy(t, node.url);
  const { feed, inbox, closeCodes } = await subscribe(t, proxy.url);

  for (let restarts = 0; restarts < 2; restarts++) {
    const replacement = await startNode(t, dev);
    proxy.target = replacement.url;
    let status;
    node.stop("SIGTERM").then((ended) => {
      status = ended;
    });
    await feed.publishUntil("the node to exit", () => status !== undefined);
    assert.equal(status, 0);
    node = replacement;

    const expected = await inbox.settle(feed);
    assert.deepEqual(inbox.values, expected);
  }
  assert.deepEqual(closeCodes, [1012, 1012]);
});

test("a token that expires on an open socket is renewed with no gap", async (t) => {
  const { feed, inbox, closeCodes } = await subscribe(t, dev.url, 2);

  await feed.publishUntil("two tokens to expire", () => closeCodes.length >= 2);

  await assertNoGap(inbox, feed);
  assert.deepEqual(new Set(closeCodes), new Set([4403]));
});

for (const acknowledge of ["EXPLICIT", "ON_RECEIPT"]) {
  test(`two tabs that share an ${acknowledge} consumer each get everything`, async (t) => {
    const feed = new Feed(dev.api);
    const user = new Api(dev.url, await feed.token());
    const proxy = await startProxy(t, dev.url);
    const query = `subscription {
      subscribeUserFeed(consumer: "tabs", acknowledge: ${acknowledge}) { data receipt }
    }`;
    let lastReceipt;

    async function openTab(url) {
      const inbox = new Inbox();
      const next = ({ data }) => {
        lastReceipt = data.subscribeUserFeed.receipt;
        inbox.next(data.subscribeUserFeed.data);
      };
      const client = connect(socketEndpoint(url), async () => user.token);
      t.after(client.subscribe({ query }, { next, error: inbox.error, complete() {} }));
      await inbox.live(feed);
      return inbox;
    }

    const connectedTab = await openTab(dev.url);
    const cutTab = await openTab(proxy.url);

    // While one tab hears nothing, the other moves the consumer past those events.
    await loseEvents(proxy, feed);
    await assertNoGap(connectedTab, feed);
    if (acknowledge === "EXPLICIT") {
      const mutation = "mutation($receipt: ID!) { acknowledge(receipt: $receipt) }";
      await user.graphql(mutation, { receipt: lastReceipt });
    }
    await until("the consumer to move", async () => (await user.consumer("tabs")).pending === 0);
    proxy.cut();

    await assertNoGap(cutTab, feed);
    await assertNoGap(connectedTab, feed);
  });
}

test("an ON_RECEIPT consumer in Python's gql resumes on another node", async (t) => {
  const feed = new Feed(dev.api);
  const node = await startNode(t, dev);
  const token = await feed.token();
  const query = `subscription($since: ID) {
    subscribeUserFeed(consumer: "screen", acknowledge: ON_RECEIPT, since: $since) { eventId }
  }`;
  const operation = { query, variables: { since: await dev.api.latestCursor() } };

  const gql = CLIENTS["Python's gql on graphql-transport-ws"];

  async function consume(url, count) {
    const inbox = new Inbox();
    t.after(gql.run({ url, token }, operation, inbox));
    return (await inbox.take(count)).map((result) => result.subscribeUserFeed.eventId);
  }

  const before = await feed.publishMany(5);
  assert.deepEqual(await consume(node.url, 5), before);
  await node.stop("SIGTERM");
  const after = await feed.publishMany(5);
  assert.deepEqual(await consume(dev.url, 5), after);
});
