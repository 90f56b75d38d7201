// Uses the approvers' page in Chromium as a person would. tests/tests/it/page/browser.rs starts the
// server, on `shop.db` in the current folder. Screenshots go beside the compiled script.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";
import { type BrowserContextOptions, type Locator, type Page, chromium } from "playwright-core";

function setting(name: string): string {
  const value = process.env[`PAGE_${name}`];
  assert(value, `PAGE_${name} is not set`);
  return value;
}

/** Makes a call, with the exit code that is expected of it. */
function decide(tool: string, args: object, code: number): void {
  writeFileSync("facts.json", JSON.stringify({ tenant: "acme", user: "clerk" }));
  const options = ["--store", "shop.db", "--session", "chat-17", "--facts", "facts.json"];
  const input = JSON.stringify({ tool, arguments: args, source: "user" });
  const run = spawnSync(setting("CAPCARD"), ["decide", setting("CARD"), ...options], { input });
  assert.equal(run.status, code, `${run.stdout}${run.stderr}`);
}

const ask = (tool: string, args: object): void => decide(tool, args, 3);
const run = (tool: string, args: object): void => decide(tool, args, 0);

const browser = await chromium.launch({
  executablePath: setting("CHROMIUM"),
  args: ["--disable-gpu", "--disable-quic"],
});
const complaints: string[] = [];
after(() => browser.close());
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(complaints.splice(0), []);
});

/** Signs in by keyboard, on a screen that is 360 pixels wide unless the options say otherwise. */
async function signIn(person: string, options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({ viewport: { width: 360, height: 640 }, ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error") complaints.push(message.text());
  });
  await page.goto(setting("URL"));
  await tabTo(page, page.getByLabel("Token"));
  await page.keyboard.insertText(setting(person));
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
  return page;
}

