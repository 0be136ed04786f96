// What the benchmarks of the dashboard and of the comparison share.
import { availableParallelism, cpus, loadavg } from "node:os";
import type { Browser } from "playwright-core";
import { Random } from "../dist/core/random.js";
import { ROUTES } from "../dist/reporting/views/api.js";
import { range } from "../dist/util/arrays.js";

export const machine = `${cpus()[0]?.model}, ${availableParallelism()} cores, Node ${process.version}, load ${loadavg()[0]?.toFixed(1)} at the start`;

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
