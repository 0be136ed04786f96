import { tool } from "../../../scripts/shell.mjs";
import { setUpChromium } from "../chromium.mjs";

export default function setUp() {
  return { RIGLINE_CHROMIUM: setUpChromium(tool("playwright-core")) };
}
