import type { ReactNode } from "react";
import type { Envelope } from "../../gateway/events";

/** An event's name, marked with a colour that its category always gets. */
export function EventName({ envelope }: { envelope: Envelope }): ReactNode {
  const hue = [...envelope.category].reduce((hash, c) => (hash * 37 + c.charCodeAt(0)) % 360, 0);
  return (
    <span className="event-name">
      <span className="swatch" style={{ background: `oklch(68% 0.15 ${hue})` }} />
      <span className="clipped">{envelope.event}</span>
      {envelope.level !== "INFO" && <span className="level clipped">{envelope.level}</span>}
    </span>
  );
}
