import { readValue } from "../../core/batch.js";
import { infoText } from "../../core/info.js";
import { type Json, parseObject } from "../../core/json.js";
import { at } from "../../util/arrays.js";
import type { HookBatch } from "../hook.js";
import { writeChanges, writeStep } from "./write-back.js";

/** How one kind of hook gets its value, and what becomes of the one that it returns. */
export interface Exchange<Value extends Json> {
  readonly name: "onAction" | "onTransition" | "onObservation";
  read(batch: HookBatch, lane: number): Value;
  /** Says what is wrong with `after`, if anything. */
  write(batch: HookBatch, lane: number, before: Value, after: Json): string | undefined;
}

export const actions: Exchange<Json> = {
  name: "onAction",
  read: (batch, lane) => readValue(batch.description.actionSpace, batch.actions, lane),
  write(batch, lane, before, after) {
    const why = writeChanges(batch.description.actionSpace, batch.actions, lane, before, after);
    return why && `an action outside the space: ${why}`;
  },
};

export const observations: Exchange<Json> = {
  name: "onObservation",
  read: ({ description, frame }, lane) =>
    readValue(description.observationSpace, frame.observations, lane),
  write({ description, frame }, lane, before, after) {
    const why = writeChanges(description.observationSpace, frame.observations, lane, before, after);
    return why && `an observation outside the space: ${why}`;
  },
};

function readStep(batch: HookBatch, lane: number) {
  const { frame } = batch;
  return {
    action: actions.read(batch, lane),
    observation: observations.read(batch, lane),
    reward: at(frame.rewards, lane),
    terminated: frame.terminated[lane] !== 0,
    truncated: frame.truncated[lane] !== 0,
    info: parseObject(infoText(at(frame.infos, lane))),
  };
}

export const transitions: Exchange<ReturnType<typeof readStep>> = {
  name: "onTransition",
  read: readStep,
  write: ({ description, frame }, lane, before, after) =>
    writeStep(description.observationSpace, frame, lane, before, after),
};
