// Webhook endpoints that close connections, answer oddly, speak only HTTP/2 or sign their own certificate.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import * as http2 from "node:http2";
import * as net from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { Feed } from "./harness/api.js";
import { startDev } from "./harness/gateway.js";
import { local, Program, PYTHON, scratchFolder } from "./harness/program.js";
import { makeCertificate, startReceiver } from "./harness/receiver.js";
import { until } from "./harness/wait.js";

async function signOwnCertificate(...options) {
  const cwd = scratchFolder();
  const command = `req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem
    -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1`;
  await new Program("openssl", [...command.split(/\s+/), ...options], { cwd }).succeeded();
  return { cert: readFileSync(join(cwd, "cert.pem")), key: readFileSync(join(cwd, "key.pem")) };
}

function writePem(...parts) {
  const file = join(scratchFolder(), "bundle.pem");
  writeFileSync(file, parts.join("\n"));
  return file;
}

const [trusted, markedAsAuthority, markedAsServer] = await Promise.all([
  makeCertificate(),
  signOwnCertificate(),
  signOwnCertificate("-addext", "basicConstraints=CA:FALSE"),
]);
const roots = writePem(readFileSync(trusted.caFile), markedAsAuthority.cert, markedAsServer.cert);
const dev = await startDev({ FEEDGATE_WEBHOOK_CA_FILE: roots });

/** Makes a webhook with no retries. `send(count)` publishes, and returns the errors of all attempts so far. */
async function webhookFor(url, maxConcurrency = 1) {
  const feed = new Feed(dev.api);
  const { webhook } = await dev.api.graphql(
    "mutation($input: WebhookInput!) { createWebhook(input: $input) { webhook { id } } }",
    { input: { url, groups: [feed.groupId], retryPolicy: "NONE", maxConcurrency } },
  );
  const query = `query($id: ID) {
    deliveries(webhookId: $id, first: 500) { deliveries { status attempts { responseStatus error } } }
  }`;
  let published = 0;
  return {
    async send(count) {
      published += (await feed.publishMany(count)).length;
      const settled = await until(`${published} deliveries to be settled`, async () => {
        const { deliveries } = await dev.api.graphql(query, { id: webhook.id });
        const ended = deliveries.filter(({ status }) => status !== "PENDING");
        return ended.length === published && ended;
      });
      return settled
        .filter(({ status }) => status !== "DELIVERED")
        .map(({ attempts: [{ error, responseStatus }] }) => error ?? responseStatus);
    },
  };
}

async function listen(t, server, scheme) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${scheme}://127.0.0.1:${server.address().port}/webhook`;
}

for (const maxConcurrency of [1, 8]) {
  test(`a close without close_notify costs no attempt, ${maxConcurrency} at a time`, async (t) => {
    const pem = writePem(trusted.key, trusted.cert);
    const receiver = new Program(PYTHON, [local("python/tls_receiver.py"), pem]);
    t.after(() => receiver.stop());
    const [, url] = await receiver.printed(/(https:\S+)\n/);
    const webhook = await webhookFor(url, maxConcurrency);

    assert.deepEqual(await webhook.send(200), []);
  });
}

