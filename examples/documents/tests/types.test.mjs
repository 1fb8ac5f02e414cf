import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { setUpExample } from "./harness/example.mjs";
import { EXAMPLE, run } from "./harness/program.mjs";

const FOLDER = join(EXAMPLE, "tests/types");

test("the generated types", { timeout: 180_000 }, async (t) => {
  const env = await setUpExample(t);
  await generateAwkwardTypes(env);
  const errors = await compile();
  const errorsIn = (file) => errors.filter((error) => error.startsWith(`tests/types/${file}(`));

  await t.test("the event's name narrows its data, in the built-in catalogues too", () => {
    assert.deepEqual(errorsIn("narrowing.ts"), []);
  });

  await t.test("a schema with awkward names, descriptions and keywords has the exact type", () => {
    assert.deepEqual(errorsIn("awkward.ts"), []);
  });

  await t.test("a misspelt field, or one of another event, is an error", async () => {
    const source = await readFile(join(FOLDER, "mistakes.ts"), "utf8");
    const expected = [...source.matchAll(/\/\/ Error: (.+)/g)].map(([, message]) => message);
    const actual = errorsIn("mistakes.ts");
    assert.equal(actual.length, expected.length, actual.join("\n"));
    for (const [index, message] of expected.entries()) {
      assert.ok(actual[index].includes(message), `expected "${message}" in ${actual[index]}`);
    }
  });

  await t.test("the application and the generated files have no errors", () => {
    assert.deepEqual(errors, errorsIn("mistakes.ts"));
  });
});

/** These go to a file of their own, to keep them out of the application's types. */
async function generateAwkwardTypes(env) {
  const token = await run(env.FEEDGATE_BIN, ["token"], env);
  const types = JSON.parse(await readFile(join(FOLDER, "awkward-event-types.json"), "utf8"));
  const response = await fetch(`${env.FEEDGATE_URL}/graphql`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token.trim()}`, "Content-Type": "application/json" },
    body: JSON.stringify({
      query: "mutation ($types: [EventTypeInput!]!) { defineEventTypes(types: $types) { name } }",
      variables: { types },
    }),
  });
  assert.equal((await response.json()).errors, undefined);

  const module = await run(env.FEEDGATE_BIN, ["types"], env);
  await mkdir(join(FOLDER, "generated"), { recursive: true });
  await writeFile(join(FOLDER, "generated/envelope.ts"), module);
}

/** Returns the first line of each of the compiler's errors. */
async function compile() {
  const args = ["--project", FOLDER, "--pretty", "false"];
  // The compiler is meant to fail, because of mistakes.ts.
  const output = await run("node_modules/.bin/tsc", args).catch((failure) => failure.stdout);
  return output.split("\n").filter((line) => line.includes("error TS"));
}
