// For the suites that need a browser.
import { spawnSync } from "node:child_process";
import { run } from "../../scripts/shell.mjs";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const advice = "These tests need Chromium. Put it on the PATH, or name it in RIGLINE_CHROMIUM.";

/** @param {string} program */
const pathOf = (program) => spawnSync("which", [program], { encoding: "utf8" }).stdout?.trim();
const find = () =>
  [process.env.RIGLINE_CHROMIUM, ...NAMES].map((name) => name && pathOf(name)).find(Boolean);

/**
 * Finds Chromium, or else installs it: Debian's as root, and Playwright's own otherwise.
 * @param {string} playwright The program that is Playwright's command. @param {string[]} words Its first arguments.
 */
export function setUpChromium(playwright, words = []) {
  if (!process.env.RIGLINE_CHROMIUM && !find()) {
    console.error("Installing Chromium...");
    if (process.getuid?.() === 0 && pathOf("apt-get")) {
      run("apt-get", ["update", "-qq"], { advice });
      run("apt-get", ["install", "-y", "-qq", "--no-install-recommends", "chromium"], { advice });
    } else {
      run(playwright, [...words, "install", "chromium"], { advice });
    }
  }
  return find();
}
