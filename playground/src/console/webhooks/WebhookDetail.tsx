import { type ReactNode, useState } from "react";
import { pingWebhook } from "../../gateway/deliveries";
import { deleteWebhook, updateWebhook, type Webhook } from "../../gateway/webhooks";
import { Failure } from "../../shell/Failure";
import { useAction } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { formatDuration, formatRelative, formatTime } from "../../ui/format";
import { Notice } from "../../ui/status";
import { Tabs } from "../../ui/Tabs";
import { replaceRoute } from "../route";
import { WebhookBadge } from "./badges";
import { describeConditions } from "./conditions";
import { DeadLetters, Deliveries } from "./Deliveries";
import { ExplainForm } from "./Explanation";
import { POLICIES, SettingsDialog } from "./SettingsDialog";
import { RotateDialog } from "./secret";

const TABS = ["Deliveries", "Dead letters", "Why not delivered?"] as const;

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
  const [dialog, setDialog] = useState<{ name: "edit" | "rotate" | "delete"; on: Webhook }>();
  const opener = (name: "edit" | "rotate" | "delete") => () => setDialog({ name, on: webhook });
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
        {tab === "Dead letters" && <DeadLetters webhookId={id} />}
        {tab === "Why not delivered?" && <ExplainForm webhookId={id} />}
      </Tabs>
      {dialog?.name === "edit" && (
        <SettingsDialog
          webhook={dialog.on}
          onSave={(settings) => updateWebhook(id, settings, dialog.on.version)}
          onClose={close}
        />
      )}
      {dialog?.name === "rotate" && <RotateDialog id={id} onClose={close} />}
      {dialog?.name === "delete" && <DeleteDialog webhook={webhook} onClose={close} />}
    </>
  );
}

function Warnings({ webhook }: { webhook: Webhook }): ReactNode {
  const { pausedReason, missedEventsBefore } = webhook;
  return (
    <>
      {pausedReason && <Notice tone="bad">The gateway paused this webhook: {pausedReason}</Notice>}
      {missedEventsBefore && (
        <Notice tone="warn">
          Some events from before {formatTime(missedEventsBefore)} expired before they were sent.
        </Notice>
      )}
    </>
  );
}

function Summary({ webhook }: { webhook: Webhook }): ReactNode {
  const { lagSeconds, lastSuccessAt, types, groups, devices, where, retrySchedule } = webhook;
  const limits = [
    groups.length > 0 && `Groups: ${groups.join(", ")}`,
    devices.length > 0 && `Devices: ${devices.join(", ")}`,
    where && `Where ${describeConditions(where)}`,
  ].filter(Boolean);
  const figures = [
    {
      label: "Lag",
      value: lagSeconds > 0 ? formatDuration(lagSeconds) : "Caught up",
      note: lagSeconds > 0 ? "Age of the oldest waiting event" : "No event is waiting",
    },
    {
      label: "Last success",
      value: lastSuccessAt ? formatRelative(lastSuccessAt) : "None yet",
      note: lastSuccessAt ? formatTime(lastSuccessAt) : "Try a ping",
    },
    {
      label: "Events",
      value: types.join(", ") || "All types",
      note: limits.join(" · ") || "Any group or device",
    },
    {
      label: "Retries",
      value: POLICIES[webhook.retryPolicy].label,
      note: retrySchedule.map(formatDuration).join(", ") || "One attempt only",
    },
  ];
  return (
    <dl className="card summary">
      {figures.map(({ label, value, note }) => (
        <div key={label}>
          <dt className="caption">{label}</dt>
          <dd title={value}>{value}</dd>
          <dd className="muted" title={note}>
            {note}
          </dd>
        </div>
      ))}
    </dl>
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
