// The backend's HTTP API. The pages take their request and response types from it.

import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { validator } from "hono/validator";
import { IssueUserTokenDocument } from "../generated/graphql";
import { addComment, createDocument, listDocuments, readDocument, signDocument } from "./documents";
import { callGateway } from "./gateway";
import { addMember, listMembers, removeMember } from "./members";
import { USERS } from "./team";

const MAX_TEXT_LENGTH = 500;
const MAX_BODY_BYTES = 10_000;

/** Accepts a body such as `{ "text": "Hello" }`. */
const textBody = validator("json", (body: { text: string } | null) => {
  const text = typeof body?.text === "string" ? body.text.trim() : "";
  // Postgres can store neither a null character nor half of a surrogate pair.
  if (!text || text.length > MAX_TEXT_LENGTH || /[\0\p{Surrogate}]/u.test(text)) {
    throw new HTTPException(400, { message: `Write 1 to ${MAX_TEXT_LENGTH} characters of text.` });
  }
  return { text };
});

export const api = new Hono<{ Variables: { user: string } }>()
  .use(bodyLimit({ maxSize: MAX_BODY_BYTES }))
  .use(async (context, next) => {
    // The example believes this header. A real application checks its own session here.
    const user = context.req.header("X-User") ?? "";
    if (!USERS.includes(user)) throw new HTTPException(401, { message: "Sign in first." });
    context.set("user", user);
    await next();
  })
  .post("/token", async (context) => {
    const userId = context.var.user;
    const { issueUserToken } = await callGateway(IssueUserTokenDocument, { userId });
    return context.json(issueUserToken);
  })
  .get("/members", async (context) => context.json(await listMembers()))
  .put("/members/:member", async (context) => {
    await addMember(context.var.user, context.req.param("member"));
    return context.body(null, 204);
  })
  .delete("/members/:member", async (context) => {
    await removeMember(context.var.user, context.req.param("member"));
    return context.body(null, 204);
  })
  .get("/documents", async (context) => context.json(await listDocuments(context.var.user)))
  .post("/documents", textBody, async (context) => {
    await createDocument(context.var.user, context.req.valid("json").text);
    return context.body(null, 204);
  })
  .get("/documents/:id", async (context) => {
    return context.json(await readDocument(context.var.user, context.req.param("id")));
  })
  .post("/documents/:id/signature", async (context) => {
    await signDocument(context.var.user, context.req.param("id"));
    return context.body(null, 204);
  })
  .post("/documents/:id/comments", textBody, async (context) => {
    await addComment(context.var.user, context.req.param("id"), context.req.valid("json").text);
    return context.body(null, 204);
  });
