import { type Command, Option } from "commander";
import { Channel } from "../../cluster/channel.js";
import { invalid, RiglineError } from "../../core/errors.js";
import { readCurriculumFile } from "../../curriculum/import-file.js";
import { readPems, readTokens } from "../../server/access/settings.js";
import {
  type ConfigFlags,
  loadConfig,
  type ServerConfig,
  serverOptionsOf,
} from "../../server/config.js";
import { openContext } from "../../server/context.js";
import { readUserFile } from "../../store/files.js";
import { IN_USE } from "../../store/lock.js";
import type * as pb from "../../wire/generated/messages.js";
import { addPythonOption } from "../options/environment.js";
import { type JsonFlag, printResult, warn, withProgress } from "../output.js";

interface Flags extends ConfigFlags, JsonFlag {
  readonly name?: string;
  readonly server?: string;
  readonly tokenFile?: string;
  readonly tls?: boolean;
  readonly tlsCa?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
}

type Imported = { name: string; epoch: number; warning: string | undefined };

const FOR_A_FOLDER = ["data", "config", "env", "python"];

export function define(command: Command): void {
  const forAServer = (flags: string, text: string) =>
    new Option(flags, text).conflicts(FOR_A_FOLDER);
  command
    .description(
      "create a curriculum from an exported file, on a running server or in a data folder",
    )
    .argument("<file>", "a file written by `rigline export --format curriculum`")
    .option("--name <name>", "the new curriculum's name (default: the one in the file)")
    .addOption(
      forAServer("--server <address>", "import into the running server at HOST:PORT or unix:PATH"),
    )
    .addOption(forAServer("--token-file <file>", "a file with one token for the server"))
    .addOption(forAServer("--tls", "connect to the server over TLS"))
    .addOption(
      forAServer("--tls-ca <file>", "connect over TLS, and trust this certificate authority"),
    )
    .addOption(forAServer("--tls-cert <file>", "connect over TLS, with this client certificate"))
    .addOption(forAServer("--tls-key <file>", "the private key of --tls-cert"))
    .option("--data <dir>", "import into this data folder, which no server may be using")
    .option("--config <file>", "take the folder, allow-lists and limits from this server config")
    .option("--env <id-or-glob...>", "allow these environments, as `rigline serve --env` does");
  addPythonOption(command).action(run);
}

async function run(path: string, flags: Flags): Promise<void> {
  const file = readUserFile(path);
  const { warning, ...imported } = await (flags.server === undefined
    ? intoFolder(file, path, flags)
    : intoServer(flags.server, { file, fileName: path, name: flags.name ?? "" }, flags));
  if (warning) warn(warning);
  printResult(flags, imported, `Imported "${imported.name}", which is at epoch ${imported.epoch}.`);
}

async function intoFolder(file: Buffer, path: string, flags: Flags): Promise<Imported> {
  const config: ServerConfig = flags.config === undefined ? {} : await loadConfig(flags.config);
  const options = serverOptionsOf(config, flags);
  if (options.data === undefined) {
    throw invalid("No destination was given. Pass --server ADDRESS, or --data DIR.");
  }
  const context = await openContext(options).catch((error) => {
    const { code, message } = RiglineError.from(error);
    if (!message.includes(IN_USE)) throw error;
    throw new RiglineError(
      code,
      `${message.split(IN_USE)[0]}${IN_USE} Import through a server with --server ADDRESS.`,
    );
  });
  try {
    const request = await readCurriculumFile(file, path, context.limits);
    const { name, epoch, split } = await withProgress((show) =>
      context.curricula.open({
        ...request,
        name: flags.name ?? request.name,
        imported: {
          ...request.imported,
          onProgress: (done, total) => show({ name: "import", done, total, unit: "epoch" }),
        },
      }),
    );
    return { name, epoch: epoch.number, warning: split.warning };
  } finally {
    await context.close();
  }
}

async function intoServer(address: string, request: pb.ImportCurriculumRequest, flags: Flags) {
  const token = tokenIn(flags.tokenFile);
  const pems = readPems("--tls", { ca: flags.tlsCa, cert: flags.tlsCert, key: flags.tlsKey });
  const tls = flags.tls || pems.ca || pems.cert ? pems : undefined;
  const channel = new Channel(address, token, tls, "server");
  return channel
    .unary<Imported>("CurriculumService.ImportCurriculum", request)
    .finally(() => channel.close("the import is over"));
}

function tokenIn(path: string | undefined): string | undefined {
  const tokens = path === undefined ? undefined : readTokens(path);
  if (!Array.isArray(tokens)) return tokens;
  if (tokens.length === 1) return tokens[0]?.token;
  throw invalid(`${path} holds several tokens. Give a file with one.`);
}
