// "Managing webhooks" of docs/recipes.md, as setup.js cut it out of the page.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Api, Feed } from "./harness/api.js";
import { httpEndpoint, startDev } from "./harness/gateway.js";
import { makeCertificate, startReceiver } from "./harness/receiver.js";
import { until } from "./harness/wait.js";
import { createApi } from "./recipes/api.ts";
import { handleNotices } from "./recipes/notices.ts";
import { addPartner, partnerToken, portalLink } from "./recipes/portal.ts";

const certificate = await makeCertificate();
const dev = await startDev({ FEEDGATE_WEBHOOK_CA_FILE: certificate.caFile });
const backend = createApi(httpEndpoint(dev.url), async () => dev.token);

/** A partner with a group of its own, and a webhook that the platform has made for it. */
async function partnerWithWebhook(url) {
  const feed = new Feed(dev.api);
  const clientId = await addPartner(backend, "A partner", feed.groupId);
  const partner = new Api(dev.url, await partnerToken(backend, clientId));
  const { webhook } = await partner.createWebhook(feed, url);
  return { feed, clientId, webhook };
}

test("a portal link shows a partner its own webhooks and deliveries, and no others", async (t) => {
  const { url } = await startReceiver(t, certificate);
  const { feed, clientId, webhook } = await partnerWithWebhook(url);
  await partnerWithWebhook(url);
  await feed.publishMany(1);

  const link = new URL(await portalLink(backend, dev.url, clientId));

  assert.equal((await fetch(link)).status, 200);
  const visitor = new Api(dev.url, link.hash.replace("#token=", ""));
  assert.deepEqual(await visitor.graphql("{ webhooks { id } }"), [webhook]);
  await visitor.deliveries(webhook, "DELIVERED", 1);
});

test("the platform is told once that a partner's webhook is held, and has recovered", async (t) => {
  let status = 503;
  const { url } = await startReceiver(t, certificate, () => status);
  const { feed, clientId, webhook } = await partnerWithWebhook(url);
  const notices = [];
  const poll = () => handleNotices(backend, (notice) => notices.push(notice));
  await poll();

  await feed.publishMany(12);
  await until("the first notice", () => poll().then(() => notices.length >= 1));
  status = 204;
  await until("the second notice", () => poll().then(() => notices.length >= 2));
  await poll();

  assert.deepEqual(
    notices.map(({ event, data }) => [event, data.clientId, data.webhookId]),
    [
      ["feedgate.webhook.held", clientId, webhook.id],
      ["feedgate.webhook.recovered", clientId, webhook.id],
    ],
  );
});
