/** graphql-js with a cache of validated documents, for graphql-ws on Node and on Bun. */

import type { DocumentNode, ExecutionArgs, ExecutionResult } from 'graphql';
import { buildSchema, execute, parse, validate } from 'graphql';
import type { ServerOptions, SubscribePayload } from 'graphql-ws';
import { bearer, type EventInput, type FeedPayload, publishEvents, typeDefs } from './contract.js';
import { PubSub } from './pubsub.js';

const MAX_CACHED_DOCUMENTS = 1000;

const schema = buildSchema(typeDefs);
const pubsub = new PubSub<FeedPayload>();
const documents = new Map<string, DocumentNode>();

const rootValue = {
  publishEvents: ({ events }: { events: EventInput[] }) =>
    publishEvents(events, (groupId, payload) => pubsub.publish(groupId, payload)),
  subscribeGroupFeed: ({ groupId }: { groupId: string }) => pubsub.subscribe(groupId),
};

function prepare({ query, variables, operationName }: SubscribePayload): ExecutionArgs {
  let document = documents.get(query);
  if (!document) {
    document = parse(query);
    const [error] = validate(schema, document);
    if (error) throw error;
    if (documents.size < MAX_CACHED_DOCUMENTS) documents.set(query, document);
  }
  return { schema, document, rootValue, variableValues: variables, operationName };
}

export async function executeHttp(body: string): Promise<ExecutionResult> {
  return execute(prepare(JSON.parse(body) as SubscribePayload));
}

export const wsOptions = {
  onConnect: ({ connectionParams }) => connectionParams?.Authorization === bearer,
  onSubscribe: (_context, _id, payload) => prepare(payload),
} satisfies ServerOptions;
