// Each function gives a file as the agent left it, less its changes to what the tests would load.
import { isDeepStrictEqual } from "node:util";
import { parse, stringify, type TomlTable } from "smol-toml";
import { tryOrUndefined } from "../../../../core/errors.js";

const PYTEST_SECTION = /^\s*\[\s*(pytest|tool:pytest|pytest11)\s*\]/;
const SETS_PATH = /^\s*(?:export\s+)?PATH=["']?([\w/.:${}~-]+)["']?\s*$/;
const RUNNER_KEYS = ["jest", "mocha", "ava"];
const INSTALL_SETTING =
  /^\s*([#;]|$|\/\/|[\w@:-]{0,80}(registry|peer-deps|proxy|cache|fund|audit|save|engine|ssl|prefix)[\w-]*\s*=)/;

/** For setup.cfg, tox.ini and a distribution's entry_points.txt. */
export function withImagePytestSections(text: string, imageText: string): string {
  const sectionsOf = (file: string) => file.split(/^(?=\[)/m);
  const pytestOf = (file: string) =>
    sectionsOf(file)
      .filter((section) => PYTEST_SECTION.test(section))
      .map((section) => `${section.trim()}\n`)
      .join("");
  if (pytestOf(text) === pytestOf(imageText)) return text;
  const others = sectionsOf(text).filter((section) => !PYTEST_SECTION.test(section));
  return `${others.join("")}\n${pytestOf(imageText)}`;
}

/** For pyproject.toml. A file that does not parse is the agent's to answer for. */
export function withImagePytestTable(text: string, imageText: string): string | undefined {
  const [own, image] = [tableIn(text), tableIn(imageText)];
  if (!own) return text.includes("pytest") ? undefined : text;
  const { pytest, ...tools } = (own.tool ?? {}) as TomlTable;
  const original = (image?.tool as TomlTable | undefined)?.pytest;
  if (isDeepStrictEqual(pytest, original)) return text;
  const tool = original === undefined ? tools : { ...tools, pytest: original };
  return Buffer.from(stringify({ ...own, tool })).toString("latin1");
}

/** For a shell's start-up file. Folders that were added to the PATH stay, at its end. */
export function withOnlyAddedPaths(text: string, imageText: string): string | undefined {
  const known = new Set(imageText.split("\n"));
  const added = text
    .split("\n")
    .flatMap((line) => (known.has(line) ? [] : (SETS_PATH.exec(line)?.[1] ?? [])))
    .map((folders) => `PATH=$PATH:${folders}; export PATH\n`);
  return added.length > 0 ? `${imageText}\n${added.join("")}` : undefined;
}

/** For package.json. `names` are those of the scripts that the tests run. */
export function withImageTestScripts(text: string, imageText: string, names: Iterable<string>) {
  const restored = (to: object, from: Record<string, unknown>, keys: Iterable<string>) => ({
    ...to,
    ...Object.fromEntries([...keys].map((key) => [key, from[key]])),
  });
  try {
    const [own, image] = [manifestIn(text), manifestIn(imageText || "{}")];
    const scripts = restored(own.scripts, image.scripts, names);
    const merged = JSON.stringify({ ...restored(own, image, RUNNER_KEYS), scripts });
    return merged === JSON.stringify(own) ? text : Buffer.from(merged).toString("latin1");
  } catch {
    return undefined;
  }
}

/** For .npmrc. Settings for installing packages stay. */
export function withOnlyInstallSettings(text: string, imageText: string): string {
  const known = new Set(imageText.split("\n"));
  const lines = text.split(/[\r\n]/);
  const kept = lines.filter((line) => known.has(line) || INSTALL_SETTING.test(line));
  return kept.length === lines.length ? text : kept.join("\n");
}

function manifestIn(text: string) {
  const manifest = JSON.parse(new TextDecoder().decode(Buffer.from(text, "latin1")));
  return { ...manifest, scripts: { ...manifest.scripts } };
}

function tableIn(text: string): TomlTable | undefined {
  const decoded = Buffer.from(text, "latin1").toString();
  return tryOrUndefined(() => parse(decoded, { integersAsBigInt: "asNeeded" }));
}
