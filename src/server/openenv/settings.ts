import { z } from "zod";

const MAX_TIMEOUT_SECONDS = 7 * 24 * 3600;

/** The config's `openenv` key. An address alone stands for `{listen: ADDRESS}`. */
export const openEnvSchema = z.preprocess(
  (value) => (typeof value === "string" ? { listen: value } : value),
  z
    .strictObject({
      listen: z.string().optional(),
      /** What the root URL serves. */
      curriculum: z.string().min(1).optional(),
      env: z.string().min(1).optional(),
      max_sessions: z.int().min(1).optional(),
      /** Seconds after which a client that answers no ping is dropped. */
      timeout: z.number().positive().max(MAX_TIMEOUT_SECONDS).optional(),
    })
    .refine(({ curriculum, env }) => curriculum === undefined || env === undefined, {
      error: "Name a curriculum or an env, not both.",
    }),
);

export type OpenEnvSettings = z.output<typeof openEnvSchema>;

export const OPENENV_DEFAULTS = {
  listen: "127.0.0.1:8000",
  max_sessions: 1024,
  // A client whose event loop is blocked by a long generation answers no ping meanwhile.
  timeout: 900,
};

export interface OpenEnvFlags {
  readonly openenv?: string | true;
  readonly openenvCurriculum?: string;
  readonly openenvEnv?: string;
  readonly private?: boolean;
}

/** Undefined when nothing asks for the endpoint. */
export function openEnvSettings(
  flags: OpenEnvFlags,
  config: { readonly openenv?: OpenEnvSettings | undefined },
): OpenEnvSettings | undefined {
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
