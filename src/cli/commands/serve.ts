import { existsSync } from "node:fs";
import { rm, rmdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { invalid, notAllowed } from "../../core/errors.js";
import { hostOf } from "../../server/access/address.js";
import { type AccessFlags, accessSettings } from "../../server/access/settings.js";
import { type AccessOptions, isLoopback } from "../../server/access/tokens.js";
import {
  type ConfigFlags,
  loadConfig,
  type ServerConfig,
  serverOptionsOf,
} from "../../server/config.js";
import {
  OPENENV_DEFAULTS,
  type OpenEnvFlags,
  openEnvSettings,
} from "../../server/openenv/settings.js";
import { optimiseEarly, preferSteadyMemory } from "../../server/ops/engine-flags.js";
import { log } from "../../server/ops/log.js";
import { startServer } from "../../server/server.js";
import { JOURNAL_FILE, STORE_FILE, watchCommand } from "../../store/data-folder.js";
import { VERSION } from "../../wire/definitions.js";
import { isolateStreams } from "../../wrappers/sandbox/threads.js";
import { addPythonOption, parseCount } from "../options/environment.js";
import { type JsonFlag, printResult } from "../output.js";

interface Flags extends OpenEnvFlags, AccessFlags, ConfigFlags, JsonFlag {
  readonly listen?: string;
  readonly workers?: number;
  readonly metrics?: string;
  readonly dashboard?: string;
  readonly follow?: string;
  readonly private?: boolean;
  readonly withParent?: boolean;
}

const DEFAULT_ADDRESS = "127.0.0.1:50051";
const DEFAULT_DRAIN_TIMEOUT = 10;
const PARENT_CHECK_MS = 500;

export function define(command: Command): void {
  const rootEnv = new Option("--openenv-env <id>", "serve this environment at OpenEnv's root URL");
  addPythonOption(command)
    .option(
      "--openenv [address]",
      `also serve the OpenEnv protocol, at HOST:PORT (default: ${OPENENV_DEFAULTS.listen})`,
    )
    .option("--openenv-curriculum <name>", "serve this curriculum at OpenEnv's root URL")
    .addOption(rootEnv.conflicts("openenvCurriculum"))
    .option(
      "--token-file <file>",
      "require a token; the file holds one token, or lines of ROLE TOKEN [NAME]",
    )
    .option(
      "--without-token",
      "give full access to anyone who can reach the address (default: only this OS user)",
    )
    .option("--tls-cert <file>", "serve TLS with this certificate, in PEM")
    .option("--tls-key <file>", "the private key of --tls-cert, in PEM")
    .option(
      "--tls-client-ca <file>",
      "require client certificates signed by this certificate authority",
    )
    .description("serve environments and curricula over gRPC")
    .option("--config <file>", "a server config in YAML or JSON; flags override it")
    .option(
      "--listen <address>",
      `the address to listen on, as HOST:PORT or unix:PATH (default: ${DEFAULT_ADDRESS})`,
    )
    .option(
      "--data <dir>",
      "the folder that stores curricula and traces (default: keep them in memory)",
    )
    .option(
      "--env <id-or-glob...>",
      "allow these environment ids or globs, besides the built-in ones",
    )
    .option(
      "--workers <count>",
      "Python workers for each stream (default: one for each core)",
      parseCount,
    )
    .option(
      "--dashboard <address>",
      "serve the dashboard at HOST:PORT; to only look, use rigline dashboard",
    )
    .option("--metrics <address>", "serve Prometheus metrics at HOST:PORT")
    .option(
      "--follow <address>",
      "run as a follower, which serves the curricula of the lead server at this address",
    )
    .addOption(new Option("--with-parent", "end when the parent process does").hideHelp())
    .addOption(new Option("--private", "serve the parent process alone").hideHelp())
    .action(serve);
}

async function serve(flags: Flags): Promise<void> {
  const config: ServerConfig = flags.config === undefined ? {} : await loadConfig(flags.config);
  const listen = flags.listen ?? config.listen ?? DEFAULT_ADDRESS;
  if (flags.private && !listen.startsWith("unix:")) {
    throw notAllowed("A private server runs its client's code, so it listens only on unix:PATH.");
  }
  const follow = flags.follow ?? config.follow;
  if (flags.private && follow !== undefined) {
    throw notAllowed(
      'A private server loads any environment, so it cannot follow a lead. Run "rigline serve --follow".',
    );
  }
  const stopped = whenStopped(flags.private === true || flags.withParent === true);
  const options = serverOptionsOf(config, flags);
  // A private server's config may be a shared server's too, and its socket is all its guard.
  const access = flags.private ? {} : accessSettings(flags, config);
  log.level = config.log_level ?? (flags.private ? "warn" : "info");
  const dashboardAddress = flags.dashboard ?? (flags.private ? undefined : config.dashboard);
  if (dashboardAddress !== undefined && options.data !== undefined && !flags.private)
    checkIsNotViewing(options.data);
  if (!flags.private) {
    isolateStreams();
    preferSteadyMemory();
  }
  process.on("uncaughtException", (error) => {
    log.fatal({ err: error }, "internal error");
    process.exit(1);
  });
  const server = await startServer({
    ...options,
    keepalive: config.keepalive,
    keepTraces: config.keep_traces,
    listen,
    openenv: openEnvSettings(flags, config),
    follow,
    ...access,
    metrics: flags.private ? undefined : (flags.metrics ?? config.metrics),
    dashboard: dashboardAddress,
    // A script that is run again has the same data folder, or at least the same working folder.
    dashboardName: resolve(options.data ?? "."),
    auditLog: log,
    allowed: flags.private ? ["*"] : options.allowed,
    acceptsCallables: flags.private,
    policies: config.policies,
    anyModel: flags.private,
    workers: flags.workers ?? config.workers,
  });
  optimiseEarly();
  const { address, metricsUrl: metrics, openEnvUrl: openenv, dashboardUrl: dashboard } = server;
  announce(flags, address, { metrics, openenv, dashboard });
  log.info({ version: VERSION, address, tls: access.tls !== undefined }, "started");
  warnOfExposure(listen, access);
  if (options.data === undefined && follow === undefined && !flags.private)
    log.warn("No --data folder is set, so curricula will be lost when this server stops.");
  await stopped;
  // A private server's one client has stopped it, or has gone. A second signal cuts the wait short.
  const seconds = config.drain_timeout ?? DEFAULT_DRAIN_TIMEOUT;
  if (!flags.private) await Promise.race([server.drain(seconds), whenStopped(false)]);
  await server.close();
  // The parent made the folder for sockets alone, its own among them, and may not be there to remove it.
  if (!flags.private) return;
  const debuggerSocket = process.env.RIGLINE_DEBUGGER_SOCKET;
  if (debuggerSocket) await rm(debuggerSocket, { force: true });
  await rmdir(dirname(listen.slice("unix:".length))).catch(() => {});
}

/** A server locks its folder and makes a store in it, which someone who only wants to look does not expect. */
function checkIsNotViewing(folder: string): void {
  if (existsSync(join(folder, STORE_FILE))) return;
  if (existsSync(join(folder, JOURNAL_FILE)))
    throw invalid(`${folder} is an experiment's folder. To watch it, run: ${watchCommand(folder)}`);
  log.warn(
    `${folder} has no store, so a new one is made. To look at a run, use "rigline dashboard".`,
  );
}

/** Scripts wait for the line that says "listening", so it comes last. */
function announce(flags: Flags, address: string, urls: Record<string, string | undefined>): void {
  const lines = Object.entries(urls).flatMap(([name, url]) => (url ? `${name} on ${url}` : []));
  printResult(flags, { address, ...urls }, [...lines, `listening on ${address}`].join("\n"));
}

function warnOfExposure(listen: string, { token, tls }: AccessOptions): void {
  if (isLoopback(hostOf(listen) ?? "localhost") || tls?.clientCa) return;
  if (token === undefined)
    log.warn(
      `Anyone who can reach ${listen} has full access to this server. Use --token-file to restrict it.`,
    );
  else if (!tls)
    log.warn(
      "Tokens cross the network in the clear. Use --tls-cert and --tls-key to encrypt them.",
    );
}

function whenStopped(withParent: boolean): Promise<void> {
  return new Promise((stop) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop());
    if (!withParent) return;
    process.stdin.on("end", stop).on("error", stop).resume();
    // The parent's forked children can hold our stdin open after it has gone.
    const parent = process.ppid;
    setInterval(() => process.ppid !== parent && stop(), PARENT_CHECK_MS).unref();
  });
}
