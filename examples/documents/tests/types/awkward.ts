// The types that awkward-event-types.json must come to.

import type { Envelope } from "./generated/envelope";
import { typeOf } from "./same-type";

interface Names {
  "*/": string;
  'say "hi"'?: string;
  "back\\slash"?: string;
  "two\nlines"?: string;
  "kebab-case"?: string;
  "1st"?: string;
  ""?: string;
  größe?: string;
  class?: string;
  new: string;
}

interface Person {
  name: string;
  age?: number;
}

interface Keywords {
  choice: "it's" | '"quoted"' | "*/" | -1.5 | true | null;
  constant?: "only";
  nullable: string | null;
  mixedList?: (string | number)[];
  grid?: boolean[][];
  owner: Person;
  signers?: Person[];
  witness?: Person | null;
  totals?: Record<string, number>;
  anything?: unknown;
}

export function narrow(envelope: Envelope): void {
  switch (envelope.event) {
    case "awkward.names":
      typeOf(envelope.data).is<Names>(true);
      break;
    case "awkward.keywords":
      typeOf(envelope.data).is<Keywords>(true);
      break;
    case "awkward.no_schema":
      typeOf(envelope.data).is<Record<string, unknown>>(true);
      break;
  }
}
