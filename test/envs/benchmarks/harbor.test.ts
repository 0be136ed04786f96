import { join } from "node:path";
import { describe, expect, it } from "vitest";
import {
  judgeSteps,
  mainReward,
  parseRewards,
} from "../../../src/envs/benchmarks/harbor/rewards.js";
import { loadTasks } from "../../../src/envs/benchmarks/harbor/task.js";
import { readDockerfile } from "../../../src/envs/benchmarks/terminal/bubblewrap/dockerfile.js";
import { Capture } from "../../../src/envs/benchmarks/terminal/capture.js";
import { folderWith } from "../../support/commands.js";

const BUBBLEWRAP = {
  name: "bubblewrap",
  checkRecipe: ({ dockerfile }) => readDockerfile(dockerfile),
};
const SCORING = { success_threshold: 1 };

const SOUND = {
  "task.toml": "",
  "instruction.md": "Do it.",
  "environment/Dockerfile": "FROM debian",
  "tests/test.sh": "",
};

/** Loads a sound task and one with these changes. An undefined file is left out. */
function load(changes, passed = {}) {
  const files = [
    ...Object.entries(SOUND).map(([name, text]) => [`sound/${name}`, text]),
    ...Object.entries({ ...SOUND, ...changes }).map(([name, text]) => [`odd/${name}`, text]),
  ];
  const folder = folderWith(Object.fromEntries(files.filter(([, text]) => text !== undefined)));
  const { tasks, skipped } = loadTasks(folder, { backend: BUBBLEWRAP, passed });
  return { tasks, odd: tasks.get("odd"), skipped: skipped.map((why) => why.replace(folder, "")) };
}

const toml = (text) => ({ "task.toml": text });
const docker = (line) => ({ "environment/Dockerfile": `FROM debian\n# why\n${line}` });

