import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Feed } from "./harness/api.js";
import { startDev } from "./harness/gateway.js";
import { local, Program, scratchFolder } from "./harness/program.js";
import { makeCertificate, startReceiver } from "./harness/receiver.js";

const certificate = await makeCertificate();
const dev = await startDev({ FEEDGATE_WEBHOOK_CA_FILE: certificate.caFile });

const DOCUMENT = "/api/v1/openapi.json";

/** The operations under /api that were only ever refused, whose real replies went unchecked. */
async function unreached(harFile) {
  const { paths } = await (await dev.api.fetch(DOCUMENT)).json();
  const successes = JSON.parse(readFileSync(harFile))
    .log.entries.filter(({ response }) => response.status < 300)
    .map(({ request }) => `${request.method} ${new URL(request.url).pathname}`)
    .map((operation) => operation.replace(/(?<=\/(consumers|event-types)\/)[^/]+/, "{name}"))
    .map((operation) => operation.replace(/[\da-f-]{36}/, "{id}"));
  return Object.entries(paths)
    .filter(([path]) => path.startsWith("/api/") && path !== DOCUMENT)
    .flatMap(([path, item]) => Object.keys(item).map((verb) => `${verb.toUpperCase()} ${path}`))
    .filter((operation) => !successes.includes(operation));
}

test("schemathesis finds no 5xx and no reply outside the OpenAPI document", async (t) => {
  // Dead letters, so that the lists have rows and there is something to replay.
  const receiver = await startReceiver(t, certificate, () => 503);
  const feed = new Feed(dev.api);
  const { webhook } = await dev.api.createWebhook(feed, receiver.url, [1]);
  await feed.publishMany(3);
  const [delivery] = await dev.api.deliveries(webhook, "EXHAUSTED", 3);

  // The bulk routes get a webhook of their own, so that they leave those dead letters alone.
  const bulk = await dev.api.createWebhook(new Feed(dev.api), receiver.url);

  // A receipt that can be acknowledged.
  const { receipt } = await dev.api.graphql('{ replayEvents(consumer: "generated") { receipt } }');

  const cwd = scratchFolder();
  const args = [
    `--config-file=${local("schemathesis.toml")}`,
    "run",
    dev.url + DOCUMENT,
    `--origin=${dev.url}`,
    "--report-har-path=run.har",
    "--no-color",
  ];
  const env = {
    SCHEMATHESIS_HOOKS: local("python/schemathesis_hooks.py"),
    RECEIVER_URL: receiver.url,
    TOKEN: dev.token,
    DELIVERY_ID: delivery.id,
    WEBHOOK_ID: bulk.webhook.id,
    RECEIPT: receipt,
  };
  const program = new Program(local(".venv/bin/schemathesis"), args, { env, cwd });
  t.after(() => program.stop());
  await program.succeeded(150);

  t.diagnostic(program.stdout.match(/\d+ generated.*/)[0]);
  assert.deepEqual(await unreached(join(cwd, "run.har")), []);
});