async function tabTo(page: Page, target: Locator): Promise<void> {
  await target.waitFor();
  for (let presses = 0; presses < 30; presses++) {
    if ((await target.and(page.locator(":focus")).count()) === 1) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${target}`);
}

async function press(page: Page, target: Locator): Promise<void> {
  await tabTo(page, target);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

const button = (page: Page, name: string): Locator => page.getByRole("button", { name });
const link = (page: Page, name: string): Locator => page.getByRole("link", { name, exact: true });
const request = (page: Page, text: string): Locator =>
  page.getByRole("listitem").filter({ hasText: text }).getByRole("link");

/** Checks that the page fits its width and that its text can be read, and keeps a picture. */
async function inspect(page: Page, name: string): Promise<number> {
  await page.screenshot({ path: join(import.meta.dirname, `${name}.png`) });
  const found = await page.evaluate(() => {
    const luminance = (colour: string): number => {
      const channels = (colour.match(/[\d.]+/g) ?? []).map((it) => Number(it) / 255);
      const [r, g, b] = channels.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
      return 0.2126 * r + 0.7152 * g + 0.0722 * b;
    };
    const background = (element: Element): number => {
      const colour = getComputedStyle(element).backgroundColor;
      const parent = element.parentElement;
      return colour.startsWith("rgba") && parent ? background(parent) : luminance(colour);
    };
    const faint = [...document.body.querySelectorAll("*")].filter((element) => {
      const pair = [luminance(getComputedStyle(element).color), background(element)];
      return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05) < 4.5;
    });
    return {
      overflow: document.documentElement.scrollWidth - innerWidth,
      faint: faint.map((element) => element.tagName),
      brightness: background(document.body),
    };
  });
  assert(found.overflow <= 0, `${name} scrolls sideways`);
  assert.deepEqual(found.faint, [], `${name} has too little contrast`);
  return found.brightness;
}

test("two people approve by keyboard alone, one of them with no script", async () => {
  const refund = { customer: "c-1042", dollars: 2400, note: "The sofa arrived torn." };
  ask("refund", refund);
  for (const [person, javaScriptEnabled] of [["CONTROLLER", false], ["TREASURER", true]] as const) {
    const page = await signIn(person, { javaScriptEnabled });
    await press(page, request(page, "c-1042"));
    if (javaScriptEnabled) {
      await page.getByText("controller approved").waitFor();
      await page.setViewportSize({ width: 760, height: 840 });
      await inspect(page, "request-wide");
    }
    await tabTo(page, page.getByLabel("Comment"));
    await page.keyboard.type("Photos checked.");
    await press(page, button(page, "Approve"));
    await page.getByText(`${person.toLowerCase()} approved`).waitFor();
    await press(page, button(page, "Sign out"));
    await page.goto(setting("URL"));
    await page.getByLabel("Token").waitFor();
  }
  run("refund", refund);
});

test("every page fits 360 pixels and can be read, in light and in dark", async () => {
  ask("refund", { customer: "c-2210", dollars: 1850 });
  ask("send_mail", { to: "help@acme.example", body: "Your refund is on its way." });
  run("ship", {});
  for (const colorScheme of ["light", "dark"] as const) {
    const page = await signIn("TREASURER", { colorScheme });
    const brightness = await inspect(page, `inbox-${colorScheme}`);
    assert.equal(brightness > 0.5, colorScheme === "light");
    await request(page, "c-2210").click();
    await page.getByLabel("Comment").waitFor();
    await inspect(page, `request-${colorScheme}`);
    for (const name of ["History", "Operations"]) {
      await press(page, link(page, name));
      await inspect(page, `${name.toLowerCase()}-${colorScheme}`);
    }
    await press(page, button(page, "Sign out"));
    await inspect(page, `sign-in-${colorScheme}`);
  }
});

test("new requests appear while a filter or a comment is being typed", async () => {
  const page = await signIn("CONTROLLER");
  await page.getByLabel("Tool").pressSequentially("ref");
  ask("refund", { customer: "c-3001", dollars: 5000 });
  await request(page, "c-3001").waitFor();
  await page.keyboard.type("und");
  assert.equal(await page.getByLabel("Tool").inputValue(), "refund");

  await request(page, "c-3001").click();
  await page.getByLabel("Comment").pressSequentially("There is no ");
  const waiting = await page.getByText("more waiting for you").allTextContents();
  ask("refund", { customer: "c-3002", dollars: 6000 });
  await page.getByText(`${parseInt(waiting[0] ?? "0") + 1} more waiting for you`).waitFor();
  await page.keyboard.type("receipt.");

  const colleague = await signIn("TREASURER");
  await colleague.goto(page.url());
  await button(colleague, "Approve").click();
  await page.getByText("treasurer approved").waitFor();
  assert.equal(await page.getByLabel("Comment").inputValue(), "There is no receipt.");
  await press(page, button(page, "Reject"));
  await page.getByText("There is no receipt.").waitFor();
  await colleague.getByText("controller rejected").waitFor();
});

test("100 KB of a model's text stays text, and leaves the buttons in view", async () => {
  const markup = "<script>document.title = 'ran'</script><b id=made>\u202eexe.txt";
  const note = `${"W".repeat(50_000)}${"line\n".repeat(10_000)}`;
  ask("refund", { customer: `${markup}${"W".repeat(500)}`, dollars: 9000, note });
  const page = await signIn("CONTROLLER");
  await inspect(page, "long-inbox");
  await press(page, request(page, "\\u202eexe.txt"));
  await inspect(page, "long-request");
  assert.equal(await page.locator("#made").count(), 0);
  assert((await page.evaluate(() => document.documentElement.scrollHeight)) < 2_500);
  for (const name of ["Approve", "Reject"]) {
    const box = await button(page, name).boundingBox();
    assert(box && box.y >= 0 && box.y + box.height <= 640, `${name} is out of view`);
  }

  await assert.rejects(page.addScriptTag({ content: "document.title = 'ran'" }));
  assert.equal(await page.title(), "refund · capcard");
  assert.match(complaints.splice(0).join(), /Content Security Policy/);
});
