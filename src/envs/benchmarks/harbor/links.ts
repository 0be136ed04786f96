// A link to /tests/expected would pass for the answer, and one to the reward file would let a test's
// scratch output be the reward.
import { posix } from "node:path";
import { ENDS_IF_KILLED, type FileChange, runOrThrow, type Sandbox } from "../terminal/sandbox.js";

export const TESTS = "/tests";
export const LOGS = "/logs/verifier";

const HARMLESS = [
  "/dev/null",
  "/dev/zero",
  "/dev/shm",
  "/dev/stdout",
  "/dev/stderr",
  "/proc/mounts",
];

/** Those outside the system's folders that pass these tests of `find`. */
function forEachLink(tests: string, script: string): string {
  return `{
  find / \\( -path /proc -o -path /sys -o -path /dev -o -path /usr -o -path /bin -o -path /sbin \\
    -o -path /lib -o -path '/lib[x36]*[24]' -o -path /etc/alternatives \\) -prune \\
    -o -type l ${tests} -print0
  find /usr/local /usr/src -type l ${tests} -print0
} 2>/dev/null | while IFS= read -r -d '' link; do ${script}; done`;
}

const REMOVE = `remove() { rm -f -- "$1"; printf '%s\\0' "$1"; }`;

/** Both folders are empty, so no link to a plain file is one. */
const REMOVE_LINKS_TO_TESTS = forEachLink(
  "",
  `[ -f "$link" ] && continue
  case $(readlink -m -- "$link" 2>/dev/null)/ in ${TESTS}/* | ${LOGS}/*) remove "$link" ;; esac`,
);

/** Where these lead depends on who follows them: /dev/fd/3 may be the tests' expected output. */
const REMOVE_LINKS_TO_OPEN_FILES = forEachLink(
  "\\( -lname '*proc*' -o -lname '*dev*' \\)",
  `path=$(readlink -- "$link")
  case $path in
    ${HARMLESS.join(" | ")}) continue ;;
    [!/]*) path=\${link%/*}/$path ;;
  esac
  while [ -n "$path" ]; do
    if [ "$path" -ef /proc ] || [ "$path" -ef /dev ]; then remove "$link"; break; fi
    path=\${path%/*}
  done`,
);

/** Empties the tests' own folders, removes each link that leads to them, and gives its path. */
export async function removeLinksToTests(fork: Sandbox): Promise<string[]> {
  const emptying = `find ${TESTS} ${LOGS} -mindepth 1 -delete`;
  const script = ["exec 2>/dev/null", ENDS_IF_KILLED, emptying, REMOVE];
  script.push(REMOVE_LINKS_TO_OPEN_FILES, REMOVE_LINKS_TO_TESTS, ":");
  const removed = await runOrThrow(fork, "Removing links", script.join("\n"), { apart: true });
  return removed.toString().split("\0").filter(Boolean);
}

/** For a link that may be gone again, and so can be judged only by its text. */
export function ledToTests({ path, link }: FileChange): boolean {
  if (link === undefined || HARMLESS.includes(link)) return false;
  const target = `${posix.resolve(path, "..", link)}/`;
  return [TESTS, LOGS, "/proc", "/dev"].some((folder) => target.startsWith(`${folder}/`));
}
