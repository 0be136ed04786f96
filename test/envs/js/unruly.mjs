// Misbehaves as its action says. Before it does, it writes its process id in the file `marker`.
import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const spin = () => {
  for (;;);
};

const TRICKS = {
  loop: spin,
  "loop after an await": () => sleep(1).then(spin),
  "loop of promises": async () => {
    for (;;) await null;
  },
  "loop in a timer": () => new Promise(() => setTimeout(spin)),
  "block in native code": () => execFileSync("sleep", ["600"]),
  exit: () => process.exit(3),
  "fill the heap": () => {
    for (const kept = []; ; ) kept.push(new Array(100_000).fill(0.5));
  },
  "leave a timer": () => void setTimeout(spin, 600_000),
  "start a daemon": () => String(spawn("sleep", ["600"], { detached: true }).pid),
  throw: () => {
    throw new Error("on purpose");
  },
  "throw later": () => void Promise.reject(new Error("an error that nobody awaits")),
  pid: () => String(process.pid),
  count: () => String(++stepsInModule),
  variables: () => JSON.stringify(process.env),
};

let stepsInModule = 0;

export default class Unruly {
  constructor({ marker, ownProcess = false, verifying = "pid" }) {
    Object.assign(this, { marker, ownProcess, verifying });
  }

  reset({ options }) {
    return this.step(options.trick ?? "pid");
  }

  step(trick) {
    if (this.marker && trick !== "pid") writeFileSync(this.marker, String(process.pid));
    const result = TRICKS[trick]();
    return result instanceof Promise ? result : { observation: String(result) };
  }

  verify() {
    return Boolean(this.step(this.verifying));
  }
}
