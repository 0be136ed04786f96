import type { PackageDefinition } from "@grpc/proto-loader";
import { loadProtos, VERSION } from "../../wire/definitions.js";

/** Raise it only with a change that older clients cannot live with. */
const OLDEST_CLIENT = "0.1.0";

let knownFields: string[] | undefined;

/** What a client needs to tell whether this server would ignore a part of its request. */
export function versionFacts() {
  knownFields ??= fieldsOf(loadProtos("rigline/v1"));
  return { serverVersion: VERSION, oldestClient: OLDEST_CLIENT, knownFields };
}

function fieldsOf(protos: PackageDefinition): string[] {
  return Object.entries(protos).flatMap(([fullName, { type }]) => {
    const { field = [] } = (type ?? {}) as { field?: { number: number }[] };
    return field.map(({ number }) => `${fullName.split(".").at(-1)}.${number}`);
  });
}
