import type { PlainValue } from "../../reporting/views/api.js";
import { counted, shorten } from "../../util/text.js";
import { Clipped } from "./parts.js";

const MAX_OPTIONS_LENGTH = 40;
const MAX_DIFFERENT_LINES = 3;

type Fields = { readonly [key: string]: PlainValue | undefined };

/** A rejected candidate's wrappers are what a model wrote, so they may have any shape. */
function fieldsOf(value: PlainValue | undefined): Fields | undefined {
  return typeof value === "object" && value !== null && !Array.isArray(value)
    ? (value as Fields)
    : undefined;
}

function summaryOf(wrapper: PlainValue): string {
  const [stage, contract, chain, parameters] = ["stage", "contract", "chain", "parameters"].map(
    (kind) => fieldsOf(fieldsOf(wrapper)?.[kind]),
  );
  if (parameters) return `Parameters ${Object.values(parameters).join(" ")}`;
  if (Array.isArray(stage?.actions)) return `Stage of ${counted(stage.actions.length, "action")}`;
  if (contract) {
    const { use, ...options } = contract;
    if (typeof use !== "string") return "Contract with code";
    const given = Object.entries(options).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
    return given.length > 0 ? `${use}(${shorten(given.join(", "), MAX_OPTIONS_LENGTH)})` : use;
  }
  if (Array.isArray(chain?.then)) return `Chain of ${chain.then.length + 1} legs`;
  return "Not a wrapper";
}

/** YAML's layout, with code on its own lines and each list of plain values on one. */
function linesOf(value: PlainValue): string[] {
  const nested = (lines: string[]) => lines.map((line) => `  ${line}`);
  if (typeof value === "string" && value.includes("\n")) return value.trimEnd().split("\n");
  if (Array.isArray(value) && value.some(fieldsOf)) {
    return value.flatMap((item) =>
      linesOf(item).map((line, index) => `${index === 0 ? "-" : " "} ${line}`),
    );
  }
  const entries = Object.entries(fieldsOf(value) ?? {});
  if (entries.length === 0) return [JSON.stringify(value)];
  return entries.flatMap(([key, inner = null]) => {
    const lines = linesOf(inner);
    if (typeof inner === "string" && inner.includes("\n")) return [`${key}: |`, ...nested(lines)];
    const isFlat = lines[0] === JSON.stringify(inner);
    return isFlat ? [`${key}: ${lines[0]}`] : [`${key}:`, ...nested(lines)];
  });
}

type WrapperList = readonly PlainValue[];

const summaryOfAll = (wrappers: WrapperList) => wrappers.map(summaryOf).join(" + ");

/** The lines that the other set lacks, each from just before the place where the two part. */
function differencesOf(wrappers: WrapperList, other: WrapperList): string[] {
  const others = linesOf(other);
  return linesOf(wrappers).flatMap((line, place) => {
    if (others.includes(line)) return [];
    const same = line.split("").findIndex((letter, index) => letter !== others[place]?.[index]);
    const from = same > MAX_OPTIONS_LENGTH ? same - MAX_OPTIONS_LENGTH / 2 : 0;
    return shorten(`${from > 0 ? "..." : ""}${line.slice(from).trim()}`, 2 * MAX_OPTIONS_LENGTH);
  });
}

interface Props {
  readonly wrappers: WrapperList;
  /** A set that is shown beside it. If the few words are the same, the lines that differ are added. */
  readonly against?: WrapperList | undefined;
}

/** A wrapper set in a few words, which open to the whole of it. */
export function Wrappers({ wrappers, against }: Props) {
  if (wrappers.length === 0) return <span class="hint">No wrappers</span>;
  const summary = summaryOfAll(wrappers);
  const looksSame = against && summaryOfAll(against) === summary;
  const differences = looksSame ? differencesOf(wrappers, against) : [];
  return (
    <>
      <details class="wrappers">
        <summary>{summary}</summary>
        <pre>
          <Clipped text={linesOf(wrappers).join("\n")} length={2000} />
        </pre>
      </details>
      {differences.slice(0, MAX_DIFFERENT_LINES).map((line) => (
        <div>
          <code class="rewritten">{line}</code>
        </div>
      ))}
    </>
  );
}
