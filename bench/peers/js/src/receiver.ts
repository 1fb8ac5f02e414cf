/**
 * The webhook receiver for every sender. `POST /hook/N` answers 204 and `POST /hang/N` never does.
 * `GET /count` gives the requests answered so far, and `GET /report` all that was recorded.
 */
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { host, port } from './contract.js';

const SAMPLE_EVERY = 100;
const { TLS_CERT, TLS_KEY, TIMED } = process.env;

const report = {
  count: 0,
  /** Requests whose event id was not above the previous one at the same endpoint. */
  repeatedOrReordered: 0,
  /** Every hundredth request. Its signature is checked afterwards, off the clock. */
  samples: [] as { ms: number; path: string; signature: unknown; body: string }[],
  /** With TIMED: the latencies of the load generator's latest phase. */
  latenciesMs: [] as number[],
};
const lastIds = new Map<string, string>();
let phase = '';

/** Reads the load generator's probe, whose time is on the same monotonic clock as `hrtime`. */
function time(body: string): void {
  const probe = body.slice(body.lastIndexOf('~') + 1);
  if (probe.slice(0, 2) > phase) [phase, report.latenciesMs] = [probe.slice(0, 2), []];
  const sentUs = Number.parseInt(probe.slice(12, 24), 16);
  report.latenciesMs.push((Number(process.hrtime.bigint() / 1000n) - sentUs) / 1000);
}

const listener: http.RequestListener = (request, response) => {
  const path = request.url ?? '';
  if (path === '/count') return response.end(String(report.count));
  if (path === '/report') return response.end(JSON.stringify(report));
  if (path.startsWith('/hang/')) return;
  const chunks: Buffer[] = [];
  request.on('data', (chunk: Buffer) => chunks.push(chunk));
  request.on('end', () => {
    if (++report.count % SAMPLE_EVERY === 0) {
      const [signature, body] = [request.headers['x-signature'], Buffer.concat(chunks).toString()];
      report.samples.push({ ms: performance.now(), path, signature, body });
    }
    if (TIMED) time(Buffer.concat(chunks).toString());
    const id = String(request.headers['idempotency-key']);
    if (id <= (lastIds.get(path) ?? '')) report.repeatedOrReordered++;
    lastIds.set(path, id);
    response.writeHead(204).end();
  });
};

const server =
  TLS_CERT && TLS_KEY
    ? https.createServer({ cert: readFileSync(TLS_CERT), key: readFileSync(TLS_KEY) }, listener)
    : http.createServer(listener);
server.keepAliveTimeout = 60_000;
server.listen(port, host, () => console.log('listening'));