const OK = "HTTP/1.1 200 OK\r\n";
const EMPTY = "Content-Length: 0\r\n\r\n";
const ODD_REPLIES = {
  "a space before a colon": `${OK}X-Name : value\r\n${EMPTY}`,
  "a space before the colon of Content-Length": `${OK}Content-Length : 2\r\n\r\nok`,
  "120 headers": `${OK}${"X-Name: value\r\n".repeat(120)}${EMPTY}`,
  "a header of 64 KiB": `${OK}X-Name: ${"x".repeat(65_536)}\r\n${EMPTY}`,
  "a folded header": `${OK}X-Name: one\r\n two\r\n${EMPTY}`,
  "a header with no name": `${OK}: value\r\n${EMPTY}`,
  "a space in a header's name": `${OK}X Name: value\r\n${EMPTY}`,
  "a control character in a header": `${OK}X-Name: a\x01b\r\n${EMPTY}`,
  "a header that is not ASCII": `${OK}X-Nämé: välue\r\n${EMPTY}`,
  "bare LF line ends": "HTTP/1.1 200 OK\nContent-Length: 0\n\n",
  "no reason phrase": `HTTP/1.1 200\r\n${EMPTY}`,
  "a reason phrase that is not ASCII": `HTTP/1.1 200 Très bien\r\n${EMPTY}`,
  "the status 299": `HTTP/1.1 299 Fine\r\n${EMPTY}`,
  "a 100 Continue first": `HTTP/1.1 100 Continue\r\n\r\n${OK}${EMPTY}`,
  "a 103 Early Hints first": `HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n${OK}${EMPTY}`,
  "HTTP/1.0 and no length": "HTTP/1.0 200 OK\r\n\r\nok",
  "the same length twice": `${OK}Content-Length: 0\r\n${EMPTY}`,
  "both a length and chunks": `${OK}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`,
  "a body that is longer than it says": `${OK}Content-Length: 1\r\n\r\nlonger`,
  "a body after a 204": "HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\nok",
  "a body that is not the gzip that it claims": `${OK}Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\nok`,
  "two spaces in the status line": "HTTP/1.1  200  OK\r\nContent-Length: 0\r\n\r\n",
  "no space after the status": "HTTP/1.1 200OK\r\nContent-Length: 0\r\n\r\n",
  "a version in lower case": "http/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
  "HTTP/2 as text": "HTTP/2 200 OK\r\nContent-Length: 0\r\n\r\n",
  "1,500 headers": `${OK}${"X-A: b\r\n".repeat(1500)}Content-Length: 0\r\n\r\n`,
  "only a status line": OK,
  "a length with a sign": `${OK}Content-Length: +2\r\n\r\nok`,
  "two different lengths": `${OK}Content-Length: 3\r\nContent-Length: 2\r\n\r\nok`,
  "HTTP/1.0 in chunks": "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
};

test("odd replies that curl reads as a 2xx are successes", { concurrency: 4 }, async (t) => {
  const check = (reply) => async (t) => {
    const server = net.createServer((socket) => socket.once("data", () => socket.end(reply)));
    const url = await listen(t, server, "http");
    const options =
      "-q --silent --show-error --data {} --output /dev/null --write-out %{http_code}";
    const curl = await new Program("curl", [...options.split(" "), url]).succeeded();
    assert.match(curl.stdout, /^2\d\d$/);

    assert.deepEqual(await (await webhookFor(url)).send(1), []);
  };
  await Promise.all(Object.entries(ODD_REPLIES).map(([name, reply]) => t.test(name, check(reply))));
});

/** Starts a TLS endpoint that speaks only HTTP/2, and calls `afterAnswer` with each request's session. */
async function startHttp2Receiver(t, afterAnswer = () => {}) {
  const sessions = [];
  const server = http2.createSecureServer({ ...trusted, allowHTTP1: false });
  server.on("session", (session) => sessions.push(session));
  server.on("stream", (stream) => {
    const { session } = stream;
    stream.resume().on("end", () => {
      stream.respond({ ":status": 204 }, { endStream: true });
      afterAnswer(session);
    });
  });
  return { url: await listen(t, server, "https"), sessions };
}

test("an HTTP/2 endpoint gets its events, also after it closes an idle session", async (t) => {
  const { url, sessions } = await startHttp2Receiver(t);
  const webhook = await webhookFor(url, 8);
  assert.deepEqual(await webhook.send(50), []);

  for (const end of ["close", "destroy"]) {
    for (const session of sessions.splice(0)) session[end]();
    assert.deepEqual(await webhook.send(50), []);
    assert.notEqual(sessions.length, 0);
  }
});

for (const maxConcurrency of [1, 8]) {
  test(`a GOAWAY between requests costs no attempt, ${maxConcurrency} at a time`, async (t) => {
    let answered = 0;
    const { url, sessions } = await startHttp2Receiver(t, (session) => {
      if (++answered % 10 === 0) session.close();
    });
    const webhook = await webhookFor(url, maxConcurrency);

    assert.deepEqual(await webhook.send(200), []);
    assert.ok(sessions.length > 1);
  });
}

test("the error for HTTP/2 without TLS says to use https", async (t) => {
  const webhook = await webhookFor(await listen(t, http2.createServer(), "http"));

  const [error] = await webhook.send(1);

  assert.match(error, /speaks only HTTP\/2 needs an https URL$/);
});

test("the error for an ordinary self-signed certificate says how to make a good one", async (t) => {
  const { url, requests } = await startReceiver(t, markedAsAuthority);

  const [error] = await (await webhookFor(url)).send(1);

  assert.match(error, /basicConstraints=CA:FALSE.*FEEDGATE_WEBHOOK_CA_FILE$/);
  assert.deepEqual(requests, []);
});

test("a self-signed certificate that follows that advice is accepted", async (t) => {
  const { url } = await startReceiver(t, markedAsServer);

  assert.deepEqual(await (await webhookFor(url)).send(1), []);
});
