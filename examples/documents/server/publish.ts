import type { EventData } from "../generated/envelope";
import type { Transaction } from "./database";
import { ORGANIZATION } from "./environment";
import { TEAM } from "./team";

/**
 * Publishes one event, if the transaction commits. It goes to the team's feed, which keeps the
 * pages up to date, and to the own feed of each user in `toUsers`, which their bell counts.
 */
export async function publish<Name extends keyof EventData>(
  db: Transaction,
  event: Name,
  data: EventData[Name],
  toUsers: string[],
): Promise<void> {
  await db.query(
    `select feedgate.publish(
       organization => $1, event => $2, data => $3::json, group_id => $4, to_users => $5
     )`,
    [ORGANIZATION, event, data, TEAM, toUsers],
  );
}
