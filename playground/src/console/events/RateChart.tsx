import { memo, type ReactNode, useEffect, useState } from "react";
import { formatCount } from "../../ui/format";
import { CHART_SECONDS, type RateMeter } from "./rate";

/** Keeps one event in a quiet minute from filling the chart. */
const LEAST_SCALE = 5;

export const RateChart = memo(function RateChart({ rate }: { rate: RateMeter }): ReactNode {
  const [seconds, setSeconds] = useState(() => rate.read());
  useEffect(() => {
    setSeconds(rate.read());
    const timer = setInterval(() => setSeconds(rate.read()), 1000);
    return () => clearInterval(timer);
  }, [rate]);

  const counts = seconds.map(({ count }) => count);
  const peak = Math.max(...counts);
  const total = counts.reduce((sum, count) => sum + count);
  return (
    <section className="rate" aria-label="Rate">
      <dl>
        <Figure label="Events/s" value={counts.at(-1) ?? 0} />
        <Figure label="Peak" value={peak} />
        <Figure label="Last minute" value={total} />
      </dl>
      <div
        className="rate-bars"
        role="img"
        aria-label={`Events received in each of the last ${CHART_SECONDS} seconds`}
      >
        {seconds.map(({ second, count }) => (
          <span
            key={second}
            className={count > 0 ? "counted" : undefined}
            title={formatCount(count, "event")}
            style={{ height: `${(100 * count) / Math.max(peak, LEAST_SCALE)}%` }}
          />
        ))}
      </div>
    </section>
  );
});

function Figure({ label, value }: { label: string; value: number }): ReactNode {
  return (
    <div>
      <dt className="caption">{label}</dt>
      <dd>{formatCount(value)}</dd>
    </div>
  );
}
