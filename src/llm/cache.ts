import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf, unavailable } from "../core/errors.js";
import type { ModelReply } from "./model.js";

/** Replies on disk, a file each, named by the digest of what was asked. */
export class ReplyCache {
  constructor(private readonly folder: string) {}

  /** A damaged file is a miss. */
  async get(question: string): Promise<ModelReply | undefined> {
    try {
      const reply = JSON.parse(await readFile(this.fileFor(question), "utf8"));
      return typeof reply.text === "string" && Array.isArray(reply.toolCalls) ? reply : undefined;
    } catch {
      return undefined;
    }
  }

  async put(question: string, reply: ModelReply): Promise<void> {
    const file = this.fileFor(question);
    const draft = `${file}.${randomUUID()}`;
    try {
      await mkdir(dirname(file), { recursive: true, mode: 0o700 });
      await writeFile(draft, JSON.stringify(reply), { mode: 0o600 });
      await rename(draft, file);
    } catch (error) {
      throw unavailable(`Cannot write the model cache: ${messageOf(error)}`);
    }
  }

  private fileFor(question: string): string {
    const digest = createHash("sha256").update(question).digest("hex");
    return join(this.folder, digest.slice(0, 2), `${digest.slice(2)}.json`);
  }
}
