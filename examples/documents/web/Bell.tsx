import type { Envelope } from "../generated/envelope";
import { ActionButton } from "./ActionButton";
import { Failure } from "./Failure";
import { useNotifications } from "./useNotifications";

export function Bell() {
  const { unread, pending, markAllRead, error } = useNotifications();
  return (
    <details className="bell">
      <summary aria-label={`Notifications: ${pending} unread`}>
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <path d="M4 18h16l-2-3v-5a6 6 0 0 0-12 0v5zM10 21h4" />
        </svg>
        {pending > 0 && <span className="count">{pending}</span>}
      </summary>
      <div className="card">
        <Failure error={error} />
        <ul className="rows" aria-label="Unread">
          {unread.map((envelope) => (
            <li key={envelope.eventId}>{describe(envelope)}</li>
          ))}
        </ul>
        {unread.length > 0 ? (
          <ActionButton action={markAllRead}>Mark all as read</ActionButton>
        ) : (
          <p className="muted">You have read everything.</p>
        )}
      </div>
    </details>
  );
}

function describe(envelope: Envelope): string {
  switch (envelope.event) {
    case "document.created":
      return `${envelope.data.actor} created “${envelope.data.title}”`;
    case "document.signed":
      return `${envelope.data.actor} signed “${envelope.data.title}”`;
    case "document.commented":
      return `${envelope.data.actor} commented on “${envelope.data.title}”`;
    case "member.added":
      return `${envelope.data.actor} added you to the team`;
    case "member.removed":
      return `${envelope.data.actor} removed you from the team`;
    default:
      return envelope.event;
  }
}
