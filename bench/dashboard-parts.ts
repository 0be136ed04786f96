// What the benchmarks of the dashboard and of the comparison share.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus, loadavg } from "node:os";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Browser } from "playwright-core";
import { connect } from "../dist/client/index.js";
import { Random } from "../dist/core/random.js";
import { ROUTES } from "../dist/reporting/views/api.js";
import { range } from "../dist/util/arrays.js";

export const BIN = fileURLToPath(new URL("../bin/rigline.js", import.meta.url));

export const machine = `${cpus()[0]?.model}, ${availableParallelism()} cores, Node ${process.version}, load ${loadavg()[0]?.toFixed(1)} at the start`;

export async function serve(data: string, config: string, flags: readonly string[]) {
  const words = [
    BIN,
    "serve",
    "--listen",
    "127.0.0.1:0",
    "--data",
    data,
    "--with-parent",
    "--config",
    config,
    ...flags,
  ];
  const child = spawn(process.execPath, words, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const said: Record<string, string> = {};
  for await (const line of createInterface(child.stdout)) {
    const [what = "", where = ""] = line.split(" on ");
    said[what] = where;
    if (what === "listening") break;
  }
  if (!said.listening) throw new Error("The server did not start.");
  const client = await connect(said.listening);
  const stop = () => {
    client.close();
    child.stdin.end();
    return exited;
  };
  return { client, url: said.dashboard ?? "", stop };
}

/** Mostly pushes left, so episodes are short and some are won. */
export function policy(lanes: number): () => number[] {
  const random = new Random(0n);
  const batches = range(101).map(() => range(lanes).map(() => Number(random.next() < 0.25)));
  let step = 0;
  return () => batches[step++ % batches.length] as number[];
}

export const pageOf = (url: string, route: string) =>
  url + (route === ROUTES.index() ? "" : route.replace(/^api/, "#"));

/** From asking for the URL, in a new browser profile, to the first paint with the view's data. */
export async function timeLoad(browser: Browser, url: string): Promise<number> {
  const page = await browser.newPage();
  await page.addInitScript(`window.drawn = new Promise((done) => {
    const look = () => document.querySelector("main h1") && requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    new MutationObserver(look).observe(document, { childList: true, subtree: true });
  });`);
  const refusals: string[] = [];
  page.on("response", (response) => response.ok() || refusals.push(response.url()));
  await page.goto(url);
  const ms = await page.evaluate<number>("window.drawn");
  await page.close();
  if (refusals.length > 0) throw new Error(`The server refused ${refusals[0]}.`);
  return Math.round(ms);
}
