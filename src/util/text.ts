/// <reference lib="es2024.string" />

import { distance as editDistance } from "fastest-levenshtein";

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

export function shorten(text: string, length = 120): string {
  return text.length <= length ? text : `${text.slice(0, length - 3)}...`;
}

/** Cuts the middle out of a long text, since a traceback ends with its cause. */
export function abridged(text: string, length: number): string {
  if (text.length <= length) return text;
  return wellFormed(`${text.slice(0, length / 2)}\n...\n${text.slice(-length / 2)}`);
}

/** The text before a Python traceback, and the error that its last stack leads to. */
export function splitTraceback(text: string): { before: string; error?: string } {
  const start = text.indexOf("Traceback (most recent call last):");
  if (start < 0) return { before: text };
  const lines = text.slice(start).trimEnd().split("\n");
  const lastFrame = lines.findLastIndex((line) => line.startsWith('  File "'));
  const first = lines.findIndex((line, index) => index > lastFrame && /^\S/.test(line));
  return { before: text.slice(0, start), error: lines.slice(first).join("\n") };
}

/** Each absolute path in a message is reduced to its file's name. In quotes, its folders may have spaces. */
export function withoutFolders(text: string): string {
  return text
    .replace(/(["'])(?:[A-Z]:)?[/\\][^"'\n]*[/\\](?=[^"'\n]+\1)/g, "$1")
    .replace(/(?<![\w./:])(?:file:\/\/|[A-Z]:)?[/\\](?:[^\s/\\'"`]+[/\\])+/g, "");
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
