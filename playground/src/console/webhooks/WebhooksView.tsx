import { type ReactNode, useState } from "react";
import {
  createWebhook,
  fetchWebhooks,
  type Webhook,
  type WebhookSettings,
  type WebhookWithSecret,
} from "../../gateway/webhooks";
import { Failure } from "../../shell/Failure";
import { useLoad } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Empty, Loading } from "../../ui/status";
import { replaceRoute } from "../route";
import { WebhookBadge } from "./badges";
import { SettingsDialog } from "./SettingsDialog";
import { SecretDialog } from "./secret";
import { WebhookDetail } from "./WebhookDetail";

/** Unhurried, because each refresh counts against the client's rate limit. */
const REFRESH_MS = 5000;

export function WebhooksView({ id }: { id?: string }): ReactNode {
  const { value: webhooks, error, reload } = useLoad(fetchWebhooks, REFRESH_MS);
  const [isCreating, setCreating] = useState(false);
  const [created, setCreated] = useState<WebhookWithSecret>();

  async function create(settings: Partial<WebhookSettings>): Promise<void> {
    const result = await createWebhook(settings);
    await reload();
    replaceRoute(`webhooks/${result.webhook.id}`);
    setCreated(result);
  }

  const failure = <Failure error={error} onRetry={reload} />;
  const createButton = (
    <Button kind="primary" icon="plus" onClick={() => setCreating(true)}>
      New webhook
    </Button>
  );
  const current = id ? webhooks?.find((webhook) => webhook.id === id) : webhooks?.[0];
  return (
    <>
      {webhooks?.length ? (
        <div className="split">
          <nav className="picker" aria-label="Webhooks">
            <header>
              <h2>Webhooks</h2>
              {createButton}
            </header>
            {webhooks.map((webhook) => (
              <Choice key={webhook.id} webhook={webhook} isCurrent={webhook === current} />
            ))}
          </nav>
          <div className="sheet stack">
            {failure}
            {current ? (
              <WebhookDetail key={current.id} webhook={current} onChange={reload} />
            ) : (
              <Empty icon="alert" title="No such webhook">
                It has been deleted, or it belongs to another client.
              </Empty>
            )}
          </div>
        </div>
      ) : (
        <div className="no-webhooks">
          {failure}
          {!webhooks && !error && <Loading />}
          {webhooks && (
            <Empty icon="webhook" title="No webhooks yet" action={createButton}>
              A webhook posts each event to your URL, signed, and retries until it is accepted.
            </Empty>
          )}
        </div>
      )}
      {isCreating && <SettingsDialog onSave={create} onClose={() => setCreating(false)} />}
      {created && <SecretDialog result={created} onClose={() => setCreated(undefined)} />}
    </>
  );
}

function Choice({ webhook, isCurrent }: { webhook: Webhook; isCurrent: boolean }): ReactNode {
  return (
    <a className="choice webhook-choice" href={`#webhooks/${webhook.id}`} aria-current={isCurrent}>
      <strong className="clipped">{webhook.description || "Webhook"}</strong>
      <WebhookBadge webhook={webhook} />
      <span className="muted clipped">{webhook.url}</span>
    </a>
  );
}
