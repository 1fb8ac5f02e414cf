import { useSyncExternalStore } from "react";
import { OWNER } from "../server/team";
import { Bell } from "./Bell";
import { DocumentList } from "./DocumentList";
import { DocumentPage } from "./DocumentPage";
import { Failure } from "./Failure";
import { liveMembers, Members } from "./Members";
import { user } from "./session";
import { useLive } from "./useLive";

export function App() {
  const { value: members, error } = useLive(liveMembers);
  return (
    <>
      <header>
        <strong>Documents</strong>
        <span className="muted">Signed in as {user}</span>
        <a href="/">Switch user</a>
        <Bell />
      </header>
      <main>
        <Failure error={error} />
        {members && (members.includes(user) ? <Team members={members} /> : <NotAMember />)}
      </main>
    </>
  );
}

function Team({ members }: { members: string[] }) {
  // The address of a document's page ends in `#` and its id.
  const documentId = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  return (
    <div className="columns">
      {documentId ? <DocumentPage key={documentId} id={documentId} /> : <DocumentList />}
      <Members members={members} />
    </div>
  );
}

function NotAMember() {
  return (
    <section className="card">
      <h1>You are not a member of this team</h1>
      <p className="muted">The documents appear here as soon as {OWNER} adds you.</p>
    </section>
  );
}

function onHashChange(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}
