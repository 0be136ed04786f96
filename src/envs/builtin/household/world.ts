export const TASK_TYPES = ["put", "put_two", "clean", "heat", "cool", "examine"] as const;
export type TaskType = (typeof TASK_TYPES)[number];

export type Treatment = "clean" | "heat" | "cool";

/** What each treatment leaves an object as. */
export const RESULT_OF = { clean: "clean", heat: "hot", cool: "cold" } as const;

export type Condition = (typeof RESULT_OF)[Treatment] | "examined";

export type Room = {
  readonly name: string;
  readonly exits: readonly string[];
};

/** Somewhere that objects can be. Its name is the only one of its kind in the house. */
export type Receptacle = {
  readonly name: string;
  readonly room: string;
  readonly preposition: "on" | "in";
  /** Null for a place with no door or lid. */
  open: boolean | null;
  /** What it does as an appliance. */
  readonly does: Treatment | null;
};

export type Thing = {
  /** A colour and the kind, such as "red mug". */
  readonly name: string;
  readonly kind: string;
  /** Null while the agent holds it. */
  place: string | null;
  conditions: readonly Condition[];
};

export type Goal = {
  readonly type: TaskType;
  /** The kind of object that the task is about. */
  readonly kind: string;
  /** Where it must end up, or the lamp to examine it under, and that place's room. */
  readonly place: string;
  readonly room: string;
};

/** The whole state of an episode, as plain data. It is also the state view. */
export type World = {
  readonly goal: Goal;
  readonly rooms: readonly Room[];
  readonly places: readonly Receptacle[];
  readonly objects: readonly Thing[];
  readonly lamp: { readonly name: string; readonly room: string; on: boolean };
  /** The room that the agent is in. */
  room: string;
};

export function exitsHere(world: World): readonly string[] {
  return world.rooms.find((room) => room.name === world.room)?.exits ?? [];
}

export function placesHere(world: World): Receptacle[] {
  return world.places.filter((place) => place.room === world.room);
}

export function lampsHere(world: World): World["lamp"][] {
  return world.lamp.room === world.room ? [world.lamp] : [];
}

export function held(world: World): Thing | undefined {
  return world.objects.find((thing) => thing.place === null);
}

/** Nothing, for a closed container. All that the agent learns of objects comes through here. */
export function seenAt(world: World, place: Receptacle): Thing[] {
  return place.open === false ? [] : world.objects.filter((thing) => thing.place === place.name);
}

export function withinReach(world: World): Thing[] {
  return placesHere(world).flatMap((place) => seenAt(world, place));
}

export function goalHolds({ goal, objects }: World): boolean {
  const { type } = goal;
  const candidates = objects.filter((thing) => thing.kind === goal.kind);
  if (type === "examine") return candidates.some((thing) => thing.conditions.includes("examined"));
  const delivered = candidates.filter((thing) => thing.place === goal.place);
  if (type === "put" || type === "put_two") return delivered.length >= (type === "put" ? 1 : 2);
  return delivered.some((thing) => thing.conditions.includes(RESULT_OF[type]));
}
