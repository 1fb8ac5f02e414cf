import { randomUUID } from "node:crypto";
import { HTTPException } from "hono/http-exception";
import type { Transaction } from "./database";
import { asMember } from "./members";
import { publish } from "./publish";

export interface DocumentSummary {
  id: string;
  title: string;
  author: string;
  signedBy: string | null;
}

export interface Comment {
  id: string;
  author: string;
  text: string;
}

export interface DocumentDetail extends DocumentSummary {
  comments: Comment[];
}

const SELECT_DOCUMENTS = `select id, title, author, signed_by as "signedBy" from app.documents`;

export function listDocuments(user: string): Promise<DocumentSummary[]> {
  return asMember(user, async (db) => {
    const { rows } = await db.query<DocumentSummary>(
      `${SELECT_DOCUMENTS} order by created_at desc`,
    );
    return rows;
  });
}

export function readDocument(user: string, documentId: string): Promise<DocumentDetail> {
  return asMember(user, async (db) => {
    const document = await findDocument(db, documentId);
    const { rows: comments } = await db.query<Comment>(
      "select id, author, text from app.comments where document_id = $1 order by created_at",
      [documentId],
    );
    return { ...document, comments };
  });
}

export function createDocument(actor: string, title: string): Promise<void> {
  return asMember(actor, async (db, otherMembers) => {
    const documentId = randomUUID();
    await db.query("insert into app.documents (id, title, author) values ($1, $2, $3)", [
      documentId,
      title,
      actor,
    ]);
    await publish(db, "document.created", { documentId, title, actor }, otherMembers);
  });
}

export function signDocument(actor: string, documentId: string): Promise<void> {
  return asMember(actor, async (db, otherMembers) => {
    const { title } = await findDocument(db, documentId);
    const { rowCount } = await db.query(
      "update app.documents set signed_by = $2 where id = $1 and signed_by is null",
      [documentId, actor],
    );
    if (rowCount === 0) throw new HTTPException(409, { message: "It is already signed." });
    await publish(db, "document.signed", { documentId, title, actor }, otherMembers);
  });
}

export function addComment(actor: string, documentId: string, text: string): Promise<void> {
  return asMember(actor, async (db, otherMembers) => {
    const { title } = await findDocument(db, documentId);
    const commentId = randomUUID();
    await db.query(
      "insert into app.comments (id, document_id, author, text) values ($1, $2, $3, $4)",
      [commentId, documentId, actor, text],
    );
    const data = { documentId, title, actor, commentId, text };
    await publish(db, "document.commented", data, otherMembers);
  });
}

async function findDocument(db: Transaction, id: string): Promise<DocumentSummary> {
  const { rows } = await db.query<DocumentSummary>(`${SELECT_DOCUMENTS} where id = $1`, [id]);
  if (!rows[0]) throw new HTTPException(404, { message: "There is no such document." });
  return rows[0];
}
