import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

test("mutated buffers, spaces, worker frames and wrapper sets get only coded errors", () => {
  const command = [fileURLToPath(new URL("run.mjs", import.meta.url)), "--cases", "1200"];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: "utf8" });
  expect(status, stderr).toBe(0);
  const { tallies } = JSON.parse(stdout);
  expect(Object.keys(tallies)).toHaveLength(5);
  // Mutants that were all taken, or all refused, would not have gone far.
  for (const { taken, refused } of Object.values(tallies)) {
    expect(Math.min(taken, refused)).toBeGreaterThan(10);
  }
});
