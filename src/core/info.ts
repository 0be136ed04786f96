import { allocate, bytesOf, type Dtype, isFloat, itemSize, scalarAt } from "./dtypes.js";
import { mergeObjectTexts, stringifyJson } from "./json.js";
import { sizeOf } from "./spaces.js";

/** A typed JSON object, "" standing for {}, or a record that becomes one only if it is read. */
export type Info = string | InfoRecord;

export interface InfoRecord {
  readonly layout: InfoLayout;
  /** Shared with other rows, and never changed. */
  readonly bytes: Buffer;
  readonly offset: number;
}

/** As InfoTable has them, in environment.proto. */
export interface InfoLayout {
  readonly fieldsJson: string;
  /** Of one record, in bytes. */
  readonly size: number;
  /** One record as typed JSON. */
  text(bytes: Buffer, offset: number): string;
}

export interface InfoField {
  readonly key: string;
  readonly type: "plain" | "scalar" | "array";
  readonly dtype: Dtype;
  readonly shape: readonly number[];
}

export function infoText(info: Info): string {
  return typeof info === "string" ? info : info.layout.text(info.bytes, info.offset);
}

export function infoLayout(fieldsJson: string, fields: readonly InfoField[]): InfoLayout {
  let size = 0;
  const members = fields.map((field) => {
    const [start, name, write] = [size, `${JSON.stringify(field.key)}:`, writerOf(field)];
    size += sizeOf(field.shape) * itemSize(field.dtype);
    return (bytes: Buffer, offset: number) => name + write(bytes, offset + start);
  });
  const text = (bytes: Buffer, offset: number) =>
    `{${members.map((member) => member(bytes, offset)).join(",")}}`;
  return { fieldsJson, size, text };
}

function writerOf({ type, dtype, shape }: InfoField): InfoLayout["text"] {
  const size = sizeOf(shape) * itemSize(dtype);
  if (type === "array") {
    const head = `{"$array":{"dtype":"${dtype}","shape":[${shape}],"data":"`;
    return (bytes, offset) => `${head}${bytes.toString("base64", offset, offset + size)}"}}`;
  }
  const aligned = { dtype, data: allocate(dtype, 1) };
  const room = bytesOf(aligned.data);
  return (bytes, offset) => {
    for (let k = 0; k < size; k++) room[k] = bytes[offset + k] as number;
    const value = scalarAt(aligned, 0);
    let text = stringifyJson(dtype === "bool" ? value !== 0 : value);
    // Python would read a whole number as an int.
    if (isFloat(dtype) && Number.isSafeInteger(value) && !text.endsWith(".0")) text += ".0";
    return type === "plain" ? text : `{"$scalar":{"dtype":"${dtype}","value":${text}}}`;
  };
}

/** The keys of both. Where they share one, the value is that of the second. */
export function mergeInfos(first: Info, second: Info): string {
  return mergeObjectTexts(infoText(first), infoText(second));
}
