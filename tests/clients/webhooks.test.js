// Webhooks over real TLS, verified in Python with the secret exactly as it was returned.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Feed } from "./harness/api.js";
import { startDev, startNode } from "./harness/gateway.js";
import { AWKWARD_PAYLOADS } from "./harness/payloads.js";
import { local, Program, PYTHON } from "./harness/program.js";
import { makeCertificate, startReceiver } from "./harness/receiver.js";
import { until } from "./harness/wait.js";

const trusted = await makeCertificate();
// Any node on the database may be the sender, so all of them trust the same root.
const trust = { FEEDGATE_WEBHOOK_CA_FILE: trusted.caFile };
const dev = await startDev(trust);

const BOTH = { x: true, standard: true };
const NEITHER = { x: false, standard: false };

/** For each request, whether `X-Signature` and the Standard Webhooks signature pass. */
async function verify(secret, received) {
  const requests = received.map(({ headers, body }) => ({
    headers,
    body: body.toString("base64"),
  }));
  const input = JSON.stringify({ secret, requests });
  const program = new Program(PYTHON, [local("python/verify_webhooks.py")], { input });
  return (await program.succeeded()).lines.map((line) => JSON.parse(line));
}

test("every attempt passes both signature checks and carries replay's bytes", async (t) => {
  await startNode(t, dev, { ...trust, FEEDGATE_WEBHOOK_ALLOW: "127.0.0.0/8" });
  const failFirst = (headers) => (headers["x-delivery-attempt"] === "1" ? 503 : 200);
  const { url, requests } = await startReceiver(t, trusted, failFirst);
  const feed = new Feed(dev.api);
  const { webhook, secret } = await dev.api.createWebhook(feed, url);

  await feed.publish(AWKWARD_PAYLOADS);
  await dev.api.deliveries(webhook, "DELIVERED", AWKWARD_PAYLOADS.length);

  assert.deepEqual(await verify(secret, requests), Array(2 * AWKWARD_PAYLOADS.length).fill(BOTH));
  const rest = await dev.api.fetch("/api/v1/partner/outbound-events/");
  const restPage = Buffer.from(await rest.arrayBuffer());
  for (const { eventId, data } of await feed.replay()) {
    const attempts = requests.filter(({ headers }) => headers["idempotency-key"] === eventId);
    assert.deepEqual(
      attempts.map(({ headers }) => headers["x-delivery-attempt"]),
      ["1", "2"],
    );
    for (const { headers, body } of attempts) {
      assert.deepEqual(body, Buffer.from(data));
      assert.ok(restPage.includes(body), `REST replay has other bytes for ${eventId}`);
      assert.equal(headers["webhook-id"], eventId);
      assert.equal(headers["x-event-type"], "documentCreated");
      assert.equal(headers["content-type"], "application/json");
    }
  }
});

test("the old secret works during a rotation's overlap, and only the new one after", async (t) => {
  const { url, requests } = await startReceiver(t, trusted);
  const feed = new Feed(dev.api);
  const { webhook, secret: old } = await dev.api.createWebhook(feed, url);
  const { secret, overlapEndsAt } = await dev.api.graphql(
    `mutation($id: ID!) {
      rotateWebhookSecret(id: $id, overlapSeconds: 5) { secret overlapEndsAt }
    }`,
    { id: webhook.id },
  );

  const signedTwice = ({ headers }) => headers["webhook-signature"].includes(" ");
  const during = await feed.publishUntil("two signatures", () => requests.find(signedTwice));
  await until("the overlap to end", () => Date.now() > Date.parse(overlapEndsAt));
  const [last] = await feed.publishMany(1);
  const after = await until("a request after the overlap", () =>
    requests.find(({ headers }) => headers["webhook-id"] === last),
  );

  assert.deepEqual(await verify(old, [during, after]), [BOTH, NEITHER]);
  assert.deepEqual(await verify(secret, [during, after]), [{ x: false, standard: true }, BOTH]);
});

test("a receiver with an untrusted certificate gets no request, and the log says why", async (t) => {
  const { url, requests } = await startReceiver(t, await makeCertificate());
  const feed = new Feed(dev.api);
  const { webhook } = await dev.api.createWebhook(feed, url, [1]);

  await feed.publishMany(1);
  const [{ attempts }] = await dev.api.deliveries(webhook, "EXHAUSTED", 1);

  assert.equal(attempts.length, 2);
  for (const { responseStatus, error } of attempts) {
    assert.equal(responseStatus, null);
    assert.match(error, /certificate/i);
  }
  assert.deepEqual(requests, []);
});
