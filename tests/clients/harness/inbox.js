import assert from "node:assert/strict";
import { inspect } from "node:util";
import { until } from "./wait.js";

/** Collects what a client hands to its user: values, and at most one error. */
export class Inbox {
  values = [];
  failure;

  next = (value) => {
    this.values.push(value);
  };

  error = (error) => {
    this.failure ??= error;
  };

  /** Like `until`, but fails as soon as the client does. */
  until(what, check) {
    return until(what, () => this.holds(check));
  }

  holds(check) {
    if (this.failure) assert.fail(`The client failed: ${inspect(this.failure, { depth: 4 })}`);
    return check(this.values);
  }

  async take(count) {
    await this.until(`${count} values`, (values) => values.length >= count);
    return this.values;
  }

  /** For an inbox of envelopes: publishes until the subscription has started. */
  live(feed) {
    return feed.publishUntil("a first event", () => this.holds((values) => values.length > 0));
  }

  /**
   * For an inbox of envelopes: publishes one more and waits for it. Returns what replay holds from
   * the first envelope that arrived, which is what should have arrived.
   */
  async settle(feed) {
    const [last] = await feed.publishMany(1);
    await this.until("the last event", (values) => values.at(-1)?.includes(last));
    const envelopes = (await feed.replay()).map(({ data }) => data);
    return envelopes.slice(envelopes.indexOf(this.values[0]));
  }

  failed() {
    return until("the client to fail", () => this.failure);
  }
}
