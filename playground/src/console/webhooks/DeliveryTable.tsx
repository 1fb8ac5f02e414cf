import { type ReactNode, useState } from "react";
import {
  type Attempt,
  type Delivery,
  type DeliveryStatus,
  replayDelivery,
} from "../../gateway/deliveries";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button } from "../../ui/Button";
import { formatCount, formatRelative, formatTime } from "../../ui/format";
import { Icon } from "../../ui/Icon";
import { StatusBadge } from "./badges";

const REPLAYABLE: DeliveryStatus[] = ["FAILED", "EXHAUSTED", "DISMISSED"];

interface Props {
  deliveries: Delivery[];
  openId?: string;
  onChange(): Promise<void>;
}

export function DeliveryTable({ deliveries, openId, onChange }: Props): ReactNode {
  return (
    <div className="card deliveries">
      <table>
        <thead className="caption">
          <tr>
            <th>Event</th>
            <th>Status</th>
            <th>Attempts</th>
            <th>Last attempt</th>
            <th>Next attempt</th>
            <th aria-label="Actions" />
          </tr>
        </thead>
        {deliveries.map((delivery) => (
          <Rows
            key={delivery.id}
            delivery={delivery}
            startsOpen={delivery.id === openId}
            onChange={onChange}
          />
        ))}
      </table>
    </div>
  );
}

interface RowsProps {
  delivery: Delivery;
  startsOpen: boolean;
  onChange(): Promise<void>;
}

function Rows({ delivery, startsOpen, onChange }: RowsProps): ReactNode {
  const { id, eventId, eventType, status, attempts } = delivery;
  const [isOpen, setOpen] = useState(startsOpen);
  const replay = useAction();
  const last = attempts.at(-1);
  return (
    <tbody>
      <tr>
        <td>
          <button
            type="button"
            className="disclosure"
            aria-expanded={isOpen}
            onClick={() => setOpen(!isOpen)}
          >
            <Icon name="chevron" />
            <span className="clipped">{eventType}</span>
          </button>
        </td>
        <td>
          <StatusBadge status={status} />
        </td>
        <td>{delivery.attemptCount}</td>
        <td className="muted">{last ? `${outcome(last)} · ${formatRelative(last.at)}` : "–"}</td>
        <td className="muted">{nextAttempt(delivery)}</td>
        <td>
          {REPLAYABLE.includes(status) && (
            <Button
              kind="quiet"
              icon="replay"
              busy={replay.busy}
              onClick={() => replay.run(() => replayDelivery(id).then(onChange))}
            >
              Replay
            </Button>
          )}
        </td>
      </tr>
      {(isOpen || replay.error) && (
        <tr>
          <td colSpan={6} className="attempts">
            <Failure error={replay.error} />
            <p className="muted">
              Event {/* A ping is never in the log, so there is nothing to link to. */}
              {eventType === "ping" ? (
                <code>{eventId}</code>
              ) : (
                <a className="mono" href={`#events/${eventId}`}>
                  {eventId}
                </a>
              )}
            </p>
            {isWaitingItsTurn(delivery) && (
              <p className="muted">It is being sent, or it waits for earlier events to go first.</p>
            )}
            {attempts.length === 0 && <p className="muted">No attempt has finished yet.</p>}
            {attempts.map((attempt) => (
              <AttemptLine key={attempt.number} attempt={attempt} />
            ))}
          </td>
        </tr>
      )}
    </tbody>
  );
}

function AttemptLine({ attempt }: { attempt: Attempt }): ReactNode {
  const { number, at, durationMs, responseStatus, responseBody, error } = attempt;
  const succeeded = responseStatus !== null && responseStatus >= 200 && responseStatus < 300;
  return (
    <div className="attempt">
      <span>Attempt {number}</span>
      <strong className={succeeded ? "good" : "bad"}>{outcome(attempt)}</strong>
      <time className="mono muted">{formatTime(at)}</time>
      <span className="mono muted">{formatCount(durationMs)} ms</span>
      <code>{[error, responseBody].filter(Boolean).join("\n")}</code>
    </div>
  );
}

function isWaitingItsTurn({ status, nextAttemptAt }: Delivery): boolean {
  return status === "PENDING" && nextAttemptAt === null;
}

function nextAttempt(delivery: Delivery): string {
  if (isWaitingItsTurn(delivery)) return "In its turn";
  if (!delivery.nextAttemptAt) return "–";
  // A hold, a pause or a rate limit can keep an attempt waiting past its time.
  const isDue = Date.parse(delivery.nextAttemptAt) <= Date.now();
  return isDue ? "Due" : formatRelative(delivery.nextAttemptAt);
}

function outcome({ responseStatus }: Attempt): string {
  return responseStatus === null ? "No response" : `HTTP ${responseStatus}`;
}
