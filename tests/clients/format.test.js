// A client that knows only the published event format, and nothing of Feedgate's additions.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Feed, PUBLISH } from "./harness/api.js";
import { CLIENTS } from "./harness/clients.js";
import { startDev } from "./harness/gateway.js";
import { Inbox } from "./harness/inbox.js";

const dev = await startDev();

async function subscribe(t, feed, query) {
  const inbox = new Inbox();
  t.after(CLIENTS["graphql-ws"].run({ url: dev.url, token: await feed.token() }, { query }, inbox));
  await inbox.live(feed);
  return inbox;
}

function find(inbox, field, eventId) {
  return inbox.until(`the event on ${field}`, (results) =>
    results.map((result) => result[field]).find(({ data }) => data.includes(eventId)),
  );
}

test("user and group feeds wrap one version 1.0 envelope, encoded as a string", async (t) => {
  const feed = new Feed(dev.api);
  const { userId, groupId } = feed;
  const user = await subscribe(t, feed, "subscription { subscribeUserFeed { userId data } }");
  const group = await subscribe(
    t,
    feed,
    `subscription { subscribeGroupFeed(groupId: "${groupId}") { groupId data } }`,
  );

  const what = { event: "recipientVisiting", category: "recipientLifecycle", groupId, userId };
  const data = {
    id: "rec-1",
    documentId: "doc-1",
    documentName: "Example document",
    firstName: "Ada",
    lastName: "Lovelace",
  };
  const events = [{ ...what, timestamp: "2026-04-24T12:38:36.822+02:00", data }];
  const [{ eventId }] = await dev.api.graphql(PUBLISH, { events });

  const envelope = JSON.stringify({
    version: "1.0",
    eventId,
    timestamp: "2026-04-24T10:38:36.822Z",
    level: "INFO",
    ...what,
    requestId: null,
    batchId: null,
    error: null,
    data,
  });
  assert.deepEqual(await find(user, "subscribeUserFeed", eventId), { userId, data: envelope });
  assert.deepEqual(await find(group, "subscribeGroupFeed", eventId), { groupId, data: envelope });
});
