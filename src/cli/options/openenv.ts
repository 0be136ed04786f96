import { type Command, Option } from "commander";
import type { Config } from "../../server/config.js";
import { OPENENV_DEFAULTS, type OpenEnvSettings } from "../../server/openenv/settings.js";

export interface OpenEnvFlags {
  readonly openenv?: string | true;
  readonly openenvCurriculum?: string;
  readonly openenvEnv?: string;
  readonly private?: boolean;
}

export function addOpenEnvOptions(command: Command): Command {
  const rootEnv = new Option("--openenv-env <id>", "the environment at OpenEnv's root URL");
  return command
    .option(
      "--openenv [address]",
      `also serve OpenEnv's clients, at HOST:PORT (default: ${OPENENV_DEFAULTS.listen})`,
    )
    .option("--openenv-curriculum <name>", "the curriculum at OpenEnv's root URL")
    .addOption(rootEnv.conflicts("openenvCurriculum"));
}

/** Undefined when nothing asks for the endpoint. */
export function openEnvSettings(flags: OpenEnvFlags, config: Config): OpenEnvSettings | undefined {
  const { openenv: address, openenvCurriculum: curriculum, openenvEnv: env } = flags;
  const namesRoot = curriculum !== undefined || env !== undefined;
  // A private server takes no address from a config, which may be a shared server's too.
  const isConfigured = config.openenv !== undefined && !flags.private;
  if (address === undefined && !namesRoot && !isConfigured) return undefined;
  return {
    ...config.openenv,
    ...(typeof address === "string" && { listen: address }),
    ...(namesRoot && { curriculum, env }),
  };
}
