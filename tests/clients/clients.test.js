// The same promises, kept to every client library on every transport.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { inspect } from "node:util";
import { Feed, PUBLISH } from "./harness/api.js";
import { CLIENTS } from "./harness/clients.js";
import { startDev } from "./harness/gateway.js";
import { Inbox } from "./harness/inbox.js";
import { AWKWARD_PAYLOADS, BIG_NUMBERS } from "./harness/payloads.js";

const dev = await startDev();

const GROUP_FEED = `subscription($groupId: String!, $since: ID) {
  subscribeGroupFeed(groupId: $groupId, since: $since) { eventId data }
}`;

test("replay, which the clients are compared with, keeps every value", async () => {
  const feed = new Feed(dev.api);
  await feed.publish(AWKWARD_PAYLOADS);
  const envelopes = (await feed.replay()).map(({ data }) => data);

  assert.deepEqual(
    envelopes.map((envelope) => JSON.stringify(JSON.parse(envelope).data)),
    AWKWARD_PAYLOADS.map((payload) => JSON.stringify(JSON.parse(payload))),
  );
  for (const number of BIG_NUMBERS) assert.ok(envelopes.join().includes(number), number);
});

for (const [name, client] of Object.entries(CLIENTS)) {
  function run(t, token, query, variables) {
    const inbox = new Inbox();
    t.after(client.run({ url: dev.url, token }, { query, variables }, inbox));
    return inbox;
  }

  async function errorOf(t, feed, query, variables) {
    const inbox = run(t, await feed.token(), query, variables);
    const errors = client.errors(await inbox.failed());
    assert.equal(errors?.length, 1, inspect(inbox.failure));
    assert.deepEqual(inbox.values, []);
    return errors[0];
  }

  describe(name, () => {
    test("gets the same bytes as replay, from history and live", async (t) => {
      const feed = new Feed(dev.api);
      const variables = { groupId: feed.groupId, since: await dev.api.latestCursor() };
      await feed.publish(AWKWARD_PAYLOADS);

      const inbox = run(t, await feed.token(), GROUP_FEED, variables);
      await inbox.take(AWKWARD_PAYLOADS.length);
      await feed.publish(AWKWARD_PAYLOADS);
      const results = await inbox.take(2 * AWKWARD_PAYLOADS.length);

      const received = results.map(({ subscribeGroupFeed: { eventId, data } }) => ({
        eventId,
        data,
      }));
      assert.deepEqual(received, await feed.replay());
    });

    test("runs a mutation and a query on the same transport", async (t) => {
      const events = [new Feed(dev.api).event()];
      const [{ publishEvents }] = await run(t, dev.token, PUBLISH, { events }).take(1);

      const query = "query($id: ID!) { event(id: $id) { data } }";
      const [{ event }] = await run(t, dev.token, query, { id: publishEvents[0].eventId }).take(1);
      assert.equal(JSON.parse(event.data).userId, events[0].userId);
    });

    test("is told which field of a bad query is wrong", async (t) => {
      const query = "subscription { subscribeUserFeed { noSuchField } }";
      const error = await errorOf(t, new Feed(dev.api), query);
      assert.match(error.message, /noSuchField/);
    });

    test("gets not_found for someone else's group", async (t) => {
      const error = await errorOf(t, new Feed(dev.api), GROUP_FEED, { groupId: "another-group" });
      assert.equal(error.extensions.code, "not_found");
    });

    test("gets invalid_cursor for a bad since", async (t) => {
      const feed = new Feed(dev.api);
      const error = await errorOf(t, feed, GROUP_FEED, { groupId: feed.groupId, since: "today" });
      assert.equal(error.extensions.code, "invalid_cursor");
      assert.match(error.message, /since/);
    });

    test("is refused with a bad token", async (t) => {
      const inbox = run(t, "not-a-token", GROUP_FEED, { groupId: "any" });
      assert.match(client.refusal.of(await inbox.failed()), client.refusal.is);
    });
  });
}
