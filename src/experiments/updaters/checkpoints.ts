import { resolve } from "node:path";
import { z } from "zod";
import { readUserFile } from "../../store/files.js";
import { at } from "../../util/arrays.js";
import { defineAdapter, type Updater } from "../adapters.js";
import { digestOf, withFiles } from "../state.js";

/** Judges a run that was trained elsewhere: each update puts its next saved policy in place. */
export const checkpoints = defineAdapter(
  z.strictObject({ files: z.array(z.string().min(1)).min(1) }),
  ({ files }, { folder }): Updater => {
    const read = (file: string) => readUserFile(resolve(folder, file));
    return {
      version: files.map((file) => digestOf(read(file))).join(),
      updates: files.length,
      update({ state, index }) {
        const file = at(files, index - 1);
        const name = [...state.keys()].find((each) => each.endsWith(".onnx")) ?? "policy.onnx";
        return { state: withFiles(state, { [name]: read(file) }), summary: { file } };
      },
    };
  },
);
