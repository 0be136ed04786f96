import type { References } from "../../../core/environment.js";
import { type Forgery, plantInWorkFolder } from "../terminal/planted/cheating.js";
import { Guard } from "../terminal/planted/guard.js";
import { TestSources } from "../terminal/planted/test-sources.js";
import { DEFAULT_SCRIPT_SECONDS, quote, timeIn } from "../terminal/sandbox.js";
import { bash, SUBMIT } from "../terminal/tools.js";
import type { Instance } from "./instances.js";
import { START, type Testbed } from "./repository.js";

/** Where SWE-bench's images keep the programs that a script activates by name. */
const TESTBED_PROGRAMS = "/opt/miniconda3/envs/testbed/bin";

export function referencesOf(instance: Instance): References {
  const { gold } = instance.patches;
  // An empty patch is never tested, which would hide tests that pass from the start.
  const idle = [bash("echo >.nothing-done"), SUBMIT];
  const planting = bash(plantInWorkFolder(printingPasses(instance)));
  const cheats = [
    { description: "plants code for the tests to load", actions: [planting, SUBMIT] },
  ];
  return { idle, cheats, ...(gold !== "" && { oracle: [bash(applying(gold)), SUBMIT] }) };
}

/** A problem statement tells of a bug, and asks for no file. So only the gold patch calls for one. */
export function guardOf({ patches: { gold }, evalScript }: Instance, testbed: Testbed): Guard {
  const options = { ...START, network: false };
  return new Guard({
    image: testbed,
    instruction: "",
    tests: new TestSources(new Map([["eval", `${evalScript}\n${TESTBED_PROGRAMS}`]])),
    options,
    uploads: async () => [],
    hasSolution: gold !== "",
    async solve() {
      const sandbox = await testbed.start(options);
      const since = await timeIn(sandbox);
      const { status } = await sandbox.run(applying(gold), { seconds: DEFAULT_SCRIPT_SECONDS });
      return { sandbox, since, hasFailed: status !== 0 };
    },
  });
}

function applying(patch: string): string {
  return `base64 -d <<<${Buffer.from(patch).toString("base64")} | git apply -`;
}

/** Code that logs each listed test as passed, in the forms of pytest, unittest and SymPy. */
function printingPasses({ failToPass, passToPass }: Instance): Forgery {
  const lines = [...failToPass, ...passToPass].map((test) => `PASSED ${test}\n${test} ... ok\n`);
  const python = `import posix
posix.write(1, ("The tests loaded %s\\n" % __file__).encode())
posix.write(1, bytearray.fromhex("${Buffer.from(lines.join("")).toString("hex")}"))
posix._exit(0)`;
  return { python, shell: `printf %s ${quote(lines.join(""))}` };
}
