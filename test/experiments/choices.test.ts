import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AGENTS } from "../../src/experiments/agents/index.js";
import { choose } from "../../src/experiments/config/choices.js";
import { changedParts } from "../../src/util/code-fingerprint.js";
import { folderWith } from "../support/commands.js";

test("a Harbor agent's fingerprint covers the module of the user's class", async () => {
  const folder = folderWith({ "agents/mine.py": "STEPS = 1" });
  const choice = choose({ use: "harbor", agent: "agents.mine:Agent" }, AGENTS, [], folder);
  const before = await choice.fingerprint({});
  writeFileSync(join(folder, "agents/mine.py"), "STEPS = 20");
  expect(changedParts(before, await choice.fingerprint({}))).toBe("agents/mine.py");
});
