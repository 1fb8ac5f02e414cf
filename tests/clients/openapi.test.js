import assert from "node:assert/strict";
import { test } from "node:test";
import { startDev } from "./harness/gateway.js";
import { local, Program, scratchFolder } from "./harness/program.js";
import { makeCertificate, startReceiver } from "./harness/receiver.js";

const certificate = await makeCertificate();
const dev = await startDev({ FEEDGATE_WEBHOOK_CA_FILE: certificate.caFile });

const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
];

test("schemathesis finds no 5xx and no reply outside the OpenAPI document", async (t) => {
  const receiver = await startReceiver(t, certificate);
  const args = [
    "run",
    `${dev.url}/api/v1/openapi.json`,
    `--origin=${dev.url}`,
    `--header=Authorization: Bearer ${dev.token}`,
    `--checks=${CHECKS}`,
    "--seed=1",
    "--max-examples=20",
    "--max-redirects=0",
    "--generation-database=none",
    "--suppress-health-check=all",
    "--no-shrink",
    "--no-color",
  ];
  const env = { SCHEMATHESIS_HOOKS: local("python/loopback_urls.py"), RECEIVER_URL: receiver.url };
  const program = new Program(local(".venv/bin/schemathesis"), args, { env, cwd: scratchFolder() });
  t.after(() => program.stop());

  await program.succeeded(150);

  t.diagnostic(program.stdout.match(/\d+ generated.*/)[0]);
  const webhooks = await dev.api.graphql("{ webhooks { url } }");
  assert.deepEqual(
    new Set(webhooks.map(({ url }) => url)),
    new Set([receiver.url]),
    "the run must get as far as making webhooks, and only with the receiver's URL",
  );
});
