const BATCH_MS = 100;

/** Collects items and hands them over, newest first, ten times a second however fast they come. */
export function batched<T>(flush: (newestFirst: T[]) => void): (item: T) => void {
  let waiting: T[] = [];
  return (item) => {
    if (waiting.push(item) > 1) return;
    setTimeout(() => {
      const batch = waiting;
      waiting = [];
      flush(batch.reverse());
    }, BATCH_MS);
  };
}
