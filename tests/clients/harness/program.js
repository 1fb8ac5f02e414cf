import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { until } from "./wait.js";

/** The absolute path of a file under tests/clients. */
export const local = (path) => resolve(import.meta.dirname, "..", path);
export const PYTHON = local(".venv/bin/python");

// A developer's shell may point at their own gateway, database or proxy.
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^FEEDGATE_|^DATABASE_URL$|_proxy$/i.test(name)),
);

const running = new Set();
const folders = [];
process.once("SIGTERM", () => process.exit(1));
process.once("exit", () => {
  for (const child of running) child.kill("SIGKILL");
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});

/** An empty folder that goes when the test file ends. */
export function scratchFolder() {
  folders.push(mkdtempSync(join(tmpdir(), "feedgate-clients-")));
  return folders.at(-1);
}

/** A child process, with all that it has printed so far. */
export class Program {
  stdout = "";
  stderr = "";
  /** The exit code or the signal's name, once it has ended. */
  status;
  #child;

  constructor(command, args, { env, cwd, input } = {}) {
    this.#child = spawn(command, args, { cwd, env: { ...inherited, ...env } });
    running.add(this.#child);
    this.#child.stdin.end(input);
    for (const stream of ["stdout", "stderr"]) {
      this.#child[stream].setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
      });
    }
    this.#child.on("close", (code, signal) => {
      running.delete(this.#child);
      this.status = code ?? signal;
    });
  }

  /** The complete lines of stdout. */
  get lines() {
    return this.stdout.split("\n").slice(0, -1);
  }

  /** Calls `handle` with each line of stdout, and `fail` if the program exits with an error. */
  eachLine(handle, fail) {
    let handled = 0;
    this.#child.stdout.on("data", () => {
      for (const line of this.lines.slice(handled)) {
        handled += 1;
        handle(line);
      }
    });
    this.#child.on("close", (code) => code && fail(this.#failure()));
  }

  /** Waits for `pattern` on either stream, and returns the match. */
  printed(pattern) {
    const check = () => {
      const match = this.stdout.match(pattern) ?? this.stderr.match(pattern);
      if (!match && this.status !== undefined) throw this.#failure();
      return match;
    };
    return until(`${this.#child.spawnfile} to print ${pattern}`, check, 60);
  }

  async ended(seconds = 30) {
    await until(`${this.#child.spawnfile} to end`, () => this.status !== undefined, seconds);
    return this.status;
  }

  async succeeded(seconds) {
    if ((await this.ended(seconds)) !== 0) throw this.#failure();
    return this;
  }

  stop(signal = "SIGTERM") {
    this.#child.kill(signal);
    return this.ended();
  }

  #failure() {
    const command = this.#child.spawnfile;
    return new Error(`${command} ended with ${this.status}:\n${this.stdout}\n${this.stderr}`);
  }
}
