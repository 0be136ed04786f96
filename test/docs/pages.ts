import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";

const ROOT = join(import.meta.dirname, "../..");

export const read = (path) => readFileSync(join(ROOT, path), "utf8");
export const exists = (path) => existsSync(join(ROOT, path));

export const MANUAL = readdirSync(join(ROOT, "docs"), { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);
export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  "SECURITY.md",
  "CHANGELOG.md",
  "clients/README.md",
  "clients/conformance/README.md",
  ...MANUAL,
];

const withoutBlocks = (text) => text.replace(/^( *)```.*?^\1```/gms, "");

/** The links in some of a page's text that stay in the repository, as [path, anchor]. */
export function linksIn(page, text = read(page)) {
  return [...withoutBlocks(text).matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)/g)].map(
    ([, path, anchor]) => [path ? normalize(join(dirname(page), path)) : page, anchor],
  );
}

/** The text under each heading, by the anchor that GitHub gives it. */
export function sectionsOf(page) {
  const [, ...parts] = withoutBlocks(read(page)).split(/^#+ (.*)/m);
  const sections = new Map();
  for (let index = 0; index < parts.length; index += 2) {
    const anchor = parts[index]
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
    if (!sections.has(anchor)) sections.set(anchor, parts[index + 1]);
  }
  return sections;
}

/** The rows of the tables in a text whose first cell is code, as lists of cells. */
export function rowsIn(text) {
  const rows = text.match(/^\| [*[]*`.*/gm) ?? [];
  return rows.map((row) =>
    row
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

/** The words that a text sets as code. */
export const namesIn = (text) =>
  text
    .match(/`[^`\n]+`/g)
    ?.join()
    .match(/\w+/g) ?? [];
