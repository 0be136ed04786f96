import { subtle } from "node:crypto";
import { RiglineError } from "../core/errors.js";
import { contentHash, type Json } from "../core/json.js";
import { readModel } from "../policies/onnx/registry.js";
import type { PolicyChoice, RigFile } from "./file.js";

/** Changes with the file's policies, and with an ONNX policy's weights. It needs no model's key. */
export async function policyDigest(file: RigFile): Promise<string> {
  const identityOf = async (choice: PolicyChoice | undefined) => {
    if (typeof choice !== "object") return choice ?? null;
    if ("onnx" in choice) {
      const { bytes } = await readModel(choice.onnx);
      return Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex");
    }
    const { model, url } = choice.agent.model;
    const listed = file.models?.find((entry) => entry.model === model);
    return { ...choice.agent, model: { model, url: url ?? listed?.url } };
  };
  const policies = [await identityOf(file.policy), await identityOf(file.baseline)];
  return contentHash([policies, file.deterministic] as Json);
}

export function policyChanged({ name, data, epochs }: RigFile): RiglineError {
  return new RiglineError(
    "conflict",
    `The policy has changed since the last round of "${name}" in ${data}, and no round is left to run, ` +
      `so every report is of an earlier policy. Raise epochs above ${epochs} to go on with this one, ` +
      "or use another name or --data. If it plays as it did, pass --accept-changes.",
  );
}
