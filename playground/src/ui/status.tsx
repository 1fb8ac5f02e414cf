import type { ReactNode } from "react";
import type { Connection } from "../gateway/socket";
import { Icon, type IconName } from "./Icon";

export type Tone = "neutral" | "good" | "warn" | "bad";

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

const CONNECTIONS: Record<Connection["state"], [Tone, string]> = {
  connecting: ["neutral", "Connecting"],
  live: ["good", "Live"],
  reconnecting: ["warn", "Reconnecting"],
  ended: ["neutral", "Stopped"],
  failed: ["bad", "Failed"],
};

export function ConnectionBadge({ connection }: { connection: Connection }): ReactNode {
  const [tone, label] = CONNECTIONS[connection.state];
  return (
    <span role="status">
      <Badge tone={tone}>{label}</Badge>
    </span>
  );
}

interface NoticeProps {
  tone: Tone;
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone, action, children }: NoticeProps): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={tone === "good" ? "check" : "alert"} />
      <div>{children}</div>
      {action}
    </div>
  );
}

interface EmptyProps {
  icon: IconName;
  title: string;
  action?: ReactNode;
  children: ReactNode;
}

export function Empty({ icon, title, action, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h3>{title}</h3>
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <p className="loading" role="status">
      Loading…
    </p>
  );
}
