import type { PackageDefinition } from "@grpc/proto-loader";
import { withDocument } from "../../core/input/document.js";
import { stringifyJson } from "../../core/json.js";
import { summarizeWarnings } from "../../core/warnings.js";
import { lazy } from "../../util/lazy.js";
import { mapInTurns } from "../../util/turns.js";
import { loadProtos, VERSION } from "../../wire/definitions.js";
import type * as pb from "../../wire/generated/messages.js";
import { encodeDescription } from "../../wire/space.js";
import { checkWrappers, targetOf } from "../../wrappers/config/compile.js";
import { seesHeldOut } from "../access/roles.js";
import type { Context } from "../context.js";
import { unary } from "./calls.js";
import { LanesStream } from "./lanes-stream.js";
import { decodeRef, decodeWrapped, decodeWrappers } from "./requests.js";

/** Where else this server's environments can be reached. */
export interface OtherEndpoints {
  readonly openenvUrl?: string | undefined;
  readonly lanesSocket?: string | undefined;
}

export function environmentService(
  context: Context,
  endpoints: OtherEndpoints,
): pb.EnvironmentServiceHandlers {
  const { catalog, store, limits, heldOut, role } = context;
  return {
    ListEnvironments: unary(() => ({
      builtIn: catalog.builtIn,
      allowed: [...catalog.allowList.patterns],
      serverVersion: VERSION,
      oldestClient: OLDEST_CLIENT,
      knownFields: knownFields(),
      ...endpoints,
    })),
    DescribeEnvironment: unary(async ({ environment }) => ({
      description: encodeDescription(await catalog.describe(decodeRef(environment, limits))),
    })),
    ListTasks: unary(async ({ environment }) => {
      const target = await targetOf(catalog, decodeRef(environment, limits));
      const all = (target.description.tasks?.all ?? []).filter(
        ({ id }) => seesHeldOut(role) || !heldOut.has(target, { id, seed: 0n }),
      );
      const tasks = await mapInTurns(all, ({ id, attributes }) => ({
        id,
        attributesJson: stringifyJson(attributes),
      }));
      return { tasks, warning: summarizeWarnings(target.description) };
    }),
    CheckWrappers: unary(async (request) => {
      const data = request.environment
        ? (await decodeWrapped(context, request)).set.data
        : await withDocument(await decodeWrappers(request.wrappers, limits), (data) =>
            checkWrappers(data, (id) => context.catalog.checkId(id)),
          );
      return {
        hash: store.transaction(() => store.putWrapperSet(data)),
        json: stringifyJson(data),
      };
    }),
    GetWrappers: unary(({ hash }) => ({ json: stringifyJson(store.wrapperSet(hash)) })),
    Lanes: (call) => void new LanesStream(context, call),
  };
}

/** Raise it only with a change that older clients cannot live with. */
const OLDEST_CLIENT = "0.1.0";

/** With these, a client can tell whether this server would ignore a part of its request. */
const knownFields = lazy(() => fieldsOf(loadProtos("rigline/v1")));

function fieldsOf(protos: PackageDefinition): string[] {
  return Object.entries(protos).flatMap(([fullName, { type }]) => {
    const { field = [] } = (type ?? {}) as { field?: { number: number }[] };
    return field.map(({ number }) => `${fullName.split(".").at(-1)}.${number}`);
  });
}
