// "Parts of an application" of docs/recipes.md, as setup.js cut it out of the page.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import WebSocket from "ws";
import { Api, Feed, PUBLISH } from "./harness/api.js";
import { BINARY, httpEndpoint, socketEndpoint, startDev } from "./harness/gateway.js";
import { Inbox } from "./harness/inbox.js";
import { local, Program } from "./harness/program.js";
import { until } from "./harness/wait.js";
import { createApi } from "./recipes/api.ts";
import { countUnread, listUnread, markRead } from "./recipes/badge.ts";
import { defineTypes } from "./recipes/catalogue.ts";
import { watchDocument } from "./recipes/document.ts";
import { join, leave, signIn } from "./recipes/members.ts";
import { watchActivity } from "./recipes/screen.ts";
import { tellSigners } from "./recipes/signers.ts";
import { connect } from "./recipes/socket.ts";
import { watchDescriptions } from "./recipes/typed.ts";

globalThis.WebSocket = WebSocket;
const [dev, forgetful] = await Promise.all([startDev(), startDev({ FEEDGATE_RETENTION: "1s" })]);
const backend = createApi(httpEndpoint(dev.url), async () => dev.token);

const openSocket = (feed) => connect(socketEndpoint(dev.url), () => feed.token());
const listenerFor = (inbox) => ({ onEvent: inbox.next, onError: inbox.error });
const idOf = (envelope) => JSON.parse(envelope).eventId;

/** A socket's messages are handled in order, so the earlier subscriptions run once this returns. */
async function subscriptionsStarted(socket) {
  for await (const { errors } of socket.iterate({ query: "{ latestCursor }" })) {
    assert.equal(errors, undefined);
  }
}

async function publish(event) {
  const [{ eventId }] = await dev.api.graphql(PUBLISH, { events: [event] });
  return eventId;
}

test("the screen shows what was published while it was closed, and nothing older", async (t) => {
  const feed = new Feed(dev.api);
  const user = new Api(dev.url, await feed.token());
  const firstVisit = new Inbox();
  const close = watchActivity(openSocket(feed), listenerFor(firstVisit));
  t.after(close);
  await firstVisit.live(feed);
  await until("the consumer to move", async () => (await user.consumer("activity")).pending === 0);
  close();

  const whileClosed = await feed.publishMany(3);
  const secondVisit = new Inbox();
  t.after(watchActivity(openSocket(feed), listenerFor(secondVisit)));

  assert.deepEqual((await secondVisit.take(3)).map(idOf), whileClosed);
});

test("the badge counts events until the page that lists them is marked as read", async () => {
  const feed = new Feed(dev.api);
  const api = createApi(httpEndpoint(dev.url), () => feed.token());
  const unread = await feed.publishMany(3);
  assert.equal(await countUnread(api), 3);

  const page = await listUnread(api);
  const listed = page.events.map(({ data }) => idOf(data));
  assert.deepEqual(listed, unread);
  await feed.publishMany(2);
  assert.equal(await countUnread(api), 5);

  await markRead(api, page);
  assert.equal(await countUnread(api), 2);
});

test("the badge goes on working when unread events have expired", async () => {
  const feed = new Feed(forgetful.api);
  const api = createApi(httpEndpoint(forgetful.url), () => feed.token());
  assert.equal(await countUnread(api), 0);
  const [eventId] = await feed.publishMany(1);
  const query = `{ event(id: "${eventId}") { eventId } }`;
  await until("the event to expire", async () => !(await forgetful.api.graphql(query)));
  await assert.rejects(api('{ replayEvents(consumer: "unread") { hasMore } }'), {
    code: "cursor_expired",
  });

  assert.equal(await countUnread(api), 0);
  assert.deepEqual((await listUnread(api)).events, []);
});

test("the page for one document gets only that document's events", async (t) => {
  const feed = new Feed(dev.api);
  const socket = openSocket(feed);
  const inbox = new Inbox();
  t.after(watchDocument(socket, "doc-2", listenerFor(inbox)));
  await subscriptionsStarted(socket);

  const ids = await feed.publish([
    { documentId: "doc-1" },
    { documentId: "doc-2" },
    { id: "doc-2" },
    { documentId: "doc-2" },
  ]);

  assert.deepEqual((await inbox.take(2)).map(idOf), [ids[1], ids[3]]);
});

test("a typed event is checked when it is published, and arrives as an object", async (t) => {
  const feed = new Feed(dev.api);
  const socket = openSocket(feed);
  const inbox = new Inbox();
  await defineTypes(backend);
  t.after(watchDescriptions(socket, inbox.next, inbox.error));
  await subscriptionsStarted(socket);
  const paid = (data) => ({ event: "invoice.paid", userId: feed.userId, data });

  const events = [paid({ invoiceId: "inv-1", cents: "1250" })];
  await assert.rejects(backend(PUBLISH, { events }), /data\.cents/);
  await publish(paid({ invoiceId: "inv-1", cents: 1250 }));

  assert.deepEqual(await inbox.take(1), ["inv-1 was paid: 12.50"]);
});

test("the typed recipe compiles against what `feedgate types` prints", async () => {
  await defineTypes(backend);
  const types = await new Program(BINARY, ["types"], { env: dev.env }).succeeded();
  writeFileSync(local("recipes/events.ts"), types.stdout);

  const options = ["--ignoreConfig", "--strict", "--noEmit", "--skipLibCheck"];
  const tsc = new Program(local("node_modules/.bin/tsc"), [...options, local("recipes/typed.ts")]);
  await tsc.succeeded(60);
});

test("every signer gets the same event, which does not list the signers", async () => {
  const signers = [new Feed(dev.api), new Feed(dev.api), new Feed(dev.api)];
  const userIds = signers.map(({ userId }) => userId);

  await tellSigners(backend, "doc-1", userIds);

  const [first, ...others] = await Promise.all(signers.map((signer) => signer.replay()));
  assert.equal(first.length, 1);
  assert.deepEqual(others, [first, first]);
  assert.ok(userIds.every((userId) => !first[0].data.includes(userId)));
});

test("a signed-in user gets a group's events exactly while they are a member", async (t) => {
  const { userId, groupId } = new Feed(dev.api);
  const socket = connect(socketEndpoint(dev.url), () => signIn(backend, userId));
  let connections = 0;
  socket.on("connected", () => connections++);
  const inbox = new Inbox();
  const next = ({ data }) => inbox.next(data.subscribeEvents.eventId);
  const query = "subscription { subscribeEvents { eventId } }";
  t.after(socket.subscribe({ query }, { next, error: inbox.error, complete() {} }));
  await subscriptionsStarted(socket);
  const toGroup = { event: "documentCreated", groupId };

  await publish(toGroup);
  await join(backend, groupId, userId);
  const welcome = await publish(toGroup);
  await inbox.take(1);
  await leave(backend, groupId, userId);
  await publish(toGroup);
  const personal = await publish({ event: "documentCreated", userId });

  assert.deepEqual(await inbox.take(2), [welcome, personal]);
  assert.equal(connections, 1);
});
