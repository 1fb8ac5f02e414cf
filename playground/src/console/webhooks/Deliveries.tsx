import { type ReactNode, useCallback, useState } from "react";
import {
  type DeliveryPage,
  type DeliveryStatus,
  dismissDeadLetters,
  fetchDeadLetters,
  fetchDeliveries,
  replayDeadLetters,
} from "../../gateway/deliveries";
import { Failure } from "../../shell/Failure";
import { type Loaded, useAction, useLoad } from "../../ui/async";
import { Button } from "../../ui/Button";
import { formatCount } from "../../ui/format";
import { Empty, Loading, Notice } from "../../ui/status";
import { STATUSES } from "./badges";
import { DeliveryTable } from "./DeliveryTable";
import { DismissDialog } from "./DismissDialog";

const REFRESH_MS = 3000;

interface DeliveriesProps {
  webhookId: string;
  /** A delivery to show unfolded. */
  openId?: string;
}

export function Deliveries({ webhookId, openId }: DeliveriesProps): ReactNode {
  const [status, setStatus] = useState<DeliveryStatus>();
  const pages = usePages(
    useCallback((after) => fetchDeliveries(webhookId, status, after), [webhookId, status]),
  );
  return (
    <>
      <div className="list-bar">
        <p className="muted">Newest first. Open a delivery to see its attempts.</p>
        <select
          className="control"
          aria-label="Status"
          onChange={(event) => {
            setStatus((event.target.value as DeliveryStatus | "") || undefined);
            pages.setCursors([]);
          }}
        >
          <option value="">Any status</option>
          {Object.entries(STATUSES).map(([value, { label }]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </div>
      <Paged pages={pages} openId={openId}>
        <Empty icon="send" title={status ? "None with this status" : "No deliveries yet"}>
          A delivery appears here once its first attempt is made. Send a ping to try the receiver.
        </Empty>
      </Paged>
    </>
  );
}

interface DeadLettersProps {
  webhookId: string;
  onChange(): Promise<void>;
}

export function DeadLetters({ webhookId, onChange }: DeadLettersProps): ReactNode {
  const pages = usePages(useCallback((after) => fetchDeadLetters(webhookId, after), [webhookId]));
  const replay = useAction();
  const [isDismissing, setDismissing] = useState(false);
  const [outcome, setOutcome] = useState<string>();
  const isEmpty = !pages.page.value?.deliveries.length;

  async function report(text: string): Promise<void> {
    setOutcome(text);
    await Promise.all([pages.page.reload(), onChange()]);
  }
  const replayAll = () =>
    replay.run(async () => {
      const count = await replayDeadLetters(webhookId);
      await report(`Queued ${formatCount(count, "dead letter")} again.`);
    });
  const dismissAll = async () => {
    const count = await dismissDeadLetters(webhookId);
    await report(`Dismissed ${formatCount(count, "dead letter")}.`);
  };

  return (
    <>
      <div className="list-bar">
        <p className="muted">Deliveries that ran out of retries. A replay sends the same bytes.</p>
        <div className="actions">
          <Button disabled={isEmpty} onClick={() => setDismissing(true)}>
            Dismiss all
          </Button>
          <Button icon="replay" busy={replay.busy} disabled={isEmpty} onClick={replayAll}>
            Replay all
          </Button>
        </div>
      </div>
      <Failure error={replay.error} />
      {outcome && <Notice tone="good">{outcome}</Notice>}
      {isDismissing && (
        <DismissDialog onDismiss={dismissAll} onClose={() => setDismissing(false)} />
      )}
      <Paged pages={pages}>
        <Empty icon="check" title="No dead letters">
          A delivery appears here when it runs out of retries.
        </Empty>
      </Paged>
    </>
  );
}

interface Pages {
  page: Loaded<DeliveryPage>;
  /** The cursors that led to this page; none for the first. */
  cursors: string[];
  setCursors(cursors: string[]): void;
}

function usePages(fetchPage: (after?: string) => Promise<DeliveryPage>): Pages {
  const [cursors, setCursors] = useState<string[]>([]);
  const after = cursors.at(-1);
  const load = useCallback(() => fetchPage(after), [fetchPage, after]);
  return { page: useLoad(load, REFRESH_MS), cursors, setCursors };
}

interface PagedProps {
  pages: Pages;
  openId?: string;
  /** Shown for an empty page. */
  children: ReactNode;
}

function Paged({ pages: { page, cursors, setCursors }, openId, children }: PagedProps): ReactNode {
  const { value, error, reload } = page;
  const next = value?.hasMore ? value.nextCursor : null;
  return (
    <>
      <Failure error={error} onRetry={reload} />
      {!value && !error && <Loading />}
      {value?.deliveries.length === 0 && <div className="card">{children}</div>}
      {!!value?.deliveries.length && (
        <DeliveryTable deliveries={value.deliveries} openId={openId} onChange={reload} />
      )}
      {(next || cursors.length > 0) && (
        <div className="actions">
          <Button disabled={cursors.length === 0} onClick={() => setCursors(cursors.slice(0, -1))}>
            Newer
          </Button>
          <Button disabled={!next} onClick={() => next && setCursors([...cursors, next])}>
            Older
          </Button>
        </div>
      )}
    </>
  );
}
