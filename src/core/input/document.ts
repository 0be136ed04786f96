import type { Document, Node, ScalarTag } from "yaml";
import { decodeText } from "../../util/decode-text.js";
import { lazyPackage } from "../../util/lazy.js";
import { lineAt } from "../../util/text.js";
import { narrow } from "../dtypes.js";
import { type ErrorCode, messageOf, RiglineError } from "../errors.js";
import { type Json, parseJson, stringifyJson } from "../json.js";
import { LocatedError, showPath } from "./located.js";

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

/** Where a value is in its file, and where its parts are. */
interface Place {
  readonly line: number;
  /** The value is a text whose own lines follow that one. */
  readonly isBlock?: true;
  readonly items?: readonly (Place | undefined)[];
  readonly members?: ReadonlyMap<string, Place>;
}

/** Reads a YAML or JSON file, as any editor may have saved it. */
export function fileDocument(bytes: Uint8Array, name: string, code: ErrorCode): UserDocument {
  return documentOfFile(parseFile(bytes, name, code));
}

export function documentOfFile({ name, data, root }: ReturnType<typeof parseFile>): UserDocument {
  return {
    data,
    explain: (error) =>
      error instanceof LocatedError
        ? new RiglineError(error.code, `${name}, line ${lineOf(root, error)}: ${error.message}`)
        : error,
  };
}

/** Returns plain data, so that a file can be parsed on another thread. */
export function parseFile(bytes: Uint8Array, name: string, code: ErrorCode) {
  const { LineCounter, parseDocument } = yaml();
  const lineCounter = new LineCounter();
  const text = textOf(bytes, name, code).replace(/\r\n?/g, "\n");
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
  const { contents } = document;
  const root = placeOf(contents, contents?.range[0] ?? 0, lineAt);
  return { name, data: toData(document, name, code), root };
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

/** Common leftovers of pasting. The parser's own error would describe only their side effects. */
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

function textOf(bytes: Uint8Array, name: string, code: ErrorCode): string {
  try {
    return decodeText(bytes);
  } catch {
    const text = decodeText(bytes, { fatal: false });
    const place = `${name}, line ${lineAt(text, text.indexOf("\ufffd"))}`;
    throw new RiglineError(code, `${place}: this is not UTF-8 text. Save it as UTF-8.`);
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

/** `offset` is where the node starts, or in a map where its key does. */
function placeOf(node: unknown, offset: number, lineAt: (offset: number) => number): Place {
  const { isMap, isNode, isScalar, isSeq } = yaml();
  const line = lineAt(offset);
  const inside = (part: unknown, marker: Node) =>
    placeOf(part, marker.range?.[0] ?? offset, lineAt);
  if (isSeq(node))
    return {
      line,
      items: node.items.map((item) => (isNode(item) ? inside(item, item) : undefined)),
    };
  if (isMap(node)) {
    const members = node.items.flatMap(({ key, value }) =>
      isScalar(key) ? [[String(key.value), inside(value, key)] as const] : [],
    );
    return { line, members: new Map(members) };
  }
  return isScalar(node) && node.type === "BLOCK_LITERAL" ? { line, isBlock: true } : { line };
}

/** The line of the deepest part of the error's path that the file has. */
function lineOf(root: Place, { path, lineWithin = 0 }: LocatedError): number {
  let place = root;
  for (const key of path) {
    const item = typeof key === "number" ? place.items?.[key] : undefined;
    const next = item ?? place.members?.get(String(key));
    if (!next) return place.line;
    place = next;
  }
  return place.line + (place.isBlock ? lineWithin : 0);
}
