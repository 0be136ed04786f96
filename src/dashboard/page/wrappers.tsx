import type { PlainValue } from "../../reporting/views/api.js";
import { counted } from "../../util/text.js";
import { Clipped } from "./parts.js";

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
  if (contract)
    return typeof contract.use === "string" ? `Contract ${contract.use}` : "Contract with code";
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

/** A wrapper set in a few words, which open to the whole of it. */
export function Wrappers({ wrappers }: { wrappers: readonly PlainValue[] }) {
  if (wrappers.length === 0) return <span class="hint">No wrappers</span>;
  return (
    <details class="wrappers">
      <summary>{wrappers.map(summaryOf).join(" + ")}</summary>
      <pre>
        <Clipped text={linesOf(wrappers).join("\n")} length={2000} />
      </pre>
    </details>
  );
}
