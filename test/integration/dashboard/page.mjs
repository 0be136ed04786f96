// Run by test_dashboard.py, with the file that describes its run. RIGLINE_SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { connect } from "rigline/client";
import { MARKUP } from "./hostile.mjs";
import {
  ALLOWED,
  follow,
  hasFocus,
  heading,
  launch,
  open,
  photograph,
  region,
  rigline,
  see,
  serve,
  stat,
  tabTo,
} from "./support.mjs";

const run = JSON.parse(readFileSync(process.argv[2], "utf8"));
const scratch = dirname(process.argv[2]);
const [browser, server] = await Promise.all([launch(), serve(run.data)]);
after(() => Promise.all([browser.close(), server.stop()]));

const percent = (rate) => `${Number((rate * 100).toFixed(1))}%`;
const place = (view, query) => `#/${view}?${new URLSearchParams(query)}`;
const report = join(scratch, "report.html");
const written = JSON.parse(
  rigline("report", run.data, "--out", report, "--episodes", "10", "--json", ...ALLOWED),
);

for (const [name, url, options] of [
  ["dashboard", server.url, {}],
  ["report", pathToFileURL(report).href, { offline: true }],
]) {
  test(`the ${name} leads from the first page to a curriculum, its round, and back`, async (t) => {
    const page = await open(t, browser, url, options);
    await follow(page, "room");
    await heading(page, "Is it learning?");
    assert.equal(
      await stat(page, "Held-out success").innerText(),
      percent(run.rounds.at(-1).heldOut),
    );
    const chart = page.locator("figure", { hasText: "Success by epoch" });
    await chart.getByText("As a table").click();
    const heldOut = await chart.locator("tbody td:nth-child(2)").allInnerTexts();
    for (const [index, round] of run.rounds.entries()) {
      assert.match(
        heldOut.slice(-run.rounds.length)[index],
        new RegExp(`^${percent(round.heldOut)} \\(.*% to .*%\\), \\d+ episodes$`),
      );
    }
    for (const title of ["Mix of lessons", "Steps"]) {
      assert.ok(
        (await page.locator("figure", { hasText: title }).locator(".plot .bar").count()) > 0,
        title,
      );
    }
    assert.ok((await region(page, "Tasks by epoch").locator("td[title]").count()) >= 4);

    await follow(page, "Epoch 1");
    await heading(page, "How epoch 1 was made");
    await page.reload();
    const [{ summary, reasons }] = run.rounds;
    await see(page, summary.slice(0, 200));
    assert.ok(reasons.length > 0);
    assert.equal(await region(page, "Candidates").locator("tbody tr").count(), reasons.length);
    for (const reason of reasons) await see(region(page, "Candidates"), reason.slice(0, 200));
    await region(page, "Candidates")
      .getByText(/^Stage of [1-9]/)
      .first()
      .click();
    await see(region(page, "Candidates"), /actions: \[\d/);
    await see(region(page, "Evidence"), /^seed \d+/);
    await see(region(page, "What changed"), "added");

    await page.goBack();
    await heading(page, "room");
    assert.ok((await page.evaluate(() => scrollY)) > 300, "Back returns to the list of epochs.");
  });

  test(`the ${name} shows the frontier, and Back returns to a round's filter`, async (t) => {
    const page = await open(t, browser, url + place("curriculum", { name: "room" }), options);
    const win = page.locator("figure", { hasText: /Win on seed \d+/ }).first();
    await see(win, /\d+ of \d+ actions? left\. All levels: [\d.]+% of episodes/);
    assert.ok((await win.locator(".spot").count()) > 0);
    await see(region(page, "Where the steps went"), "Rigger, search");

    await follow(page, "Epoch 1");
    await see(region(page, "Candidates"), /^\d+ of \d+ actions? left$/);
    const filter = page.getByRole("group", { name: "Fate" }).getByRole("button").last();
    await filter.click();
    await follow(page, "room");
    await heading(page, "The frontier");
    await page.goBack();
    assert.equal(await filter.getAttribute("aria-pressed"), "true");
  });

  test(`the ${name} marks what wrappers did to an episode, beside what the environment got`, async (t) => {
    const page = await open(t, browser, url + place("episode", { id: run.chain }), options);
    const current = page.locator("li[aria-current]");
    for (const [mark, texts] of [
      ["Stage: 1", ["combine 8 / 3", "Before the agent's turn"]],
      ["Blocked: 1", ["done", "Never received.", "keep trying"]],
      ["Hand-off: 1", ["Hands off to", "household"]],
    ]) {
      await page.getByRole("button", { name: mark }).click();
      for (const text of texts) await see(current, text);
    }
    await see(page.locator("li[aria-current] + li .moment > div:nth-child(2)"), "pillow");
    const sides = page.locator("li", { hasText: "Too dark." }).locator(".observation.rewritten");
    const [agent, environment] = await sides.allInnerTexts();
    assert.ok(
      agent.includes("Too dark.") &&
        environment.includes("pillow") &&
        !environment.includes("Too dark."),
    );
    const at = await page.getByRole("slider", { name: "Moment" }).inputValue();
    await page.waitForURL(new RegExp(`&at=${at}$`));
    await page.reload();
    await see(current, "Hands off to");
  });

  test(`the ${name} draws an episode's frames`, async (t) => {
    const page = await open(
      t,
      browser,
      url + place("episodes", { curriculum: "room", outcome: "success" }),
      options,
    );
    await region(page, "Episodes").getByRole("link").first().click();
    const image = page.locator(".frame img");
    const first = await image.getAttribute("src");
    await image.evaluate((element) => element.decode());
    await page.getByRole("slider", { name: "Moment" }).press("End");
    await see(page.locator("li[aria-current]"), "terminated");
    assert.notEqual(await image.getAttribute("src"), first);
  });

  test(`the ${name} shows an experiment`, async (t) => {
    const page = await open(t, browser, url, options);
    await follow(page, "chores");
    await see(page.locator(".questions > section", { hasText: "habits" }), /^beneficial$/i);
    for (const title of ["update_validation", "id_test", "Gain by cost"])
      await heading(page, title);
    const row = region(page, "Fixed and forgotten").locator("tr", { hasText: /habits\s*id_test/ });
    await row.locator("summary").first().click();
    await see(row, /test-\w+-\d+/);
  });

  test(`the ${name} keeps hostile text as text`, async (t) => {
    const page = await open(t, browser, url, options);
    for (const [hash, texts] of [
      ["#/", [MARKUP]],
      [place("curriculum", { name: MARKUP }), [`a ${MARKUP}`, "Costing"]],
      [place("round", { name: MARKUP, epoch: 1 }), [`Flaw ${MARKUP}`]],
      ["#/episodes", [` ${MARKUP}`]],
      [
        "#/comparison?by=tokens",
        [MARKUP, "Held-out success by tokens", "not all scored on the same"],
      ],
      [place("episode", { id: run.hostile }), [`At 2 ${MARKUP}`]],
    ]) {
      await page.goto(url + hash);
      for (const text of texts) await see(page, text);
      assert.deepEqual(
        await page.evaluate(() => [window.ran, document.querySelector("#made, img[onerror]")]),
        [undefined, null],
      );
    }
  });

  test(`the ${name} says that an id is unknown`, async (t) => {
    const page = await open(t, browser, url, { ...options, expected: /status of 404/ });
    const unknown = { name: "nowhere", id: "nothing", epoch: 9 };
    for (const hash of [
      place("curriculum", { name: unknown.name }),
      place("round", { name: "room", epoch: unknown.epoch }),
      place("episode", { id: unknown.id }),
      place("experiment", { name: unknown.name }),
      "#/elsewhere",
    ]) {
      await page.goto(url + hash);
      await heading(page, "Not found");
      await follow(page, "Go to the first page");
      await heading(page, "Overview");
    }
  });
}

test("a report keeps to its size, and says what it left out", async (t) => {
  assert.match(written.left_out.join(" "), /\d+ of \d+ stored episodes/);
  const small = join(scratch, "small.html");
  const { bytes, left_out } = JSON.parse(
    rigline(
      "report",
      run.data,
      "--out",
      small,
      "--max-size",
      "0.25",
      "--episodes",
      "999",
      "--no-frames",
      "--json",
    ),
  );
  assert.ok(
    bytes === statSync(small).size && bytes <= 2 ** 18 && bytes > 2 ** 17,
    `${bytes} bytes`,
  );
  assert.match(left_out.join(" "), /\d+ of \d+ stored episodes/);
  const page = await open(t, browser, pathToFileURL(small).href, { offline: true });
  for (const sentence of left_out) await see(page, sentence);
});

test("an experiment's folder gives a report, and its own report.html needs no script", async (t) => {
  const folder = join(run.data, "experiments/chores");
  rigline("report", folder);
  const page = await open(t, browser, pathToFileURL(join(folder, "report.html")).href, {
    offline: true,
  });
  await follow(page, "chores");
  await heading(page, "Cost against gain");
  const own = await open(t, browser, pathToFileURL(join(folder, "reports/report.html")).href, {
    javaScriptEnabled: false,
  });
  await heading(own, "Curves");
  assert.ok((await own.locator(".plot polyline").count()) > 0);
});

test("the keyboard alone reaches a round through a chart, and steps an episode", async (t) => {
  const page = await open(t, browser, server.url);
  await tabTo(page, page.getByRole("link", { name: "room", exact: true }));
  await page.keyboard.press("Enter");
  await tabTo(page, page.getByRole("slider", { name: /^Success by epoch/ }));
  for (const key of ["End", "ArrowLeft", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  await see(page.locator(".readout"), percent(run.rounds[0].heldOut));
  await page.keyboard.press("Enter");
  await heading(page, "How epoch 1 was made");
  await tabTo(page, region(page, "Evidence").getByRole("link").first());
  await page.keyboard.press("Enter");
  await tabTo(page, page.getByRole("slider", { name: "Moment" }));
  await page.keyboard.press("ArrowRight");
  await see(page.locator("li[aria-current]"), "Step 1");
});

test("a new epoch, a stream and a fault show by themselves, and move neither scroll nor focus", async (t) => {
  const rig = await connect(server.address);
  t.after(() => rig.close());
  const page = await open(t, browser, server.url + place("curriculum", { name: "room" }));
  const link = page.getByRole("link", { name: "Epoch 2", exact: true });
  await see(page, "See how epoch 4 was made");
  await link.focus();
  const { y } = await link.boundingBox();
  await (await rig.curriculum("room")).rollback(1);
  await page.getByRole("link", { name: "Epoch 5", exact: true }).waitFor();
  await see(page, "It was rolled back");
  assert.ok(await hasFocus(link));
  assert.ok(Math.abs((await link.boundingBox()).y - y) < 60, "The link stays where it was.");

  await follow(page, "Server");
  await see(page, "No trainer is connected.");
  const envs = await rig.makeVec(ALLOWED.at(-1), 3);
  await envs.reset({ seed: 0 });
  await envs.step(["on", "on", "crash"]);
  await see(region(page, "Streams"), "hostile.mjs");
  await see(region(page, "Recent faults"), `Broken ${MARKUP}`);
  assert.equal(await stat(page, "Faults").innerText(), "1");
  await see(stat(page, "Median latency"), /\d ms/);
});

test("every view fits a wide and a narrow window, light and dark", async (t) => {
  const page = await open(t, browser, server.url);
  const views = {
    overview: ["#/", "Curricula"],
    curriculum: [place("curriculum", { name: "room" }), "The frontier"],
    first: [place("round", { name: "room", epoch: 0 }), "The first lessons"],
    round: [place("round", { name: "room", epoch: 1 }), "Diagnosis"],
    hostile: [place("round", { name: MARKUP, epoch: 1 }), "Diagnosis"],
    episodes: ["#/episodes", "Episodes"],
    episode: [place("episode", { id: run.chain }), "Step by step"],
    experiment: [place("experiment", { name: "chores" }), "Gains"],
    server: ["#/server", "Streams"],
  };
  const backgrounds = new Set();
  for (const [view, [hash, title]] of Object.entries(views)) {
    await page.goto(server.url + hash);
    await heading(page, title);
    for (const background of await photograph(page, view)) backgrounds.add(background);
  }
  assert.equal(backgrounds.size, 2);
});

test("an empty store says what to do, and a lost server is said until it is back", async (t) => {
  const data = join(scratch, "empty");
  let own = await serve(data);
  t.after(() => own.stop());
  const page = await open(t, browser, own.url, { expected: /net::ERR_/ });
  await heading(page, "No curriculum yet");
  await own.stop();
  await see(page.getByRole("alert"), "The server does not answer.");
  await heading(page, "No curriculum yet");

  own = await serve(data, new URL(own.url).host);
  const rig = await connect(own.address);
  await rig.curriculum("poles", { env: "cartpole" });
  rig.close();
  await follow(page, "poles");
  await see(page, "Too early to say");
  assert.equal(await page.getByRole("alert").count(), 0);
});
