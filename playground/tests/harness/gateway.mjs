import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

const REPOSITORY = resolve(import.meta.dirname, "../../..");
const BINARY = resolve(REPOSITORY, process.env.FEEDGATE_BIN ?? "target/debug/feedgate");
const START_DEADLINE_MS = 120_000;

/** A `feedgate dev` of its own, on a free loopback port and with an empty log. */
export async function startGateway() {
  const folder = await mkdtemp(join(tmpdir(), "feedgate-playground-"));
  // Under root, Postgres runs as `nobody`, who must be able to enter.
  await chmod(folder, 0o755);
  const options = ["--listen", "127.0.0.1:0", "--data-dir", join(folder, "data")];
  const child = spawn(BINARY, ["dev", ...options], { stdio: ["ignore", "pipe", "pipe"] });
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  await once(child, "spawn");
  const exited = once(child, "exit");

  async function stop() {
    child.kill("SIGTERM");
    await exited;
    await rm(folder, { recursive: true, force: true });
  }

  const deadline = setTimeout(stop, START_DEADLINE_MS);
  const found = await readLink(child.stdout);
  clearTimeout(deadline);
  assert.ok(found, `feedgate dev printed no link:\n${log}`);
  const [link, origin, token] = found;

  /** Runs an operation with the link's token and returns its data. */
  async function graphql(query, variables) {
    const response = await fetch(`${origin}/graphql`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ query, variables }),
    });
    const { data, errors } = await response.json();
    assert.equal(errors, undefined);
    return data;
  }

  /** Returns the events' ids. */
  async function publish(...events) {
    const query =
      "mutation ($events: [EventInput!]!) { publishEvents(events: $events) { eventId } }";
    return (await graphql(query, { events })).publishEvents.map(({ eventId }) => eventId);
  }

  return { link, origin, token, graphql, publish, stop };
}

async function readLink(stdout) {
  for await (const line of createInterface({ input: stdout })) {
    const found = /(http:\/\/127\.0\.0\.1:\d+)\/#token=(\S+)/.exec(line);
    if (found) return found;
  }
}
