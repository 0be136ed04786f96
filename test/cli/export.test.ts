import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, riglineWithInput } from "../support/commands.js";

function exportCommittedTrace(format: string, out: string) {
  const trace = "test/cli/traces/swebench-v1.json";
  const { status, stderr } = riglineWithInput(["export", trace, "--format", format, "--out", out]);
  expect(status, stderr).toBe(0);
}

const jsonIn = (path: string) => JSON.parse(readFileSync(path, "utf8"));

test("a committed trace gives its patch as a prediction", () => {
  const out = join(folderWith({}), "predictions.jsonl");
  exportCommittedTrace("swebench", out);
  expect(jsonIn(out)).toEqual({
    instance_id: "example__clock-1",
    model_name_or_path: "rigline",
    model_patch: expect.stringMatching(/^diff --git a\/clock.py.*% 60:02/s),
  });
});

test("a committed trace gives the model's words as ATIF, and not the tests' log", () => {
  const out = folderWith({});
  exportCommittedTrace("atif", out);
  const [atif] = readdirSync(out).map((name) => jsonIn(join(out, name)));
  const messages = atif.steps.slice(1).map(({ message }) => message);
  expect(messages).toEqual(["The seconds need padding.", "Done."]);
  expect(JSON.stringify(atif)).not.toContain("test_new");
});
