import { Store } from "../ui/store";

const read = (): string[] => location.hash.slice(1).split("/");

/** The fragment's segments, such as `["webhooks", id]` for `#webhooks/ID`. */
export const routeStore = new Store(read());

addEventListener("hashchange", () => routeStore.set(read()));

/** Moves without adding a step to the browser's history. */
export function replaceRoute(route: string): void {
  history.replaceState(null, "", `#${route}`);
  routeStore.set(read());
}
