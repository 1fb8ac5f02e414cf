import { type KeyboardEvent, memo, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import type { Envelope, EventMessage } from "../../gateway/events";
import { formatTime } from "../../ui/format";
import { preview } from "../../ui/json-text";
import { replaceRoute } from "../route";
import { EventName } from "./EventName";
import type { EventStream } from "./stream";

/** Matches `.event-row` in events.css. */
const ROW_HEIGHT = 32;
const SPARE_ROWS = 4;
const STEPS: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Number.POSITIVE_INFINITY,
  Home: Number.NEGATIVE_INFINITY,
};

interface Props {
  stream: EventStream;
  events: EventMessage[];
  isPaused: boolean;
  selectedId?: string;
  /** Shown under the last row. */
  children: ReactNode;
}

/** Renders only the rows in view. Scrolling or stepping pauses, so that rows stay where they are. */
export function EventList({ stream, events, isPaused, selectedId, children }: Props): ReactNode {
  const viewport = useRef<HTMLDivElement>(null);
  const [topRow, setTopRow] = useState(0);

  useLayoutEffect(() => {
    if (!isPaused) viewport.current?.scrollTo({ top: 0 });
  }, [isPaused]);

  function step(by: number): void {
    const from = events.findIndex((event) => event.eventId === selectedId);
    const to = Math.max(0, Math.min(from + by, events.length - 1));
    const element = viewport.current;
    if (!element) return;
    stream.pause();
    replaceRoute(`events/${events[to]?.eventId}`);
    const lowest = (to + 1) * ROW_HEIGHT - element.clientHeight;
    element.scrollTop = Math.max(lowest, Math.min(element.scrollTop, to * ROW_HEIGHT));
  }

  function onKeyDown(event: KeyboardEvent): void {
    const by = STEPS[event.key];
    if (by) step(by);
    else if (event.key === " ") isPaused ? stream.resume() : stream.pause();
    else return;
    event.preventDefault();
  }

  const first = Math.max(0, topRow - SPARE_ROWS);
  const shown = events.slice(first, topRow + Math.ceil(innerHeight / ROW_HEIGHT));
  const isSelectedShown = shown.some((event) => event.eventId === selectedId);
  return (
    <>
      <div className="event-row event-columns caption" aria-hidden="true">
        <span>Time</span>
        <span>Event</span>
        <span>Group</span>
        <span>User</span>
        <span>Data</span>
      </div>
      <div
        ref={viewport}
        className="event-viewport"
        onScroll={({ currentTarget: { scrollTop } }) => {
          if (scrollTop > 0) stream.pause();
          setTopRow(Math.floor(scrollTop / ROW_HEIGHT));
        }}
      >
        <div
          role="listbox"
          aria-label="Events, newest first"
          aria-activedescendant={isSelectedShown ? selectedId : undefined}
          tabIndex={0}
          onKeyDown={onKeyDown}
          style={{ height: events.length * ROW_HEIGHT, paddingTop: first * ROW_HEIGHT }}
        >
          {shown.map((event) => (
            <Row key={event.eventId} event={event} isSelected={event.eventId === selectedId} />
          ))}
        </div>
        {children}
      </div>
    </>
  );
}

interface RowProps {
  event: EventMessage;
  isSelected: boolean;
}

const Row = memo(function Row({ event, isSelected }: RowProps): ReactNode {
  const envelope: Envelope = JSON.parse(event.data);
  return (
    // biome-ignore lint/a11y/useFocusableInteractive: the list holds the focus, by aria-activedescendant
    <div
      id={event.eventId}
      className="event-row"
      role="option"
      aria-selected={isSelected}
      // On a busy stream the row has moved on by the time the button is released.
      onMouseDown={() => replaceRoute(`events/${event.eventId}`)}
    >
      <time className="mono muted clipped">{formatTime(envelope.timestamp)}</time>
      <EventName envelope={envelope} />
      <span className="clipped">{envelope.groupId}</span>
      <span className="clipped">{envelope.userId}</span>
      <span className="mono muted clipped">{preview(event.data, "data", 200)}</span>
    </div>
  );
});
