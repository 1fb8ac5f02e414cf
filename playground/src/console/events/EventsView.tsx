import { type ReactNode, useEffect, useState } from "react";
import type { Span } from "../../gateway/events";
import type { Viewer } from "../../gateway/viewer";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button } from "../../ui/Button";
import { formatCount } from "../../ui/format";
import { Badge, ConnectionBadge, Empty, Loading } from "../../ui/status";
import { useStore } from "../../ui/store";
import { replaceRoute } from "../route";
import { EventDetail } from "./EventDetail";
import { EventList } from "./EventList";
import { Filters, isFiltered } from "./Filters";
import { JumpDialog } from "./JumpDialog";
import { RateChart } from "./RateChart";
import type { EventStream } from "./stream";

interface Props {
  stream: EventStream;
  viewer: Viewer;
  selectedId?: string;
}

export function EventsView({ stream, viewer, selectedId }: Props): ReactNode {
  const { filter, connection, rate, live, paused } = useStore(stream.state);
  const [isJumping, setJumping] = useState(false);
  // Keys the list, so that each jump starts at its top.
  const [jumps, setJumps] = useState(0);
  const span = paused?.span ?? live;
  useEffect(closeDetailOnEscape, []);

  const jump = async (time: Date) => {
    await stream.jumpTo(time);
    setJumps(jumps + 1);
  };

  return (
    <div className="events">
      <div className="events-toolbar">
        <Filters stream={stream} filter={filter} />
        <div className="actions">
          {paused && connection.state === "live" ? (
            <Badge tone="warn">Paused · {formatCount(paused.arrivals)} new</Badge>
          ) : (
            <ConnectionBadge connection={connection} />
          )}
          <Button icon="clock" onClick={() => setJumping(true)}>
            Go to time
          </Button>
          <Button
            kind={paused ? "primary" : "plain"}
            icon={paused ? "play" : "pause"}
            onClick={() => (paused ? stream.resume() : stream.pause())}
          >
            {paused ? "Resume" : "Pause"}
          </Button>
        </div>
      </div>
      <RateChart rate={rate} />
      <div className="event-log">
        {connection.state === "failed" && (
          <Failure error={connection.error} onRetry={() => stream.start(filter)} />
        )}
        {!span ? (
          connection.state !== "failed" && <Loading />
        ) : span.events.length === 0 && !span.nextCursor ? (
          <NoEvents viewer={viewer} isPaused={!!paused} hasFilter={isFiltered(filter)} />
        ) : (
          <EventList
            key={jumps}
            stream={stream}
            events={span.events}
            isPaused={!!paused}
            selectedId={selectedId}
          >
            <OlderEvents stream={stream} span={span} />
          </EventList>
        )}
      </div>
      {selectedId && (
        <EventDetail
          key={selectedId}
          id={selectedId}
          listed={span?.events.find((event) => event.eventId === selectedId)}
          hasWebhooks={viewer.scopes.includes("webhooks:manage")}
        />
      )}
      {isJumping && <JumpDialog onJump={jump} onClose={() => setJumping(false)} />}
    </div>
  );
}

function closeDetailOnEscape(): () => void {
  const close = (event: KeyboardEvent) => {
    if (event.key === "Escape" && !document.querySelector("dialog[open]")) replaceRoute("events");
  };
  addEventListener("keydown", close);
  return () => removeEventListener("keydown", close);
}

function OlderEvents({ stream, span }: { stream: EventStream; span: Span }): ReactNode {
  const load = useAction();
  return (
    <footer className="older-events">
      <Failure error={load.error} />
      {span.nextCursor ? (
        <Button busy={load.busy} onClick={() => load.run(() => stream.loadOlder())}>
          Load older events
        </Button>
      ) : (
        <p className="muted">No older events are kept.</p>
      )}
    </footer>
  );
}

interface NoEventsProps {
  viewer: Viewer;
  isPaused: boolean;
  hasFilter: boolean;
}

function NoEvents({ viewer, isPaused, hasFilter }: NoEventsProps): ReactNode {
  if (isPaused) {
    return (
      <Empty icon="clock" title="No events before this point">
        Resume to see the newest ones.
      </Empty>
    );
  }
  const publish = viewer.scopes.includes("events:publish") && (
    <a className="button primary" href="#publish">
      Publish an event
    </a>
  );
  return (
    <Empty icon="pulse" title={hasFilter ? "No events match" : "No events yet"} action={publish}>
      {hasFilter
        ? "Nothing in the log passes these filters. New events that do will appear here."
        : "Every event that this token may see appears here the moment it is published."}
    </Empty>
  );
}
