// Run by test_tutorial.py, with the file that holds the figures that the tutorial's script printed.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { follow, heading, launch, open, region, see, serve, stat } from "./support.mjs";

const { rounds, won, episodes } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const data = join(dirname(process.argv[2]), "runs/first");
const [browser, server] = await Promise.all([launch(), serve(data)]);
after(() => Promise.all([browser.close(), server.stop()]));

/** A table's rows by the text of their first cells, each with its cells by their columns' names. */
async function rowsOf(table) {
  await table.waitFor();
  const names = await table.locator("th").allInnerTexts();
  const texts = await table.locator("td").allInnerTexts();
  const rows = [];
  while (texts.length > 0)
    rows.push(names.map((name) => [name, texts.shift().replace(/\s+/g, " ")]));
  return Object.fromEntries(rows.map((cells) => [cells[0][1], Object.fromEntries(cells)]));
}

for (const [name, url] of [
  ["dashboard", server.url],
  ["report", pathToFileURL(join(data, "report.html")).href],
]) {
  test(`the ${name} has each figure that the script printed, under the same epoch`, async (t) => {
    const page = await open(t, browser, url);
    const last = rounds.at(-1).epoch;
    const evaluated = `${won}% ${won}/${episodes}`;
    assert.equal(
      (await rowsOf(region(page, "Curricula")))["first py:my_env:make"]["Held out"],
      `${evaluated} Evaluated in epoch ${last}`,
    );

    await follow(page, "first");
    assert.equal(await stat(page, "Held-out success").innerText(), `${won}%`);
    await see(page.locator(".questions"), `to ${won}% in epoch ${last} (${episodes} episodes)`);
    assert.equal(
      (await rowsOf(region(page, "Evaluations")))[`Epoch ${last}`]["Held out"],
      evaluated,
    );
    const figure = page.locator("figure", { hasText: "Success by epoch" });
    await figure.getByText("As a table").click();
    const [chart, table] = [
      await rowsOf(figure.locator("table")),
      await rowsOf(region(page, "Epochs")),
    ];
    assert.match(
      chart[last]["Held out, evaluated"],
      new RegExp(`^${won}% .* ${episodes} episodes$`),
    );

    for (const round of rounds) {
      const { epoch, percent } = round;
      assert.match(
        chart[epoch]["Held out"],
        new RegExp(`^${percent}% .* ${round.episodes} episodes$`),
      );
      assert.match(
        table[`Epoch ${epoch}`]["Held out"],
        new RegExp(`^${percent}% \\d+/${round.episodes}$`),
      );
      assert.equal(table[`Epoch ${epoch}`]["Round's steps"], round.steps);

      // A report draws a round with the same code, so one is enough.
      if (name === "report" && epoch !== last) continue;
      await follow(region(page, "Epochs"), `Epoch ${epoch}`);
      await heading(page, `How epoch ${epoch} was made`);
      assert.equal(await stat(page, "Held-out success").innerText(), `${percent}%`);
      await see(
        page,
        `${round.accepted} accepted, ${round.on_trial} on trial, ${round.rejected} rejected`,
      );
      assert.equal(await stat(page, "Steps").innerText(), round.steps);
      await see(page, round.summary.split(". ")[0]);
      for (const [, count, reason] of round.reasons.matchAll(/^Rejected (\d+): (.*)$/gm))
        assert.equal(await region(page, "Candidates").getByText(reason).count(), Number(count));
      await page.goBack();
    }
  });
}

test("an episode that a round played has that round's number", async (t) => {
  const page = await open(t, browser, `${server.url}#/round?epoch=1&name=first`);
  await region(page, "Evidence").getByRole("link").first().click();
  await see(page.locator(".heading"), /, epoch 1\b/);
});
