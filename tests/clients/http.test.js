// GraphQL over HTTP and server-sent events, checked by parsers that are not ours.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EventSource } from "eventsource";
import { auditServer } from "graphql-http";
import { Feed } from "./harness/api.js";
import { httpEndpoint, startDev } from "./harness/gateway.js";
import { Inbox } from "./harness/inbox.js";
import { loseEvents, startProxy } from "./harness/proxy.js";

const dev = await startDev();

const fetchWith = (token) => (url, options) =>
  fetch(url, { ...options, headers: { ...options?.headers, authorization: `Bearer ${token}` } });

for (const [who, fetchFn] of [
  ["without a token", fetch],
  ["with a token", fetchWith(dev.token)],
]) {
  test(`the graphql-http audit finds no MUST or SHOULD broken ${who}`, async (t) => {
    const results = await auditServer({ url: httpEndpoint(dev.url), fetchFn });
    const unmet = results.filter(({ status }) => status !== "ok");
    const lines = unmet.map(({ name, reason }) => `${name}: ${reason}`);

    t.diagnostic(`${results.length - unmet.length} of ${results.length} audits pass`);
    for (const line of lines) t.diagnostic(line);
    assert.ok(results.length > 50);
    assert.deepEqual(
      lines.filter((line) => !line.startsWith("MAY")),
      [],
    );
  });
}

test("an EventSource resumes by Last-Event-ID, which wins over the since in its URL", async (t) => {
  const feed = new Feed(dev.api);
  const proxy = await startProxy(t, dev.url);
  const since = await dev.api.latestCursor();
  const query = `subscription { subscribeUserFeed(since: "${since}") { data } }`;
  const source = new EventSource(`${httpEndpoint(proxy.url)}?${new URLSearchParams({ query })}`, {
    fetch: fetchWith(await feed.token()),
  });
  t.after(() => source.close());
  const inbox = new Inbox();
  source.addEventListener("next", ({ lastEventId, data }) =>
    inbox.next({ eventId: lastEventId, ...JSON.parse(data).data.subscribeUserFeed }),
  );

  await feed.publishMany(5);
  await inbox.take(5);
  await loseEvents(proxy, feed);
  proxy.cut();

  const expected = await feed.replay();
  assert.deepEqual(await inbox.take(expected.length), expected);
});
