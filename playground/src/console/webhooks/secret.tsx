import { type ReactNode, useState } from "react";
import { rotateSecret, type Webhook, type WebhookWithSecret } from "../../gateway/webhooks";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button, CopyButton } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Form, Select, type Values } from "../../ui/Form";
import { formatRelative } from "../../ui/format";
import { Notice } from "../../ui/status";

interface SecretProps {
  result: WebhookWithSecret;
  onClose(): void;
}

export function SecretDialog({
  result: { secret, overlapEndsAt },
  onClose,
}: SecretProps): ReactNode {
  return (
    <Dialog title="Signing secret" onClose={onClose}>
      <p className="muted">
        Your receiver checks signatures with this secret. Store it now: it is not shown again.
        {overlapEndsAt && ` The old secret stops signing ${formatRelative(overlapEndsAt)}.`}
      </p>
      <div className="copyable secret">
        <code>{secret}</code>
        <CopyButton label="Copy the secret" text={secret} />
      </div>
      <div className="actions">
        <Button kind="primary" onClick={onClose}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}

export function RotateDialog({
  webhook,
  onClose,
}: {
  webhook: Webhook;
  onClose(): void;
}): ReactNode {
  const { id, overlapEndsAt } = webhook;
  const rotate = useAction();
  const [result, setResult] = useState<WebhookWithSecret>();
  const submit = (values: Values) =>
    rotate.run(async () => setResult(await rotateSecret(id, values.number("overlap") ?? 0)));

  if (result) return <SecretDialog result={result} onClose={onClose} />;
  return (
    <Dialog title="Rotate the secret" onClose={onClose}>
      <Form onValues={submit}>
        <Select
          name="overlap"
          label="Keep the old secret"
          hint="Until then requests are signed with both, which gives you time to update the receiver."
          defaultValue={3600}
        >
          <option value={0}>Not at all</option>
          <option value={3600}>For 1 hour</option>
          <option value={86_400}>For 24 hours</option>
        </Select>
        {overlapEndsAt && (
          <Notice tone="warn">
            An earlier secret still signs, and is due to stop {formatRelative(overlapEndsAt)}. If
            you choose “Not at all”, it stops at once too.
          </Notice>
        )}
        <Failure error={rotate.error} />
        <div className="actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" kind="primary" busy={rotate.busy}>
            Rotate
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
