// Bundles GraphiQL and the console into the flat folder `dist`, which `build.rs` embeds.

import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { crc32 } from "node:zlib";
import { build } from "esbuild";

const DIST = "dist";

/** @satisfies {import("esbuild").BuildOptions} */
const OPTIONS = {
  outdir: DIST,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  // The gateway lets browsers keep these files for good, so each name carries a content hash.
  entryNames: "[name]-[hash]",
  loader: { ".ttf": "file", ".woff2": "file", ".svg": "file" },
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
};

await rm(DIST, { recursive: true, force: true });

const workers = await build({
  ...OPTIONS,
  entryPoints: {
    editor: "monaco-editor/editor/editor.worker.js",
    json: "monaco-editor/languages/features/json/json.worker.js",
    graphql: "monaco-graphql/esm/graphql.worker.js",
  },
  entryNames: "[name]-worker-[hash]",
});
const pages = await build({
  ...OPTIONS,
  entryPoints: { "graphiql-page": "src/graphiql/main.tsx", "console-page": "src/console/main.tsx" },
  splitting: true,
  define: {
    WORKER_URLS: JSON.stringify({
      editor: urlOf(workers.metafile, "editor-worker", ".js"),
      json: urlOf(workers.metafile, "json-worker", ".js"),
      graphql: urlOf(workers.metafile, "graphql-worker", ".js"),
    }),
  },
});

// esbuild also writes a style sheet for each lazy chunk, which the page's own already includes.
for (const path of Object.keys(pages.metafile.outputs)) {
  if (path.endsWith(".css") && !path.includes("-page-")) await rm(path);
}

await writePage("graphiql", "GraphiQL");
await writePage("console", "Console");
await writeLicenses(Object.keys({ ...workers.metafile.inputs, ...pages.metafile.inputs }));
await writeChecksums();

/**
 * The address of an output. It is relative, so that a proxy may serve the gateway under a prefix.
 * @param {import("esbuild").Metafile} metafile
 * @param {string} name
 * @param {string} extension
 */
function urlOf(metafile, name, extension) {
  const files = Object.keys(metafile.outputs).map((path) => basename(path));
  const found = files.filter((file) => file.startsWith(`${name}-`) && file.endsWith(extension));
  if (found.length !== 1) throw new Error(`expected one ${name}-*${extension}, not [${found}]`);
  return `assets/${found[0]}`;
}

/**
 * @param {string} name
 * @param {string} title
 */
async function writePage(name, title) {
  const page = `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>${title} · Feedgate</title>
    <link rel="icon" href="${urlOf(pages.metafile, "logo", ".svg")}">
    <link rel="stylesheet" href="${urlOf(pages.metafile, `${name}-page`, ".css")}">
    <script type="module" src="${urlOf(pages.metafile, `${name}-page`, ".js")}"></script>
  </head>
  <body>
    <noscript>This page needs JavaScript.</noscript>
    <div id="root"></div>
  </body>
</html>
`;
  await writeFile(join(DIST, `${name}.html`), page);
}

/**
 * Gathers the notices of every package that has a file in the bundle.
 * @param {string[]} inputs
 */
async function writeLicenses(inputs) {
  const folders = inputs.flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const sections = [];
  for (const folder of [...new Set(folders)].sort()) {
    const manifest = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    sections.push(`==== ${manifest.name} ${manifest.version} (${manifest.license}) ====`);
    for (const file of await readdir(folder)) {
      if (/^(licen[cs]e|notice|thirdpartynotices)/i.test(file)) {
        sections.push(await readFile(join(folder, file), "utf8"));
      }
    }
  }
  await writeFile(join(DIST, "licenses.txt"), sections.join("\n\n"));
}

/** Written last, so that `build.rs` can tell a whole and current bundle from any other. */
async function writeChecksums() {
  const entries = await readdir("src", { recursive: true, withFileTypes: true });
  const sources = entries
    .filter((entry) => entry.isFile())
    .map((entry) => relative(".", join(entry.parentPath, entry.name)));
  const lines = [];
  for (const path of ["bundle.mjs", "tsconfig.json", "package-lock.json", ...sources.sort()]) {
    lines.push(`${crc32(await readFile(path))} ${path}\n`);
  }
  await writeFile(join(DIST, "sources.txt"), lines.join(""));
}
