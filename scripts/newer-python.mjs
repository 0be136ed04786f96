import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { ROOT, run } from "./shell.mjs";

/** Finds or installs Python 3.12 or later, which some peers need. */
export function newerPython() {
  const check = ["-c", "import sys; sys.exit(sys.version_info < (3, 12))"];
  const prefix = join(ROOT, "build", "integration", "python3.12");
  const own = join(prefix, "bin", "python");
  const found = ["python3.13", "python3.12", "python3", own].find(
    (python) => spawnSync(python, check).status === 0,
  );
  if (found) return found;
  run("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "python=3.12"], {
    advice: "This suite needs Python 3.12 or later on the PATH, or micromamba to install it.",
  });
  return own;
}
