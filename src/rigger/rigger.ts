import { narrow } from "../core/dtypes.js";
import { invalid, throwIfCancelled } from "../core/errors.js";
import type { Json, JsonObject } from "../core/json.js";
import { Random } from "../core/random.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { summarise } from "../evaluation/summary.js";
import { isWin } from "../lanes/episode.js";
import { Lanes } from "../lanes/lanes.js";
import { rolloutLanesOf } from "../lanes/rollout.js";
import { Meter } from "../llm/meter.js";
import { randomPolicy } from "../policies/random.js";
import { percent } from "../util/text.js";
import { giveWay } from "../util/turns.js";
import { describeWrapped } from "../wrappers/chain.js";
import { compileWrappers } from "../wrappers/config/compile.js";
import {
  afterSpending,
  type BudgetOpener,
  type Budgets,
  DEFAULT_MAX_STEPS,
  openBudgets,
} from "./budgets.js";
import { runControlRound } from "./control.js";
import type { Round } from "./designer.js";
import { chooseDesigner } from "./designers/choose.js";
import { ParameterLessons } from "./families/parameters.js";
import { PrefixLessons } from "./families/prefixes.js";
import { scoreHeldOut } from "./held-out.js";
import { diagnose, showFlaws } from "./observation/diagnose.js";
import { observeRound } from "./observation/observe-round.js";
import { remarkOnVerifier } from "./observation/verifier.js";
import { Player } from "./player.js";
import type { Report } from "./report.js";
import type { RoundOptions } from "./round-options.js";
import { NextEpoch, plainShareOf } from "./scheduler/next-epoch.js";
import { RiggerState } from "./state.js";
import { isTaught, type Status } from "./validation/judge.js";
import { Validator } from "./validation/validator.js";

/** Observes, diagnoses, designs and validates, then starts the next epoch. If it fails, only its cost is kept. */
export function endEpoch(curriculum: Curriculum, options: RoundOptions): Promise<Report> {
  return curriculum.inTurn(async () => {
    const { ref, description } = curriculum.target;
    const { environments = curriculum.target.environments, signal } = options;
    await options.policy?.check?.(description, signal);
    await options.baseline?.check?.(description, signal);
    const count = rolloutLanesOf(description, options.policy);
    const { snapshots } = curriculum;
    const opening = { forRollouts: true, snapshots, signal };
    const lanes = await Lanes.open(environments, ref, count, opening);
    const { meter = new Meter() } = options;
    let budgets: Budgets | undefined;
    const open: BudgetOpener = (limit) => {
      budgets = openBudgets(limit, curriculum.settings, options.onProgress);
      return budgets;
    };
    try {
      const run = curriculum.settings.designer === "none" ? runControlRound : runRound;
      return await run(curriculum, lanes, { ...options, meter }, open);
    } catch (error) {
      const [steps, money] = [budgets?.total.spent ?? 0, meter.usage.cost ?? null];
      curriculum.history?.addFailedRound({ steps, tokens: meter.tokens, money });
      throw error;
    } finally {
      await lanes.close();
    }
  }, options.key);
}

