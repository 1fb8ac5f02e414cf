// Each `Error:` comment gives part of the message that the compiler must print for the next line.

import type { NotificationsSubscription } from "../../generated/graphql";
import type { Transaction } from "../../server/database";
import { publish } from "../../server/publish";

export function read({ feed: { envelope } }: NotificationsSubscription): unknown {
  switch (envelope.event) {
    case "document.created":
      // Error: Property 'titel' does not exist
      return envelope.data.titel;
    case "document.signed":
      // Error: Property 'text' does not exist
      return envelope.data.text;
    case "documentCreated":
      // Error: Property 'idd' does not exist
      return envelope.data.idd;
    case "alarm.sos":
      // Error: Property 'battery_percent' does not exist
      return envelope.data.battery_percent;
    // Error: Type '"document.singed"' is not comparable
    case "document.singed":
      return null;
    default:
      // Error: Property 'documentId' does not exist
      return envelope.data.documentId;
  }
}

export async function write(db: Transaction): Promise<void> {
  // Error: Property 'title' is missing
  await publish(db, "document.created", { documentId: "1", actor: "Ada" }, []);
  // Error: Type 'number' is not assignable to type 'string'
  await publish(db, "document.created", { documentId: 1, title: "Lease", actor: "Ada" }, []);
}
