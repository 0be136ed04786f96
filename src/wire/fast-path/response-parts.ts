import type { MessageTypeDefinition } from "@grpc/proto-loader";
import { sum } from "../../util/arrays.js";
import { loadProtos } from "../definitions.js";
import type { LanesResponse } from "../generated/rigline/v1/LanesResponse.js";

/** A smaller buffer is cheaper to copy into the message than to write separately. */
const LARGE_BYTES = 1 << 16;
/** Field numbers, of LanesResponse, Steps, Batch and Column. */
const [STEPS, OBSERVATIONS, COLUMNS, DATA] = [4, 1, 1, 3];

/**
 * Encodes a response without copying its large observations: written in order, the pieces are its
 * protobuf. Returns undefined for a response that has none.
 */
export function responseParts({ id, steps, lease }: LanesResponse): Uint8Array[] | undefined {
  const columns = steps?.observations?.columns;
  if (!columns?.some(({ data }) => data && data.length >= LARGE_BYTES)) return undefined;
  const batch = columns.flatMap(({ data, ...rest }) =>
    delimited(COLUMNS, [
      serialize("Column", rest),
      ...(data ? delimited(DATA, [data as Uint8Array]) : []),
    ]),
  );
  const rest = serialize("Steps", { ...steps, observations: undefined });
  return [
    serialize("LanesResponse", { id, lease }),
    ...delimited(STEPS, [...delimited(OBSERVATIONS, batch), rest]),
  ];
}

export function lengthOf(parts: readonly Uint8Array[]): number {
  return sum(parts.map((part) => part.length));
}

function serialize(name: string, message: object): Uint8Array {
  const type = loadProtos("rigline/v1")[`rigline.v1.${name}`];
  return (type as MessageTypeDefinition<object, object>).serialize(message);
}

function delimited(field: number, parts: readonly Uint8Array[]): Uint8Array[] {
  const head = [(field << 3) | 2];
  let left = lengthOf(parts);
  for (; left > 127; left = Math.floor(left / 128)) head.push((left % 128) | 128);
  return [Buffer.from([...head, left]), ...parts];
}
