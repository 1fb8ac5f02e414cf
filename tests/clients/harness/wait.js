import { setTimeout as sleep } from "node:timers/promises";

/** Polls `check` until it gives a truthy value, and returns that. Throws after `seconds`. */
export async function until(what, check, seconds = 20) {
  const deadline = performance.now() + seconds * 1000;
  while (performance.now() < deadline) {
    const value = await check();
    if (value) return value;
    await sleep(25);
  }
  throw new Error(`Waited ${seconds} s for ${what}`);
}
