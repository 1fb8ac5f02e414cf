// Follows the steps of README.md, on loopback ports that are free.

import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { EXAMPLE, exportedVariables, run, start } from "./program.mjs";

const REPOSITORY = resolve(EXAMPLE, "../..");
const FEEDGATE_BIN = resolve(REPOSITORY, process.env.FEEDGATE_BIN ?? "target/debug/feedgate");

/** Starts a `feedgate dev`, sets the example up on it, and returns the example's environment. */
export async function setUpExample(t) {
  const env = await startGateway(t);
  const output = await run("npm", ["run", "setup"], env);
  await run("npm", ["run", "generate"], env);
  return { ...env, ...exportedVariables(output) };
}

/** Returns the address of the application. */
export async function startBackend(t, env) {
  // Without the administrator's URL, the backend can have only the rights of its own role.
  const backendEnv = { ...env, DATABASE_URL: undefined, PORT: "0" };
  const args = ["--import", "tsx", "server/main.ts"];
  const { output, stop } = await start(process.execPath, args, backendEnv, /^Open /);
  t.after(stop);
  return /^Open (\S+)/m.exec(output)[1];
}

async function startGateway(t) {
  const folder = await mkdtemp(join(tmpdir(), "feedgate-example-"));
  // Under root, Postgres runs as `nobody`, who must be able to enter.
  await chmod(folder, 0o755);
  const args = ["dev", "--listen", "127.0.0.1:0", "--data-dir", join(folder, "data")];
  const { output, stop } = await start(FEEDGATE_BIN, args, process.env, /#token=/);
  t.after(async () => {
    await stop();
    await rm(folder, { recursive: true, force: true });
  });
  // A token in the developer's own environment would take the place of the client's credentials.
  return { ...process.env, FEEDGATE_TOKEN: undefined, FEEDGATE_BIN, ...exportedVariables(output) };
}
