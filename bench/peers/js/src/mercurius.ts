/** Mercurius with its own keyed pub/sub. `jit` compiles the mutation but not subscriptions. */
import Fastify from 'fastify';
import mercurius from 'mercurius';
import { bearer, type EventInput, host, port, publishEvents, typeDefs } from './contract.js';

const app = Fastify({ logger: false });

app.addHook('onRequest', (request, reply, done) => {
  if (request.method === 'POST' && request.headers.authorization !== bearer) reply.code(401).send();
  else done();
});

await app.register(mercurius, {
  schema: typeDefs,
  jit: 1,
  subscription: {
    onConnect: ({ payload }) => payload?.Authorization === bearer,
  },
  resolvers: {
    Mutation: {
      publishEvents: (_root, { events }: { events: EventInput[] }, { pubsub }) =>
        publishEvents(events, (topic, payload) => pubsub.publish({ topic, payload })),
    },
    Subscription: {
      subscribeGroupFeed: {
        subscribe: (_root, { groupId }: { groupId: string }, { pubsub }) =>
          pubsub.subscribe(groupId),
      },
    },
  },
});

await app.listen({ host, port });
console.log('listening');
