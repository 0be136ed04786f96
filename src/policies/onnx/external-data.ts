// An ONNX tensor may name a file that holds its data, which the runtime would then read. So the
// runtime is only ever given models whose data is all inside.

import { readFileSync, realpathSync } from "node:fs";
import { resolve, sep } from "node:path";
import protobuf from "protobufjs";
import { RiglineError } from "../../core/errors.js";
import { show } from "../../core/json.js";

const { Reader, Writer } = protobuf;

type Kind =
  "model" | "training" | "function" | "graph" | "node" | "attribute" | "sparse" | "tensor";

/** The fields of onnx.proto that lead to a tensor. */
const LEADS_TO: Record<Kind, Record<number, Kind>> = {
  model: { 7: "graph", 20: "training", 25: "function" },
  training: { 1: "graph", 2: "graph" },
  function: { 7: "node", 11: "attribute" },
  graph: { 1: "node", 5: "tensor", 15: "sparse" },
  node: { 5: "attribute" },
  attribute: { 5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse" },
  sparse: { 1: "tensor", 2: "tensor" },
  tensor: {},
};

const [RAW_DATA, EXTERNAL_DATA, DATA_LOCATION] = [9, 13, 14];
const DELIMITED = 2;
/** Protobuf's own limit. */
const MAX_DEPTH = 100;

interface Field {
  readonly number: number;
  /** With its tag. */
  readonly whole: Uint8Array;
  /** Only for a message, a string or bytes. */
  readonly body: Uint8Array | undefined;
}

/** The model with all its data inside. Files are read from `folder` alone, and without one from nowhere. */
export function withDataInside(model: Uint8Array, folder: string | undefined): Uint8Array {
  // The runtime would take this for its own format, and read it another way than we do.
  if (Buffer.from(model.subarray(4, 8)).toString() === "ORTM") {
    throw new Error("it is in the ORT format.");
  }
  const files = new Map<string, Buffer>();
  const read = (entries: Map<string, string>): Uint8Array => {
    const location = entries.get("location") ?? "";
    const file = files.get(location) ?? readWithin(folder, location);
    files.set(location, file);
    const offset = Number(entries.get("offset") ?? 0);
    return file.subarray(offset, offset + Number(entries.get("length") ?? file.length));
  };
  const rewrite = (message: Uint8Array, kind: Kind, depth: number): Uint8Array => {
    if (depth > MAX_DEPTH) throw new Error(`its graphs nest more than ${MAX_DEPTH} deep.`);
    const fields = fieldsOf(message);
    if (kind === "tensor") {
      const entries = fields.filter(({ number }) => number === EXTERNAL_DATA);
      if (entries.length === 0) return message;
      const kept = fields.filter(({ number }) => ![EXTERNAL_DATA, DATA_LOCATION].includes(number));
      const data = delimited(RAW_DATA, read(new Map(entries.map(entryOf))));
      return Buffer.concat([...kept.map(({ whole }) => whole), data]);
    }
    const parts = fields.map(({ number, whole, body }) => {
      const inner = LEADS_TO[kind][number];
      const rewritten = inner && body && rewrite(body, inner, depth + 1);
      return rewritten && rewritten !== body ? delimited(number, rewritten) : whole;
    });
    const isSame = parts.every((part, index) => part === fields[index]?.whole);
    return isSame ? message : Buffer.concat(parts);
  };
  return rewrite(model, "model", 0);
}

function readWithin(folder: string | undefined, location: string): Buffer {
  const keeps = `The model keeps its weights in another file, ${show(location)}`;
  if (folder === undefined) {
    const fix = "Save it as one file, as torch.onnx.export(..., external_data=False) does.";
    throw new RiglineError("invalid_policy", `${keeps}, which this server does not read. ${fix}`);
  }
  try {
    const path = realpathSync(resolve(folder, location));
    if (path.startsWith(realpathSync(folder) + sep)) return readFileSync(path);
  } catch {
    // A file that is missing and one that is out of bounds get the same answer.
  }
  throw new RiglineError(
    "invalid_policy",
    `${keeps}, which is not a file within ${resolve(folder)}.`,
  );
}

function fieldsOf(message: Uint8Array): Field[] {
  const reader = new Reader(message);
  const fields: Field[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    // ONNX has no groups, and parsers differ on where a malformed one ends.
    if ((tag & 7) === 3) throw new Error("it holds a protobuf group.");
    // A download that was cut short may be all zeros, each pair of which would become a field.
    if (tag >>> 3 === 0) throw new Error("it holds a protobuf field with the number 0.");
    const body = (tag & 7) === DELIMITED ? reader.bytes() : void reader.skipType(tag & 7);
    fields.push({ number: tag >>> 3, whole: message.subarray(start, reader.pos), body });
  }
  return fields;
}

function entryOf({ body = new Uint8Array() }: Field): [key: string, value: string] {
  const fields = fieldsOf(body);
  const text = (wanted: number) =>
    Buffer.from(fields.findLast(({ number }) => number === wanted)?.body ?? []).toString();
  return [text(1), text(2)];
}

function delimited(number: number, body: Uint8Array): Uint8Array {
  return Writer.create()
    .uint32((number << 3) | DELIMITED)
    .bytes(body)
    .finish();
}
