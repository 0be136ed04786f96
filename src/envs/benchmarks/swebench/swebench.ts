import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import type { EnvironmentRef } from "../../../core/environment.js";
import { getOrSet, loadOnce, lruCache } from "../../../util/cache.js";
import { parseKwargs, pathIn } from "../../provider.js";
import { fileStamp } from "../tables/records.js";
import type { Benchmark } from "../terminal/benchmark.js";
import { hideFromSandboxes } from "../terminal/bubblewrap/mounts.js";
import type { Guard } from "../terminal/planted/guard.js";
import type { Backend } from "../terminal/sandbox.js";
import { terminalKwargs } from "../terminal/terminal.js";
import { MAX_COMMAND_SECONDS } from "../terminal/tools.js";
import { SwebenchAttempt } from "./attempt.js";
import { type Instance, readInstances } from "./instances.js";
import { guardOf, referencesOf } from "./references.js";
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
