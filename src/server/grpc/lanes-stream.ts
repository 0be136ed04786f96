import type { EventEmitter } from "node:events";
import { checkStepTimeout } from "../../core/deadlines.js";
import { invalid, messageOf, RiglineError } from "../../core/errors.js";
import { checkBytes, MEGABYTE, overLimit } from "../../core/input/limits.js";
import { type Json, stringifyJson } from "../../core/json.js";
import type { Autoreset } from "../../core/lease.js";
import type { Seed } from "../../core/random.js";
import { bytesOfRow } from "../../core/spaces.js";
import { summarizeWarnings } from "../../core/warnings.js";
import { heldOutPlanner } from "../../curriculum/evaluate.js";
import { listenerFor } from "../../curriculum/lane-listener.js";
import { type Episode, type EpisodeOrigin, factsOf } from "../../lanes/episode.js";
import { Lanes } from "../../lanes/lanes.js";
import { fixedPlanner } from "../../lanes/planner.js";
import type { Trace } from "../../lanes/traces/trace.js";
import { TrainerLanes } from "../../lanes/trainer-lanes.js";
import type { Steps } from "../../lanes/trainer-steps.js";
import type { ShownStream } from "../../reporting/views/activity.js";
import type { NewTrace } from "../../store/traces.js";
import { counted } from "../../util/text.js";
import { decodeBatch } from "../../wire/batch.js";
import type * as pb from "../../wire/generated/messages.js";
import { encodeDescription } from "../../wire/space.js";
import { environmentsFor } from "../access/held-out.js";
import { requireRole } from "../access/roles.js";
import type { Context } from "../context.js";
import { STOPPING } from "../ops/drain.js";
import { errorMessage } from "./calls.js";
import { drawCallsOf } from "./draws.js";
import { LaneOrder } from "./lane-order.js";
import { resumeChanges, useMember } from "./members.js";
import { decodeObject, decodeWrapped, resumeLanes, takeLastSeen } from "./requests.js";
import { encodeLease, encodeSteps } from "./steps.js";

/** Beyond this many unanswered requests, the stream stops reading. */
const MAX_PENDING = 1024;

const AUTORESET: Record<pb.Open__Output["autoreset"], Autoreset> = {
  AUTORESET_UNSPECIFIED: "next_step",
  AUTORESET_NEXT_STEP: "next_step",
  AUTORESET_SAME_STEP: "same_step",
  AUTORESET_DISABLED: "disabled",
};

/** What is needed of gRPC's call, or of a connection that stands in for it. */
export interface LanesCall extends EventEmitter {
  readonly writableNeedDrain: boolean;
  readonly writableEnded: boolean;
  readonly destroyed: boolean;
  /** `sent` is called once the response's buffers are needed no more. */
  write(response: pb.LanesResponse, sent?: () => void): void;
  pause(): void;
  resume(): void;
  isPaused(): boolean;
  end(): void;
}

type Answer = pb.LanesResponse & { readonly sent?: (() => void) | undefined };

/** One `Lanes` call. `newPath` is for the sockets of leases, where the trainer may have those. */
export class LanesStream {
  private readonly order = new LaneOrder();
  private trainer: TrainerLanes | undefined;
  private curriculum: string | undefined;
  private origin: EpisodeOrigin | undefined;
  private shown: ShownStream | undefined;
  private readsInfoTables = false;
  private closed = false;
  private isDraining = false;
  private readonly forgetDrain: () => void;
  private releaseLanes = () => {};

  constructor(
    private readonly context: Context,
    private readonly call: LanesCall,
    private readonly newPath?: () => string,
  ) {
    call.on("data", (request: pb.LanesRequest__Output) => this.receive(request));
    call.on("drain", () => this.pace());
    // A connection that breaks also ends its calls, just before it cancels them.
    call.on("end", () => setImmediate(() => void this.order.run([], () => this.close())));
    call.on("cancelled", () => void this.close("abandon"));
    call.on("error", () => void this.close("abandon"));
    this.forgetDrain = context.drain.onBegin(() => this.drain());
  }

  /** Answers the requests that it has taken in, and then sends the client to the next server. */
  private drain(): void {
    this.isDraining = true;
    const stop = async () => void (this.closed || this.call.emit("error", STOPPING));
    // A stream whose environment is still loading has no episode to lose.
    void (this.trainer ? this.order.run([], stop) : stop());
  }

  private receive(request: pb.LanesRequest__Output): void {
    if (this.isDraining) return;
    const { lanes = [] } =
      request.step ?? request.reset ?? request.render ?? request.inspect ?? request.member ?? {};
    const answered = this.order.run(lanes, async () => {
      if (this.closed) return;
      const response: Answer = await this.answer(request).catch((error) => ({
        error: errorMessage(error),
      }));
      if (!this.closed) this.call.write({ id: request.id, ...response }, response.sent);
    });
    void answered.then(() => this.pace());
    this.pace();
  }

