import { useEffect, useState } from "react";
import type { Envelope } from "../generated/envelope";
import { LatestCursorDocument } from "../generated/graphql";
import { type Listener, request } from "./gateway";

/** Something that is loaded from the backend once, and then kept up to date by events. */
export interface LiveSource<Value> {
  load(): Promise<Value>;
  subscribe(since: string, listener: Listener<{ feed: { envelope: Envelope } }>): () => void;
  /** `value` may already include the event, so applying an event twice must do no harm. */
  apply(value: Value, envelope: Envelope): Value;
}

/** `value` is undefined until it has been loaded. */
export function useLive<Value>(source: LiveSource<Value>): { value?: Value; error: unknown } {
  const [value, setValue] = useState<Value>();
  const [error, setError] = useState<unknown>();

  useEffect(() => {
    let isStopped = false;
    let unsubscribe = () => {};

    async function start() {
      // The cursor is taken first, so that a change made during the load arrives as an event.
      const { latestCursor } = await request(LatestCursorDocument, {});
      let current: Value = await source.load();
      if (isStopped) return;
      setValue(current);
      unsubscribe = source.subscribe(latestCursor, {
        onResult({ feed }) {
          current = source.apply(current, feed.envelope);
          setValue(current);
        },
        onError: setError,
      });
    }

    start().catch(setError);
    return () => {
      isStopped = true;
      unsubscribe();
    };
  }, [source]);

  return { value, error };
}
