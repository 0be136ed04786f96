// Each target makes one input, hands it to `note`, and decodes it as the server would.

import { readFileSync } from "node:fs";
import { stringify } from "yaml";
import { checkActions } from "../../dist/core/actions.js";
import { batchOf, emptyBatch, readValue } from "../../dist/core/batch.js";
import { RiglineError } from "../../dist/core/errors.js";
import { fileDocument } from "../../dist/core/input/document.js";
import { DEFAULT_LIMITS } from "../../dist/core/input/limits.js";
import { stringifyJson } from "../../dist/core/json.js";
import {
  ANY_TEXT,
  box,
  bytesOfRow,
  dict,
  discrete,
  showSpace,
  spaceOutline,
  tensorSpace,
} from "../../dist/core/spaces.js";
import { Catalog } from "../../dist/envs/catalog.js";
import { openPython } from "../../dist/envs/python/open.js";
import { Lanes } from "../../dist/lanes/lanes.js";
import { decodeWrapped } from "../../dist/server/grpc/requests.js";
import { decodeBatch, encodeBatch } from "../../dist/wire/batch.js";
import { loadProtos } from "../../dist/wire/definitions.js";
import { FrameReader, frameOf } from "../../dist/wire/framing.js";
import { decodeDescription, encodeDescription } from "../../dist/wire/space.js";
import { WrapperSet } from "../../dist/wrappers/wrapper-set.js";
import { mutateBytes, mutateData } from "./mutate.mjs";

const protos = loadProtos("rigline/worker/v1");
const [BATCH, DESCRIPTION, REPLY] = ["v1.Batch", "v1.Description", "worker.v1.Reply"].map(
  (name) => protos[`rigline.${name}`],
);

const LEAVES = [
  [
    box(-1, 1, [2, 2]),
    [
      [0, 1],
      [-1, 0],
    ],
  ],
  [box(0, 9, [1], "float16"), [3]],
  [box(0, 9, [], "uint64"), 3],
  [discrete(3, -1), 1],
  [tensorSpace("multi_discrete", "int32", [2], 0, [1, 4]), [1, 4]],
  [tensorSpace("multi_binary", "int8", [3], 0, 1), [0, 1, 1]],
  [{ kind: "text", minLength: 1, maxLength: 4, charset: "ab" }, "ab"],
  [{ kind: "sequence", feature: discrete(2), stack: false }, [0, 1]],
  [{ kind: "one_of", spaces: [ANY_TEXT, discrete(2)] }, [1, 0]],
  [
    { kind: "graph", node: discrete(2), edge: discrete(2) },
    { nodes: [0], edges: [1], edge_links: [[0, 0]] },
  ],
  [{ kind: "agent_action", tools: [{ name: "t", description: "", parameters: {} }] }, "go"],
  [{ kind: "json" }, { a: 1 }],
];

/** A space, and a value in it. */
function sampleOf(random) {
  const [[first, one], [second, other]] = [random.pick(LEAVES), random.pick(LEAVES)];
  const pair = { kind: "tuple", spaces: [first, second] };
  return random.pick([
    [first, one],
    [dict({ a: first, b: pair }), { a: one, b: [one, other] }],
  ]);
}

/** A mutant's bytes. Those that the protobuf library turns away never reach our code, so it tries again. */
function onTheWire(type, message, random) {
  for (;;) {
    try {
      const bytes =
        random.below(4) === 0
          ? mutateBytes(type.serialize(message), random)
          : type.serialize(mutateData(message, random));
      type.deserialize(bytes);
      return bytes;
    } catch {}
  }
}

function buffers(random, note) {
  const [space, value] = sampleOf(random);
  const bytes = note(onTheWire(BATCH, encodeBatch(batchOf(space, [value, value])), random));
  const actions = checkActions(space, decodeBatch(BATCH.deserialize(bytes)), [0, 1]);
  readValue(space, actions, 1);
}

function describe([observationSpace], [actionSpace]) {
  return { name: "fuzzed", observationSpace, actionSpace, successRule: { info: "won" } };
}

function spaces(random, note) {
  const message = encodeDescription(describe(sampleOf(random), sampleOf(random)));
  const description = decodeDescription(
    DESCRIPTION.deserialize(note(onTheWire(DESCRIPTION, message, random))),
  );
  encodeDescription(description);
  for (const space of [description.observationSpace, description.actionSpace]) {
    // A large space is slow to spell out, and no different.
    if (bytesOfRow(space) > 100_000) continue;
    showSpace(space);
    stringifyJson(spaceOutline(space));
    readValue(space, emptyBatch(space, 1), 0);
  }
}

