import { isTensorColumn } from "../../core/batch.js";
import { invalid } from "../../core/errors.js";
import { checkBytes } from "../../core/input/limits.js";
import { freshSeed, Random } from "../../core/random.js";
import { NamedPool, resolveTasks, standardTasks } from "../../core/task-pool.js";
import type { TaskSelection } from "../../core/tasks.js";
import { summarizeWarnings } from "../../core/warnings.js";
import { evaluateCurriculum } from "../../curriculum/evaluate.js";
import { DEFAULT_TASKS, evaluate } from "../../evaluation/evaluate.js";
import { type Evaluation, withModelNotes } from "../../evaluation/summary.js";
import { Meter } from "../../llm/meter.js";
import type { NamedColumn } from "../../policies/onnx/model.js";
import { actOnTensors } from "../../policies/onnx/policy.js";
import { withActionNoise } from "../../policies/random.js";
import { at, range } from "../../util/arrays.js";
import { decodeColumn, encodeColumn } from "../../wire/batch.js";
import type * as pb from "../../wire/generated/messages.js";
import type { Target } from "../../wrappers/config/compile.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { restrictionFor } from "../access/held-out.js";
import { seesHeldOut } from "../access/roles.js";
import type { Context } from "../context.js";
import { unary } from "./calls.js";
import { type Conversation, converse } from "./conversation.js";
import { decodeSelection, decodeWrapped } from "./requests.js";
import { encodeEvaluation, encodeLesson } from "./responses.js";

export function policyService(context: Context): pb.PolicyServiceHandlers {
  const { models, limits, uploadsFolder } = context;
  return {
    UploadPolicy: unary(async ({ onnx, folder }) => {
      checkBytes(limits, "model_mb", "The model", onnx.length, "invalid_policy");
      return { model: await models.upload(onnx, uploadsFolder && (folder || uploadsFolder)) };
    }),
    ListPolicies: unary(() => ({ models: models.names })),
    Act: unary(async (request, call) => {
      const { rows, deterministic } = request;
      const observations = decodeObservations(request);
      const random = new Random(request.seed === undefined ? freshSeed() : BigInt(request.seed));
      const sampling = deterministic ? undefined : range(rows).map(() => random);
      const model = await models.get(request.model);
      const left = new AbortController();
      const leave = () => left.abort();
      call.once("cancelled", leave);
      const actions = await actOnTensors(model, observations, rows, sampling, left.signal);
      call.off("cancelled", leave);
      return { actions: encodeColumn(actions) };
    }),
    Evaluate: (call) => converse(context, call, (...asked) => runEvaluation(context, ...asked)),
  };
}

function decodeObservations({ names, observations, rows }: pb.ActRequest__Output): NamedColumn[] {
  if (names.length !== observations.length || names.length === 0 || rows === 0) {
    throw invalid("Act needs at least one row of at least one tensor, and a name for each tensor.");
  }
  return observations.map(decodeColumn).map((column, index) => {
    const name = at(names, index);
    if (isTensorColumn(column) && column.width > 0 && column.data.length === rows * column.width) {
      return { name, column };
    }
    throw invalid(`The observation "${name}" is not a tensor of ${rows} rows.`);
  });
}

async function runEvaluation(
  context: Context,
  start: pb.EvaluateStart__Output,
  conversation: Conversation<pb.EvaluateResponse>,
): Promise<pb.EvaluateResponse> {
  const { actionNoise, deterministic } = start;
  if (!(actionNoise >= 0 && actionNoise <= 1)) {
    throw invalid(`action_noise must be a probability from 0 to 1, not ${actionNoise}.`);
  }
  const tokens = start.maxTokens === undefined ? undefined : Number(start.maxTokens);
  const meter = new Meter({ tokens, cost: start.maxCost });
  const encode = (evaluation: Evaluation) => encodeEvaluation(withModelNotes(evaluation, meter));
  const usage = () => (start.policy?.llm ? meter.usage : undefined);
  const policy = withActionNoise(
    await conversation.policy(start.policy, { deterministic, meter }),
    actionNoise,
  );
  const options = {
    episodes: start.episodes || undefined,
    seed: BigInt(start.seed),
    signal: conversation.signal,
  };
  if (start.curriculum === "") {
    const { target, set } = await decodeWrapped(context, start);
    const chosen = decodeSelection(start.tasks, context.limits);
    const tasks = permittedTasks(context, target, set, chosen);
    const stageWarnings = await context.stages.check(target, [set]);
    const warning = summarizeWarnings(target.description, stageWarnings);
    const evaluation = await evaluate(target, set, policy, { ...options, tasks });
    return { evaluation: { ...encode(evaluation), usage: usage(), warning } };
  }
  if (start.environment || start.wrappers || start.tasks) {
    throw invalid(
      "A curriculum brings its own environment, wrappers and tasks, so leave them out of the request.",
    );
  }
  const curriculum = await context.curricula.get(start.curriculum);
  const { epoch, lessons, heldOut } = await evaluateCurriculum(curriculum, policy, {
    ...options,
    ...restrictionFor(context, curriculum),
    policyName: nameOfPolicy(start),
  });
  return {
    curriculumEvaluation: {
      epoch: epoch.number,
      lessons: epoch.lessons.map(encodeLesson),
      evaluations: lessons.map(encode),
      heldOut: heldOut && encode(heldOut),
      usage: usage(),
    },
  };
}

function nameOfPolicy({ policy, deterministic, actionNoise }: pb.EvaluateStart__Output): string {
  const names = { random: "random", model: "ONNX model", llm: "LLM agent" };
  const name = names[policy?.kind as keyof typeof names] ?? "client's policy";
  const noise = actionNoise > 0 && `action noise ${actionNoise}`;
  return [name, deterministic && "deterministic", noise].filter(Boolean).join(", ");
}

/** Refuses held-out tasks before any episode is played, and leaves them out of the default sample. */
function permittedTasks(
  { role, heldOut }: Context,
  target: Target,
  { boundTo }: WrapperSet,
  chosen: TaskSelection | undefined,
): TaskSelection | undefined {
  if (seesHeldOut(role)) return chosen;
  const { description } = target;
  if (chosen) heldOut.refuse(target, resolveTasks(chosen, description));
  if (chosen || !description.tasks || boundTo.id !== undefined || boundTo.seed !== undefined) {
    return chosen;
  }
  const open = description.tasks.training.filter((id) => !heldOut.has(target, { id, seed: 0n }));
  const sample = standardTasks(new NamedPool(open), Math.min(open.length, DEFAULT_TASKS));
  return open.length > 0 ? { ids: sample.flatMap(({ id }) => id ?? []) } : undefined;
}
