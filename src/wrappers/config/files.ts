import { readFile, writeFile } from "node:fs/promises";
import { stringify } from "yaml";
import { messageOf, RiglineError } from "../../core/errors.js";
import { fileDocument, inlineDocument, withDocument } from "../../core/input/document.js";
import { contentHash, parseJson, stringifyJson } from "../../core/json.js";
import type { WrapperData } from "./builders.js";
import { checkWrappers } from "./compile.js";

/** The name that a server gives this set. */
export async function hashWrappers(wrappers: readonly WrapperData[]): Promise<string> {
  return contentHash(await canonical(wrappers));
}

/** Reads a YAML or JSON file, checks its form, and returns the canonical list. */
export async function loadWrappers(path: string): Promise<WrapperData[]> {
  const bytes = await readFile(path).catch(refuse("read"));
  const document = fileDocument(bytes, path, "invalid_wrappers");
  return (await withDocument(document, checkWrappers)) as WrapperData[];
}

/** Checks a set's form, and writes it as YAML if the name ends in .yaml or .yml, or else as JSON. */
export async function saveWrappers(wrappers: readonly WrapperData[], path: string): Promise<void> {
  const data = await canonical(wrappers);
  const text = /\.ya?ml$/i.test(path)
    ? stringify(data, { aliasDuplicateObjects: false, customTags: (tags) => [HUGE_FLOAT, ...tags] })
    : `[${data.map((wrapper) => `\n  ${stringifyJson(wrapper)}`).join(",")}\n]\n`;
  await writeFile(path, text).catch(refuse("write"));
}

/** Written out in digits, a float of 2^53 or more would be read back as an integer. */
const HUGE_FLOAT = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  test: /^$/,
  identify: (value: unknown) => Number.isInteger(value) && !Number.isSafeInteger(value),
  resolve: Number,
  stringify: ({ value }: { value: unknown }) => Number(value).toExponential(),
};

async function canonical(wrappers: readonly WrapperData[]): Promise<WrapperData[]> {
  // As a server receives it: with no unset options, and with small bigints as numbers.
  const document = inlineDocument(parseJson(stringifyJson(wrappers)), "wrappers");
  return (await withDocument(document, checkWrappers)) as WrapperData[];
}

function refuse(verb: string): (error: unknown) => never {
  return (error) => {
    throw new RiglineError(
      "invalid_wrappers",
      `Cannot ${verb} the wrapper file: ${messageOf(error)}`,
    );
  };
}
