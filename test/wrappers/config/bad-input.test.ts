import { describe, expect, test } from "vitest";
import { fileDocument, withDocument } from "../../../src/core/input/document.js";
import * as w from "../../../src/wrappers/config/builders.js";
import { checkWrappers } from "../../../src/wrappers/config/compile.js";
import { play } from "../small-environments.js";

const read = async (text, name = "set.yaml") =>
  withDocument(fileDocument(Buffer.from(text), name, "invalid_wrappers"), checkWrappers);

const FINE = "# A comment.\n- stage: {actions: [0]}\n";

test.each([
  ["- contrat: {use: max_steps}", 3, 'unknown wrapper "contrat". Did you mean "contract"?'],
  ["- Stage: {actions: []}", 3, 'Did you mean "stage"?'],
  ["- max_steps: {steps: 3}", 3, "A hook goes in a contract"],
  ["- contract:\n    use: max_step", 4, 'unknown hook "max_step". Did you mean "max_steps"?'],
  ["- contract:\n    Use: max_steps", 4, 'Did you mean "use"?'],
  ["- contract:\n    use: max_steps\n    step: 4", 5, 'option "step". Did you mean "steps"?'],
  ["- contract:\n    use: max_steps\n    steps: four", 5, 'expected number, got "four"'],
  ["- contract:\n    use: max_steps", 3, "contract.steps: this option is required"],
  ["- contract:\n  use: max_steps", 4, 'Indent it under "contract"'],
  ["- rule:\n    use: require_before\n    first:\n      tool: [a]", 6, 'Did you mean "tools"?'],
  ["- rule: {use: truncate_observation, characters: 1, keep: End}", 3, 'Did you mean "end"?'],
  ["- rule: {use: clip_reward, min: 2, max: 1}", 3, '"min" is above "max"'],
  ["- rule: {use: remap_actions, pairs: [0, 1]}", 3, "expected a pair"],
  [
    "- link:\n    use: mask_observation",
    4,
    'holds no hooks. Hooks, those that shape observations too, go in a "contract"',
  ],
  ["- link:\n    onObservation: x", 4, 'go in a "contract"'],
  ["- link:\n    - use: mask_observation", 4, 'go in a "contract"'],
  ["- link: mask_observation", 3, 'go in a "contract"'],
  ["- chain:\n    then:\n      - wen: always", 5, 'Did you mean "when"?'],
  ["- chain:\n    then:\n      - success: termnated", 5, 'Did you mean "terminated"?'],
  ["- chain:\n    then:\n      - wrappers:\n          - stag: {}", 6, 'Did you mean "stage"?'],
  ["- stage: {actions: [], actions: [1]}", 3, "unique"],
  ["```", 3, "Line 3 is a Markdown fence"],
  ["- stage:\n\t\tactions: []", 4, "indented with a tab"],
  ["- stage:\n    task: a\n    actions:\u00a0[]", 5, "Line 5 holds a no-break"],
  ['- rule: {use: max_steps, steps: "12"}', 3, "Write it without quotes"],
  ["- rule: {use: add_hint, text: }", 3, "Give it a value, or leave the option out"],
  ["- stage: {actions: [], reaches: 1234567812345678}", 3, "Put it in quotes"],
  ["- stage: {actions: 3}", 3, "Put it in [ ]"],
  ["---\n- stage: {actions: []}", 3, "a second document"],
])("%j is refused at line %i: %s", async (text, line, message) => {
  const error = await read(FINE + text).catch((thrown) => thrown);
  expect(error).toMatchObject({ message: expect.stringContaining(message) });
  expect(error.message).toMatch(`set.yaml, line ${line}: `);
  expect(error.code).toBe("invalid_wrappers");
});

