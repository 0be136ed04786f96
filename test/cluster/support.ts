import { on } from "node:events";
import { fileURLToPath } from "node:url";
import { onTestFinished, vi } from "vitest";
import { Channel } from "../../src/cluster/channel.js";
import { log } from "../../src/server/ops/log.js";
import { startServer } from "../../src/server/server.js";

log.level = "silent";

export const SLOPE = `js:${fileURLToPath(new URL("slope.mjs", import.meta.url))}`;

export const until = (check) => vi.waitFor(check, { timeout: 120_000, interval: 10 });

export const limit = (steps) => ({ contract: { use: "max_steps", steps } });

/** A real server on a loopback port, with a client for the curriculum "c". */
export async function serve(options = {}) {
  const server = await startServer({ listen: "127.0.0.1:0", allowed: [SLOPE], ...options });
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= server.close());
  const channel = new Channel(server.address, options.token);
  onTestFinished(() => {
    channel.close("The test is over.");
    return close();
  });
  const call = (method, request = {}) => channel.unary(method, { curriculum: "c", ...request });
  return {
    address: server.address,
    channel,
    close,
    call,
    open: (request = {}) =>
      call("CurriculumService.OpenCurriculum", {
        name: "c",
        environment: { id: SLOPE },
        settings: { tasksPerRound: 8, heldOutEpisodes: 2 },
        ...request,
      }),
    set: (...wrappers) =>
      call("CurriculumService.SetLessons", {
        lessons: [{ wrappers: { json: JSON.stringify(wrappers) } }],
      }),
    followers: async () => (await call("ClusterService.ListFollowers")).followers,
    lane: () => openLane(channel),
    watch: () => watch(channel),
    endEpoch: (start = {}) => endEpoch(channel, start),
  };
}

export function talk(stream) {
  const responses = on(stream, "data");
  stream.on("error", () => {});
  const next = async () => {
    const [response] = (await responses.next()).value;
    if (response.error) throw Object.assign(new Error(), response.error);
    return response;
  };
  const ask = (request) => {
    stream.write(request);
    return next();
  };
  return { next, ask };
}

async function openLane(channel) {
  const stream = channel.converse("EnvironmentService.Lanes");
  const { ask } = talk(stream);
  await ask({ open: { curriculum: "c", lanes: 1, autoreset: "AUTORESET_DISABLED" } });
  const actions = { columns: [{ dtype: "DTYPE_UINT8", data: Uint8Array.of(0) }] };
  return {
    close: () => stream.end(),
    async reset(group = "") {
      const { starts } = (await ask({ reset: { groups: [group] } })).steps;
      const seed = String(starts.seeds.readBigUInt64LE());
      return { epoch: starts.epochs[0], set: starts.wrapperSets[0], seed };
    },
    /** Plays to the episode's end, and says how many steps that took. */
    async finish() {
      let steps = 1;
      while (!(await ask({ step: { actions } })).steps.ends) steps++;
      return steps;
    },
  };
}

async function watch(channel) {
  const stream = channel.read("EventService.Watch", {});
  const episodes = [];
  stream.on("data", ({ episodes: ended }) => {
    for (const [row, seed] of ended?.seeds.entries() ?? []) {
      const [epoch, set, steps] = [ended.epochs[row], ended.wrapperSets[row], ended.steps[row]];
      episodes.push({ seed, epoch, set, steps, outcome: ended.outcomes[row] });
    }
  });
  await talk(stream).next();
  return episodes;
}

async function endEpoch(channel, start) {
  const { ask, next } = talk(channel.converse("CurriculumService.EndEpoch"));
  let response = await ask({
    start: { curriculum: "c", policy: { random: true }, maxSteps: 20_000, ...start },
  });
  while (!response.report) response = await next();
  return response.report;
}
