import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const DEADLINE_MS = 30_000;

export async function launchBrowser(t) {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "put chromium on PATH, or set CHROMIUM to the browser's executable");
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic"],
  });
  t.after(() => browser.close());
  return browser;
}

/** One user's browser window. It records what the gateway sends, and can cut the connection. */
export class UserWindow {
  /** Every message from the gateway, as text. */
  frames = [];
  /** Every WebSocket that the page has opened. */
  sockets = [];
  pageErrors = [];
  #isOffline = false;

  static async signIn(browser, origin, user) {
    const window = new UserWindow(await browser.newPage());
    await window.page.routeWebSocket(/graphql/, (socket) => window.#connect(socket));
    await window.page.goto(origin);
    await window.open(`Sign in as ${user}`);
    return window;
  }

  constructor(page) {
    this.page = page;
    page.setDefaultTimeout(DEADLINE_MS);
    page.on("pageerror", (error) => this.pageErrors.push(error));
  }

  click(button) {
    return this.page.getByRole("button", { name: button, exact: true }).click();
  }

  open(link) {
    return this.page.getByRole("link", { name: link }).click();
  }

  waitForText(text) {
    return this.page.getByText(text, { exact: true }).waitFor();
  }

  waitForUnread(count) {
    return this.page.getByLabel(`Notifications: ${count} unread`).waitFor();
  }

  toggleBell() {
    return this.page.getByLabel("Notifications").click();
  }

  /** The text of each row of a list, once the list has at least `count` rows. */
  async rows(list, count) {
    const rows = this.page.getByRole("list", { name: list }).getByRole("listitem");
    await rows.nth(count - 1).waitFor();
    return rows.allTextContents();
  }

  async createDocument(title) {
    await this.page.getByLabel("Title of a new document").fill(title);
    await this.click("Create");
    await this.page.getByRole("link", { name: title }).waitFor();
  }

  async comment(text) {
    await this.page.getByLabel("Your comment").fill(text);
    await this.click("Comment");
    await this.page.getByRole("list", { name: "Comments" }).getByText(text).waitFor();
  }

  async whileOffline(action) {
    this.#isOffline = true;
    await this.sockets.at(-1).close({ code: 1012 });
    await action();
    this.#isOffline = false;
  }

  #connect(socket) {
    if (this.#isOffline) return socket.close({ code: 1013 });
    this.sockets.push(socket);
    socket.connectToServer().onMessage((frame) => {
      this.frames.push(frame);
      socket.send(frame);
    });
  }
}
