import { DocumentListEventsDocument } from "../generated/graphql";
import type { DocumentSummary } from "../server/documents";
import { backend } from "./backend";
import { Failure } from "./Failure";
import { subscribe } from "./gateway";
import { Status } from "./Status";
import { TextForm } from "./TextForm";
import { type LiveSource, useLive } from "./useLive";

const liveDocuments: LiveSource<DocumentSummary[]> = {
  load: () => backend.documents.$get().then((response) => response.json()),
  subscribe: (since, listener) => subscribe(DocumentListEventsDocument, { since }, listener),
  apply(documents, envelope) {
    switch (envelope.event) {
      case "document.created": {
        const { documentId, title, actor } = envelope.data;
        if (documents.some(({ id }) => id === documentId)) return documents;
        return [{ id: documentId, title, author: actor, signedBy: null }, ...documents];
      }
      case "document.signed": {
        const { documentId, actor } = envelope.data;
        return documents.map((document) =>
          document.id === documentId ? { ...document, signedBy: actor } : document,
        );
      }
      default:
        return documents;
    }
  },
};

export function DocumentList() {
  const { value: documents, error } = useLive(liveDocuments);
  const create = (text: string) => backend.documents.$post({ json: { text } });
  return (
    <section className="card">
      <h1>All documents</h1>
      <TextForm label="Title of a new document" button="Create" onText={create} />
      <Failure error={error} />
      {documents?.length === 0 && <p className="muted">There are no documents yet.</p>}
      <ul className="rows" aria-label="Documents">
        {documents?.map(({ id, title, author, signedBy }) => (
          <li key={id}>
            <div>
              <a href={`#${id}`}>{title}</a>
              <small>Created by {author}</small>
            </div>
            <Status signedBy={signedBy} />
          </li>
        ))}
      </ul>
    </section>
  );
}
