// A small model is fastest on the server's own thread. Any other would hold up every stream there.

import { MEGABYTE } from "../../core/input/limits.js";
import { OnnxProcess } from "./process.js";
import { type OnnxSession, openInProcess } from "./session.js";

const MAX_IN_PROCESS_BYTES = 4 * MEGABYTE;
/** A model moves to its own process once consecutive runs this slow add up to `MAX_SLOW_MS`. */
const SLOW_MS = 3;
const MAX_SLOW_MS = 100;
/** Reading CPU time is slow, so it is measured for only this many runs after a slow one. */
const WATCHED_RUNS = 200;

/** A node's op_type field, as protobuf writes it. A chance match in the weights costs only speed. */
const LOOP_NODE = '"\x04Loop';

export async function openSession(bytes: Uint8Array): Promise<OnnxSession> {
  const apart = new OnnxProcess(bytes);
  const mayLoop = () =>
    Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes(LOOP_NODE);
  if (bytes.length <= MAX_IN_PROCESS_BYTES && !mayLoop())
    return untilSlow(await openInProcess(bytes), apart);
  return { signature: await apart.load(), run: apart.run.bind(apart) };
}

function untilSlow(here: OnnxSession, apart: OnnxProcess): OnnxSession {
  let slowMs = 0;
  let watchedRuns = WATCHED_RUNS;
  return {
    signature: here.signature,
    async run(feeds, outputs, signal) {
      if (slowMs > MAX_SLOW_MS) return apart.run(feeds, outputs, signal);
      const isWatched = watchedRuns-- > 0;
      let began = clocks(isWatched);
      // The native runtime waits for the next pass of the event loop, which others fill.
      setImmediate(() => {
        began = clocks(isWatched);
      });
      const results = await here.run(feeds, outputs);
      if (performance.now() - began.wall > SLOW_MS) watchedRuns = WATCHED_RUNS;
      const ms = msSince(began);
      if (slowMs <= MAX_SLOW_MS) slowMs = ms > SLOW_MS ? slowMs + ms : 0;
      return results;
    },
  };
}

function clocks(withCpu: boolean) {
  return { wall: performance.now(), cpu: withCpu ? process.cpuUsage() : undefined };
}

/** The wall clock also counts a busy machine's other processes, and CPU time our other threads. */
function msSince({ wall, cpu }: ReturnType<typeof clocks>): number {
  const elapsed = performance.now() - wall;
  if (elapsed <= SLOW_MS || !cpu) return elapsed;
  const { user, system } = process.cpuUsage(cpu);
  return Math.min(elapsed, (user + system) / 1000);
}
