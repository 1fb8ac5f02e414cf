import type { ReactNode } from "react";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Form, Input, type Values } from "../../ui/Form";
import { formatLocalMinute } from "../../ui/format";

interface Props {
  onJump(time: Date): Promise<void>;
  onClose(): void;
}

export function JumpDialog({ onJump, onClose }: Props): ReactNode {
  const jump = useAction();
  const submit = (values: Values) =>
    jump.run(async () => {
      const time = new Date(values.text("time") ?? "");
      if (time > new Date()) throw new Error("That time has not come yet.");
      await onJump(time);
      onClose();
    });

  return (
    <Dialog title="Go back in time" onClose={onClose}>
      <Form onValues={submit}>
        <Input
          name="time"
          label="Events that arrived before"
          hint="In your local time. The filters still apply."
          type="datetime-local"
          step={1}
          min="1970-01-02T00:00"
          defaultValue={formatLocalMinute(new Date())}
          required
        />
        <Failure error={jump.error} />
        <div className="actions">
          <Button type="submit" kind="primary" busy={jump.busy}>
            Show events
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