describe("a broken task is named, and the rest load", () => {
  it.each([
    [toml("[agent\n"), "task.toml, line 1"],
    [toml('agent.timeout_sec = "soon"'), "task.toml: agent.timeout_sec: expected number"],
    [toml('environment.memory = "lots"'), "environment.memory: expected a size"],
    [toml("environment.gpus = 1"), "environment.gpus: Rigline does not support GPUs"],
    [toml('agent.user = "ada"'), "agent.user: any user but root needs Docker"],
    [toml(`verifier.env.KEY = "$\{PATH}"`), "verifier.env.KEY: this asks for the host's PATH"],
    [toml('[[steps]]\nname = "../sound"'), "steps[0].name: expected the name of a folder"],
    [toml('[[steps]]\nname = "one"'), "steps/one/instruction.md: there is no such file"],
    [toml(undefined), "task.toml: there is no such file"],
    [{ "tests/test.sh": undefined }, "tests/test.sh: there is no such file"],
    [{ "instruction.md": "\n" }, "instruction.md: it is empty"],
    [{ "environment/docker-compose.yaml": "" }, "docker-compose.yaml: Rigline runs one container"],
    [docker("USER ada"), 'Dockerfile, line 3: "USER ada" needs Docker'],
    [docker("FROM scratch"), 'line 3: "FROM scratch" needs Docker'],
    [docker("COPY --from=a x y"), "there is no --from"],
    [docker("RUN true && \\\n apt-get -y install jq"), 'line 3: "RUN true &&  apt-get'],
    [docker("RUN cat <<END"), "there are no here-documents"],
    [docker("COPY <<END /a\nb\nEND"), "there are no here-documents"],
    [docker("RUN --network=none true"), "RUN takes no options"],
    [docker("COPY ../tests /app"), "copies ../tests, which is not in its folder"],
    [docker("COPPY a b"), "no known instruction"],
  ])("%j", (changes, why) => {
    const { tasks, skipped } = load(changes);
    expect([...tasks.keys()]).toEqual(["sound"]);
    expect(skipped).toEqual([expect.stringContaining(why)]);
    expect(skipped[0]).toMatch(/^\/odd\//);
  });
});

it("reads older settings, and only the variables that the operator passes", () => {
  const settings = `version = "1.0"
    metadata.tags = ["a"]
    agent.timeout_sec = "90"
    [environment]
    memory = "2G"
    allow_internet = false
    env = { A = "\${GIVEN}", B = "\${PATH:-none}" }`;
  const { odd } = load(toml(settings), { GIVEN: "yes" });
  expect(odd.attributes).toEqual({ tags: ["a"] });
  expect(odd.start).toMatchObject({ memoryMb: 2048, network: false });
  expect(odd.start.variables).toEqual({ A: "yes", B: "none" });
  expect(odd.steps).toMatchObject([{ agentSeconds: 90, verifierSeconds: 600 }]);
});

it("marks a canary, and keeps its line from the agent", () => {
  const { odd, tasks } = load({
    "instruction.md": "\ufeff<!-- canary GUID 12 -->\r\n\r\nDo it.\r\n",
  });
  expect([odd.attributes, odd.steps[0].instruction]).toEqual([{ canary: true }, "Do it."]);
  expect(tasks.get("sound").attributes).toEqual({});
});

it("expands a Dockerfile's variables, and keeps ARG out of the image", () => {
  const Dockerfile = `FROM a\nARG V=1\nENV A="x $V" B='$V' C=\${D:-d}\\ e\nenv OLD a  b\nWORKDIR /v$V\nWORKDIR w`;
  const { variables, workdir } = readDockerfile(join(folderWith({ Dockerfile }), "Dockerfile"));
  expect(variables).toEqual({ A: "x 1", B: "$V", C: "d e", OLD: "a  b" });
  expect(workdir).toBe("/v1/w");
});

it("copies what .dockerignore leaves, over a continued line", () => {
  const folder = folderWith({
    Dockerfile: "FROM a\r\nCOPY --chmod=755 \\\r\n# which\r\n  *.txt /app/\r\n",
    ".dockerignore": "# notes\r\n*.txt\r\n!keep*.txt\r\n",
    "keep.txt": "",
    "drop.txt": "",
  });
  const [step] = readDockerfile(join(folder, "Dockerfile")).steps;
  const sources = [expect.stringMatching(/keep\.txt$/)];
  expect(step).toMatchObject({ sources, target: "/app/", mode: "755" });
});

it("takes only finite numbers as rewards", () => {
  expect(parseRewards("reward.txt", " 0.5\r\n")).toEqual({ reward: 0.5 });
  expect(mainReward(parseRewards("reward.json", '{"accuracy": true}'), SCORING)).toBe(1);
  for (const text of ["", "1 1", "0x1", "1e999"])
    expect(parseRewards("reward.txt", text)).toContain("not one finite number");
  for (const text of ["1", '{"reward": "1"}', "{"])
    expect(parseRewards("reward.json", text)).toContain("not an object of finite numbers");
  expect(() => mainReward({ a: 1, b: 0 }, SCORING)).toThrow("reward_key");
  expect(mainReward({ reward: 0 }, { ...SCORING, reward_key: "accuracy" })).toBe(0);
});

it("never counts a step with no rewards as a success", () => {
  const task = { steps: [{ minRewards: {} }], strategy: "mean" };
  expect(judgeSteps(task, [{}], { success_threshold: 0 })).toEqual({ success: false, score: 0 });
});

it.each([
  ["mean", [1, 1, 1], true, 1],
  ["mean", [1, 0.5, 0], false, 0.5],
  ["final", [0, 0.5, 1], true, 1],
  // min_reward ends these two, so the last step does not count.
  ["mean", [1, 0.25], false, 0.625],
  ["final", [1, 0.25], false, 0.25],
  // A wrapper ends these two, so it counts as lost.
  ["mean", [1, 0.5], false, 0.5],
  ["final", [1, 1], false, 0],
])("the %s of the steps' rewards %j", (strategy, rewards, success, score) => {
  const steps = [{}, { reward: 0.5 }, {}].map((minRewards) => ({ name: "step", minRewards }));
  const graded = rewards.map((reward) => ({ reward }));
  expect(judgeSteps({ steps, strategy }, graded, SCORING)).toMatchObject({ success, score });
});

it("finds the end of a command's output, wherever the chunks are cut", () => {
  const bytes = Buffer.from("0123456789abcdefMARK007");
  for (let size = 1; size <= bytes.length; size++) {
    const capture = new Capture("MARK", 6);
    let status: number | undefined;
    for (let at = 0; at < bytes.length; at += size)
      status = capture.add(bytes.subarray(at, at + size));
    expect([status, `${capture.finish().output}`]).toEqual([7, "012\n[10 bytes left out]\ndef"]);
  }
});
