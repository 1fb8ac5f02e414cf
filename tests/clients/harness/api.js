import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { until } from "./wait.js";

export const PUBLISH = `mutation($events: [EventInput!]!) {
  publishEvents(events: $events) { eventId }
}`;

/** The calls that set a test up and check its outcome, made as a backend would. */
export class Api {
  constructor(url, token) {
    this.url = url;
    this.token = token;
  }

  fetch(path, { headers, ...options } = {}) {
    return fetch(this.url + path, {
      signal: AbortSignal.timeout(20_000),
      headers: { authorization: `Bearer ${this.token}`, ...headers },
      ...options,
    });
  }

  /** Returns the value of the operation's only field. */
  async graphql(query, variables) {
    const response = await this.fetch("/graphql", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ query, variables }),
    });
    const { data, errors } = await response.json();
    assert.deepEqual(errors, undefined);
    return Object.values(data)[0];
  }

  latestCursor() {
    return this.graphql("{ latestCursor }");
  }

  /** The caller's consumer of this name, if there is one. */
  async consumer(name) {
    const query = "query($name: String) { consumers(name: $name) { cursor pending } }";
    const [consumer] = await this.graphql(query, { name });
    return consumer;
  }

  /** Follows `replayEvents` to its end, and returns each `{ eventId, data }`. */
  async replay({ since, userId, groupId } = {}) {
    const page = await this.graphql(
      `query($since: ID, $userId: String, $groupId: String) {
        replayEvents(since: $since, userId: $userId, groupId: $groupId, limit: 500) {
          events { eventId data }
          nextCursor
        }
      }`,
      { since, userId, groupId },
    );
    if (!page.nextCursor) return page.events;
    return [...page.events, ...(await this.replay({ since: page.nextCursor, userId, groupId }))];
  }

  /** Makes a webhook for the group of `feed` that retries once a second. */
  createWebhook(feed, url, retrySchedule = [1, 1, 1]) {
    const retries = { retryPolicy: "CUSTOM", retrySchedule, maxRetries: retrySchedule.length };
    return this.graphql(
      "mutation($input: WebhookInput!) { createWebhook(input: $input) { webhook { id } secret } }",
      { input: { url, groups: [feed.groupId], ...retries } },
    );
  }

  /** Waits until `count` deliveries of the webhook have this status, and returns them. */
  deliveries(webhook, status, count) {
    return until(`${count} deliveries to be ${status}`, async () => {
      const { deliveries } = await this.graphql(
        `query($id: ID, $status: DeliveryStatus) {
          deliveries(webhookId: $id, status: $status) {
            deliveries { id attempts { responseStatus error } }
          }
        }`,
        { id: webhook.id, status },
      );
      return deliveries.length >= count && deliveries;
    });
  }
}

/** A new user in a new group, so that tests can share a gateway and never see each other's events. */
export class Feed {
  userId = `usr-${randomUUID()}`;
  groupId = `grp-${randomUUID()}`;

  constructor(api) {
    this.api = api;
  }

  async token(ttlSeconds = 3600) {
    const { accessToken } = await this.api.graphql(
      `mutation($userId: String!, $groupId: String!, $ttlSeconds: Int) {
        issueUserToken(userId: $userId, groups: [$groupId], ttlSeconds: $ttlSeconds) { accessToken }
      }`,
      { userId: this.userId, groupId: this.groupId, ttlSeconds },
    );
    return accessToken;
  }

  event(data = { id: "doc-1" }) {
    const { userId, groupId } = this;
    return { event: "documentCreated", category: "document", userId, groupId, data };
  }

  /** Publishes one event for each payload, and returns their ids. */
  async publish(payloads) {
    const events = payloads.map((data) => this.event(data));
    return (await this.api.graphql(PUBLISH, { events })).map(({ eventId }) => eventId);
  }

  publishMany(count) {
    return this.publish(Array.from({ length: count }, (_, n) => ({ id: `doc-${n}` })));
  }

  /** Keeps publishing until `check` holds. No protocol says when a subscription has started. */
  publishUntil(what, check) {
    return until(what, async () => {
      await this.publishMany(3);
      return check();
    });
  }

  replay(since) {
    return this.api.replay({ since, userId: this.userId });
  }
}
