// Run by test_live.py, in an empty folder.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, describe, test } from "node:test";
import { COMMAND, follow, heading, launch, open, photograph, rigline, see } from "./support.mjs";

const browser = await launch();
after(() => browser.close());

const AWAY = { expected: /net::ERR_|status of (404|503)/ };

/** Starts a program, and waits until it has printed a line that matches. */
async function start(t, program, words, pattern) {
  const child = spawn(program, words);
  const exited = once(child, "exit");
  t.after(() => child.kill());
  const said = [];
  const match = await new Promise((resolve, reject) => {
    exited.then(() => reject(new Error(said.join("\n"))));
    for (const stream of [child.stdout, child.stderr]) {
      createInterface(stream).on("line", (line) => {
        said.push(line);
        if (pattern.test(line)) resolve(pattern.exec(line)[1]);
      });
    }
  });
  return { child, exited, match };
}

const watch = (t, folder) =>
  start(t, process.execPath, [COMMAND, "dashboard", folder], /^dashboard on (.*)/);

// Both of its runs end at epoch 2, so only what the page was told of the server tells them apart.
const SCRIPT = `
import sys, rigline
with rigline.serve(data="run", dashboard=True) as rig:
    curriculum = rig.curriculum("mine", env=sys.argv[1])
    curriculum.set([{"wrappers": []}])
    curriculum.rollback(0) if sys.argv[1] == "cartpole" else curriculum.set([{"wrappers": []}])
    print("ready", rig.dashboard_url, flush=True)
    sys.stdin.read()
`;

async function restartScript(t) {
  const run = (env) => start(t, process.env.RIGLINE_PYTHON, ["-c", SCRIPT, env], /^ready (.*)/);
  const first = await run("cartpole");
  const viewer = await watch(t, "run");
  const pages = [];
  for (const url of [first.match, viewer.match]) {
    const page = await open(t, browser, `${url}#/curriculum?name=mine`, AWAY);
    await see(page, "It was rolled back");
    await page.evaluate(() => {
      const main = document.querySelector("main");
      new MutationObserver(() => {
        window.wasMixed ||= /game24.*rolled back|cartpole.*Its lessons were set/s.test(
          main.textContent,
        );
      }).observe(main, { subtree: true, childList: true, characterData: true });
    });
    pages.push(page);
  }
  first.child.stdin.end();
  await first.exited;
  rmSync("run", { recursive: true });
  await see(pages[0].getByRole("alert"), "The server does not answer.");
  await see(pages[1].getByRole("alert"), "There is no folder run.");

  const second = await run("game24");
  assert.equal(second.match, first.match);
  for (const page of pages) {
    await see(page, "game24");
    await see(page, "See how epoch 2 was made");
    await see(page, "Its lessons were set by hand.");
    assert.equal(await page.getByRole("alert").count(), 0);
    assert.equal(await page.evaluate(() => window.wasMixed), false);
  }
  // The viewer has closed the deleted store, which must not have taken the new one's log with it.
  assert.ok(existsSync("run/rigline.db-wal"));
}

/** It waits for this file, so that the test decides how far the run has come. */
const waitFor = (file) => `
    const { existsSync } = await import("node:fs");
    while (!existsSync("${file}")) await new Promise((done) => setTimeout(done, 50));`;

const FILES = {
  "door.mjs": `export default class {
    stepLimit = 1;
    reset() { return { observation: "Go." }; }
    async step() { ${waitFor("play")}
      return { observation: "Gone.", terminated: true };
    }
    validActions = () => ["go"];
    verify = () => true;
  }`,
  "updater.mjs": `export default () => ({
    async update({ state }) { ${waitFor("update")}
      return { state };
    },
  });`,
  "slow.yaml": `{env: "js:door.mjs", agent: random, updater: "js:updater.mjs", splits: {train: 0-1, val: 2-3, test: 4-5}}`,
};

async function watchExperiment(t) {
  for (const [name, text] of Object.entries(FILES)) writeFileSync(name, text);
  const words = [COMMAND, "experiment", "slow.yaml"];
  const run = await start(t, process.execPath, words, /^To watch it, run: rigline dashboard (.*)/);
  const page = await open(t, browser, (await watch(t, run.match)).match);
  await follow(page, "slow");
  await see(page, "No results yet");
  await photograph(page, "experiment-begun");

  writeFileSync("play", "");
  await see(page, "No verdict yet");
  await heading(page, "Spent so far");
  await heading(page, "update_validation");
  assert.equal(await page.locator(".plot:not(:has(.mark))").count(), 0, "A chart is empty.");
  assert.equal(await page.getByRole("link", { name: "Server" }).count(), 0);
  await photograph(page, "experiment-under-way");

  writeFileSync("update", "");
  await heading(page, "Cost against gain");
  assert.deepEqual(await run.exited, [0, null]);
  assert.ok(!existsSync(join(run.match, "rigline.db")));
  // The dashboard holds no lock, so the run can be resumed beside it.
  assert.match(rigline("experiment", "slow.yaml"), /The report is in/);
}

// Both mostly wait.
describe("an open page", { concurrency: true }, () => {
  test(
    "comes back with its script, and never mixes the deleted run with the new one",
    restartScript,
  );
  test(
    "shows an experiment's results as they come, by the command that it prints",
    watchExperiment,
  );
});
