// Feedgate against graphql-js, the reference implementation, on seeded random requests.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as graphql from "graphql";
import { randomRequest } from "./harness/documents.js";
import { httpEndpoint, startDev } from "./harness/gateway.js";
import { local } from "./harness/program.js";

const REQUESTS = Number(process.env.DIFFERENTIAL_REQUESTS ?? 1500);

const dev = await startDev();
const schema = graphql.buildSchema(readFileSync(local("../../schema.graphql"), "utf8"));
Object.assign(schema.getType("DateTime"), {
  parseValue: graphql.GraphQLString.parseValue,
  parseLiteral: graphql.GraphQLString.parseLiteral,
});

async function post(request, token) {
  const response = await fetch(httpEndpoint(dev.url), {
    method: "POST",
    headers: {
      accept: "application/graphql-response+json, text/event-stream",
      "content-type": "application/json",
      ...(token && { authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify(request),
  });
  return { status: response.status, ...(await response.json()) };
}

const published = await post(
  {
    query: `mutation {
      publishEvents(events: [{event: "a.b", groupId: "red"}, {event: "a.c", userId: "red"}]) { eventId }
    }`,
  },
  dev.token,
);
const ids = published.data.publishEvents.map(({ eventId }) => eventId);

function runInGraphqlJs({ query, variables, operationName }, options) {
  const request = { source: query, variableValues: variables, operationName };
  return graphql.graphql({ schema, ...request, ...options });
}

/** Some value of this type, so that graphql-js goes on to the arguments of every field. */
function madeUp(type) {
  const inner = graphql.getNullableType(type);
  if (graphql.isListType(inner)) return [madeUp(inner.ofType)];
  if (graphql.isEnumType(inner)) return inner.getValues()[0].value;
  return graphql.isObjectType(inner) ? {} : 1;
}

/** Without a token nothing runs, so Feedgate answers 400 only to a request that is invalid. */
async function compareValidity(request) {
  const fieldResolver = (_source, _arguments, _context, info) => madeUp(info.returnType);
  const expected = await runInGraphqlJs(request, { fieldResolver });
  const found = await post(request);
  const report = JSON.stringify({ request, expected: expected.errors, found }, null, 2);
  assert.ok([200, 400, 401].includes(found.status), report);
  assert.equal(found.status === 400, "errors" in expected, report);
  return found.status !== 400;
}

function everyField(type) {
  const named = graphql.getNamedType(type);
  if (!graphql.isObjectType(named)) return "";
  const fields = Object.values(named.getFields());
  return `{ ${fields.map((field) => `${field.name} ${everyField(field.type)}`).join(" ")} }`;
}

/** Resolvers that get each root field's whole value from Feedgate, with one plain query. */
const rootValue = {};
for (const field of Object.values(schema.getQueryType().getFields())) {
  const parenthesized = (parts) => (parts.length > 0 ? `(${parts.join(", ")})` : "");
  const definitions = parenthesized(field.args.map(({ name, type }) => `$${name}: ${type}`));
  const uses = parenthesized(field.args.map(({ name }) => `${name}: $${name}`));
  const query = `query ${definitions} { ${field.name}${uses} ${everyField(field.type)} }`;
  rootValue[field.name] = async (variables) => {
    const { data, errors } = await post({ query, variables }, dev.token);
    if (errors) throw new Error(errors[0].message);
    return data[field.name];
  };
}

/** Compares the data as text, so that the order of its keys counts. */
async function compareResult(request) {
  const expected = await runInGraphqlJs(request, { rootValue });
  const found = await post(request, dev.token);
  const report = JSON.stringify({ request, expected, found }, null, 2);
  assert.equal(JSON.stringify(found.data), JSON.stringify(expected.data), report);
  assert.equal("errors" in found, "errors" in expected, report);
  // Where one failure nulls the whole result, graphql-js does not wait for the other fields' errors.
  const paths = (found.errors ?? []).map(({ path }) => String(path));
  for (const { path } of expected.errors ?? []) assert.ok(paths.includes(String(path)), report);
}

for (const kind of ["query", "mutation", "subscription"]) {
  test(`a ${kind} is refused exactly when graphql-js refuses it`, async () => {
    let valid = 0;
    for (let seed = 0; seed < REQUESTS; seed++) {
      if (await compareValidity(randomRequest(schema, kind, seed, ids))) valid++;
    }
    assert.ok(valid > REQUESTS / 5 && valid < REQUESTS * 0.8, `${valid} were valid`);
  });
}

test("a valid query has the result that graphql-js gives it", async () => {
  let compared = 0;
  for (let seed = REQUESTS; seed < 2 * REQUESTS; seed++) {
    const request = randomRequest(schema, "query", seed, ids);
    if (!(await compareValidity(request))) continue;
    await compareResult(request);
    compared++;
  }
  assert.ok(compared > REQUESTS / 5);
});

test("documents that the libraries alone get wrong agree with graphql-js", async () => {
  for (const query of [
    'mutation ($g: String) { publishEvents(events: [{event: "a.b", gruopId: $g}]) { eventId } }',
    '{ replayEvents(types: ["a"]) { hasMore } replayEvents(types: ["a", "b"]) { hasMore } }',
    "query ($v: Boolean = null) { __typename @skip(if: $v) }",
    "query ($l: String) { replayEvents(limit: $l) { hasMore } }",
    "{ viewer { x: organization ... on Viewer { x: scopes } } }",
  ]) {
    assert.equal(await compareValidity({ query }), false, query);
  }
  for (const query of [
    "query ($t: [ String! ]) { replayEvents(types: $t) { events { data } } }",
    '{ replayEvents(groupId: "\\ud83d\\ude00") { hasMore } }',
    `{ event(id: "${ids[0]}") { data @skip(if: true) } }`,
  ]) {
    assert.equal(await compareValidity({ query }), true, query);
    await compareResult({ query });
  }
});
