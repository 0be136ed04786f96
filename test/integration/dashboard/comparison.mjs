// Run by test_tutorial.py, with the file that holds what each trainer counted. RIGLINE_SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  follow,
  heading,
  launch,
  open,
  photograph,
  region,
  rigline,
  see,
  serve,
  stat,
} from "./support.mjs";

const runs = JSON.parse(readFileSync(process.argv[2], "utf8"));
const scratch = dirname(process.argv[2]);
const folders = ["runs/0", "runs/1"].map((path) => join(scratch, path));
const [browser, server] = await Promise.all([launch(), serve(folders[0])]);
after(() => Promise.all([browser.close(), server.stop()]));

const file = join(scratch, "comparison.html");
const flags = ["--out", file, "--level", "0.15", "--no-frames", "--episodes", "4", "--json"];
const { comparison } = JSON.parse(rigline("report", ...folders, ...flags));
const report = pathToFileURL(file).href;

const steps = (count) => `${Math.round(count).toLocaleString("en-US")} steps`;
const rowOf = (page, table, name) =>
  region(page, table).locator("tbody tr", { has: page.getByText(name, { exact: true }) });

test("a report of two folders opens on the methods, with the steps that the trainers counted", async (t) => {
  const page = await open(t, browser, report, { offline: true });
  await heading(page, "Held-out success by steps");
  assert.deepEqual(await page.locator(".legend li").allInnerTexts(), [" rigged", " control"]);
  assert.equal(await page.locator(".plot .band").count(), 2);
  for (const [name, run] of Object.entries(runs)) {
    await see(rowOf(page, "Runs", name), `${run.won}/20`);
    await see(rowOf(page, "Runs", name), steps(run.steps));
  }
  await see(region(page, "Methods"), "Steps to 15%");
  const [{ steps_to_level: median, runs_at_level: reached }] = comparison;
  assert.ok(reached > 0, "A rigged run reaches the level.");
  await see(
    rowOf(page, "Methods", "rigged"),
    median === null ? "by the median run" : steps(median),
  );
  await see(rowOf(page, "Methods", "rigged"), `${reached} of 2 runs reached it`);
  await see(rowOf(page, "Methods", "control"), "Not reached");

  await page.getByRole("slider").press("End");
  assert.equal(await page.locator(".readout > div", { hasText: "2 runs, 40 episodes" }).count(), 2);

  await page.getByRole("button", { name: "Time" }).click();
  await page.getByLabel("Level").selectOption("25%");
  await follow(page, "1/control");
  await see(page, "a control, with no lessons");
  assert.equal(await stat(page, "Held-out success").innerText(), "0%");
  await follow(page, "Epoch 1");
  await see(page, "This curriculum is a control");
  await page.goBack();
  await page.goBack();
  await heading(page, "Held-out success by time");
  await see(region(page, "Methods"), "Time to 25%");
});

test("the dashboard compares the curricula of its folder", async (t) => {
  const page = await open(t, browser, server.url);
  await follow(page, "Compare");
  await see(rowOf(page, "Runs", "rigged"), steps(runs["0/rigged"].steps));
  await see(rowOf(page, "Methods", "control"), `In ${steps(runs["0/control"].steps)}`);
});

test("the new views fit a wide and a narrow window, light and dark", async (t) => {
  const page = await open(t, browser, report, { offline: true });
  for (const [view, hash, title] of [
    ["comparison", "#/comparison", "Runs"],
    ["evaluated", "#/curriculum?name=0%2Frigged", "Evaluations"],
    ["control", "#/curriculum?name=0%2Fcontrol", "0/control"],
    ["control-round", "#/round?epoch=2&name=0%2Fcontrol", "How epoch 2 was made"],
    ["folders", "#/", "Curricula"],
  ]) {
    await page.goto(report + hash);
    await heading(page, title);
    await photograph(page, view);
  }
});
