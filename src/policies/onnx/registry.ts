import { subtle } from "node:crypto";
import { readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, notFound } from "../../core/errors.js";
import { show } from "../../core/json.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { suggest } from "../../util/text.js";
import { OnnxModel, selfContained } from "./model.js";
import { badPolicy } from "./signature.js";

const UPLOADS_KEPT = 16;

/** The ONNX models that a server holds: the operator's by name, and recent uploads by digest. */
export class Models {
  private readonly uploaded = lruCache<Promise<OnnxModel>>(UPLOADS_KEPT);

  constructor(private readonly configured: ReadonlyMap<string, OnnxModel> = new Map()) {}

  /** Loads each file now, so that a bad one stops the server's start and not a training run. */
  static async fromFiles(paths: Readonly<Record<string, string>>): Promise<Models> {
    const entries = Object.entries(paths).map(
      async ([name, path]) => [name, await readModel(path)] as const,
    );
    return new Models(new Map(await Promise.all(entries)));
  }

  get names(): string[] {
    return [...this.configured.keys()];
  }

  /** `folder` is where the model may keep weights in other files. */
  async upload(given: Uint8Array, folder?: string): Promise<string> {
    // Training changes the weights' file, and may leave the model's own as it was.
    const bytes = selfContained(given, folder);
    const digest = `sha256:${Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex")}`;
    await loadOnce(this.uploaded, digest, () => OnnxModel.load(bytes));
    return digest;
  }

  async get(name: string): Promise<OnnxModel> {
    const model = this.configured.get(name) ?? this.uploaded.get(name);
    if (model) return model;
    const hint = name.startsWith("sha256:") ? " Upload it again." : suggest(name, this.names);
    throw notFound(`The server holds no model ${show(name)}.${hint}`);
  }
}

export async function readModel(path: string): Promise<OnnxModel> {
  try {
    return await OnnxModel.load(await readFile(path), dirname(path));
  } catch (error) {
    throw badPolicy(`Cannot use the policy ${path}. ${messageOf(error)}`);
  }
}
