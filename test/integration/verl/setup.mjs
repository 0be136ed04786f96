// verl pins an older Transformers than TRL allows, and most of what it needs is only for GPUs.
import { join } from "node:path";
import { installAlone } from "../../../scripts/python-environments.mjs";
import { SUITES } from "../../../scripts/suites.mjs";

/** @param {{python: string}} suite */
export default function setUp({ python }) {
  installAlone(python, join(SUITES, "verl", "alone.txt"));
  return {};
}
