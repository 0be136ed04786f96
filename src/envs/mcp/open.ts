import { z } from "zod";
import { DEFAULT_START_TIMEOUT, DEFAULT_STEP_TIMEOUT, within } from "../../core/deadlines.js";
import { invalid, messageOf, RiglineError } from "../../core/errors.js";
import { withDocument } from "../../core/input/document.js";
import { type DataPath, invalidAt } from "../../core/input/located.js";
import { show } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { readDocument } from "../../store/files.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { suggest } from "../../util/text.js";
import { fileDigest } from "../fingerprint/files.js";
import { MAX_UNDECLARED_PROCESSES } from "../processes/process-pool.js";
import { type VariableOptions, variablesWithoutKeys } from "../processes/variables.js";
import { type Provider, parseKwargs, pathIn, type ServerFacts } from "../provider.js";
import { lift } from "../single/lift.js";
import { McpEnvironment, type McpSetup, submitTool } from "./environment.js";
import { McpSession } from "./session.js";
import { parseTaskFile, type TaskFile } from "./task-file.js";
import { commandVerifier, toolVerifier } from "./verifier.js";

/** All settings are in the file that the operator allowed, so no client can change what is run. */
const NO_KWARGS = z.strictObject({});

/** `mcp:FILE`. The tools are listed once for each content of the file and of those that it names. */
export function mcpProvider(options: ServerFacts & VariableOptions): Provider {
  const listings = lruCache<Promise<Tool[]>>(64);
  return async (ref, laneCount, renderMode) => {
    parseKwargs(NO_KWARGS, ref);
    if (laneCount > MAX_UNDECLARED_PROCESSES) {
      const problem = `${ref.id} cannot have more than ${MAX_UNDECLARED_PROCESSES} lanes`;
      throw invalid(`${problem}, since each runs its own server.`);
    }
    const [path, variables] = [pathIn(ref), variablesWithoutKeys(options)];
    return withDocument(readDocument(path, "unknown_environment"), async (data) => {
      const file = parseTaskFile(data, path);
      const digests = await digestsOf(file);
      const offered = await loadOnce(listings, JSON.stringify([file.server, digests]), () =>
        listTools(ref.id, file, variables, options.startTimeout),
      );
      checkNames(file, offered);
      const hidden = new Set([file.verifier.tool, ...file.hidden_tools]);
      const judge = offered.find(({ name }) => name === file.verifier.tool);
      const seconds = ref.stepTimeout ?? options.stepTimeout ?? DEFAULT_STEP_TIMEOUT;
      const setup: McpSetup = {
        file,
        variables,
        tools: [...offered.filter(({ name }) => !hidden.has(name)), submitTool(file.submit_tool)],
        tasks: file.tasks.map(({ id, attributes }) => ({ id, attributes })),
        tasksById: new Map(file.tasks.map((task) => [task.id, task])),
        verifier: judge ? toolVerifier(judge) : commandVerifier(file, variables, seconds),
      };
      const build = () => new McpEnvironment(setup);
      const source = { name: ref.id, build, stepTimeout: ref.stepTimeout, deadlines: options };
      const lifted = await lift(source, laneCount, renderMode);
      return Object.assign(lifted, { fingerprint: async () => digests });
    });
  };
}

async function digestsOf({ named }: TaskFile): Promise<CodeFingerprint> {
  const parts: Record<string, string> = {};
  for (const [word, path] of named) {
    const digest = await fileDigest(path);
    if (digest) parts[`the file ${word}`] = digest;
  }
  return parts;
}

async function listTools(
  id: string,
  { server, tasks }: TaskFile,
  variables: NodeJS.ProcessEnv,
  seconds = DEFAULT_START_TIMEOUT,
): Promise<Tool[]> {
  const own = { RIGLINE_TASK: tasks[0]?.id, RIGLINE_SEED: "0" };
  const session = new McpSession(server, { ...variables, ...own });
  try {
    const listing = session.connect().then(() => session.listTools());
    const tools = await within(1000 * seconds, listing);
    if (tools) return tools;
    throw new Error(`The MCP server did not answer within ${seconds} s (start_timeout).`);
  } catch (error) {
    throw new RiglineError("unavailable", `Cannot load ${id}: ${messageOf(error)}`);
  } finally {
    await session.close();
  }
}

/** A misspelt name could leave a tool in the agent's reach. */
function checkNames(file: TaskFile, offered: readonly Tool[]): void {
  const names = offered.map(({ name }) => name);
  const check = (path: DataPath, name: string) => {
    if (!names.includes(name))
      throw invalidAt(path, `the server has no tool ${show(name)}.${suggest(name, names)}`);
  };
  const { verifier, hidden_tools: hidden, submit_tool: submit } = file;
  if (verifier.tool) check(["verifier", "tool"], verifier.tool);
  for (const [index, name] of hidden.entries()) check(["hidden_tools", index], name);
  for (const [index, { setup }] of file.tasks.entries())
    for (const [step, { name }] of setup.entries()) check(["tasks", index, "setup", step], name);
  if (names.includes(submit)) {
    const fix = "Give the one that ends an episode another name with submit_tool.";
    throw invalidAt([], `the server has its own tool ${show(submit)}. ${fix}`);
  }
}