test("a JSON file's errors have lines too", async () => {
  const text = JSON.stringify([{ contract: { use: "max_steps", stepz: 4 } }], null, "\t");
  await expect(read(text, "set.json")).rejects.toThrow(/set.json, line 5: .*Did you mean "steps"/);
  await expect(read(`// Short.\n${text}`, "set.json")).rejects.toThrow(
    /Line 1 starts with a comment/,
  );
});

describe("a file gives the same set", () => {
  const text = "- contract:\n    use: add_hint\n    text: |\n      Café\n      two\n";
  const utf16 = Buffer.from(`\ufeff${text}`, "utf16le");

  test.each([
    ["with a BOM", `\ufeff${text}`],
    ["with CRLF", text.replaceAll("\n", "\r\n")],
    ["with CR", text.replaceAll("\n", "\r")],
    ["in UTF-16", utf16],
    ["in big-endian UTF-16", Buffer.from(utf16).swap16()],
    ["with a merge key", '- contract: {<<: {use: add_hint}, text: "Café\\ntwo\\n"}'],
  ])("%s", async (_, variant) => {
    expect(await read(variant)).toEqual([w.addHint({ text: "Café\ntwo\n" })]);
  });

  test("or, in Latin-1, names the line and the fix", async () => {
    await expect(read(Buffer.from(text, "latin1"))).rejects.toThrow(/line 4: .*Save it as UTF-8/);
  });
});

test.each([
  ["cartpole", w.blockActions({ actions: [2] }), /actions\[0\]: .*2 is out of range/],
  ["cartpole", w.blockPattern({ pattern: "a" }), /needs text actions.*Discrete\(2\)/],
  ["cartpole", w.blockTools({ tools: ["a"] }), /cartpole has no tools/],
  ["cartpole", w.blockInvalid(), /does not list its valid actions/],
  ["cartpole", w.limitUses({ uses: 1 }), /choose some actions/],
  ["cartpole", w.requireBefore({ first: { actions: [5] }, actions: [0] }), /first\.actions\[0\]/],
  ["cartpole", w.actionBudget({ budget: 1, costs: [{ cost: 1 }] }), /costs\[0\]: choose some/],
  ["cartpole", w.remapActions({ pairs: [0, 1].map((to) => [0, to]) }), /0 is mapped twice/],
  ["cartpole", w.addHint({ text: "a" }), /needs Text, and the observation, Box/],
  ["cartpole", w.truncateObservation({ characters: 1 }), /needs Text/],
  ["cartpole", w.rewriteResponse({ replacement: "" }), /needs Text/],
  ["cartpole", w.textBonus({ find: "a", bonus: 1 }), /needs Text/],
  ["cartpole", w.redactObservation({ find: "a" }), /needs Text or JSON/],
  ["cartpole", w.maskObservation({ indices: [4] }), /4 is out of range/],
  ["parrot", w.observationNoise({ std: 1 }), /noise needs a Box/],
  ["parrot", w.blockTools({ tools: ["lst"] }), /unknown tool "lst". Did you mean "list"/],
  ["parrot", w.addHint({ text: "a", key: "txt" }), /Did you mean "text"/],
  [
    "parrot",
    w.blockPattern({ pattern: "(a" }),
    /pattern: this is not a pattern: missing closing \)/,
  ],
  ["parrot", w.redactObservation({ find: "a(?=b)" }), /find: .*no lookaround/],
  ["parrot", w.blockPattern({ pattern: "[ab]{999}[cd]{999}[ef]{999}" }), /too large/],
  ["signpost", w.addHint({ text: "No!" }), /text: .*"N" is not in the text space's character set/],
  ["signpost", w.truncateObservation({ characters: 3 }), /Text\(4, 12\) needs at least 4/],
  ["signpost", w.remapActions({ pairs: [[0, 2].map((x) => [x, 0])] }), /2 is out of range/],
])("on %s, %j is refused before it runs", async (env, wrapper, message) => {
  await expect(play(env, [wrapper], [])).rejects.toMatchObject({
    code: "invalid_wrappers",
    message: expect.stringMatching(message),
  });
});
