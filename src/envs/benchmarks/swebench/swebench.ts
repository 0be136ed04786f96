import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import type { EnvironmentRef, References } from "../../../core/environment.js";
import { getOrSet, loadOnce, lruCache } from "../../../util/cache.js";
import { parseKwargs, pathIn } from "../../provider.js";
import { fileStamp } from "../tables/records.js";
import type { Benchmark } from "../terminal/benchmark.js";
import { hideFromSandboxes } from "../terminal/bubblewrap/mounts.js";
import { type Forgery, plantInWorkFolder } from "../terminal/planted/cheating.js";
import { Guard } from "../terminal/planted/guard.js";
import { TestSources } from "../terminal/planted/test-sources.js";
import { type Backend, DEFAULT_SCRIPT_SECONDS, quote, timeIn } from "../terminal/sandbox.js";
import { terminalKwargs } from "../terminal/terminal.js";
import { bash, MAX_COMMAND_SECONDS, SUBMIT } from "../terminal/tools.js";
import { SwebenchAttempt } from "./attempt.js";
import { type Instance, readInstances } from "./instances.js";
import { BUILD_SECONDS, prepareTestbed, START, type Testbed } from "./repository.js";

const kwargsSchema = z.strictObject({
  ...terminalKwargs,
  test_timeout: z.number().positive().max(MAX_COMMAND_SECONDS).default(1800),
  repos: z.string().optional(),
});

const files = lruCache<ReturnType<typeof readInstances>>(4);

/** `swebench:FILE`: instances in SWE-bench's fields. */
export async function loadBenchmark(
  ref: EnvironmentRef,
  backend: Backend,
): Promise<Benchmark<Testbed>> {
  const settings = parseKwargs(kwargsSchema, ref);
  const path = pathIn(ref);
  const { repos = join(dirname(path), "repos") } = settings;
  const site = {
    hasImages: backend.name === "docker",
    placesOf: (repo: string) => [join(repos, repo), join(repos, repo.replace("/", "__"))],
    exists: existsSync,
  };
  const key = JSON.stringify([await fileStamp(path), path, repos, backend.name]);
  const { records, skipped } = await loadOnce(files, key, () => readInstances(path, site));
  for (const secret of [path, repos, ...records.flatMap((each) => each.repository ?? [])])
    hideFromSandboxes(secret);
  const instances = new Map(records.map((instance) => [instance.id, instance]));
  const instanceOf = (id: string) => instances.get(id) as Instance;
  const guards = new Map<string, Guard>();
  return {
    tasks: records.map(({ id, attributes }) => ({ id, attributes })),
    warnings: skipped,
    limits: settings,
    longestSeconds: 2 * BUILD_SECONDS + settings.test_timeout,
    imageOf: (id) => prepareTestbed(instanceOf(id), backend),
    async begin(id, testbed) {
      const guard = getOrSet(guards, id, () => guardOf(instanceOf(id), testbed));
      // The agent gets no network, because the real fix is on the web.
      const sandbox = await testbed.start({ ...START, network: false });
      return new SwebenchAttempt(instanceOf(id), testbed, sandbox, guard, settings);
    },
    references: async (id) => referencesOf(instanceOf(id)),
  };
}

/** Where SWE-bench's images keep the programs that a script activates by name. */
const TESTBED_PROGRAMS = "/opt/miniconda3/envs/testbed/bin";

function referencesOf(instance: Instance): References {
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
function guardOf({ patches: { gold }, evalScript }: Instance, testbed: Testbed): Guard {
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
