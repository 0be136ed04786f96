// SWE-bench's lists of tests were made by its own parsers, so these must name each test exactly as
// those do, oddities included.

/** A status for each test. A later line about a test replaces an earlier one. */
export type Statuses = Map<string, string>;
export type LogParser = (log: string) => Statuses;

type Result = readonly [test: string, status: string];

const STATUS_FIRST = /^(FAILED|PASSED|SKIPPED|ERROR|XFAIL)/;
const STATUS_LAST = /(FAILED|PASSED|SKIPPED|ERROR|XFAIL)$/;

function wordsOf(line: string): string[] {
  return line.match(/\S+/g) ?? [];
}

function byLine(read: (line: string) => readonly Result[]): LogParser {
  return (log) => new Map(log.split("\n").flatMap(read));
}

/** Pytest's summary counts its skips, as in "SKIPPED [2] file.py:7: why". */
function resultOf([status = "", first, ...rest]: readonly string[], isWholeName = false): Result[] {
  if (first === undefined || (status === "SKIPPED" && /^\[\d+\]$/.test(first))) return [];
  return [[isWholeName ? [first, ...rest].join(" ") : first, status]];
}

function pytestLine(line: string): Result[] {
  if (!STATUS_FIRST.test(line)) return [];
  return resultOf(wordsOf(line.startsWith("FAILED") ? line.replaceAll(" - ", " ") : line));
}

/** A parameter that is a path stands as its last part. */
function withShortPath([test, status]: Result): Result {
  const [, name, option = ""] = /^(.*?)\[(.*)\]/.exec(test) ?? [];
  if (name === undefined) return [test, status];
  const isPath = /^\/(?!\/)[^*]*$/.test(option);
  return [`${name}[${isPath ? option.slice(option.lastIndexOf("/")) : option}]`, status];
}

function laterPytestLine(written: string): Result[] {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it removes
  const line = written.replace(/\[\d+m/g, "").replace(/[\x01-\x1f]/g, "");
  if (STATUS_FIRST.test(line))
    return resultOf(wordsOf(line.startsWith("FAILED") ? before(line, " - ") : line), true);
  const words = wordsOf(line);
  const status = words.pop() ?? "";
  return STATUS_LAST.test(line) && words.length > 0 ? [[words.join(" "), status]] : [];
}

function seabornLine(line: string): Result[] {
  const [first = "", second] = wordsOf(line);
  if (second === undefined) return [];
  if (line.startsWith("FAILED")) return [[second, "FAILED"]];
  if (line.includes(" PASSED ")) return second === "PASSED" ? [[first, "PASSED"]] : [];
  return line.startsWith("PASSED") ? [[second, "PASSED"]] : [];
}

const SYMPY_STATUSES = new Map([
  ["E", "ERROR"],
  ["F", "FAILED"],
  ["ok", "PASSED"],
]);

function sympy(log: string): Statuses {
  const lines = log.split("\n");
  const headings = lines.flatMap((line): Result[] => {
    // From the first space to the last one, if a "file.py:name" lies between.
    const test = line.slice(line.indexOf(" ") + 1, Math.max(0, line.lastIndexOf(" ")));
    return test.includes(".py:") ? [[test, "FAILED"]] : [];
  });
  const endings = lines.flatMap((line): Result[] => {
    const [, test = "", mark = ""] = /^(test_\S*)(?:\s.*)? (E|F|ok)$/.exec(line.trim()) ?? [];
    const status = SYMPY_STATUSES.get(mark);
    return status ? [[test, status]] : [];
  });
  return new Map([...headings, ...endings]);
}

const DJANGO_VERSION_TEST = "--version is equivalent to version";
const DJANGO_RUN_ON = "Applying sites.0002_alter_domain_unique...test_no_migrations";
/** Messages that come between a test's name and its "ok". */
const DJANGO_INTERRUPTIONS = [
  /^(.*?)\s\.\.\.\sTesting against Django installed in [\s\S]*? silenced\)\.\nok$/gm,
  /^(.*?)\s\.\.\.\sInternal Server Error: \/.*\/\nok$/gm,
  /^(.*?)\s\.\.\.\sSystem check identified no issues \(0 silenced\)\nok$/gm,
];

/** Also reads the verbose output of Python's own unittest. */
function django(log: string): Statuses {
  const statuses: Statuses = new Map();
  let latest: string | undefined;
  for (let line of log.split("\n").map((each) => each.trim())) {
    if (line.includes(DJANGO_VERSION_TEST)) statuses.set(DJANGO_VERSION_TEST, "PASSED");
    if (line.includes(" ... ")) latest = before(line, " ... ");
    const [ok] = / \.\.\. (ok| ?OK)$/.exec(line) ?? [];
    if (ok && line.startsWith(DJANGO_RUN_ON)) line = line.slice(line.indexOf("...") + 3);
    if (ok) statuses.set(line.slice(0, -ok.length), "PASSED");
    if (line.includes(" ... skipped")) statuses.set(before(line, " ... skipped"), "SKIPPED");
    for (const [word, status] of Object.entries({ FAIL: "FAILED", ERROR: "ERROR" })) {
      if (line.endsWith(` ... ${word}`)) statuses.set(before(line, ` ... ${word}`), status);
      if (line.startsWith(`${word}:`)) statuses.set(wordsOf(line)[1] ?? "", status);
    }
    if (line.startsWith("ok") && latest !== undefined) statuses.set(latest, "PASSED");
  }
  for (const pattern of DJANGO_INTERRUPTIONS)
    for (const [, test = ""] of log.matchAll(pattern)) statuses.set(test, "PASSED");
  return statuses;
}

export function before(text: string, separator: string): string {
  return text.split(separator, 1)[0] ?? "";
}

const FAMILIES: readonly (readonly [LogParser, string])[] = [
  [byLine(pytestLine), "pytest astroid flask marshmallow pvlib pyvista sqlfluff xarray"],
  [byLine((line) => pytestLine(line).map(withShortPath)), "pytest_options pydicom requests pylint"],
  [byLine(laterPytestLine), "pytest_v2 astropy scikit sphinx"],
  [
    byLine((line) =>
      pytestLine(line.replaceAll("MouseButton.LEFT", "1").replaceAll("MouseButton.RIGHT", "3")),
    ),
    "matplotlib",
  ],
  [byLine(seabornLine), "seaborn"],
  [sympy, "sympy"],
  [django, "django"],
];

/** SWE-bench's parsers for Python, by the names in an instance's `log_parser`. */
export const LOG_PARSERS: ReadonlyMap<string, LogParser> = new Map(
  FAMILIES.flatMap(([parser, names]) =>
    names.split(" ").map((name) => [`parse_log_${name}`, parser] as const),
  ),
);
