import { z } from "zod";
import { badPolicy, OnnxModel } from "../../policies/onnx/model.js";
import { onnxPolicy } from "../../policies/onnx/policy.js";
import { type Agent, defineAdapter } from "../adapters.js";

/** The state is a policy's weights: its one ONNX file. */
export const onnxAgent = defineAdapter(
  z.strictObject({ deterministic: z.boolean().default(false) }),
  ({ deterministic }): Agent => ({
    async load(state) {
      const [file, ...others] = [...state].filter(([name]) => name.endsWith(".onnx"));
      if (!file || others.length > 0) {
        throw badPolicy(
          "The onnx agent needs a state with one .onnx file. Name it with state: FILE.",
        );
      }
      const policy = onnxPolicy(await OnnxModel.load(file[1]), deterministic);
      return { policy: () => policy };
    },
  }),
);
