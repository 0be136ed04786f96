import { expect, test } from "vitest";
import { withDataInside } from "../../../src/policies/onnx/external-data.js";

test("a file of zeros is refused at its first field", () => {
  expect(() => withDataInside(new Uint8Array(1000), undefined)).toThrow("the number 0");
});
