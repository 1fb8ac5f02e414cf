// Calls the gateway's GraphQL API as this application's OAuth2 client.

import type { DocumentTypeDecoration } from "@graphql-typed-document-node/core";
import { GATEWAY_URL, requiredVariable } from "./environment";

const credentials = new URLSearchParams({
  grant_type: "client_credentials",
  client_id: requiredVariable("FEEDGATE_CLIENT_ID"),
  client_secret: requiredVariable("FEEDGATE_CLIENT_SECRET"),
});

export async function callGateway<Result, Variables>(
  operation: DocumentTypeDecoration<Result, Variables> | string,
  variables: Variables,
): Promise<Result> {
  const response = await fetch(`${GATEWAY_URL}/graphql`, {
    method: "POST",
    headers: { Authorization: `Bearer ${await clientToken()}`, "Content-Type": "application/json" },
    body: JSON.stringify({ query: String(operation), variables }),
  });
  const { data, errors } = await response.json();
  if (errors) throw new Error(`The gateway refused the request: ${errors[0].message}`);
  return data;
}

/** A busier backend would keep the token until it expires. */
async function clientToken(): Promise<string> {
  const response = await fetch(`${GATEWAY_URL}/o/token/`, { method: "POST", body: credentials });
  if (!response.ok) throw new Error(`The gateway gave no token: ${await response.text()}`);
  const { access_token } = await response.json();
  return access_token;
}
