import { HTTPException } from "hono/http-exception";
import { inTransaction, pool, type Transaction } from "./database";
import { ORGANIZATION } from "./environment";
import { publish } from "./publish";
import { OWNER, TEAM, USERS } from "./team";

export async function listMembers(db: Transaction | typeof pool = pool): Promise<string[]> {
  const { rows } = await db.query<{ user_id: string }>(
    "select user_id from app.members order by user_id",
  );
  return rows.map((row) => row.user_id);
}

/** Runs `work` in a transaction if `user` is a member, and passes it the other members. */
export function asMember<T>(
  user: string,
  work: (db: Transaction, otherMembers: string[]) => Promise<T>,
): Promise<T> {
  return inTransaction(async (db) => {
    // Removals wait for this lock, so `work` cannot address an event to someone who has just left.
    await db.query("lock table app.members in share mode");
    const members = await listMembers(db);
    if (!members.includes(user)) {
      throw new HTTPException(403, { message: "You are not a member of this team." });
    }
    const otherMembers = members.filter((member) => member !== user);
    return work(db, otherMembers);
  });
}

export function addMember(actor: string, member: string): Promise<void> {
  return changeMember(actor, member, async (db) => {
    const { rowCount } = await db.query(
      "insert into app.members values ($1) on conflict do nothing",
      [member],
    );
    if (rowCount === 0) return;
    await db.query("select feedgate.add_member($1, $2, $3)", [ORGANIZATION, TEAM, member]);
    await publish(db, "member.added", { actor, member, members: await listMembers(db) }, [member]);
  });
}

export function removeMember(actor: string, member: string): Promise<void> {
  return changeMember(actor, member, async (db) => {
    const { rowCount } = await db.query("delete from app.members where user_id = $1", [member]);
    if (rowCount === 0) return;
    await db.query("select feedgate.remove_member($1, $2, $3)", [ORGANIZATION, TEAM, member]);
    // The removal already applies to this event, so the member gets it only through their own feed.
    const members = await listMembers(db);
    await publish(db, "member.removed", { actor, member, members }, [member]);
  });
}

async function changeMember(
  actor: string,
  member: string,
  change: (db: Transaction) => Promise<void>,
): Promise<void> {
  if (actor !== OWNER || member === OWNER) {
    throw new HTTPException(403, { message: "Only the owner can add and remove other users." });
  }
  if (!USERS.includes(member)) throw new HTTPException(404, { message: "There is no such user." });
  await inTransaction(async (db) => {
    // Changes take turns, so the list of members in each event is complete.
    await db.query("lock table app.members in exclusive mode");
    await change(db);
  });
}
