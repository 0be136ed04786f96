import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseJson } from "../../src/core/json.js";
import { replayTrace } from "../../src/lanes/traces/replay.js";
import { parseTrace } from "../../src/lanes/traces/trace.js";
import { folderWith, riglineWithInput } from "../support/commands.js";
import { catalog } from "../support/drive.js";

const WRAPPERS = `
- stage: {actions: [combine 8 / 3]}
- contract: {use: block_actions, actions: [undo], reason: No going back.}
- chain: {then: [{env: household, task: train-heat-0}]}
`;

const UNRULY = `
export default class {
  reset() { return { observation: "\\x1b[2Jhello\\r\\x07\\x9b" }; }
  step(action) {
    if (action === "crash") throw new Error("\\x1b[31mbroken");
    return { observation: "heard " + action };
  }
}`;

function play(args, lines, files = {}) {
  const cwd = folderWith(files);
  const trace = () => parseTrace(parseJson(readFileSync(join(cwd, "trace.json"), "utf8")));
  return { ...riglineWithInput(["play", ...args], lines, { cwd }), trace };
}

describe("rigline play", () => {
  test("shows blocks, invalid steps, hand-offs and verdicts, and records a trace that replays", async () => {
    const call = '{"name": "combine", "arguments": {"left": 3, "operator": "-", "right": "8/3"}}';
    const { status, stdout, trace } = play(
      [
        "game24",
        "--task",
        "3-3-8-8",
        "--seed",
        "4",
        "--wrappers",
        "set.yaml",
        "--record",
        "trace.json",
      ],
      [
        "undo",
        "hello",
        "{oops",
        call,
        "",
        ":state",
        "combine 8 / 1/3",
        ":valid",
        ":tools",
        "done",
        "look",
      ],
      { "set.yaml": WRAPPERS },
    );
    for (const text of [
      "game24, task 3-3-8-8, seed 4, after 1 replayed step\n",
      "[step 1, reward 0, blocked: No going back.]\n",
      "[step 2, reward 0, invalid]\n> {oops\nThat is not an action: it is not JSON.",
      '"numbers":["1/3","8"]',
      "[step 4, reward 1, hand-off to household]\n> :valid\ngo hall\nopen bureau\n",
      "\ngo: Walk to a room next to this one.\n",
      "Verdict: failure, score 0.5\n  game24: success, score 1\n  household: failure, score 0\n",
    ]) {
      expect(stdout).toContain(text);
    }
    expect([status, trace().steps.length]).toEqual([0, 5]);
    expect((await replayTrace(catalog, trace())).difference).toBeUndefined();
  });

  test("explains a bad tensor action and goes on, and records an episode that is left", () => {
    const lines = ["1", "2", "[1]", "left", ":vald", "0\r", ":quit", "1"];
    const { status, stdout, trace } = play(["cartpole", "--record", "trace.json"], lines);
    expect(stdout).toContain("That is not an action: 2 is out of range: Discrete(2) takes 0 to 1.");
    expect(stdout).toContain("expected a number for Discrete(2), got [1]");
    expect(stdout).toContain('Did you mean ":valid"?');
    expect(stdout).toContain(`${JSON.stringify(trace().steps[1].observation)}\n[step 2, reward 1]`);
    expect(stdout).toContain(`cartpole, seed ${trace().seed}\n`);
    expect(stdout).toContain("Stopped before the episode's end");
    expect([status, trace().steps.map((step) => step.action)]).toEqual([0, [1, 0]]);
  });

  test("lets no control character reach the terminal, and exits with 1 on a fault", () => {
    const { status, stdout } = play(["js:env.mjs"], ['":a\\nb"', "crash"], { "env.mjs": UNRULY });
    expect(stdout).toContain("\\x1b[2Jhello\\x0d\\x07\\x9b\n");
    expect(stdout).toContain("heard :a\nb\n");
    expect(stdout).toContain("no verdict: js:env.mjs: step() threw Error: \\x1b[31mbroken");
    expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
    expect(status).toBe(1);
  });

  test.each([
    [["cartpole", "--task", "a"], /cartpole has no named tasks/],
    [["cartpole", "--record", "gone/trace.json"], /Cannot write gone\/trace.json/],
  ])("refuses %j before play starts", (args, message) => {
    expect(play(args, ["0"])).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  });
});