/** Real lanes on a worker whose answer to a step is a mutant, which comes in pieces. */
async function frames(random, note) {
  const [space, value] = sampleOf(random);
  const description = describe([space], [discrete(2)]);
  const steps = {
    observations: encodeBatch(batchOf(space, [value, value])),
    ...{ rewards: Buffer.alloc(16), terminated: Buffer.from([0, 1]), truncated: Buffer.alloc(2) },
    ...{ infos: ["{}", '{"won":true}'], replayed: [0, 0], faults: { rows: [], texts: [] } },
  };
  const failing = { ...steps, faults: { rows: [0], texts: ["It broke."] } };
  const sent = note(onTheWire(REPLY, { steps: random.pick([steps, failing]) }, random));
  const received = [];
  const reader = new FrameReader((frame) => received.push(frame));
  const pipe = Buffer.concat([REPLY.serialize({ steps }), sent].map(frameOf));
  for (let from = 0, to = 0; from < pipe.length; from = to) {
    to += 1 + random.below(64);
    reader.push(pipe.subarray(from, to));
  }
  if (received.length !== 2 || !received[1].equals(sent))
    throw new Error("A frame was cut wrongly.");
  new FrameReader(() => {}).push(mutateBytes(pipe, random));

  const loaded = DESCRIPTION.deserialize(DESCRIPTION.serialize(encodeDescription(description)));
  await stepOn({ loaded }, () => REPLY.deserialize(received.shift()), [0, 0]);
}

/** The same for an agent environment, one of whose answers is a mutant. */
async function agentFrames(random, note) {
  const seen = { observation: { text: "A room.", data: { exits: ["north"] } }, info: { turn: 1 } };
  const sound = {
    declaration: { methods: ["verify"], tools: [{ name: "go" }], stepLimit: 3, warnings: [] },
    reset: { ...seen, taskText: "Leave." },
    step: { ...seen, reward: 1, terminated: true, invalid: false },
    verify: { success: true, score: 1 },
  };
  const spoilt = random.pick(Object.keys(sound));
  const mutant = note(Buffer.from(JSON.stringify(mutateData(sound[spoilt], random)) ?? ""));
  const textOf = (part) => (part === spoilt ? String(mutant) : JSON.stringify(sound[part]));
  const answer = ({ call }) => ({ answerJson: textOf(call?.method) });
  await stepOn({ agentJson: textOf("declaration") }, answer, ["go", "go"]);
}

async function stepOn(loaded, answer, actions) {
  const worker = {
    isUsable: true,
    growth: 0,
    load: async () => loaded,
    ask: async (request) => answer(request),
    borrow: async (request, read) => read(answer(request)),
    trackDescendants() {},
  };
  const pool = { workersPerStream: 1, growthLimit: 1, take: () => worker };
  Object.assign(pool, { deadlines: () => ({}), giveBack() {}, isolations: new Map() });
  const source = { open: (...rest) => openPython(pool, ...rest) };
  const lanes = await Lanes.open(source, { id: "py:fuzzed:make" }, 2);
  const plan = { set: new WrapperSet(lanes.description) };
  await lanes.start([0, 1], [plan, plan]);
  if (!lanes.frame.faults.some(Boolean))
    await lanes.step([0, 1], batchOf(lanes.description.actionSpace, actions));
  const fault = lanes.frame.faults.find(Boolean);
  // A fault takes any error's words, so an accident would pass for a refusal.
  if (/Cannot |is not (a function|iterable)|out of (range|bounds)|outside/.test(fault?.cause))
    throw new Error(fault.cause);
  if (fault) throw new RiglineError(fault.code, fault.cause);
}

/** The docs' examples, which use every wrapper and every stock hook. */
const EXAMPLES = [
  ...readFileSync(new URL("../../docs/wrappers.md", import.meta.url), "utf8").matchAll(
    /^```yaml\n(# on (cartpole|game24|household)\b.*?)^```/gms,
  ),
].map(([, text, id]) => ({ id, set: fileDocument(Buffer.from(text), "docs", "internal").data }));

const context = {
  catalog: new Catalog({ allowed: [] }),
  limits: DEFAULT_LIMITS,
  role: "evaluator",
};
const UNSET = { kwargsJson: "", successJson: "", pythonCallable: Buffer.alloc(0) };

async function wrappers(random, note) {
  const { id, set } = random.pick(EXAMPLES);
  const some = random.below(2) === 0 ? [random.pick(set)] : set;
  const form = random.below(8);
  const text =
    form === 0 ? stringify(some) : JSON.stringify(form === 1 ? some : mutateData(some, random));
  const bytes = note(form < 2 ? mutateBytes(Buffer.from(text), random) : Buffer.from(text ?? ""));
  const isFile = form === 0 || form === 2;
  const message = isFile
    ? { file: bytes, fileName: "set.yaml" }
    : { json: String(bytes), file: Buffer.alloc(0), fileName: "" };
  const environment = { ...UNSET, id: random.below(8) === 0 ? random.pick(EXAMPLES).id : id };
  const { set: compiled } = await decodeWrapped(context, { environment, wrappers: message });
  return compiled.hash;
}

export const TARGETS = { buffers, spaces, frames, agentFrames, wrappers };