  /** A client that does not read its answers gets no more work done. */
  private pace(): void {
    if (this.call.writableNeedDrain || this.order.size >= MAX_PENDING) this.call.pause();
    else if (this.call.isPaused()) this.call.resume();
  }

  private async answer({
    open,
    step,
    reset,
    render,
    inspect,
    member,
    observe,
    leaseEnd,
  }: pb.LanesRequest__Output): Promise<Answer> {
    if (open) return this.open(open);
    if (observe && this.context.isPrivate)
      return { observed: await drawCallsOf(this.context).observe(observe) };
    const { trainer } = this;
    if (!trainer) throw invalid("The first request on a stream must be `open`.");
    if (leaseEnd && trainer.leases) takeLastSeen(trainer, leaseEnd);
    if (step) return this.step(trainer, step, leaseEnd);
    trainer.leases?.end();
    if (reset) {
      const lanes = trainer.choose(reset.lanes);
      decodeObject(reset.optionsJson, "The reset options", this.context.limits);
      const steps = await trainer.reset(
        lanes,
        decodeSeeds(reset, lanes.length),
        reset.optionsJson || undefined,
        reset.groups,
      );
      return { steps: encodeSteps(steps, reset.lanes, [], this.readsInfoTables) };
    }
    if (member) return { members: await useMember(this.context, trainer, member, this.curriculum) };
    const named = render ?? inspect;
    if (!named) throw invalid("The request is empty, or of a kind that this server does not know.");
    const lanes = trainer.choose(named.lanes);
    trainer.requirePresent(lanes);
    if (render) return { frames: { frames: await trainer.lanes.render(lanes) } };
    const { stateViews, validActions } = await trainer.lanes.inspect(lanes);
    const tools = lanes.map((lane) => trainer.lanes.tools(lane).map((tool) => ({ ...tool })));
    const texts = (values: readonly Json[]) => values.map(stringifyJson);
    return {
      inspection: {
        stateViews: texts(stateViews),
        validActions: texts(validActions),
        tools: texts(tools),
      },
    };
  }

  private async step(
    trainer: TrainerLanes,
    step: pb.Step__Output,
    leaseEnd: pb.LeaseEnd__Output | null,
  ): Promise<Answer> {
    const [{ metrics }, { leases }] = [this.context, trainer];
    const started = metrics ? performance.now() : 0;
    const [lanes, actions] = [trainer.choose(step.lanes), decodeBatch(step.actions)];
    const play = () => trainer.step(lanes, actions);
    const steps = await (leases ? leases.endWith(play, leaseEnd) : play());
    if (!steps) return {};
    metrics?.noteStep(lanes.length, started);
    this.shown?.faulted(steps.faults);
    this.publish(steps.ended, trainer.lanes.ref.id);
    const traces = steps.ended[0]?.trace ? await this.storeTraces(steps, trainer, lanes) : [];
    const answer = {
      steps: encodeSteps(steps, step.lanes, traces, this.readsInfoTables),
      sent: trainer.buffers.recycler(steps.observations, lanes.length),
    };
    const granted = step.wantsLease && step.lanes.length === 0 && (await leases?.grant(actions));
    return granted ? { ...answer, lease: encodeLease(granted) } : answer;
  }

  private async open(request: pb.Open__Output): Promise<pb.LanesResponse> {
    if (this.trainer) throw invalid("This stream is already open.");
    const { lanes: count, record, renderMode, autoreset } = request;
    const { limits, quotas } = this.context;
    if (count < 1) throw invalid("A stream holds at least 1 lane, not 0.");
    const size = counted(count, "lane");
    if (count > limits.lanes) throw invalid(overLimit(limits, "lanes", `The stream has ${size}`));
    if (!(autoreset in AUTORESET)) throw invalid(`${autoreset} is not an autoreset mode.`);
    const ownTimeout = checkStepTimeout(request.stepTimeout);
    const { target, planner, environments, sets, trained } = await this.plannerFor(request);
    const { ref, description } = target;
    const bytes = count * bytesOfRow(description.observationSpace);
    checkBytes(limits, "message_mb", `A batch of observations for ${size}`, bytes);
    const stepTimeout = ownTimeout ?? ref.stepTimeout;
    const options = {
      record,
      samples: trained?.history?.samples,
      renderMode: renderMode || undefined,
      stageObservations:
        request.stageObservations > 0
          ? {
              rows: request.stageObservations,
              // An answer may also hold the lanes' final observations.
              bytesPerLane: Math.floor(
                Math.max(0, limits.message_mb * MEGABYTE - 2 * bytes) / count,
              ),
            }
          : undefined,
    };
    const release = quotas.hold("total_lanes", count);
    let lanes: Lanes | undefined;
    let trainer: TrainerLanes | undefined;
    let stageWarnings: string[];
    try {
      const timed = { ...ref, stepTimeout };
      stageWarnings = await this.context.stages.check(
        { environments, ref: timed, description },
        sets,
      );
      lanes = await Lanes.open(environments, timed, count, options);
      if (this.closed) throw new RiglineError("cancelled", "The stream was closed.");
      trainer = new TrainerLanes(lanes, planner, AUTORESET[autoreset], {
        ...(trained && listenerFor(trained)),
        onAbandoned: (episodes) => this.publish(episodes, ref.id),
        leases: this.newPath && {
          newPath: this.newPath,
          onSteps: (steps, ended) => {
            this.context.metrics?.noteLeasedSteps(steps * count);
            this.publish(ended, ref.id);
          },
        },
      });
      if (request.resume) {
        resumeLanes(trainer, request.resume);
        resumeChanges(this.context, trainer, request.resume);
      }
      [this.trainer, this.releaseLanes] = [trainer, release];
    } catch (error) {
      release();
      trainer?.close();
      await lanes?.abandon();
      throw error;
    }
    this.readsInfoTables = request.infoTables;
    this.curriculum = request.heldOut ? undefined : request.curriculum || undefined;
    this.shown = this.context.metrics?.activity?.noteStream({
      environment: ref.id,
      curriculum: this.curriculum ?? null,
      lanes: count,
    });
    this.origin = {
      source: request.heldOut ? "held_out" : "recorded",
      environment: ref.id,
      curriculum: request.curriculum || null,
    };
    const warning = summarizeWarnings(lanes.description, stageWarnings);
    const isBuiltIn = this.context.catalog.builtIn.includes(ref.id);
    return { opened: { ...encodeDescription(lanes.description), warning, isBuiltIn } };
  }

