import {
  type EventMessage,
  type Filter,
  fetchHistory,
  fetchLatestCursor,
  followEvents,
  type Span,
} from "../../gateway/events";
import type { Connection } from "../../gateway/socket";
import { batched } from "../../ui/batch";
import { Store } from "../../ui/store";
import { RateMeter } from "./rate";

// What falls outside these bounds is still in the log, and paging back fetches it again.
const MOST_LIVE_EVENTS = 2000;
const MOST_LIVE_CHARACTERS = 16_000_000;

export interface StreamState {
  filter: Filter;
  connection: Connection;
  rate: RateMeter;
  /** The newest events; null until the first page of history is in. */
  live: Span | null;
  /** While paused: what is shown in place of `live`, and how many events have come since. */
  paused: { span: Span; arrivals: number } | null;
}

/**
 * History and live events as one list without a gap. A pause freezes only what is shown: the
 * subscription goes on, so the rate stays true and resuming is instant.
 */
export class EventStream {
  readonly state = new Store<StreamState>(initialState({}));
  /** Aborted when the filter changes, so that late answers to the old one are dropped. */
  #run = new AbortController();

  async start(filter: Filter): Promise<void> {
    this.stop();
    this.#run = new AbortController();
    const { signal } = this.#run;
    const state = initialState(filter);
    this.state.set(state);

    try {
      const latest = await fetchLatestCursor();
      const live = await fetchHistory(filter);
      if (signal.aborted) return;
      // Events that arrived between the two requests are in the history, and must not come twice.
      const newestShown = live.events[0]?.eventId;
      const cursor = newestShown && newestShown > latest ? newestShown : latest;
      this.#update({ live });
      const add = batched<EventMessage>((batch) => {
        if (!signal.aborted) this.#add(batch);
      });
      const onEvent = (event: EventMessage) => {
        state.rate.count();
        add(event);
      };
      const onConnection = (connection: Connection) => this.#update({ connection });
      signal.addEventListener("abort", followEvents(filter, cursor, onEvent, onConnection));
    } catch (error) {
      if (!signal.aborted) this.#update({ connection: { state: "failed", error: error as Error } });
    }
  }

  stop(): void {
    this.#run.abort();
  }

  pause(): void {
    const { live, paused } = this.state.get();
    if (live && !paused) this.#update({ paused: { span: live, arrivals: 0 } });
  }

  resume(): void {
    this.#update({ paused: null });
  }

  /** Pauses, and adds a page of history to the end of what is shown. */
  async loadOlder(): Promise<void> {
    this.pause();
    const { filter, paused: before } = this.state.get();
    if (!before?.span.nextCursor) return;
    const older = await fetchHistory(filter, { before: before.span.nextCursor });
    const { paused } = this.state.get();
    if (paused?.span !== before.span) return;
    const span = { events: [...paused.span.events, ...older.events], nextCursor: older.nextCursor };
    this.#update({ paused: { ...paused, span } });
  }

  /** Pauses on the last events that arrived before `time`. */
  async jumpTo(time: Date): Promise<void> {
    const { signal } = this.#run;
    const span = await fetchHistory(this.state.get().filter, { to: time });
    if (!signal.aborted) this.#update({ paused: { span, arrivals: 0 } });
  }

  #add(batch: EventMessage[]): void {
    const { live, paused } = this.state.get();
    if (!live) return;
    this.#update({
      live: bounded({ ...live, events: batch.concat(live.events) }),
      paused: paused && { ...paused, arrivals: paused.arrivals + batch.length },
    });
  }

  #update(change: Partial<StreamState>): void {
    this.state.set({ ...this.state.get(), ...change });
  }
}

function initialState(filter: Filter): StreamState {
  const rate = new RateMeter();
  return { filter, connection: { state: "connecting" }, rate, live: null, paused: null };
}

function bounded(span: Span): Span {
  let characters = 0;
  const end = span.events.findIndex((event, position) => {
    characters += event.data.length;
    return position >= MOST_LIVE_EVENTS || characters > MOST_LIVE_CHARACTERS;
  });
  if (end === -1) return span;
  const events = span.events.slice(0, end);
  return { events, nextCursor: events.at(-1)?.eventId ?? null };
}
