import { tmpdir } from "node:os";
import { basename, join, posix, resolve } from "node:path";
import { invalid, RiglineError } from "../../../../core/errors.js";
import { isWithin, pack, unpackingInto } from "../archive.js";
import { cleanUpLater, OpenSandboxes, runProgram } from "../programs.js";
import {
  type Backend,
  type FileChange,
  FORK_CAPABILITY,
  type ForkOptions,
  type Image,
  type ImageRecipe,
  INSPECTOR_CAPABILITY,
  MAX_PROCESSES,
  preambleOf,
  quote,
  runOrThrow,
  type Sandbox,
  type ScriptOptions,
  type ScriptResult,
  type StartOptions,
} from "../sandbox.js";
import { FIRST_PROCESS, type Launched, Shell } from "../shell.js";
import { createBaseFiles, makeRealFile, makeRealFolder, placeIn, privateFolder } from "./box.js";
import { type BuildPlan, readDockerfile } from "./dockerfile.js";
import { launchJoined } from "./joining.js";
import {
  AS_RUNNER,
  confinement,
  findTools,
  type Loopback,
  launch,
  openLoopback,
  type SandboxInfo,
  type Tools,
} from "./launcher.js";
import { openLiveFiles } from "./live-files.js";
import { isFolder, ownFolders, showing, systemFolders } from "./mounts.js";
import { watchBox } from "./watch.js";

/** What an image's Dockerfile set. */
type Defaults = Pick<StartOptions, "workdir" | "variables">;

/** Where a sandbox's files were copied from, and what it shares with another sandbox. */
interface SandboxOrigin {
  readonly box?: string | undefined;
  readonly loopback?: Loopback | undefined;
  readonly joins?:
    | { readonly other: BubblewrapSandbox; readonly as: "fork" | "inspector" }
    | undefined;
}

/** An agent may have taken its own rights to a folder away. Neither command follows links. */
const REMOVE = 'rm -rf "$1" || { chmod -R u+rwX "$1"; rm -rf "$1"; }';
/** A file that a background process removes during the copy is no failure. */
const COPY = `said=$(cp -a --reflink=auto /from/. /to 2>&1) && exit
! printf '%s\\n' "$said" | grep -v 'No such file or directory$' >&2`;

/** Finds bubblewrap, and starts a sandbox to see that this machine lets it work. */
export async function findBubblewrap(): Promise<Tools> {
  const tools = await findTools();
  const trial = new Bubblewrap(tools, []);
  try {
    await trial.build({ seconds: 1 });
  } finally {
    await trial.close();
  }
  return tools;
}

/** Sandboxes on the host's own programs, each with a private copy of everything writable. */
export class Bubblewrap implements Backend {
  readonly name = "bubblewrap";
  readonly sandboxes = new OpenSandboxes();
  /** More folders of the host to show, read-only. */
  readonly shared: readonly string[];
  private home: Promise<{ folder: string; cleanUp(): Promise<void> }> | undefined;

  constructor(
    readonly tools: Tools,
    shared: readonly string[],
  ) {
    this.shared = shared.map((folder) => resolve(folder));
    const stray = this.shared.find((folder) => folder === "/" || !isFolder(folder));
    if (stray === undefined) return;
    const why = `RIGLINE_TERMINAL_SHARE holds ${stray}, which is not a folder below the root.`;
    throw invalid(why);
  }

  checkRecipe({ dockerfile }: ImageRecipe): void {
    if (dockerfile !== undefined) readDockerfile(dockerfile);
  }

  async build({ dockerfile, seconds }: ImageRecipe): Promise<Image> {
    const plan = dockerfile === undefined ? undefined : readDockerfile(dockerfile);
    const bubble = await new BubblewrapSandbox(this, {}, { network: false }).start(createBaseFiles);
    try {
      if (plan) await runBuild(plan, bubble, seconds);
      return await bubble.keep({ workdir: plan?.workdir, variables: plan?.variables });
    } finally {
      await bubble.close();
    }
  }

  async newBox(): Promise<string> {
    this.sandboxes.requireOpen();
    this.home ??= privateFolder(join(tmpdir(), "rigline-terminal-")).then((folder) => ({
      folder,
      // If the server was killed, its sandboxes take a moment to follow.
      cleanUp: cleanUpLater(`${REMOVE} || { sleep 2; ${REMOVE}; }`, folder),
    }));
    return privateFolder(join((await this.home).folder, "box-"));
  }

  /** The copying is confined too, since an agent may swap a folder for a link meanwhile. */
  async copyBox(from: string, to: string): Promise<void> {
    const command = [
      ...[this.tools.bwrap, ...confinement(this.tools), "--unshare-net"],
      ...[...showing(systemFolders()), "--ro-bind", from, "/from", "--bind", to, "/to"],
      ...["--proc", "/proc", "sh", "-c", COPY],
    ];
    await runProgram("Copying the sandbox's files", command, AS_RUNNER);
  }

  async close(): Promise<void> {
    await this.sandboxes.close();
    await (await this.home?.catch(() => undefined))?.cleanUp();
  }
}

class BubblewrapSandbox implements Sandbox {
  private readonly shell: Shell;
  private box = "";
  private loopback: Loopback | undefined;
  private info: Promise<SandboxInfo | undefined> | undefined;
  private preparing: Promise<void> | undefined;
  private closing: Promise<void> | undefined;
  private isKept = false;

