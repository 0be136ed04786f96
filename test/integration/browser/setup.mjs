import { setUpChromium } from "../chromium.mjs";

/** @param {{python: string}} suite */
export default function setUp({ python }) {
  setUpChromium(python, ["-m", "playwright"]);
  return {};
}
