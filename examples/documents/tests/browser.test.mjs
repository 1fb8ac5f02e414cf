import assert from "node:assert/strict";
import { test } from "node:test";
import { launchBrowser, UserWindow } from "./harness/browser.mjs";
import { setUpExample, startBackend } from "./harness/example.mjs";

/** This would do harm if a page took it for HTML, or the backend took it for SQL. */
const AWKWARD_TITLE = `<img src=x onerror=alert(1)> '); drop table app.comments; --`;
const NOT_A_MEMBER = "You are not a member of this team";

// The steps tell one story, so each starts where the one before it ended.
test("the application in a browser", { timeout: 180_000 }, async (t) => {
  const origin = await startBackend(t, await setUpExample(t));
  const browser = await launchBrowser(t);
  const ada = await UserWindow.signIn(browser, origin, "Ada");
  const grace = await UserWindow.signIn(browser, origin, "Grace");
  const framesWith = (text) => grace.frames.filter((frame) => frame.includes(text));

  await t.test("a user who is added sees the team's documents, on the same socket", async () => {
    await grace.waitForText(NOT_A_MEMBER);
    await ada.createDocument("Lease");
    await ada.click("Add Grace");
    await grace.waitForText("Lease");

    // This event is not addressed to Grace, so her open subscription must have gained the group.
    await ada.click("Add Linus");
    await grace.page.getByText("LinusMember").waitFor();
    assert.equal(grace.sockets.length, 1);
  });

  await t.test("the list shows new documents and signatures, and text stays text", async () => {
    await ada.createDocument(AWKWARD_TITLE);
    await ada.open("Lease");
    await ada.click("Sign");
    await grace.waitForText("Signed by Ada");
    assert.deepEqual(await grace.rows("Documents", 2), [
      `${AWKWARD_TITLE}Created by AdaDraft`,
      "LeaseCreated by AdaSigned by Ada",
    ]);
  });

  await t.test("the bell keeps its events until they are marked as read", async () => {
    await grace.waitForUnread(3);
    await grace.page.reload();
    await grace.waitForUnread(3);
    await grace.toggleBell();
    assert.deepEqual(await grace.rows("Unread", 3), [
      "Ada signed “Lease”",
      `Ada created “${AWKWARD_TITLE}”`,
      "Ada added you to the team",
    ]);
    await grace.click("Mark all as read");
    await grace.waitForUnread(0);

    await grace.page.goto("about:blank");
    await ada.comment("Written while Grace was away");
    await grace.page.goto(`${origin}/?user=Grace`);
    await grace.waitForUnread(1);
    await grace.toggleBell();
    assert.deepEqual(await grace.rows("Unread", 1), ["Ada commented on “Lease”"]);
    await grace.toggleBell();
  });

  await t.test("a document's page gets that document's events and no others", async () => {
    await grace.open(AWKWARD_TITLE);
    await grace.comment("Who wrote this title?");
    await ada.comment("About the lease");
    await ada.open("All documents");
    await ada.open(AWKWARD_TITLE);
    await ada.comment("I did");
    assert.deepEqual(await grace.rows("Comments", 2), ["GraceWho wrote this title?", "AdaI did"]);
  });

  await t.test("after a lost connection, nothing is missing or shown twice", async () => {
    await grace.whileOffline(() => ada.comment("Are you there?"));
    assert.deepEqual(await grace.rows("Comments", 3), [
      "GraceWho wrote this title?",
      "AdaI did",
      "AdaAre you there?",
    ]);
    await grace.waitForUnread(4);
    await grace.toggleBell();
    assert.equal((await grace.rows("Unread", 4)).length, 4);
    await grace.toggleBell();
  });

  await t.test("a member who is removed is told, and gets nothing more of the team's", async () => {
    const socketCount = grace.sockets.length;
    await ada.click("Remove Grace");
    await grace.waitForText(NOT_A_MEMBER);
    await grace.waitForUnread(5);
    const response = await fetch(`${origin}/api/documents`, { headers: { "X-User": "Grace" } });
    assert.equal(response.status, 403);

    await ada.comment("Confidential");
    await ada.click("Remove Linus");
    await ada.page.getByText("LinusNot a member").waitFor();
    // Events come in order. Once Grace has seen this one, she would have had the two before it.
    await ada.click("Add Grace");
    assert.equal((await grace.rows("Comments", 4)).at(-1), "AdaConfidential");
    await grace.waitForUnread(6);
    assert.deepEqual(framesWith("Confidential"), []);
    const removalsOfLinus = framesWith('"member.removed"').filter((frame) =>
      frame.includes('"member":"Linus"'),
    );
    assert.deepEqual(removalsOfLinus, []);
    assert.equal(grace.sockets.length, socketCount);
  });

  assert.deepEqual([...ada.pageErrors, ...grace.pageErrors], []);
});
