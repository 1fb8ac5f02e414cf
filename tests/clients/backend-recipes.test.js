// "Feeds in a backend" and "Webhook receivers" of docs/recipes.md, run as programs.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Feed } from "./harness/api.js";
import { startDev, startNode } from "./harness/gateway.js";
import { Inbox } from "./harness/inbox.js";
import { AWKWARD_PAYLOADS } from "./harness/payloads.js";
import { local, Program, PYTHON, scratchFolder } from "./harness/program.js";
import { loseEvents, startProxy } from "./harness/proxy.js";
import { until } from "./harness/wait.js";

const [dev, forgetful] = await Promise.all([startDev(), startDev({ FEEDGATE_RETENTION: "6s" })]);

const printedIds = (program) => program.lines.map((line) => JSON.parse(line).eventId);

describe("the Python gql recipe", () => {
  function follow(t, url, ...args) {
    const env = { ...dev.env, FEEDGATE_URL: url };
    const program = new Program(PYTHON, [local("recipes/follow.py"), ...args], { env });
    t.after(() => program.stop());
    const inbox = new Inbox();
    program.eachLine(inbox.next, inbox.error);
    return inbox;
  }

  test("prints each event once across a restart and a cut", async (t) => {
    const feed = new Feed(dev.api);
    const node = await startNode(t, dev);
    const proxy = await startProxy(t, node.url);
    const inbox = follow(t, proxy.url);
    await inbox.live(feed);

    proxy.target = dev.url;
    await node.stop();
    await inbox.settle(feed);
    await loseEvents(proxy, feed);
    proxy.cut();

    const expected = await inbox.settle(feed);
    assert.deepEqual(inbox.values, expected);
  });

  test("starts after the cursor that it is given", async (t) => {
    const feed = new Feed(dev.api);
    const [first] = await feed.publish(AWKWARD_PAYLOADS);
    const expected = (await feed.replay(first)).map(({ data }) => data);

    assert.deepEqual(await follow(t, dev.url, first).take(expected.length), expected);
  });
});

test("the worker recipe loses nothing when it is killed with events waiting", async (t) => {
  function startWorker() {
    const env = { ...dev.env, PYTHONPATH: local("recipes") };
    const worker = new Program(PYTHON, [local("python/slow_worker.py")], { env });
    t.after(() => worker.stop());
    return worker;
  }

  const killed = startWorker();
  await until("the consumer to exist", () => dev.api.consumer("mailer"));
  const published = await new Feed(dev.api).publishMany(20);
  await killed.printed(new RegExp(published[5]));
  await killed.stop("SIGKILL");
  assert.ok(killed.lines.length < published.length, "the worker had nothing left to lose");

  const restarted = startWorker();
  await restarted.printed(new RegExp(`${published.at(-1)}.*\n`));

  const handled = [...printedIds(killed), ...printedIds(restarted)];
  assert.deepEqual([...new Set(handled)], published);
  assert.ok(!printedIds(restarted).includes(published[0]), "it started again from the beginning");
  await until("the last acknowledgement", async () => {
    const { pending } = await dev.api.consumer("mailer");
    return pending === 0;
  });
});

test("the poller recipe pages through the log, and next time takes only what is new", async () => {
  const poll = () => new Program(PYTHON, [local("recipes/poll.py")], { env: dev.env }).succeeded();
  const feed = new Feed(dev.api);
  await feed.publishMany(600);
  const all = (await dev.api.replay()).map(({ eventId }) => eventId);

  assert.deepEqual(printedIds(await poll()), all);
  const fresh = await feed.publishMany(3);
  assert.deepEqual(printedIds(await poll()), fresh);
});

describe("the catch-up recipe", () => {
  const catchUp = ({ env }, cwd) =>
    new Program(PYTHON, [local("recipes/catch_up.py")], { env, cwd }).succeeded();

  test("pages through the log, and next time takes only what is new", async () => {
    const folder = scratchFolder();
    const feed = new Feed(dev.api);
    await feed.publishMany(1000);
    const all = (await dev.api.replay()).map(({ eventId }) => eventId);

    assert.deepEqual(printedIds(await catchUp(dev, folder)), all);
    assert.deepEqual(printedIds(await catchUp(dev, folder)), []);
    const fresh = await feed.publishMany(3);
    assert.deepEqual(printedIds(await catchUp(dev, folder)), fresh);
  });

  test("warns of expired events, and carries on with those that are left", async () => {
    const folder = scratchFolder();
    const feed = new Feed(forgetful.api);
    await catchUp(forgetful, folder);
    const [missed] = await feed.publishMany(1);
    const query = `{ event(id: "${missed}") { eventId } }`;
    await until("the event to expire", async () => !(await forgetful.api.graphql(query)));
    const kept = await feed.publishMany(3);

    const program = await catchUp(forgetful, folder);

    assert.match(program.stderr, /have expired/);
    assert.deepEqual(printedIds(program), kept);
  });
});

for (const [name, command, args] of [
  ["Python", local(".venv/bin/flask"), ["--app", local("recipes/receiver.py"), "run", "--port=0"]],
  [
    "Node",
    process.execPath,
    ["--import", import.meta.resolve("tsx"), local("recipes/receiver.ts")],
  ],
]) {
  test(`the ${name} receiver handles each signed event once, and no other`, async (t) => {
    // The webhook's URL must exist before its secret does, and the receiver needs the secret.
    const proxy = await startProxy(t);
    const feed = new Feed(dev.api);
    const { webhook, secret } = await dev.api.createWebhook(feed, `${proxy.url}/webhook`);
    const env = { WEBHOOK_SECRET: secret, PORT: "0" };
    const receiver = new Program(command, args, { env, cwd: scratchFolder() });
    t.after(() => receiver.stop());
    [, proxy.target] = await receiver.printed(/Running on (http:\S+)\n/);

    const unsigned = await fetch(`${proxy.target}/webhook`, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "webhook-id": "not-from-the-gateway",
        "webhook-timestamp": `${Math.floor(Date.now() / 1000)}`,
        "webhook-signature": `v1,${Buffer.alloc(32).toString("base64")}`,
      },
      body: "{}",
    });
    assert.equal(unsigned.status, 401);

    // The gateway never hears this answer, so it sends the event again.
    await proxy.swallow(() => feed.publishMany(1).then(() => " 204 "));
    proxy.cut();
    await feed.publish(AWKWARD_PAYLOADS);
    await dev.api.deliveries(webhook, "DELIVERED", 1 + AWKWARD_PAYLOADS.length);
    await receiver.stop();

    const handled = receiver.lines.filter((line) => line.startsWith("{"));
    assert.deepEqual(
      handled.map((line) => JSON.parse(line).eventId),
      (await feed.replay()).map(({ eventId }) => eventId),
    );
  });
}