async function runRound(
  curriculum: Curriculum,
  lanes: Lanes,
  options: RoundOptions & { readonly meter: Meter },
  open: BudgetOpener,
): Promise<Report> {
  const { policy, baseline, signal, maxSteps, meter: tokens } = options;
  const { base, settings, definition, target } = curriculum;
  const random = new Random(definition.seed, curriculum.epoch.number);
  const notes = new Set<string>();
  const note = (text: string) => void notes.add(text);
  const samplers = curriculum.history?.round();
  const state = await RiggerState.read(curriculum, options);
  const { table, assistance, hasTrainer, followsTrainer, journal } = state;
  if (!policy) requireNoRollouts(curriculum, state);
  const limit = followsTrainer ? state.overhead : (maxSteps ?? DEFAULT_MAX_STEPS);
  const budgets = open(limit);

  budgets.enter("observe");
  const designer = chooseDesigner(curriculum, options.languageModels, tokens, signal);
  const training = state.training(policy !== undefined);
  if (!hasTrainer) table.forgetOutcomes();
  const observed = await observeRound(curriculum, lanes, {
    policy,
    state,
    designer,
    isSample: training !== undefined && settings.designer === "search" && !state.hardensFreely,
    budget: budgets.lessons,
    sampler: samplers?.observe,
    tokens,
    random,
    signal,
    note,
  });
  const { evidence } = observed;

  budgets.enter("design");
  // Both spend from one budget. They are separate so that the report can say what each cost.
  const searcher = new Player(lanes, base, budgets.lessons.part(), signal);
  const prover = new Player(lanes, base, budgets.lessons.part(), signal);
  await state.readObserved(observed, prover, policy, random);
  const { isPlainsTurn } = state;
  if (isPlainsTurn && !state.isPlainMastered && !state.playsOnlyQuestions)
    note(
      "The plain task has something to teach, so search and starts along wins wait until training stalls. For lessons at once, set the scheduler's turn_length to 0.",
    );
  const validator = new Validator(prover, {
    policy: policy ?? randomPolicy,
    baseline,
    isDeterministic: observed.isDeterministic,
    settings,
    random,
    signal,
    meter: tokens,
    rollOut: options.rollOut,
    sampler: samplers?.validate,
    keepPaths: settings.designer === "llm",
    drawTask: (set, draws) => curriculum.drawTask({ set }, draws),
    refuseAssistance: (task, onFreshTasks) => assistance.refusal(task, onFreshTasks),
  });
  const parameters = await ParameterLessons.prepare(curriculum, {
    table,
    settings: state.settings,
    player: prover,
    probeWith: training ? undefined : policy,
    hasTrainer,
    note,
  });
  const plainRollouts = evidence.flatMap(({ rollouts }) => rollouts);
  const prefixes = await PrefixLessons.prepare(curriculum, {
    state,
    parameters,
    lanes,
    rollouts: plainRollouts,
  });
  const round: Round = {
    description: target.description,
    evidence,
    plainRollouts,
    player: searcher,
    validator,
    policy: policy ?? randomPolicy,
    random,
    signal,
    trained: table.plainTally,
    hasTrainer,
    training,
    isPlainsTurn,
    penalties: state.penaltyFinder.penalties,
    deadlineFactor: state.deadlineFactor,
    skipsSearch: parameters?.areTeaching === true || state.playsOnlyQuestions,
    hardeningSteps: state.takeHardeningSteps(),
    progressOn: (task) => table.progressOn(task),
    drawTask: () => curriculum.drawTask({ set: base }, random),
    compile: async (data) => {
      const description = describeWrapped(target.description, base.wrappers);
      return (await compileWrappers(data, { ...target, description })).wrappers;
    },
    note,
  };
  await designer.design(round);
  // If one Stage did not replay the same way twice, none of them can be trusted.
  validator.withdrawUnreplayable();
  const { assessments, noiseUsed: actionNoise } = validator;
  const isUndecided = assessments.some(({ status }) => status === "undecided");
  const wasCutShort =
    designer.wasCutShort === true ||
    tokens.spent !== undefined ||
    observed.wasCutShort ||
    isUndecided;
  const inputs = { curriculum, round, designer, table, assistance, parameters, wasCutShort };
  const next = new NextEpoch({ ...inputs, prefixes, settings: state.settings });
  const taught = await next.choose();
  for (const remark of [
    remarkOnVerifier(lanes),
    validator.withdrawUnreplayable(),
    ...validator.remarksOnFaults(),
  ])
    if (remark) note(remark);
  if (actionNoise > 0) {
    note(
      "The policy is deterministic, or nearly: its identical rollouts count once, and validation adds seeded " +
        `noise, making ${percent(actionNoise)} of its actions random.`,
    );
  }
  if (!tokens.spent && !validator.outage && isUndecided && !followsTrainer)
    note("The step budget ran out before every candidate was validated. Raise it with max_steps=.");
  const withBaseline = await validator.scoreBaseline(
    taught.filter(({ status, candidate }) => status === "on_trial" || candidate.kept),
  );

  budgets.enter("held out");
  const heldOut = await scoreHeldOut(curriculum, lanes, options, {
    budget: budgets.heldOut,
    sampler: samplers?.held_out,
    followsTrainer,
    note,
  });
  if (tokens.spent) note(tokens.spent);

  await giveWay();
  const findings = [...diagnose(evidence, settings), ...(designer.findings ?? [])];
  const lessons = next.lessonsOf(taught);
  const listed = (wanted: Status) =>
    taught
      .filter(({ status }) => status === wanted)
      .map(({ candidate, weight }) => ({ ...withBaseline(candidate), weight }));
  const report: Report = {
    epoch: curriculum.epoch.number + 1,
    diagnosis: {
      summary: [...findings.map(({ text }) => text), ...showFlaws(designer.flaws), ...notes].join(
        " ",
      ),
      baseline: summarise(observed.baseline),
      tasks: evidence.map(({ task, rollouts }) => ({
        task: task.id,
        seed: narrow(task.seed),
        rollouts: rollouts.length,
        wins: rollouts.filter(isWin).length,
      })),
      findings,
      notes: [...notes],
      actionNoise,
      flaws: designer.flaws,
    },
    accepted: listed("accepted"),
    onTrial: listed("on_trial"),
    rejected: assessments.filter((each) => !isTaught(each)).map(({ candidate }) => candidate),
    heldOut,
    cost: {
      observe: observed.steps,
      search: searcher.budget.spent,
      validate: prover.budget.spent,
      heldOut: budgets.heldOut.spent,
      skipped: budgets.total.skipped,
    },
    mix: {
      plainShare: plainShareOf(curriculum, lessons),
      trainingEpisodes: journal.entries.length,
      freshSuccessRate: state.freshSuccessRate,
    },
    usage: tokens.usage,
  };
  throwIfCancelled(signal);
  if (followsTrainer)
    state.overhead = afterSpending(state.overhead, budgets.lessons.spent, budgets.heldOut.spent);
  const questions = prefixes?.save();
  const memory = {
    ...questions?.memory,
    ...(designer.memory() as JsonObject),
    ...state.memory(assistance.store(taught), designer.wins ?? []),
  };
  await curriculum.commit(lessons, "rigger", memory, report as Json);
  questions?.keep();
  curriculum.wantsWins = !state.isPlainMastered;
  journal.forget({ keepsWins: isPlainsTurn && !state.playsOnlyQuestions });
  samplers?.keep();
  return report;
}

/** Refuses a round that was given no policy, if it cannot work without the policy's rollouts. */
function requireNoRollouts({ name, settings }: Curriculum, state: RiggerState) {
  const { overhead, journal, wasDrawnFrom } = state;
  const problem =
    settings.designer === "llm"
      ? "the llm designer reads its rollouts"
      : overhead.trained === 0 && journal.entries.length === 0 && !wasDrawnFrom
        ? `no trainer has played "${name}" yet`
        : undefined;
  if (problem) throw invalid(`end_epoch needs a policy, because ${problem}.`);
}
