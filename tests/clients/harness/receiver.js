import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Program, PYTHON, scratchFolder } from "./program.js";

/** Makes a new authority, whose root is in `caFile`, and a certificate from it for 127.0.0.1. */
export async function makeCertificate() {
  const folder = scratchFolder();
  await new Program(PYTHON, ["-m", "trustme", "-d", folder, "-i", "127.0.0.1"]).succeeded();
  return {
    caFile: join(folder, "client.pem"),
    cert: readFileSync(join(folder, "server.pem")),
    key: readFileSync(join(folder, "server.key")),
  };
}

/** Starts an HTTPS server that records requests, and answers with `status(headers)`. */
export async function startReceiver(t, { cert, key }, status = () => 204) {
  const requests = [];
  const server = createServer({ cert, key }, async (request, response) => {
    requests.push({ headers: request.headers, body: await buffer(request) });
    response.writeHead(status(request.headers)).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `https://127.0.0.1:${server.address().port}/webhook`, requests };
}
