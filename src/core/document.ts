import type { Document, ScalarTag } from "yaml";
import { narrow } from "./dtypes.js";
import { type ErrorCode, messageOf, RiglineError } from "./errors.js";
import { type Json, parseJson, stringifyJson } from "./json.js";
import { lazyPackage } from "./lazy.js";
import { LocatedError, type Path, showPath } from "./located.js";
import { lineAt } from "./text.js";

const yaml = lazyPackage<typeof import("yaml")>("yaml");

/** Data that a user wrote, which knows where its parts came from. */
export interface UserDocument {
  readonly data: Json;
  /** Adds the file and line to an error about a place in `data`. */
  explain(error: unknown): unknown;
}

/** Data from a program. `name` stands before the places in its errors. */
export function inlineDocument(data: Json, name: string): UserDocument {
  return {
    data,
    explain: (error) =>
      error instanceof LocatedError
        ? new RiglineError(error.code, `${showPath([name, ...error.path])}: ${error.problem}`)
        : error,
  };
}

/** What Python's json module writes for the floats that JSON lacks. */
const PYTHON_FLOAT: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  test: /^(-?Infinity|NaN)$/,
  resolve: Number,
};

/** Reads a YAML or JSON file, as any editor may have saved it. */
export function fileDocument(bytes: Uint8Array, name: string, code: ErrorCode): UserDocument {
  const { LineCounter, parseDocument } = yaml();
  const lineCounter = new LineCounter();
  const text = decode(bytes, name, code).replace(/\r\n?/g, "\n");
  const document = parseDocument(text, {
    intAsBigInt: true,
    merge: true,
    customTags: /\.json$/i.test(name) ? [PYTHON_FLOAT] : [],
    lineCounter,
    // Its warnings would put a client's text in the server's log.
    logLevel: "error",
    prettyErrors: false,
  });
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const line = lineAt(problem.pos[0]);
    const why =
      problem.code === "MULTIPLE_DOCS"
        ? 'a second document starts here; remove the "---"'
        : problem.message;
    throw new RiglineError(code, `${name}, line ${line}: ${why}.${likelyCause(text, line)}`);
  }
  return {
    data: toData(document, name, code),
    explain(error) {
      if (!(error instanceof LocatedError)) return error;
      const { offset, isBlock } = locate(document, error.path);
      const line = lineAt(offset) + (isBlock ? (error.lineWithin ?? 0) : 0);
      return new RiglineError(error.code, `${name}, line ${line}: ${error.message}`);
    },
  };
}

/** Runs `work` on the document's data, and explains its errors. */
export async function withDocument<T>(
  document: UserDocument,
  work: (data: Json) => Promise<T> | T,
): Promise<T> {
  try {
    return await work(document.data);
  } catch (error) {
    throw document.explain(error);
  }
}

/** What pasting leaves in a file. The parser reports only the confusion that follows. */
const LEFTOVERS: readonly (readonly [RegExp, string])[] = [
  [/^\s*```/, "is a Markdown fence. Remove it"],
  [/^\s*\/[/*]/, 'starts with a comment, and only "#" comments are read. Remove it'],
  [
    /[\u00a0\u2000-\u200b\u202f\u3000]/,
    "holds a no-break or other special space. Type a plain one",
  ],
  [/[“”‘’]/, "holds curly quotes. Type straight ones"],
  [/^ *\t/, "is indented with a tab. In YAML, indent with spaces"],
];

function likelyCause(text: string, line: number): string {
  const lines = text.split("\n");
  for (const near of [line, line - 1, line + 1]) {
    const found = LEFTOVERS.find(([pattern]) => pattern.test(lines[near - 1] ?? ""));
    if (found) return ` Line ${near} ${found[1]}.`;
  }
  return "";
}

/** From the byte-order mark, or else from the zeros that UTF-16 puts beside ASCII. */
export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}

function decode(bytes: Uint8Array, name: string, code: ErrorCode): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes);
    const line = lineAt(lossy, lossy.indexOf("\ufffd"));
    throw new RiglineError(
      code,
      `${name}, line ${line}: this is not UTF-8 text. Save it as UTF-8.`,
    );
  }
}

function toData(document: Document, name: string, code: ErrorCode): Json {
  try {
    const data = document.toJS({
      reviver: (_, value) => (typeof value === "bigint" ? narrow(value) : value),
    });
    // JSON that a program wrote holds tagged numbers, which the round trip reads.
    const text = JSON.stringify(data ?? null, (_, value) =>
      typeof value === "bigint" || typeof value === "number"
        ? JSON.parse(stringifyJson(value))
        : value,
    );
    return parseJson(text);
  } catch (error) {
    throw new RiglineError(code, `${name}: ${messageOf(error)}`);
  }
}

/** The deepest part of `path` that the file has. */
function locate(document: Document, path: Path): { offset: number; isBlock: boolean } {
  const { isMap, isNode, isScalar, isSeq } = yaml();
  let node: unknown = document.contents;
  let offset = isNode(node) ? (node.range?.[0] ?? 0) : 0;
  for (const key of path) {
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === String(key))
      : undefined;
    const next: unknown = isSeq(node) && typeof key === "number" ? node.items[key] : pair?.value;
    const marker = pair?.key ?? next;
    if (!isNode(marker)) return { offset, isBlock: false };
    offset = marker.range?.[0] ?? offset;
    node = next;
  }
  return { offset, isBlock: isScalar(node) && node.type === "BLOCK_LITERAL" };
}
