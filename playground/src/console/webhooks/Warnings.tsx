import type { ReactNode } from "react";
import type { Webhook } from "../../gateway/webhooks";
import { formatRelative, formatTime } from "../../ui/format";
import { Notice } from "../../ui/status";

export function Warnings({ webhook }: { webhook: Webhook }): ReactNode {
  const { pausedReason, health, heldUntil, overlapEndsAt, missedEventsBefore } = webhook;
  return (
    <>
      {pausedReason && <Notice tone="bad">The gateway paused this webhook: {pausedReason}</Notice>}
      {health === "HELD" && (
        <Notice tone="warn">
          This webhook is held, because its receiver is down or asked for a pause. Events wait
          without using up their retries, and are sent when it recovers.{" "}
          {describeNextTry(heldUntil)}
        </Notice>
      )}
      {health === "FAILING" && (
        <Notice tone="warn">The last attempt failed. Open its delivery to see why.</Notice>
      )}
      {overlapEndsAt && (
        <Notice tone="neutral">
          Requests are also signed with an earlier secret, which stops{" "}
          {formatRelative(overlapEndsAt)}.
        </Notice>
      )}
      {missedEventsBefore && (
        <Notice tone="warn">
          Some events from before {formatTime(missedEventsBefore)} expired before they were sent.
        </Notice>
      )}
    </>
  );
}

function describeNextTry(heldUntil: string | null): string {
  if (!heldUntil || Date.parse(heldUntil) < Date.now() + 1000) return "The next try is due now.";
  return `The next try is ${formatRelative(heldUntil)}. Send a ping to try now.`;
}
