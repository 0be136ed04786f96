import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { NamedTasks } from "../../../../src/core/tasks.js";
import { readRecords } from "../../../../src/envs/benchmarks/tables/records.js";
import { lift } from "../../../../src/envs/single/lift.js";
import { folderWith } from "../../../support/commands.js";

const ROWS = Array.from({ length: 250 }, (_, index) => ({ id: `q${index}`, answer: "yes" }));
const LAYOUT = { required: ["id", "answer"] };

/**
 * Makes each item take a millisecond, until other work has had the thread. `wasInterrupted` then
 * says whether that happened before the last item.
 */
function slowItems() {
  let otherWork: "waiting" | "done" | undefined;
  const state = {
    wasInterrupted: false,
    take() {
      if (!otherWork) setImmediate(() => (otherWork = "done"));
      otherWork ??= "waiting";
      state.wasInterrupted = otherWork === "done";
      const until = performance.now() + 1;
      while (!state.wasInterrupted && performance.now() < until);
    },
  };
  return state;
}

test.each([
  ["q.jsonl", ROWS.map((row) => JSON.stringify(row)).join("\n"), "line 250"],
  ["q.json", JSON.stringify(ROWS), "line 1 (record 250)"],
  ["q.csv", ["id,answer", ...ROWS.map(({ id }) => `${id},yes`)].join("\n"), "line 251"],
])("%s is parsed on another thread, and its rows take turns", async (name, text, lastPlace) => {
  const path = join(folderWith({ [name]: text }), name);
  const decode = vi.spyOn(TextDecoder.prototype, "decode");
  const items = slowItems();
  const { records } = await readRecords(path, LAYOUT, (row) => {
    items.take();
    return { id: row.label("id"), number: row.number, place: row.place };
  });
  const decoded = decode.mock.results.map(({ value }) => value);
  decode.mockRestore();
  expect(decoded).not.toContain(text);
  expect(items.wasInterrupted).toBe(true);
  expect(records.map(({ id }) => id)).toEqual(ROWS.map(({ id }) => id));
  expect(records.at(-1)).toEqual({ id: "q249", number: 250, place: lastPlace });
});

test("an environment's tasks are checked in turns", async () => {
  const items = slowItems();
  const tasks = ROWS.map(({ id }) => ({
    get id() {
      items.take();
      return id;
    },
  }));
  const observe = () => ({ observation: "" });
  const build = () => ({ tasks, reset: observe, step: observe });
  const { description } = await lift({ name: "many", build }, 1);
  expect([items.wasInterrupted, description.tasks.all.length]).toEqual([true, ROWS.length]);
});

test.each(["task-4321-of-mayn", "tsk-4321-of-many", "task-4321of-many"])(
  "among thousands of tasks, %s is still taken for the one that was meant",
  (typed) => {
    const all = Array.from({ length: 5000 }, (_, n) => ({
      id: `task-${n}-of-many`,
      attributes: {},
    }));
    expect(() => new NamedTasks(all).known(typed)).toThrow('Did you mean "task-4321-of-many"?');
  },
);
