import { hc } from "hono/client";
import type { api } from "../server/api";
import { user } from "./session";

/** A typed client for the application's own API. A request that is refused throws. */
export const backend = hc<typeof api>("/api", {
  headers: { "X-User": user },
  async fetch(input: RequestInfo | URL, options?: RequestInit) {
    const response = await fetch(input, options);
    if (!response.ok) throw new Error(await response.text());
    return response;
  },
});
