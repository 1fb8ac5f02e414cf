import { after, before, test } from "node:test";
import { launchBrowser, openTab } from "./browser.mjs";
import { startGateway } from "./gateway.mjs";

/** Starts a gateway and a browser for the file, and returns a `test` that gives each a fresh tab. */
export function playgroundTests() {
  let gateway;
  let browser;
  before(async () => {
    gateway = await startGateway();
    browser = await launchBrowser();
  });
  after(async () => {
    await browser?.close();
    await gateway?.stop();
  });

  return (name, body) =>
    test(name, { timeout: 180_000 }, async (t) => {
      const { page, close } = await openTab(browser, gateway.origin);
      /** Signs in by link, as a user would, and then goes to a view of the console. */
      async function openConsole(route, token = gateway.token) {
        await page.goto(`${gateway.origin}/console#token=${token}`);
        await page.getByTitle("Show or change the token").waitFor();
        await page.goto(`${gateway.origin}/console#${route}`);
      }
      const button = (name, within = page) => within.getByRole("button", { name, exact: true });
      try {
        await body({ t, page, gateway, openConsole, button });
      } finally {
        await close();
      }
    });
}
