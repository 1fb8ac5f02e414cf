import type { FormattedExecutionResult, GraphQLFormattedError } from "graphql";
import { CloseCode, createClient, type SubscribePayload } from "graphql-ws";
import { ENDPOINT, GatewayError } from "./request";

export type Connection =
  { state: "connecting" | "live" | "reconnecting" | "ended" } | { state: "failed"; error: Error };

interface Subscription {
  payload: SubscribePayload;
  headers: Record<string, string>;
  /** With the default, a UUID, the gateway stores a position and resumes from it on reconnection. */
  operationId?: string;
  onResult(result: FormattedExecutionResult): void;
  onConnection(connection: Connection): void;
}

const LONGEST_RETRY_WAIT_MS = 5000;

/** Runs a subscription on a socket of its own, through outages, until the result is called. */
export function subscribe(subscription: Subscription): () => void {
  const { payload, headers, operationId, onResult } = subscription;
  let stopped = false;
  const report = (connection: Connection) => {
    if (!stopped) subscription.onConnection(connection);
  };

  const client = createClient({
    url: ENDPOINT.replace(/^http/, "ws"),
    connectionParams: headers,
    generateID: operationId ? () => operationId : undefined,
    retryAttempts: Number.POSITIVE_INFINITY,
    // The page cannot renew its token, so trying again with a refused one is of no use.
    shouldRetry: (cause) => !isTokenRefusal(cause),
    retryWait: (retries) =>
      new Promise((resolve) => {
        setTimeout(resolve, Math.min(250 * 2 ** retries, LONGEST_RETRY_WAIT_MS));
      }),
    on: {
      connecting: (isRetry) => report({ state: isRetry ? "reconnecting" : "connecting" }),
      connected: () => report({ state: "live" }),
    },
  });
  const unsubscribe = client.subscribe(payload, {
    next: onResult,
    error: (cause) => report({ state: "failed", error: explain(cause) }),
    complete: () => report({ state: "ended" }),
  });
  return () => {
    stopped = true;
    unsubscribe();
  };
}

function isTokenRefusal(cause: unknown): boolean {
  return cause instanceof CloseEvent && cause.code === CloseCode.Forbidden;
}

function explain(cause: unknown): Error {
  if (Array.isArray(cause)) return GatewayError.from(cause as GraphQLFormattedError[]);
  if (isTokenRefusal(cause)) {
    return new GatewayError("The token is missing, expired or revoked.", "unauthenticated");
  }
  if (cause instanceof CloseEvent) {
    return new GatewayError(`The gateway closed the socket: ${cause.code} ${cause.reason}`);
  }
  return cause instanceof Error ? cause : new GatewayError("The socket failed.");
}
