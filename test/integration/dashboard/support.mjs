import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { ROOT } from "../../../scripts/shell.mjs";

export const COMMAND = join(ROOT, "bin/rigline.js");
const OFFLINE = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
];

/** The flag that lets a command run the tests' environments. */
export const ALLOWED = [
  "--env",
  "gym:MiniGrid-*",
  `js:${join(ROOT, "test/integration/dashboard/hostile.mjs")}`,
];

export const rigline = (...words) =>
  execFileSync(process.execPath, [COMMAND, ...words], { encoding: "utf8", stdio: "pipe" });

export async function serve(data, dashboard = "127.0.0.1:0") {
  const words = [
    "serve",
    "--listen",
    "127.0.0.1:0",
    "--dashboard",
    dashboard,
    "--data",
    data,
    ...ALLOWED,
  ];
  const server = spawn(process.execPath, [COMMAND, ...words], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  process.on("exit", () => server.kill());
  const said = {};
  for await (const line of createInterface(server.stdout)) {
    const [what, where] = line.split(" on ");
    said[what] = where;
    if (what === "listening") break;
  }
  assert.ok(said.dashboard && said.listening, "The server did not start.");
  const stop = () => {
    server.kill();
    return exited;
  };
  return { url: said.dashboard, address: said.listening, stop };
}

export const launch = () =>
  chromium.launch({ executablePath: process.env.RIGLINE_CHROMIUM, args: OFFLINE });

/** A page that fails its test on a console error that `expected` does not match, or on a request to another place. */
export async function open(t, browser, url, { expected, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();

  const troubles = [];
  const home = url.split("#")[0];
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error" && !expected?.test(message.text()))
      troubles.push(message.text());
  });
  page.on("request", (request) => {
    if (!request.url().startsWith(home) && !request.url().startsWith("data:"))
      troubles.push(request.url());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(troubles, []);
  });
  await page.goto(url);
  return page;
}

/** Checks that the view fits a wide and a narrow window, light and dark. Returns its backgrounds. */
export async function photograph(page, view) {
  const backgrounds = [];
  const folder = process.env.RIGLINE_SCREENSHOTS;
  // The colours do not change the layout, so only pictures need all four pairs.
  const others = [
    [375, "light"],
    [1280, "dark"],
  ];
  for (const [width, colorScheme] of [[375, "dark"], ...(folder ? others : []), [1280, "light"]]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const [used, background] = await page.evaluate(() => [
      document.documentElement.scrollWidth,
      getComputedStyle(document.documentElement).backgroundColor,
    ]);
    assert.ok(used <= width, `${view} takes ${used} of ${width} pixels.`);
    backgrounds.push(background);
    if (folder)
      await page.screenshot({
        path: join(folder, `${view}-${width}-${colorScheme}.png`),
        fullPage: true,
      });
  }
  return backgrounds;
}

export const see = (within, text) => within.getByText(text).first().waitFor();
export const heading = (page, name) =>
  page.getByRole("heading", { name, exact: true }).first().waitFor();
export const follow = (within, name) =>
  within.getByRole("link", { name, exact: true }).first().click();
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const stat = (page, name) =>
  page.locator(".stats > div", { has: page.getByText(name, { exact: true }) }).locator(".value");

/** Presses Tab until this element has the focus. */
export async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    await page.keyboard.press("Tab");
    if (await hasFocus(target)) return;
  }
  assert.fail(`Tab never reached ${target}.`);
}

export const hasFocus = (target) =>
  target.evaluate((element) => element === document.activeElement);
