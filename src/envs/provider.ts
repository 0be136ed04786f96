import { normalize } from "node:path";
import type { z } from "zod";
import type { DeadlineOptions } from "../core/deadlines.js";
import type { Awaitable, Environment, EnvironmentRef } from "../core/environment.js";
import { parseWith, under } from "../core/input/located.js";
import { parseObject } from "../core/json.js";

/** Opens some lanes of the environments that one id, or one prefix of ids, stands for. */
export type Provider = (
  ref: EnvironmentRef,
  laneCount: number,
  renderMode: string | undefined,
) => Awaitable<Environment>;

export interface ServerFacts extends DeadlineOptions {
  /** The server's data folder, which no sandbox may see. */
  readonly data?: string | undefined;
}

export function parseKwargs<Schema extends z.ZodType>(schema: Schema, ref: EnvironmentRef) {
  const kwargs = parseObject(ref.kwargs ?? "", "env_kwargs");
  return under(["env_kwargs"], () => parseWith(schema, kwargs));
}

/** The path after an id's prefix, as the allow-list reads it: ".." is not followed through a link. */
export function pathIn({ id }: EnvironmentRef): string {
  const path = id.slice(id.indexOf(":") + 1);
  return path && normalize(path);
}
