// Bundles the pages, and serves them beside the API.

import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { build } from "esbuild";
import { Hono } from "hono";
import { api } from "./api";
import { GATEWAY_URL } from "./environment";

await build({
  entryPoints: ["web/index.html", "web/main.tsx", "web/style.css"],
  loader: { ".html": "copy" },
  define: { GATEWAY_URL: JSON.stringify(GATEWAY_URL) },
  bundle: true,
  format: "esm",
  outdir: "dist",
});

const app = new Hono().route("/api", api).use(serveStatic({ root: "dist" }));

// Anyone can sign in as any user, so the server listens on loopback only.
const hostname = "127.0.0.1";
serve({ fetch: app.fetch, hostname, port: Number(process.env.PORT ?? 3000) }, ({ port }) => {
  console.log(`Open http://${hostname}:${port}`);
});
