import { chmodSync } from "node:fs";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { Api } from "./api.js";
import { local, Program, scratchFolder } from "./program.js";

const ROOT = local("../..");
export const BINARY = resolve(ROOT, process.env.FEEDGATE_BIN ?? "target/debug/feedgate");

/** Runs `feedgate dev` until the calling test file ends. `env` holds the variables that it printed. */
export async function startDev(settings = {}) {
  const folder = scratchFolder();
  chmodSync(folder, 0o755); // Under root, Postgres runs as another user.
  const args = ["dev", "--listen", "127.0.0.1:0", "--data-dir", join(folder, "data")];
  const program = new Program(BINARY, args, { env: settings });
  const [, token] = await program.printed(/#token=(\S+)\s/);
  after(() => program.stop());
  const exports = program.stdout.matchAll(/export (\w+)=(\S+)/g);
  const env = Object.fromEntries(Array.from(exports, ([, name, value]) => [name, value]));
  return { url: env.FEEDGATE_URL, env, token, api: new Api(env.FEEDGATE_URL, token) };
}

/** Runs `feedgate serve` on the database of `dev` until the test `t` ends. */
export async function startNode(t, dev, settings = {}) {
  const { DATABASE_URL, FEEDGATE_MASTER_KEY } = dev.env;
  const env = { DATABASE_URL, FEEDGATE_MASTER_KEY, FEEDGATE_LISTEN: "127.0.0.1:0", ...settings };
  const program = new Program(BINARY, ["serve"], { env });
  t.after(() => program.stop());
  const [, url] = await program.printed(/listening on (\S+)\n/);
  return { url, stop: (signal) => program.stop(signal) };
}

export const httpEndpoint = (url) => `${url}/graphql`;
export const socketEndpoint = (url) => httpEndpoint(url).replace("http", "ws");
