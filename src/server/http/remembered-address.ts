// A private dashboard comes back at the URL that it last had, so that a page left open finds it.

import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { z } from "zod";
import { tryOrUndefined } from "../../core/errors.js";
import { contentHash } from "../../core/json.js";
import { writeWhole } from "../../store/files.js";
import { httpHostOf } from "../access/address.js";
import type { HttpServer } from "./server.js";

/** A URL may end up in a log, so one that has not been used for this long is never used again. */
const KEPT_MS = 24 * 3600 * 1000;

const addressSchema = z.object({
  port: z.int().min(1).max(65_535),
  key: z.string().regex(/^[0-9a-f]{48}$/),
});

/** Starts a server whose paths begin with a key. Without a `name`, its address is always new. */
export async function atRememberedAddress(
  name: string | undefined,
  listen: string,
  start: (listen: string, key: string) => Promise<HttpServer>,
): Promise<HttpServer> {
  const file = name === undefined ? undefined : tryOrUndefined(() => fileOf(name));
  const known = file === undefined ? undefined : tryOrUndefined(() => recall(file));
  const open = async (address: string, key: string): Promise<HttpServer> => {
    const server = await start(address, key);
    const text = JSON.stringify({ port: Number(new URL(server.url).port), key });
    // With no folder to write in, the dashboard only lacks a lasting address.
    const remember = () => file && tryOrUndefined(() => writeWhole(file, text));
    remember();
    const close = () => {
      server.close();
      remember();
    };
    return { url: `${server.url}/${key}/`, close };
  };
  const host = httpHostOf(listen);
  const isSamePort = known && [`${host}:0`, `${host}:${known.port}`].includes(listen);
  // Whoever has taken the port has also been sent the key by any open page, so both are replaced.
  const again = isSamePort && (await open(`${host}:${known.port}`, known.key).catch(() => {}));
  return again || open(listen, randomBytes(24).toString("hex"));
}

function fileOf(name: string): string {
  const { RIGLINE_CACHE, XDG_CACHE_HOME } = process.env;
  const cache = RIGLINE_CACHE || join(XDG_CACHE_HOME || "~/.cache", "rigline");
  return join(cache.replace(/^~(?=[/\\]|$)/, homedir), "dashboards", contentHash(name));
}

/** It first deletes the addresses that have expired. */
function recall(file: string) {
  for (const name of readdirSync(dirname(file))) {
    const other = join(dirname(file), name);
    const written = statSync(other, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - written > KEPT_MS) rmSync(other, { force: true });
  }
  // In a cache that others can write, they could choose the key.
  const { uid } = statSync(file);
  if (uid !== (process.geteuid?.() ?? uid)) return undefined;
  return addressSchema.parse(JSON.parse(readFileSync(file, "utf8")));
}
