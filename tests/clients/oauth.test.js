// The token endpoint, as a certified OAuth2 library sees it.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as oauth from "openid-client";
import { Api } from "./harness/api.js";
import { startDev } from "./harness/gateway.js";

const dev = await startDev();
const { FEEDGATE_CLIENT_ID: clientId, FEEDGATE_CLIENT_SECRET: secret } = dev.env;

function requestToken(authentication, parameters) {
  const server = { issuer: dev.url, token_endpoint: `${dev.url}/o/token/` };
  const configuration = new oauth.Configuration(server, clientId, {}, authentication);
  oauth.allowInsecureRequests(configuration);
  return oauth.clientCredentialsGrant(configuration, parameters);
}

const viewer = (token) => new Api(dev.url, token).graphql("{ viewer { clientId scopes } }");

for (const [name, authenticate] of [
  ["in a Basic header", oauth.ClientSecretBasic],
  ["in the form body", oauth.ClientSecretPost],
]) {
  describe(`openid-client with credentials ${name}`, () => {
    test("gets a bearer token that lasts an hour", async () => {
      const grant = await requestToken(authenticate(secret));
      assert.equal(grant.token_type, "bearer");
      assert.equal(grant.expires_in, 3600);
      assert.equal((await viewer(grant.access_token)).clientId, clientId);
    });

    test("can ask for fewer scopes", async () => {
      const grant = await requestToken(authenticate(secret), { scope: "events:publish" });
      assert.deepEqual((await viewer(grant.access_token)).scopes, ["events:publish"]);
    });

    test("gets invalid_scope for a scope that it does not hold", async () => {
      const request = requestToken(authenticate(secret), { scope: "everything:write" });
      await assert.rejects(request, { status: 400, error: "invalid_scope" });
    });

    test("gets invalid_client for a wrong secret", async () => {
      const failure = await requestToken(authenticate("wrong")).then(assert.fail, (error) => error);
      // With a WWW-Authenticate challenge, the library leaves the body for its caller to read.
      const { error } = failure.error ? failure : await failure.response.json();
      assert.deepEqual([failure.status, error], [401, "invalid_client"]);
    });
  });
}
