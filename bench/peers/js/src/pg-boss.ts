/**
 * pg-boss sending a backlog of webhooks: one queue and one worker per endpoint, each batch sent
 * in order. That is serial within this one process only.
 *
 * Usage: node pg-boss.js DATABASE_URL RECEIVER_ORIGIN SECRET ENDPOINTS JOBS
 */
import { createHmac } from 'node:crypto';
import { PgBoss } from 'pg-boss';
import { Pool } from 'undici';

const BATCH_SIZE = 100;
const [connectionString, origin, secret] = process.argv.slice(2);
const [endpoints, jobs] = process.argv.slice(5).map(Number);

interface Delivery {
  endpoint: number;
  id: string;
  body: string;
}

/** The i-th delivery: ids increase with i, endpoints rotate, the body is about 400 bytes. */
function delivery(i: number): Delivery {
  const id = `01a2d5cc-1f16-7001-9189-${i.toString(16).padStart(12, '0')}`;
  const body = JSON.stringify({
    version: '1.0',
    eventId: id,
    timestamp: '2026-04-24T10:38:36.822Z',
    level: 'INFO',
    event: 'recipientVisiting',
    category: 'recipientLifecycle',
    groupId: 'grp_00001234',
    userId: 'usr_00012345',
    requestId: null,
    batchId: null,
    error: null,
    data: {
      id: 'rec_0123456789',
      documentId: 'doc_0123456789',
      documentName: 'Example document',
      firstName: 'Ada',
      lastName: 'Lovelace',
    },
  });
  return { endpoint: i % endpoints, id, body };
}

const pool = new Pool(origin, { connections: 200, headersTimeout: 10_000 });

async function post({ endpoint, id, body }: Delivery): Promise<void> {
  const headers = {
    'content-type': 'application/json',
    'idempotency-key': id,
    'x-signature': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`,
    'x-event-type': 'recipientVisiting',
    'x-delivery-attempt': '1',
  };
  const response = await pool.request({ method: 'POST', path: `/hook/${endpoint}`, headers, body });
  await response.body.dump();
  if (response.statusCode !== 204) throw new Error(`status ${response.statusCode}`);
}

const boss = new PgBoss({ connectionString, max: 10, supervise: false, schedule: false });
boss.on('error', console.error);
await boss.start();

const queues = Array.from({ length: endpoints }, (_, endpoint) => `endpoint-${endpoint}`);
for (const [endpoint, queue] of queues.entries()) {
  await boss.createQueue(queue);
  const backlog = [];
  for (let i = endpoint; i < jobs; i += endpoints) {
    const data = delivery(i);
    backlog.push({ id: data.id, data });
  }
  // One insert shares one created_on, so a queue is loaded a batch at a time to keep its order.
  for (let i = 0; i < backlog.length; i += BATCH_SIZE) {
    await boss.insert(queue, backlog.slice(i, i + BATCH_SIZE));
  }
}
await boss.getDb().executeSql('vacuum analyze pgboss.job');
console.log('loaded');

const options = {
  batchSize: BATCH_SIZE,
  pollingIntervalSeconds: 0.5,
  burstWhenBatchFull: true,
  localConcurrency: 1,
};
await Promise.all(
  queues.map((queue) =>
    boss.work<Delivery>(queue, options, async (batch) => {
      for (const job of batch.sort((a, b) => (a.id < b.id ? -1 : 1))) await post(job.data);
    }),
  ),
);
