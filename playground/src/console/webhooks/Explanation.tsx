import { type ReactNode, useCallback, useState } from "react";
import { type Explanation, explainDelivery } from "../../gateway/deliveries";
import { fetchWebhooks } from "../../gateway/webhooks";
import { Failure } from "../../shell/Failure";
import { useAction, useLoad } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Form, Input } from "../../ui/Form";
import { Badge, Loading } from "../../ui/status";
import { StatusBadge } from "./badges";
import { DeliveryTable } from "./DeliveryTable";

const UUID_PATTERN = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";

/** For one webhook: what became of the event whose id the user gives. */
export function ExplainForm({ webhookId }: { webhookId: string }): ReactNode {
  const ask = useAction();
  const [answer, setAnswer] = useState<Explanation & { eventId: string }>();
  const explain = (eventId: string) =>
    ask.run(async () => {
      setAnswer(undefined);
      setAnswer({ ...(await explainDelivery(eventId, webhookId)), eventId });
    });

  return (
    <>
      <Form className="explain" onValues={(values) => explain(values.text("eventId") ?? "")}>
        <Input
          name="eventId"
          label="Event id"
          hint="Paste an event's id to learn why it did or did not reach this webhook."
          pattern={`\\s*${UUID_PATTERN}\\s*`}
          title="An event's id is a UUID"
          required
        />
        <Button type="submit" kind="primary" busy={ask.busy}>
          Explain
        </Button>
      </Form>
      <Failure error={ask.error} />
      {answer && (
        <div className="card verdict" role="status">
          <Verdict explanation={answer} />
          <p>{answer.reason}</p>
        </div>
      )}
      {answer?.delivery && (
        <DeliveryTable
          deliveries={[answer.delivery]}
          openId={answer.delivery.id}
          onChange={() => explain(answer.eventId)}
        />
      )}
    </>
  );
}

/** For one event: what became of it at each of the client's webhooks. */
export function EventOutcomes({ eventId }: { eventId: string }): ReactNode {
  const { value, error, reload } = useLoad(
    useCallback(async () => {
      const explained = (await fetchWebhooks()).map(async (webhook) => ({
        webhook,
        explanation: await explainDelivery(eventId, webhook.id),
      }));
      return Promise.all(explained);
    }, [eventId]),
  );

  if (error) return <Failure error={error} onRetry={reload} />;
  if (!value) return <Loading />;
  if (value.length === 0) {
    return (
      <p className="muted">
        This client has no webhooks. <a href="#webhooks">Create one</a>
      </p>
    );
  }
  return value.map(({ webhook, explanation }) => (
    <div key={webhook.id} className="outcome">
      <a className="clipped" href={`#webhooks/${webhook.id}`}>
        {webhook.description || webhook.url}
      </a>
      <Verdict explanation={explanation} />
      <p className="muted">{explanation.reason}</p>
    </div>
  ));
}

function Verdict({ explanation: { matches, delivery } }: { explanation: Explanation }): ReactNode {
  if (delivery) return <StatusBadge status={delivery.status} />;
  return <Badge tone="neutral">{matches ? "Waiting" : "Not sent"}</Badge>;
}
