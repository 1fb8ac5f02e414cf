import { MemberEventsDocument } from "../generated/graphql";
import { OWNER, USERS } from "../server/team";
import { ActionButton } from "./ActionButton";
import { backend } from "./backend";
import { subscribe } from "./gateway";
import { user } from "./session";
import type { LiveSource } from "./useLive";

export const liveMembers: LiveSource<string[]> = {
  load: () => backend.members.$get().then((response) => response.json()),
  subscribe: (since, listener) => subscribe(MemberEventsDocument, { since }, listener),
  apply(members, envelope) {
    switch (envelope.event) {
      case "member.added":
      case "member.removed":
        return envelope.data.members;
      default:
        return members;
    }
  },
};

export function Members({ members }: { members: string[] }) {
  return (
    <aside className="card" aria-label="Team">
      <h2>Team</h2>
      <ul className="rows">
        {USERS.map((name) => (
          <MemberRow key={name} member={name} isMember={members.includes(name)} />
        ))}
      </ul>
    </aside>
  );
}

function MemberRow({ member, isMember }: { member: string; isMember: boolean }) {
  const route = backend.members[":member"];
  const add = () => route.$put({ param: { member } });
  const remove = () => route.$delete({ param: { member } });
  const role = member === OWNER ? "Owner" : "Member";
  return (
    <li>
      <div>
        {member}
        <small>{isMember ? role : "Not a member"}</small>
      </div>
      {user === OWNER && member !== OWNER && (
        <ActionButton action={isMember ? remove : add}>
          {isMember ? "Remove" : "Add"} {member}
        </ActionButton>
      )}
    </li>
  );
}
