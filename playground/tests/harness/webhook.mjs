import { startReceiver } from "./receiver.mjs";

/** Opens the console on a new webhook that points at a new receiver. */
export async function openWebhook({ t, gateway, openConsole }, settings) {
  const receiver = await startReceiver();
  t.after(receiver.stop);
  const { createWebhook } = await gateway.graphql(
    "mutation ($input: WebhookInput!) { createWebhook(input: $input) { webhook { id } } }",
    { input: { url: receiver.url, ...settings } },
  );
  await openConsole(`webhooks/${createWebhook.webhook.id}`);
  return { receiver, id: createWebhook.webhook.id };
}

export const deliveries = (page, status) => page.getByRole("row").filter({ hasText: status });
