import { type ReactNode, useState } from "react";
import { resendEvents } from "../../gateway/deliveries";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Form, Input, type Values } from "../../ui/Form";
import { formatLocalMinute } from "../../ui/format";
import { Notice } from "../../ui/status";

const HOUR_MS = 3_600_000;
const TIME_INPUT = { type: "datetime-local", step: 1, min: "1970-01-02T00:00" };

interface Props {
  webhookId: string;
  onClose(): void;
}

export function ResendDialog({ webhookId, onClose }: Props): ReactNode {
  const resend = useAction();
  const [isQueued, setQueued] = useState(false);
  const [hourAgo] = useState(() => formatLocalMinute(new Date(Date.now() - HOUR_MS)));
  const submit = (values: Values) =>
    resend.run(async () => {
      const from = new Date(values.text("from") ?? "");
      const until = values.text("until");
      const to = until ? new Date(until) : undefined;
      if (from > new Date()) throw new Error("That time has not come yet.");
      if (to && to <= from) throw new Error("The period must end after it starts.");
      await resendEvents(webhookId, from, to);
      setQueued(true);
    });

  return (
    <Dialog title="Resend a period" onClose={onClose}>
      {isQueued ? (
        <>
          <Notice tone="good">The period is queued. Live events are sent first.</Notice>
          <div className="actions">
            <Button kind="primary" onClick={onClose} autoFocus>
              Done
            </Button>
          </div>
        </>
      ) : (
        <Form onValues={submit}>
          <p className="muted">
            Sends every event that arrived in this period and matches the webhook's filters, even if
            it has been delivered before.
          </p>
          <div className="fields">
            <Input
              {...TIME_INPUT}
              name="from"
              label="From"
              hint="In your local time."
              defaultValue={hourAgo}
              required
            />
            <Input {...TIME_INPUT} name="until" label="Until" hint="Leave it empty for now." />
          </div>
          <Failure error={resend.error} />
          <div className="actions">
            <Button onClick={onClose}>Cancel</Button>
            <Button type="submit" kind="primary" busy={resend.busy}>
              Resend
            </Button>
          </div>
        </Form>
      )}
    </Dialog>
  );
}
