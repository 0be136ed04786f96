import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { dirname, posix, resolve } from "node:path";
import { invalid } from "../../../core/errors.js";
import { isRoot } from "./bubblewrap/dockerfile.js";
import { cleanUpLater, exitOf, OpenSandboxes, runProgram } from "./programs.js";
import {
  type Backend,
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
} from "./sandbox.js";
import { FIRST_PROCESS, type Launched, Shell } from "./shell.js";

const ANSWER_SECONDS = 10;

/** Containers share files only through volumes. The work folder is one too. */
const LIVE_FOLDERS = ["/home", "/run", "/srv", "/tmp", "/var/log", "/var/tmp", "/var/www"];
/** Linux lets no process look into one with another group. No image is likely to use this one. */
const FORK_GROUP = 65533;

const REMOVE_LABELLED = `
for id in $(docker ps --all --quiet --filter "label=$1"); do docker rm --force --volumes "$id"; done
for id in $(docker images --all --quiet --filter "label=$1"); do docker rmi --force "$id"; done`;

export async function requireDockerEngine(): Promise<void> {
  await docker(["version", "--format", "{{.Server.Version}}"], ANSWER_SECONDS);
}

async function docker(args: readonly string[], seconds?: number): Promise<string> {
  const output = await runProgram(`"docker ${args[0]}"`, ["docker", ...args], { seconds });
  return output.toString().trim();
}

/** Containers, through the `docker` command. No folder of the host is ever mounted. */
export class Docker implements Backend {
  readonly name = "docker";
  readonly sandboxes = new OpenSandboxes();
  private readonly label = `rigline=${randomUUID()}`;
  private cleanUp: (() => Promise<void>) | undefined;

  constructor(readonly allowsNetwork: boolean) {}

  checkRecipe({ image, dockerfile }: ImageRecipe): void {
    if (image === undefined && dockerfile === undefined)
      throw invalid("Docker needs an image or a Dockerfile.");
  }

  async build({ image, dockerfile = "", seconds }: ImageRecipe): Promise<Image> {
    if (image === undefined) {
      const context = dirname(resolve(dockerfile));
      return this.image(await docker(["build", "--quiet", ...this.labelling(), context], seconds));
    }
    await docker(["image", "inspect", image]).catch(() => docker(["pull", image], seconds));
    return this.image(image);
  }

  image(id: string): Image {
    const start = async (options: StartOptions) => {
      const container = new Container(this, options, id);
      const live = options.allowsLiveForks ? await liveFolders(id, options.workdir) : [];
      const volumes = live.flatMap((folder) => ["--volume", folder]);
      return container.create([...networkFlags(container.hasNetwork), ...volumes]);
    };
    return { start };
  }

  /** Marks something for removal. A commit inherits its container's mark. */
  labelling(): string[] {
    this.sandboxes.requireOpen();
    this.cleanUp ??= cleanUpLater(REMOVE_LABELLED, this.label);
    return ["--label", this.label];
  }

  async close(): Promise<void> {
    await this.sandboxes.close();
    await this.cleanUp?.();
  }
}

