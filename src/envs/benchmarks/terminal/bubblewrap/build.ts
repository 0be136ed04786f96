import { basename, posix } from "node:path";
import { pack, unpackingInto } from "../archive.js";
import { preambleOf, quote, runOrThrow, type Sandbox } from "../sandbox.js";
import type { BuildPlan } from "./dockerfile.js";
import { isFolder } from "./mounts.js";

const STAGING = "/.rigline-copy";

/** Runs a Dockerfile's steps in a sandbox, within one time limit. */
export async function runBuild({ context, steps }: BuildPlan, sandbox: Sandbox, limit: number) {
  const deadline = performance.now() + limit * 1000;
  for (const step of steps) {
    const run = (script: string, input?: Uint8Array) => {
      const seconds = Math.max(0, deadline - performance.now()) / 1000;
      return runOrThrow(sandbox, step.place, preambleOf(step) + script, { seconds, input });
    };
    if ("script" in step) await run(step.script);
    else {
      for (const source of step.sources) {
        const archive = await pack([source], { skips: context.ignores });
        await run(placing(source, step.target, step.mode), archive);
      }
    }
  }
}

/** A folder's contents are copied, and not the folder. */
function placing(source: string, target: string, mode: string | undefined): string {
  const isWhole = isFolder(source);
  const parent = isWhole || target.endsWith("/") ? target : posix.dirname(target);
  const names = isWhole ? `${STAGING}/*` : quote(`${STAGING}/${basename(source)}`);
  return `set -e; shopt -s dotglob nullglob
    ${unpackingInto(STAGING)} || exit
    mkdir -p ${quote(parent)}
    for name in ${names}; do
      ${mode === undefined ? "" : `[ -L "$name" ] || chmod -R ${quote(mode)} "$name"`}
      cp -a "$name" ${quote(target)}
    done
    rm -rf ${STAGING}`;
}
