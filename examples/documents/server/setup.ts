// Creates the application's tables, its database role and its event types.

import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import pg from "pg";
import { ORGANIZATION, requiredVariable } from "./environment";
import { EVENT_TYPES } from "./event-types";
import { callGateway } from "./gateway";
import { OWNER, TEAM } from "./team";

const adminUrl = requiredVariable("DATABASE_URL");

// This operation has no generated type, because the generator can only run after it.
await callGateway(
  "mutation ($types: [EventTypeInput!]!) { defineEventTypes(types: $types) { name } }",
  { types: EVENT_TYPES },
);

const appUrl = new URL(adminUrl);
appUrl.username = "documents_app";
appUrl.password = randomBytes(16).toString("hex");

const db = new pg.Client(adminUrl);
await db.connect();
await db.query("begin");
await db.query(await readFile(new URL("setup.sql", import.meta.url), "utf8"));
// ALTER ROLE takes no parameters.
await db.query(`alter role documents_app password ${pg.escapeLiteral(appUrl.password)}`);
await db.query("insert into app.members values ($1) on conflict do nothing", [OWNER]);
await db.query("select feedgate.add_member($1, $2, $3)", [ORGANIZATION, TEAM, OWNER]);
await db.query("commit");
await db.end();

console.log(`The database is ready. Run this line:\n\n  export APP_DATABASE_URL=${appUrl}\n`);
