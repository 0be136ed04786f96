import { expect, test } from "vitest";
import { pipInstall } from "../../../src/server/ops/doctor.js";
import { folderWith } from "../../support/commands.js";

test("doctor names the sources only where they are, and the package only once it is installed", () => {
  const python = { path: "python", installed: { rigline: "0.2.0" } };
  const [checkout, wheel] = [folderWith({ "python-bridge/pyproject.toml": "" }), folderWith({})];
  expect(pipInstall(python, "[sb3]", checkout)).toContain(`${checkout}/python-bridge[sb3]`);
  expect(pipInstall(python, "[sb3]", wheel)).toBe("python -m pip install 'rigline[sb3]'");
  expect(pipInstall({ ...python, installed: {} }, "[sb3]", wheel)).toContain("/path/to/rigline/");
});
