import { z } from "zod";
import { MAX_TIMEOUT } from "../core/deadlines.js";
import { invalid, notAllowed, type RiglineError, unavailable } from "../core/errors.js";
import { show } from "../core/json.js";
import { suggest } from "../util/text.js";
import type { ModelRef } from "./model.js";
import { MODEL_KEYS } from "./model-keys.js";
import { mergeOptions, modelOptionsSchema } from "./options.js";

const PROVIDERS = {
  google: {
    urlVariable: "GOOGLE_GEMINI_BASE_URL",
    home: "https://generativelanguage.googleapis.com",
    version: "/v1beta",
  },
  anthropic: {
    urlVariable: "ANTHROPIC_BASE_URL",
    home: "https://api.anthropic.com",
    version: "/v1",
  },
  openai: {
    urlVariable: "OPENAI_BASE_URL",
    home: "https://api.openai.com",
    version: "/v1",
  },
} as const;

const price = z.number().min(0);

const settingsSchema = z.strictObject({
  model: z.string(),
  url: z.string().optional(),
  api_key_env: z.string().min(1).optional(),
  prices: z
    .strictObject({ input: price, output: price, cached_input: price.optional() })
    .optional(),
  ...modelOptionsSchema.shape,
  api: z.enum(["chat", "responses"]).optional(),
  max_images: z.int().min(0).optional(),
  concurrency: z.int().min(1).optional(),
  timeout_seconds: z.number().positive().max(MAX_TIMEOUT).optional(),
  retries: z.int().min(0).max(10).optional(),
});

/** An entry of the config's `models`: a name, or a name with settings. */
export const modelEntrySchema = z.preprocess(
  (entry) => (typeof entry === "string" ? { model: entry } : entry),
  settingsSchema,
);

export type ModelSettings = z.output<typeof settingsSchema>;

type Provider = keyof typeof PROVIDERS;

/** OpenAI has two: its Responses API, and the chat completions that other servers offer too. */
export type Api = Exclude<Provider, "openai"> | "chat" | "responses";

/** Where one model is, and how to call it. */
export interface Endpoint {
  readonly provider: Provider;
  readonly api: Api;
  /** The name without its provider. */
  readonly id: string;
  readonly url: string;
  /** Somebody gave the URL, so it may not be the provider's own. */
  readonly isCustom: boolean;
  readonly key: string | undefined;
  /** Why the key that is set is not sent, if it is not. */
  readonly whyNoKey?: string | undefined;
  readonly settings: ModelSettings;
}

export interface EndpointOptions {
  /** The config's `models`. */
  readonly models?: readonly ModelSettings[] | undefined;
  /** The caller is the operator, and may name any model and URL. */
  readonly anyModel?: boolean | undefined;
  /** `process.env` by default. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
}

export function resolveEndpoint(
  ref: ModelRef,
  { models = [], anyModel = false, env = process.env }: EndpointOptions,
): Endpoint {
  const read = (variable: string) => env[variable]?.trim() || undefined;
  const defaultModel = read("RIGLINE_MODEL");
  const model = ref.model || defaultModel;
  if (!model)
    throw invalid('No model is named. Give one as "provider/name", or set RIGLINE_MODEL.');
  const { provider, id } = splitName(model);
  const listed = models.find((entry) => entry.model === model);
  if (ref.model && !listed && !anyModel) throw notListed(model, models);

  const { urlVariable, home, version } = PROVIDERS[provider];
  // The default URL belongs to the default model's provider, and must not get another's key.
  const sharesDefault = defaultModel?.startsWith(`${provider}/`) ?? true;
  const operators =
    listed?.url ?? (sharesDefault ? read("RIGLINE_MODEL_URL") : undefined) ?? read(urlVariable);
  const given = ref.url || operators;
  const url = baseUrl(given ?? home, version);
  if (ref.url && !anyModel && url !== baseUrl(operators ?? home, version)) {
    throw notAllowed(
      `This server calls ${model} only at the URL that its operator gave. Leave the URL out.`,
    );
  }

  const variables = listed?.api_key_env ? [listed.api_key_env] : MODEL_KEYS[provider];
  const variable = variables.find(read);
  const key = variable && read(variable);
  const needsKey = provider !== "openai" || given === undefined || listed?.api_key_env;
  if (!key && needsKey) {
    throw unavailable(
      `${model} needs a key. Set ${variables.join(" or ")} before the server starts.`,
    );
  }
  if (key && !/^[\x21-\x7e]+$/.test(key)) {
    throw invalid(
      `${variable} holds more than one word, or a character that is not ASCII. Set it to the key alone.`,
    );
  }
  const openAiApi = listed?.api ?? (url === home + version ? "responses" : "chat");
  const endpoint = {
    provider,
    api: provider === "openai" ? openAiApi : provider,
    id,
    url,
    isCustom: given !== undefined,
    settings: { model, ...listed, ...mergeOptions(listed ?? {}, ref, anyModel) },
  };
  const isOperators = listed?.api_key_env || (operators && url === baseUrl(operators, version));
  if (!key || isOperators || !isInTheClear(url)) return { ...endpoint, key };
  const whyNoKey =
    `${variable} was not sent, because it would cross the network unencrypted. Use https://, ` +
    `or set ${urlVariable} to this URL.`;
  return { ...endpoint, key: undefined, whyNoKey };
}

function isInTheClear(url: string): boolean {
  const { protocol, hostname } = new URL(url);
  return protocol === "http:" && !/^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(hostname);
}

function splitName(model: string): { provider: Provider; id: string } {
  const [, provider = "", id = ""] = /^([^/]+)\/(\S+)$/.exec(model) ?? [];
  if (Object.hasOwn(PROVIDERS, provider)) return { provider: provider as Provider, id };
  throw invalid(
    `${show(model)} is not a model. Write "provider/name", where the provider is google, ` +
      "anthropic or openai. For a server of your own, use openai with its URL.",
  );
}

function notListed(model: string, models: readonly ModelSettings[]): RiglineError {
  const names = models.map((entry) => entry.model);
  return notAllowed(
    `${show(model)} is not among the \`models\` in this server's config.${suggest(model, names)}`,
  );
}

/** A bare host gets the API's version. The text is never quoted, since it may hold a secret. */
function baseUrl(text: string, version: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw invalid(
      "A model's URL must start with http:// or https://, and hold no user, password or query, " +
        "as in http://localhost:8000/v1.",
    );
  }
  return url.origin + (url.pathname.replace(/\/+$/, "") || version);
}
