/// <reference lib="es2024.string" />

/** ` Did you mean "x"?` for the closest name, or a list of all names when none is close. */
export function suggest(typed: string, names: readonly string[]): string {
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 2)) + 1;
  for (const name of names) {
    const distance = editDistance(typed.slice(0, 200).toLowerCase(), name.toLowerCase());
    if (distance < bestDistance) [best, bestDistance] = [name, distance];
  }
  if (best !== undefined) return ` Did you mean "${best}"?`;
  if (names.length === 0) return "";
  return ` Choose from: ${names.slice(0, 30).join(", ")}${names.length > 30 ? ", ..." : "."}`;
}

function editDistance(a: string, b: string): number {
  let previous = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const current = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = (previous[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      current.push(Math.min(swap, (previous[j] ?? 0) + 1, (current[j - 1] ?? 0) + 1));
    }
    previous = current;
  }
  return previous[b.length] ?? 0;
}

export function shorten(text: string, length = 120): string {
  return text.length <= length ? text : `${text.slice(0, length - 3)}...`;
}

/** Counted from 1. */
export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

/** "1 task", "2,000 tasks". */
export function counted(count: number, noun: string): string {
  // The first toLocaleString loads locale data, which takes 30 ms.
  const digits = Number.isSafeInteger(count)
    ? String(count).replace(/\B(?=(\d{3})+$)/g, ",")
    : count.toLocaleString("en-US");
  return `${digits} ${noun}${count === 1 ? "" : "s"}`;
}

export function percent(rate: number): string {
  return `${Number((rate * 100).toFixed(1))}%`;
}

/** Replaces half an emoji, as `slice` can leave, with U+FFFD. UTF-8 cannot carry it. */
export function wellFormed(text: string): string {
  return text.toWellFormed();
}

/** A word of a command that we suggest, safe to paste into a shell. */
export function shellQuoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
