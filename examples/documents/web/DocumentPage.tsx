import { useMemo } from "react";
import { DocumentEventsDocument } from "../generated/graphql";
import type { DocumentDetail } from "../server/documents";
import { TEAM } from "../server/team";
import { ActionButton } from "./ActionButton";
import { backend } from "./backend";
import { Failure } from "./Failure";
import { subscribe } from "./gateway";
import { Status } from "./Status";
import { TextForm } from "./TextForm";
import { type LiveSource, useLive } from "./useLive";

const route = backend.documents[":id"];

function liveDocument(id: string): LiveSource<DocumentDetail> {
  return {
    load: () => route.$get({ param: { id } }).then((response) => response.json()),
    subscribe: (since, listener) =>
      subscribe(DocumentEventsDocument, { team: TEAM, documentId: id, since }, listener),
    // The subscription's `where` lets only this document's events through.
    apply(document, envelope) {
      switch (envelope.event) {
        case "document.signed":
          return { ...document, signedBy: envelope.data.actor };
        case "document.commented": {
          const { commentId, actor, text } = envelope.data;
          if (document.comments.some((comment) => comment.id === commentId)) return document;
          const comments = [...document.comments, { id: commentId, author: actor, text }];
          return { ...document, comments };
        }
        default:
          return document;
      }
    },
  };
}

export function DocumentPage({ id }: { id: string }) {
  const source = useMemo(() => liveDocument(id), [id]);
  const { value: document, error } = useLive(source);
  const sign = () => route.signature.$post({ param: { id } });
  const comment = (text: string) => route.comments.$post({ param: { id }, json: { text } });
  return (
    <section className="card">
      {/* biome-ignore lint/a11y/useValidAnchor: an empty hash is the address of the list */}
      <a href="#">← All documents</a>
      <Failure error={error} />
      {document && (
        <>
          <div className="heading">
            <h1>{document.title}</h1>
            <Status signedBy={document.signedBy} />
            {!document.signedBy && <ActionButton action={sign}>Sign</ActionButton>}
          </div>
          <ul className="rows" aria-label="Comments">
            {document.comments.map(({ id, author, text }) => (
              <li key={id}>
                <div>
                  <small>{author}</small>
                  {text}
                </div>
              </li>
            ))}
          </ul>
          <TextForm label="Your comment" button="Comment" onText={comment} />
        </>
      )}
    </section>
  );
}