class Container implements Sandbox {
  private readonly name = `rigline-${randomUUID()}`;
  private readonly shell: Shell;
  private creating: Promise<unknown> | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly backend: Docker,
    private readonly options: StartOptions,
    private readonly image: string,
    /** The image was made for this container alone. */
    private readonly ownsImage = false,
  ) {
    this.shell = new Shell(async () => this.launch(), preambleOf(options));
  }

  create(flags: readonly string[]) {
    const { user, cpus, memoryMb } = this.options;
    return this.backend.sandboxes.admit(this, async () => {
      this.creating = docker([
        ...["create", "--interactive", "--name", this.name, ...this.backend.labelling()],
        ...["--hostname", "sandbox"].filter(() => !hasAnothersNetwork(flags)),
        ...["--pids-limit", String(MAX_PROCESSES), ...flags],
        ...(user === undefined ? [] : ["--user", user]),
        ...(cpus === undefined ? [] : ["--cpus", String(cpus)]),
        ...(memoryMb === undefined ? [] : ["--memory", `${memoryMb}m`]),
        ...[this.image, ...FIRST_PROCESS],
      ]);
      await this.creating;
      await this.shell.ready();
    });
  }

  run(script: string, options: ScriptOptions): Promise<ScriptResult> {
    return this.shell.run(script, options);
  }

  async fork(options: ForkOptions): Promise<Sandbox> {
    await this.shell.ready();
    // A commit keeps its container's user, so the image's own must be named again.
    const user = options.user ?? ((await setting(this.image, "User")) || "root");
    const identity = options.isLive ? await this.untraceable(user) : { user, flags: [] };
    const image = await docker(["commit", this.name]);
    const fork = new Container(this.backend, { ...options, user: identity.user }, image, true);
    const isSameNetwork = fork.hasNetwork === this.hasNetwork;
    return fork.create([
      ...(isSameNetwork ? ["--network", `container:${this.name}`] : networkFlags(fork.hasNetwork)),
      ...(options.isLive ? ["--pid", `container:${this.name}`, ...identity.flags] : []),
      ...["--entrypoint", "", "--volumes-from", this.name],
      ...options.empty.flatMap((folder) => ["--tmpfs", `${folder}:exec,mode=1777`]),
    ]);
  }

  async inspector(options: StartOptions): Promise<Sandbox> {
    await this.shell.ready();
    return new Container(this.backend, { ...options, user: "root" }, this.image).create([
      ...[...networkFlags(false), "--pid", `container:${this.name}`],
      ...["--cap-add", INSPECTOR_CAPABILITY, "--entrypoint", ""],
    ]);
  }

  async keep(): Promise<Image> {
    try {
      return this.backend.image(await docker(["commit", this.name]));
    } finally {
      await this.close();
    }
  }

  close(): Promise<void> {
    this.closing ??= (async () => {
      await this.shell.close();
      // What fails here is tried again when the back end closes.
      await this.creating?.catch(() => {});
      await docker(["rm", "--force", "--volumes", this.name]).catch(() => {});
      if (this.ownsImage) await docker(["rmi", "--no-prune", this.image]).catch(() => {});
      this.backend.sandboxes.forget(this);
    })();
    return this.closing;
  }

  get hasNetwork(): boolean {
    return this.options.network && this.backend.allowsNetwork;
  }

  /** How to run as this user, out of this container's reach. Only root keeps a capability. */
  private async untraceable(user: string): Promise<{ user: string; flags: string[] }> {
    if (isRoot(user)) return { user, flags: ["--cap-add", FORK_CAPABILITY] };
    const [name = "", group] = user.split(":");
    const listing = `id -G ${quote(name)} 2>/dev/null || echo 0`;
    const groups = group ?? `${await runOrThrow(this, "Listing groups", listing, { apart: true })}`;
    const flags = (groups.match(/[\w.-]+/g) ?? []).map((each) => `--group-add=${each}`);
    return { user: `${name}:${FORK_GROUP}`, flags };
  }

  private launch(): Launched {
    const child = spawn("docker", ["start", "--attach", "--interactive", this.name], {
      detached: true,
    });
    const kill = async () => {
      await docker(["kill", this.name]).catch(() => {});
      await docker(["wait", this.name], ANSWER_SECONDS).catch(() => {});
      child.kill("SIGKILL");
    };
    return { child, exited: exitOf(child), kill };
  }
}

function setting(image: string, name: "User" | "WorkingDir"): Promise<string> {
  return docker(["image", "inspect", "--format", `{{.Config.${name}}}`, image]);
}

async function liveFolders(image: string, workdir: string | undefined): Promise<string[]> {
  const work = posix.resolve("/", await setting(image, "WorkingDir"), workdir ?? "");
  // With a colon, Docker would take the first part for a folder of the host.
  const canBeVolume = work !== "/" && !work.includes(":");
  return [...new Set([...LIVE_FOLDERS, ...(canBeVolume ? [work] : [])])];
}

function networkFlags(hasNetwork: boolean): string[] {
  return hasNetwork ? [] : ["--network", "none"];
}

/** Docker refuses a host name for a container that joins another's network. */
function hasAnothersNetwork(flags: readonly string[]): boolean {
  return flags.some((flag, i) => flags[i - 1] === "--network" && flag.startsWith("container:"));
}
