import { memo, type ReactNode, useState } from "react";
import { Failure } from "../shell/Failure";
import { Button, IconButton } from "../ui/Button";
import { formatCount, formatTime } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Json } from "../ui/Json";
import { ConnectionBadge } from "../ui/status";
import { useStore } from "../ui/store";
import type { Message, Run, Subscriptions } from "./subscriptions";

/** Shows the running subscriptions under the response, whichever tab is open. */
export function SubscriptionPanel({ subscriptions }: { subscriptions: Subscriptions }): ReactNode {
  const runs = useStore(subscriptions.runs);
  return (
    <section className="subscriptions" aria-label="Subscriptions">
      {runs.length === 0 && (
        <p className="subscriptions-hint">
          Subscriptions run here, and go on when you change tabs.
        </p>
      )}
      {runs.map((run) => (
        <RunView key={run.name} run={run} onRemove={() => subscriptions.remove(run.name)} />
      ))}
    </section>
  );
}

function RunView({ run, onRemove }: { run: Run; onRemove(): void }): ReactNode {
  const connection = useStore(run.connection);
  const messages = useStore(run.messages);
  const isOver = connection.state === "ended" || connection.state === "failed";
  return (
    <article className="run" aria-label={run.name}>
      <header>
        <h2 className="clipped">{run.name}</h2>
        <ConnectionBadge connection={connection} />
        <span className="run-count">{formatCount(messages[0]?.number ?? 0, "message")}</span>
        {!isOver && <Button onClick={() => run.stop()}>Stop</Button>}
        <IconButton label={`Remove ${run.name}`} icon="close" onClick={onRemove} />
      </header>
      <div className="run-messages">
        {connection.state === "failed" && <Failure error={connection.error} />}
        {!isOver && messages.length === 0 && (
          <p className="subscriptions-hint">Waiting for an event. Publish one from another tab.</p>
        )}
        {messages.map((message, position) => (
          <MessageView key={message.number} message={message} isNewest={position === 0} />
        ))}
      </div>
    </article>
  );
}

interface MessageProps {
  message: Message;
  isNewest: boolean;
}

/** Only the newest message is unfolded, until the user says otherwise. */
const MessageView = memo(function MessageView({ message, isNewest }: MessageProps): ReactNode {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? isNewest;
  const text = JSON.stringify(message.result);
  return (
    <div className="message">
      <button type="button" aria-expanded={isOpen} onClick={() => setChosen(!isOpen)}>
        <Icon name="chevron" />
        <span>#{message.number}</span>
        <time>{formatTime(message.receivedAt)}</time>
        {!isOpen && <span className="clipped">{text.slice(0, 200)}</span>}
      </button>
      {isOpen && <Json text={text} />}
    </div>
  );
});
