import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

export const EXAMPLE = resolve(import.meta.dirname, "../..");
const DEADLINE_MS = 120_000;

/** Runs a command in the example's folder, and returns its output. It throws if the command fails. */
export async function run(command, args, env) {
  const options = { cwd: EXAMPLE, env, timeout: DEADLINE_MS };
  const { stdout } = await promisify(execFile)(command, args, options);
  return stdout;
}

/** Starts a server, and waits until it prints a line that matches `ready`. */
export async function start(command, args, env, ready) {
  const child = spawn(command, args, { cwd: EXAMPLE, env, stdio: ["ignore", "pipe", "pipe"] });
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  await once(child, "spawn");
  const exited = once(child, "exit");

  async function stop() {
    child.kill("SIGTERM");
    await exited;
  }

  const deadline = setTimeout(stop, DEADLINE_MS);
  try {
    let output = "";
    for await (const line of createInterface({ input: child.stdout })) {
      output += `${line}\n`;
      if (ready.test(line)) return { output, stop };
    }
    assert.fail(`${command} did not start:\n${output}${log}`);
  } finally {
    clearTimeout(deadline);
  }
}

/** The variables that the `export NAME=value` lines of a command's output set. */
export function exportedVariables(output) {
  const lines = [...output.matchAll(/^\s*export (\w+)=(\S+)$/gm)];
  return Object.fromEntries(lines.map(([, name, value]) => [name, value]));
}
