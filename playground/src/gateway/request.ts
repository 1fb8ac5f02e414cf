import type { FormattedExecutionResult, GraphQLFormattedError } from "graphql";
import { parseKeepingNumbers } from "./exact-json";
import { authorization } from "./token";

export const ENDPOINT = new URL("graphql", location.href).href;

/** A refusal by the gateway, with its stable code, or a failure to reach it. */
export class GatewayError extends Error {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }

  static from(errors: readonly GraphQLFormattedError[]): GatewayError {
    const code = errors[0]?.extensions?.code;
    const message = errors.map((error) => error.message).join("\n");
    return new GatewayError(message, typeof code === "string" ? code : undefined);
  }
}

/** Runs an operation with one root field over HTTP, and returns that field's value. */
export async function request<T>(
  query: string,
  variables: object = {},
  headers: Record<string, string> = authorization(),
): Promise<T> {
  const post = new Request(ENDPOINT, {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json", Accept: "application/json" },
    body: JSON.stringify({ query, variables }),
  });
  const response = await fetch(post).catch(() => {
    throw new GatewayError("The gateway cannot be reached. Is it still running?", "unavailable");
  });
  // A proxy in front of the gateway may answer with a page of its own.
  const result: FormattedExecutionResult = await response
    .text()
    .then(parseKeepingNumbers)
    .catch(() => ({}));
  if (result.errors) throw GatewayError.from(result.errors);
  if (!result.data) throw new GatewayError(`The gateway answered HTTP ${response.status}.`);
  return Object.values(result.data)[0] as T;
}
