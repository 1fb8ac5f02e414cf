import type { Envelope, EnvelopeOf } from "../../generated/envelope";
import type { NotificationsSubscription } from "../../generated/graphql";
import { typeOf } from "./same-type";

export function narrow({ feed: { envelope } }: NotificationsSubscription): void {
  typeOf(envelope).is<Envelope>(true);
  switch (envelope.event) {
    case "document.commented":
      typeOf(envelope).is<EnvelopeOf<"document.commented">>(true);
      typeOf(envelope.data.text).is<string>(true);
      break;
    case "member.added":
    case "member.removed":
      typeOf(envelope.data.members).is<string[]>(true);
      break;
    // The schemas of the built-in catalogues require no field.
    case "documentCreated":
      typeOf(envelope.data).is<{ id?: string }>(true);
      break;
    case "alarm.sos":
      typeOf(envelope.data.lat).is<number | undefined>(true);
      typeOf(envelope.device?.uid).is<string | undefined>(true);
      break;
  }
}
