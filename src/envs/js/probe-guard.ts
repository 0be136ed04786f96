// The probe's process loads this first. Its writes succeed and are thrown away, and it opens no
// connection. Node's permissions deny whatever this misses.

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Socket } from "node:net";
import { Writable } from "node:stream";

const WRITES = ["writeFile", "appendFile", "mkdir", "rename", "copyFile", "unlink", "rm", "rmdir"];

for (const name of WRITES) {
  Reflect.set(fs, `${name}Sync`, () => {});
  Reflect.set(fs.promises, name, async () => {});
  Reflect.set(fs, name, (...args: unknown[]) => process.nextTick(args.at(-1) as () => void, null));
}
Reflect.set(fs, "createWriteStream", () => new Writable({ write: (_chunk, _, done) => done() }));
syncBuiltinESMExports();

Socket.prototype.connect = () => {
  throw new Error("This process may not open a connection.");
};
