import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { invalid } from "../../core/errors.js";
import { show } from "../../core/json.js";

const ROOTS: Readonly<Record<string, string>> = {
  repo: "SEAGYM_REPO_ROOT",
  data: "SEAGYM_DATA_ROOT",
  results: "SEAGYM_RESULTS_ROOT",
};

/** A path as SEAGym writes them: it may hold $VARIABLES, and start with repo://, data:// or results://. */
export function resolvePath(path: string, folder: string): string {
  const variable = (name: string) => {
    const found = process.env[name];
    if (found) return found;
    throw invalid(`Set ${name}, which the path ${show(path)} needs.`);
  };
  const expanded = path.replace(/\$\{(\w+)\}|\$([A-Za-z_]\w*)/g, (_, braced, bare) =>
    variable(braced ?? bare),
  );
  const [, scheme = "", rest = ""] = /^(repo|data|results):\/\/+(.*)$/s.exec(expanded) ?? [];
  const name = ROOTS[scheme];
  if (!name) return resolve(folder, expanded);
  const checkout = scheme === "repo" && !process.env[name] ? checkoutAround(folder) : undefined;
  return resolve(checkout ?? variable(name), rest);
}

function checkoutAround(folder: string): string | undefined {
  if (["pyproject.toml", ".git"].some((name) => existsSync(join(folder, name)))) return folder;
  return dirname(folder) === folder ? undefined : checkoutAround(dirname(folder));
}
