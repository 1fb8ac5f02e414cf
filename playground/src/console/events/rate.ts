export const CHART_SECONDS = 60;

/** Counts arrivals by the second, over the last minute. */
export class RateMeter {
  readonly #counts = new Map<number, number>();

  count(): void {
    const second = currentSecond();
    const sofar = this.#counts.get(second);
    this.#counts.set(second, (sofar ?? 0) + 1);
    if (sofar !== undefined) return;
    for (const past of this.#counts.keys()) {
      if (past < second - CHART_SECONDS) this.#counts.delete(past);
    }
  }

  /** The count of each finished second, oldest first. */
  read(): { second: number; count: number }[] {
    const first = currentSecond() - CHART_SECONDS;
    return Array.from({ length: CHART_SECONDS }, (_, offset) => ({
      second: first + offset,
      count: this.#counts.get(first + offset) ?? 0,
    }));
  }
}

function currentSecond(): number {
  return Math.floor(Date.now() / 1000);
}
