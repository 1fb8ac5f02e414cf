// What `bundle.mjs` provides beyond the language.

declare module "*.css";

/** The addresses of Monaco's workers. */
declare const WORKER_URLS: Record<"editor" | "json" | "graphql", string>;
