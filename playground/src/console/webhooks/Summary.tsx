import type { ReactNode } from "react";
import type { Webhook } from "../../gateway/webhooks";
import { formatCount, formatDuration, formatRelative, formatTime } from "../../ui/format";
import { describeConditions } from "./conditions";
import { ORDERS } from "./order";
import { POLICIES } from "./SettingsDialog";

/** The gateway stops counting here. */
const MOST_DEAD_LETTERS = 10_000;

export function Summary({ webhook }: { webhook: Webhook }): ReactNode {
  const { lagSeconds, lastSuccessAt, types, groups, devices, where, retrySchedule } = webhook;
  const limits = [
    groups.length > 0 && `Groups: ${groups.join(", ")}`,
    devices.length > 0 && `Devices: ${devices.join(", ")}`,
    where && `Where ${describeConditions(where)}`,
  ].filter(Boolean);
  const { deadLetterCount, maxConcurrency, ratePerSecond, headerNames } = webhook;
  const sending = [
    `${maxConcurrency} at once`,
    ratePerSecond && `Up to ${formatCount(ratePerSecond)} a second`,
    headerNames.length > 0 && `Headers: ${headerNames.join(", ")}`,
  ].filter(Boolean);
  const figures = [
    {
      label: "Lag",
      value: lagSeconds > 0 ? formatDuration(lagSeconds) : "Caught up",
      note: lagSeconds > 0 ? "Age of the oldest waiting event" : "No event is waiting",
    },
    {
      label: "Last success",
      value: lastSuccessAt ? formatRelative(lastSuccessAt) : "None yet",
      note: lastSuccessAt ? formatTime(lastSuccessAt) : "Try a ping",
    },
    {
      label: "Dead letters",
      value: formatCount(deadLetterCount) + (deadLetterCount < MOST_DEAD_LETTERS ? "" : " or more"),
      note: deadLetterCount > 0 ? "Replay or dismiss them" : "Nothing to replay",
    },
    {
      label: "Events",
      value: types.join(", ") || "All types",
      note: limits.join(" · ") || "Any group or device",
    },
    {
      label: "Retries",
      value: POLICIES[webhook.retryPolicy].label,
      note: retrySchedule.map(formatDuration).join(", ") || "One attempt only",
    },
    { label: "Sending", value: ORDERS[webhook.orderBy].label, note: sending.join(" · ") },
  ];
  return (
    <dl className="card summary">
      {figures.map(({ label, value, note }) => (
        <div key={label}>
          <dt className="caption">{label}</dt>
          <dd title={value}>{value}</dd>
          <dd className="muted" title={note}>
            {note}
          </dd>
        </div>
      ))}
    </dl>
  );
}
