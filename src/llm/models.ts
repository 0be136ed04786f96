import { join } from "node:path";
import { invalid } from "../core/errors.js";
import { getOrSet } from "../util/cache.js";
import { ReplyCache } from "./cache.js";
import { type EndpointOptions, resolveEndpoint } from "./endpoint.js";
import { Gate } from "./gate.js";
import type { LanguageModel, LanguageModels } from "./model.js";
import { RemoteModel } from "./remote-model.js";

export interface LanguageModelOptions extends EndpointOptions {
  /** The data folder. Without one, no reply is cached. */
  readonly data?: string | undefined;
  /** The user says that no model at a URL is trained, so their replies are cached too. */
  readonly cachesEveryModel?: boolean | undefined;
}

const DEFAULT_CONCURRENCY = 8;

/** A model at a URL that somebody gave. Its weights may change under the same name. */
class TrainableModel extends RemoteModel {}

export function mayBeTrained(model: LanguageModel): boolean {
  return model instanceof TrainableModel;
}

/** The models of one server. All calls to a model share its concurrency limit. */
export function openLanguageModels(options: LanguageModelOptions): LanguageModels {
  const { data } = options;
  const cache = data === undefined ? undefined : new ReplyCache(join(data, "model-cache"));
  const gates = new Map<string, Gate>();
  return {
    open(ref, meter) {
      const endpoint = resolveEndpoint(ref, options);
      const { model, prices, concurrency = DEFAULT_CONCURRENCY } = endpoint.settings;
      if (meter.caps.cost !== undefined && !prices) {
        throw invalid(
          `A cost cap needs the prices of ${model}. Give them under \`models\` in the config.`,
        );
      }
      const place = `${model} ${endpoint.url}`;
      const gate = getOrSet(gates, place, () => new Gate(concurrency));
      const isFixed = !endpoint.isCustom || options.cachesEveryModel || ref.cache;
      return isFixed
        ? new RemoteModel(endpoint, meter, gate, cache)
        : new TrainableModel(endpoint, meter, gate, undefined);
    },
  };
}
