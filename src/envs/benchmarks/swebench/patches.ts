const ESCAPES: Readonly<Record<string, string>> = { n: "\n", t: "\t" };
const HEADER = /^diff --git ("(?:\\.|[^"\\])*"|a\/.*?) ("b\/.*"|b\/.*?)\r?$/gm;
const LOOKS_LIKE_A_TEST = /(^|\/)(tests\/|conftest\.py$|test_[^/]*\.py$|[^/]*_test\.py$)/;

/** The files that a git patch names, under their old names and their new ones. */
export function pathsIn(patch: string): string[] {
  const names = [...patch.matchAll(HEADER)].flatMap(([, old = "", fresh = ""]) => [old, fresh]);
  return [...new Set(names.map((name) => unquoted(name).slice(2)))];
}

/** A patch that git made with no renames, less its changes to these files. */
export function withoutFiles(patch: string, paths: readonly string[]): string {
  const isKept = (part: string) => !pathsIn(part).some((path) => paths.includes(path));
  return patch
    .split(/(?<=\n)(?=diff --git )/)
    .filter(isKept)
    .join("");
}

function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  const bytes = Buffer.from(name.slice(1, -1))
    .toString("latin1")
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
    );
  return Buffer.from(bytes, "latin1").toString();
}

/**
 * Tells the files whose changes are left out of an agent's patch. An evaluation script restores only
 * what the test patch touches, and a planted file of the same name can make even that fail.
 */
export function testFiles(patches: { gold: string; tests: string }, listed: readonly string[]) {
  const [gold, patched] = [new Set(pathsIn(patches.gold)), new Set(pathsIn(patches.tests))];
  const named = new Set(listed.map((test) => test.split("::", 1)[0]));
  const isInTheWay = (path: string) =>
    [...patched].some((file) => `${file}/`.startsWith(`${path}/`) || path.startsWith(`${file}/`));
  return (path: string): boolean =>
    isInTheWay(path) || (!gold.has(path) && (named.has(path) || LOOKS_LIKE_A_TEST.test(path)));
}
