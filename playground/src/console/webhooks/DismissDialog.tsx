import type { ReactNode } from "react";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";

interface Props {
  onDismiss(): Promise<void>;
  onClose(): void;
}

export function DismissDialog({ onDismiss, onClose }: Props): ReactNode {
  const dismiss = useAction();
  const confirm = () => dismiss.run(() => onDismiss().then(onClose));
  return (
    <Dialog title="Dismiss all dead letters?" onClose={onClose}>
      <p>
        They leave this list without being sent. You can still find them under Deliveries, with the
        status Dismissed, and replay them one at a time.
      </p>
      <Failure error={dismiss.error} />
      <div className="actions">
        <Button onClick={onClose}>Cancel</Button>
        <Button kind="danger" busy={dismiss.busy} onClick={confirm}>
          Dismiss dead letters
        </Button>
      </div>
    </Dialog>
  );
}
