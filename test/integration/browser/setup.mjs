// Finds Chromium, or else installs it: Debian's as root, and Playwright's own otherwise.
import { spawnSync } from "node:child_process";
import { run } from "../../../scripts/shell.mjs";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const advice = "These tests need Chromium. Put it on the PATH, or name it in RIGLINE_CHROMIUM.";

/** @param {string} program */
const exists = (program) => spawnSync(program, ["--version"]).status === 0;

/** @param {{python: string}} suite */
export default function setUp({ python }) {
  if (process.env.RIGLINE_CHROMIUM || NAMES.some(exists)) return {};
  console.error("Installing Chromium...");
  if (process.getuid?.() === 0 && exists("apt-get")) {
    run("apt-get", ["update", "-qq"], { advice });
    run("apt-get", ["install", "-y", "-qq", "--no-install-recommends", "chromium"], { advice });
  } else {
    run(python, ["-m", "playwright", "install", "chromium"], { advice });
  }
  return {};
}
