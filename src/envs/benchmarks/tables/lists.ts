// Lists as pandas writes them in a CSV cell: Python's ['a', 'b'], or NumPy's ['a' 'b'] with no commas.

const ITEM =
  /\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([-+]?[\d.]+(?:e[-+]?\d+)?|True|False))\s*,?/gy;
const ESCAPE = /\\(?:x([\da-f]{2})|u([\da-f]{4})|U(000[\da-f]{5})|(.))/g;
const CONTROLS: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };

/** The items of a list of strings or numbers, or undefined if the text is not one. */
export function pythonList(text: string): string[] | undefined {
  const inside = /^\[(.*)\]$/s.exec(text.trim())?.[1]?.trim();
  if (inside === undefined) return undefined;
  const items = [...inside.matchAll(ITEM)];
  // NumPy puts "..." in place of the middle of a long array.
  if (items.map(([item]) => item).join("") !== inside || items.some((item) => item[3] === "..."))
    return undefined;
  return items.map(([, single, double, bare]) => bare ?? unescaped(single ?? double ?? ""));
}

/** The same for a list of strings only, since [1, 2] may well be an interval. */
export function quotedList(text: string): string[] | undefined {
  return /^\[\s*['"]/.test(text) ? pythonList(text) : undefined;
}

function unescaped(text: string): string {
  return text.replace(ESCAPE, (whole, byte, short, long, mark) => {
    if (mark === undefined) return String.fromCodePoint(Number.parseInt(byte ?? short ?? long, 16));
    return CONTROLS[mark] ?? (/['"\\]/.test(mark) ? mark : whole);
  });
}