  private async plannerFor(request: pb.Open__Output) {
    const { curricula, store, role } = this.context;
    if (request.curriculum === "") {
      if (request.heldOut)
        throw invalid(
          "Only a curriculum has held-out tasks. Name a curriculum, or leave out held_out.",
        );
      const { target, set } = await decodeWrapped(this.context, request);
      if (!set.isEmpty) store.transaction(() => store.putWrapperSet(set.data));
      const planner = fixedPlanner(set, target.description, request.record);
      return { target, planner, environments: target.environments, sets: [set] };
    }
    if (request.environment || request.wrappers) {
      throw invalid(
        "A curriculum brings its own environment and wrappers, so leave both out of the request.",
      );
    }
    if (request.heldOut) requireRole(role, "evaluator", "A stream of held-out tasks");
    const curriculum = await curricula.get(request.curriculum);
    const planner = request.heldOut
      ? heldOutPlanner(curriculum, request.lanes)
      : curriculum.planner;
    const environments = environmentsFor(this.context, curriculum);
    const sets = request.heldOut ? [] : curriculum.epoch.lessons.map(({ set }) => set);
    const trained = request.heldOut ? undefined : curriculum;
    return { target: curriculum.target, planner, environments, sets, trained };
  }

  /** Tells watchers of the episodes that ended. */
  private publish(episodes: readonly Episode[], environment: string): void {
    if (episodes.length === 0 || this.closed) return;
    const { curriculum } = this;
    this.context.events.next({ type: "episodes", curriculum, environment, episodes });
  }

  /** Returns the ids of the ended episodes' traces. */
  private async storeTraces(
    { ended }: Steps,
    trainer: TrainerLanes,
    stepped: readonly number[],
  ): Promise<string[]> {
    const { origin } = this;
    if (this.closed || !origin) return [];
    const traces = ended.map((episode): NewTrace => {
      const { arrays, ...data } = episode.trace as Trace;
      const bytes = arrays as NewTrace["arrays"];
      return { data: data as Json, arrays: bytes, facts: factsOf(episode, origin) };
    });
    try {
      return await this.context.store.traces.put(traces);
    } catch (error) {
      // The step has been played, so sending it again must not play it twice.
      trainer.forget(stepped);
      const problem = "An episode's trace was not stored, so these lanes need a reset.";
      throw new RiglineError(RiglineError.from(error).code, `${problem} ${messageOf(error)}`);
    }
  }

  private async close(how: "close" | "abandon" = "close"): Promise<void> {
    if (this.closed) return;
    this.trainer?.leases?.close();
    this.closed = true;
    this.forgetDrain();
    this.releaseLanes();
    this.shown?.closed();
    this.trainer?.close();
    await this.trainer?.lanes[how]().catch(errorMessage);
    if (!this.call.destroyed && !this.call.writableEnded) this.call.end();
  }
}

function decodeSeeds({ seeds, seeded }: pb.Reset__Output, rows: number): (Seed | undefined)[] {
  if (seeds.length === 0) return [];
  if (seeds.length !== rows * 8 || (seeded.length !== 0 && seeded.length !== rows)) {
    throw invalid(`Resetting ${rows} lanes takes ${rows} seeds, not ${seeds.length / 8}.`);
  }
  return Array.from({ length: rows }, (_, row) =>
    seeded[row] === 0 ? undefined : seeds.readBigUInt64LE(row * 8),
  );
}