  constructor(
    private readonly backend: Bubblewrap,
    private readonly defaults: Defaults,
    private readonly options: StartOptions & Partial<ForkOptions>,
    private readonly origin: SandboxOrigin = {},
  ) {
    const { workdir = defaults.workdir, variables, storageMb } = options;
    const fileLimit = storageMb === undefined ? "" : ` -f ${storageMb * 1024}`;
    const limits = `ulimit -c 0${fileLimit} -u ${MAX_PROCESSES} 2>/dev/null\n`;
    const preamble = preambleOf({ workdir, variables: { ...defaults.variables, ...variables } });
    this.shell = new Shell(() => this.launch(), limits + preamble);
  }

  start(fill: (box: string) => Promise<void>): Promise<this> {
    const prepare = async () => {
      this.box = await this.backend.newBox();
      await fill(this.box);
      this.loopback = this.origin.loopback ?? (await openLoopback(this.backend.tools));
    };
    return this.backend.sandboxes.admit(this, async () => {
      this.preparing = prepare();
      await this.preparing;
      await this.shell.ready();
    });
  }

  run(script: string, options: ScriptOptions): Promise<ScriptResult> {
    return this.shell.run(script, options);
  }

  fork(options: ForkOptions): Promise<Sandbox> {
    const joins = options.isLive ? ({ other: this, as: "fork" } as const) : undefined;
    return this.copy(this.defaults, options, { box: this.box, loopback: this.loopback, joins });
  }

  inspector(options: StartOptions): Promise<Sandbox> {
    const joins = { other: this, as: "inspector" } as const;
    return this.copy(this.defaults, options, { ...this.origin, loopback: this.loopback, joins });
  }

  watch(): Promise<() => FileChange[]> {
    return watchBox(this.box);
  }

  async keep(defaults = this.defaults): Promise<Image> {
    this.isKept = true;
    await this.close();
    return { start: (options) => this.copy(defaults, options, { box: this.box }) };
  }

  close(): Promise<void> {
    this.closing ??= (async () => {
      await this.shell.close();
      await this.preparing?.catch(() => {});
      if (!this.origin.loopback) await this.loopback?.close();
      if (this.box !== "" && !this.isKept) {
        const removal = ["/bin/sh", "-c", REMOVE, "sh", this.box];
        // What fails here is tried again when the back end closes.
        await runProgram("Removing a sandbox", removal, AS_RUNNER).catch(() => {});
      }
      this.backend.sandboxes.forget(this);
    })();
    return this.closing;
  }

  private copy(defaults: Defaults, options: StartOptions, origin: SandboxOrigin): Promise<Sandbox> {
    const { backend } = this;
    const { box: from } = origin;
    if (from === undefined) throw new RiglineError("internal", "The sandbox has no image.");
    const bubble = new BubblewrapSandbox(backend, defaults, options, origin);
    return bubble.start((box) => backend.copyBox(from, box));
  }

  private async firstProcess(): Promise<number> {
    await this.shell.ready();
    const info = await this.info;
    if (!info) throw new RiglineError("fault", "The sandbox has ended.");
    return info.pid;
  }

  private async launch(): Promise<Launched> {
    const { box, backend, loopback } = this;
    if (!loopback) throw new RiglineError("internal", "The sandbox has no network of its own.");
    const { empty = [] } = this.options;
    const [system, own] = [systemFolders(), ownFolders()];
    const isInBox = (path: string) => !isWithin("/usr", path) || own.some((o) => isWithin(o, path));
    const mountPoints = [...system, "/proc", "/dev", ...backend.shared.filter(isInBox), ...empty];
    for (const path of mountPoints) await makeRealFolder(box, path);
    const bind = (path: string) => ["--bind", placeIn(box, path).base, path];
    const command = [...loopback.entering, backend.tools.bwrap];
    const before = [...bind("/"), ...showing(system), ...own.flatMap(bind)];
    const after = [
      ...[...showing(backend.shared), "--proc", "/proc", "--dev", "/dev"],
      ...[...empty.flatMap((folder) => ["--tmpfs", folder]), "--chdir", "/", ...FIRST_PROCESS],
    ];
    const { joins } = this.origin;
    if (!joins) {
      const launched = launch(command, [...confinement(backend.tools), ...before, ...after]);
      this.info = launched.info;
      return launched;
    }
    const pid = await joins.other.firstProcess();
    const isFork = joins.as === "fork";
    const files = isFork ? await openLiveFiles(joins.other.box, mountPoints) : [];
    try {
      for (const file of files)
        await (file.isFolder ? makeRealFolder : makeRealFile)(box, file.path);
      const capability = isFork ? FORK_CAPABILITY : INSPECTOR_CAPABILITY;
      return await launchJoined(command, { before, after }, { pid, capability, files });
    } finally {
      await Promise.all(files.map(({ handle }) => handle.close()));
    }
  }
}

const STAGING = "/.rigline-copy";

/** Runs a Dockerfile's steps in a sandbox, within one time limit. */
async function runBuild({ context, steps }: BuildPlan, sandbox: Sandbox, limit: number) {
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
