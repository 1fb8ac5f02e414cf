import { type ReactNode, useState } from "react";
import { pingWebhook } from "../../gateway/deliveries";
import { deleteWebhook, updateWebhook, type Webhook } from "../../gateway/webhooks";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Tabs } from "../../ui/Tabs";
import { replaceRoute } from "../route";
import { WebhookBadge } from "./badges";
import { DeadLetters, Deliveries } from "./Deliveries";
import { ExplainForm } from "./Explanation";
import { ResendDialog } from "./ResendDialog";
import { SettingsDialog } from "./SettingsDialog";
import { Summary } from "./Summary";
import { RotateDialog } from "./secret";
import { Warnings } from "./Warnings";

const TABS = ["Deliveries", "Dead letters", "Why not delivered?"] as const;

type DialogName = "edit" | "rotate" | "resend" | "delete";

interface Props {
  webhook: Webhook;
  onChange(): Promise<void>;
}

export function WebhookDetail({ webhook, onChange }: Props): ReactNode {
  const { id, active } = webhook;
  const action = useAction();
  const [tab, setTab] = useState<(typeof TABS)[number]>("Deliveries");
  const [pingId, setPingId] = useState<string>();
  // A dialog works on the webhook as it was on opening, so a change made meanwhile is a conflict.
  const [dialog, setDialog] = useState<{ name: DialogName; on: Webhook }>();
  const opener = (name: DialogName) => () => setDialog({ name, on: webhook });
  const close = () => {
    setDialog(undefined);
    void onChange();
  };

  const ping = () =>
    action.run(async () => {
      setPingId((await pingWebhook(id)).id);
      setTab("Deliveries");
    });
  const toggle = () => action.run(() => updateWebhook(id, { active: !active }).then(onChange));

  return (
    <>
      <header className="heading webhook-heading">
        <div>
          <h1>
            {webhook.description || "Webhook"} <WebhookBadge webhook={webhook} />
          </h1>
          <p className="mono muted">{webhook.url}</p>
        </div>
        <div className="actions">
          <Button icon="send" onClick={ping}>
            Ping
          </Button>
          <Button icon={active ? "pause" : "play"} onClick={toggle}>
            {active ? "Pause" : "Resume"}
          </Button>
          <Button icon="replay" onClick={opener("resend")}>
            Resend a period
          </Button>
          <Button icon="key" onClick={opener("rotate")}>
            Rotate secret
          </Button>
          <Button onClick={opener("edit")}>Edit</Button>
          <Button kind="danger" onClick={opener("delete")}>
            Delete
          </Button>
        </div>
      </header>
      <Failure error={action.error} />
      <Warnings webhook={webhook} />
      <Summary webhook={webhook} />
      <Tabs labels={TABS} current={tab} onChoose={setTab}>
        {tab === "Deliveries" && <Deliveries key={pingId} webhookId={id} openId={pingId} />}
        {tab === "Dead letters" && <DeadLetters webhookId={id} onChange={onChange} />}
        {tab === "Why not delivered?" && <ExplainForm webhookId={id} />}
      </Tabs>
      {dialog?.name === "edit" && (
        <SettingsDialog
          webhook={dialog.on}
          onSave={(settings) => updateWebhook(id, settings, dialog.on.version)}
          onClose={close}
        />
      )}
      {dialog?.name === "rotate" && <RotateDialog webhook={webhook} onClose={close} />}
      {dialog?.name === "resend" && <ResendDialog webhookId={id} onClose={close} />}
      {dialog?.name === "delete" && <DeleteDialog webhook={webhook} onClose={close} />}
    </>
  );
}

function DeleteDialog({ webhook, onClose }: { webhook: Webhook; onClose(): void }): ReactNode {
  const remove = useAction();
  const confirm = () =>
    remove.run(async () => {
      await deleteWebhook(webhook.id);
      replaceRoute("webhooks");
      onClose();
    });
  return (
    <Dialog title="Delete this webhook?" onClose={onClose}>
      <p>
        Nothing more will be sent to <code>{webhook.url}</code>, and this cannot be undone. To stop
        for a while and lose nothing, pause it instead.
      </p>
      <Failure error={remove.error} />
      <div className="actions">
        <Button onClick={onClose}>Cancel</Button>
        <Button kind="danger" busy={remove.busy} onClick={confirm}>
          Delete webhook
        </Button>
      </div>
    </Dialog>
  );
}
