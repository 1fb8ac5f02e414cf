import { memo, type ReactNode, useCallback, useState } from "react";
import { type Envelope, type EventMessage, fetchEvent } from "../../gateway/events";
import { Failure } from "../../shell/Failure";
import { useLoad } from "../../ui/async";
import { Button, CopyButton, IconButton } from "../../ui/Button";
import { Json } from "../../ui/Json";
import { Empty, Loading } from "../../ui/status";
import { replaceRoute } from "../route";
import { EventOutcomes } from "../webhooks/Explanation";
import { EventName } from "./EventName";

interface Props {
  id: string;
  /** The event, while the list holds it. */
  listed?: EventMessage;
  hasWebhooks: boolean;
}

/** One event in full. Render it with the id as its key. */
export const EventDetail = memo(function EventDetail(props: Props): ReactNode {
  const { id, hasWebhooks } = props;
  // Kept, because a busy stream soon pushes the event off the list.
  const [known] = useState(props.listed);
  const loaded = useLoad(useCallback(async () => known ?? fetchEvent(id), [known, id]));
  const event = known ?? loaded.value;
  const envelope: Envelope | undefined = event ? JSON.parse(event.data) : undefined;

  return (
    <aside className="event-detail" aria-label="Event">
      <header>
        <h2>{envelope ? <EventName envelope={envelope} /> : "Event"}</h2>
        <IconButton label="Close" icon="close" onClick={() => replaceRoute("events")} />
      </header>
      <div className="stack">
        <Failure error={loaded.error} onRetry={loaded.reload} />
        {event === undefined && !loaded.error && <Loading />}
        {event === null && (
          <Empty icon="alert" title="No such event">
            It has expired or been erased, or this token may not see it.
          </Empty>
        )}
        {event && <Contents event={event} hasWebhooks={hasWebhooks} />}
      </div>
    </aside>
  );
});

function Contents({
  event,
  hasWebhooks,
}: {
  event: EventMessage;
  hasWebhooks: boolean;
}): ReactNode {
  const [isTraced, setTraced] = useState(false);
  return (
    <>
      <section>
        <h3 className="caption">Id</h3>
        <div className="copyable">
          <code>{event.eventId}</code>
          <CopyButton label="Copy the id" text={event.eventId} />
        </div>
      </section>
      <section>
        <h3 className="caption">Envelope</h3>
        <div className="copyable">
          <Json text={event.data} />
          <CopyButton label="Copy the envelope" text={event.data} />
        </div>
      </section>
      {hasWebhooks && (
        <section>
          <h3 className="caption">Webhooks</h3>
          {isTraced ? (
            <EventOutcomes eventId={event.eventId} />
          ) : (
            <Button icon="webhook" onClick={() => setTraced(true)}>
              Where was this delivered?
            </Button>
          )}
        </section>
      )}
    </>
  );
}
