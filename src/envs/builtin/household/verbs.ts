import { show } from "../../../core/json.js";
import {
  type Condition,
  exitsHere,
  held,
  lampsHere,
  placesHere,
  RESULT_OF,
  type Thing,
  type Treatment,
  type World,
  withinReach,
} from "./world.js";

/** Why a command cannot be carried out, or else how to carry it out and what the agent is then told. */
export type VerbOutcome = string | (() => string);

export interface Verb {
  /** Its tool's name, and the first word of its command. */
  readonly name: string;
  readonly description: string;
  /** Its arguments in order: null for any name, or the words to choose from. */
  readonly parameters: Readonly<Record<string, readonly string[] | null>>;
  /** Changes nothing by itself. */
  attempt(world: World, ...values: string[]): VerbOutcome;
  /** What could follow the verb in a text command here. */
  complements(world: World): readonly string[];
}

function named<T extends { readonly name: string }>(items: readonly T[], name: string) {
  return items.find((item) => item.name === name);
}

function inHand(world: World, name: string): Thing | undefined {
  const thing = held(world);
  return thing?.name === name ? thing : undefined;
}

const namesOf = (items: readonly { readonly name: string }[]) => items.map((item) => item.name);
const notHere = (name: string) => `You see nothing called ${show(name)} here.`;
const notHeld = (name: string) => `You are not holding anything called ${show(name)}.`;

function withHeld(world: World, complements: (object: string) => string[]): string[] {
  const thing = held(world);
  return thing ? complements(thing.name) : [];
}

function mark(thing: Thing, condition: Condition): void {
  const undone = condition === "hot" ? "cold" : condition === "cold" ? "hot" : undefined;
  const kept = thing.conditions.filter((each) => each !== condition && each !== undone);
  thing.conditions = [...kept, condition].sort();
}

const go: Verb = {
  name: "go",
  description: "Walk to a room next to this one.",
  parameters: { room: null },
  complements: exitsHere,
  attempt(world, room) {
    if (room === world.room) return `You are already in the ${room}.`;
    if (!exitsHere(world).includes(room))
      return `No door here leads to a room called ${show(room)}.`;
    return () => {
      world.room = room;
      return `You walk to the ${room}.`;
    };
  },
};

function swing(name: "open" | "close", description: string): Verb {
  const open = name === "open";
  return {
    name,
    description,
    parameters: { container: null },
    complements: (world) => namesOf(placesHere(world).filter((place) => place.open === !open)),
    attempt(world, container) {
      const place = named(placesHere(world), container);
      if (!place) return notHere(container);
      if (place.open === null) return `The ${place.name} does not ${name}.`;
      if (place.open === open) return `The ${place.name} is already ${open ? "open" : "closed"}.`;
      return () => {
        place.open = open;
        return `You ${name} the ${place.name}.`;
      };
    },
  };
}

const take: Verb = {
  name: "take",
  description: "Pick up an object that you can see. You can hold one at a time.",
  parameters: { object: null },
  complements: (world) => (held(world) ? [] : namesOf(withinReach(world))),
  attempt(world, object) {
    const burden = held(world);
    if (burden) return `Your hands are full: you are holding the ${burden.name}.`;
    const thing = named(withinReach(world), object);
    if (!thing) return notHere(object);
    return () => {
      thing.place = null;
      return `You pick up the ${thing.name}.`;
    };
  },
};

const put: Verb = {
  name: "put",
  description: "Put the object that you hold on a surface, or in an open container, in this room.",
  parameters: { object: null, preposition: ["in", "on"], place: null },
  complements: (world) =>
    withHeld(world, (object) =>
      placesHere(world)
        .filter((place) => place.open !== false)
        .map((place) => `${object} ${place.preposition} ${place.name}`),
    ),
  attempt(world, object, preposition, where) {
    const [thing, place] = [inHand(world, object), named(placesHere(world), where)];
    if (!thing) return notHeld(object);
    if (!place) return notHere(where);
    if (place.open === false) return `The ${place.name} is closed.`;
    if (place.preposition !== preposition) {
      return `Things go ${place.preposition} the ${place.name}, not ${preposition} it.`;
    }
    return () => {
      thing.place = place.name;
      return `You put the ${thing.name} ${place.preposition} the ${place.name}.`;
    };
  },
};

function treat(name: Treatment): Verb {
  const applianceHere = (world: World) => placesHere(world).find((place) => place.does === name);
  return {
    name,
    description: `Make the object that you hold ${RESULT_OF[name]}, with an appliance in this room.`,
    parameters: { object: null },
    complements: (world) => withHeld(world, (object) => (applianceHere(world) ? [object] : [])),
    attempt(world, object) {
      const [thing, appliance] = [inHand(world, object), applianceHere(world)];
      if (!thing) return notHeld(object);
      if (!appliance) return `Nothing in this room can ${name} things.`;
      return () => {
        mark(thing, RESULT_OF[name]);
        return `You ${name} the ${thing.name} with the ${appliance.name}.`;
      };
    },
  };
}

const turn: Verb = {
  name: "turn",
  description: "Turn a lamp in this room on or off.",
  parameters: { position: ["on", "off"], lamp: null },
  complements: (world) => lampsHere(world).map(({ name, on }) => `${on ? "off" : "on"} ${name}`),
  attempt(world, position, name) {
    const lamp = named(lampsHere(world), name);
    if (!lamp) return `You see no lamp called ${show(name)} here.`;
    if (lamp.on === (position === "on")) return `The ${name} is already ${position}.`;
    return () => {
      lamp.on = !lamp.on;
      return `You turn ${position} the ${name}.`;
    };
  },
};

const examine: Verb = {
  name: "examine",
  description: "Look closely at the object that you hold. It needs a lit lamp in this room.",
  parameters: { object: null },
  complements: (world) =>
    withHeld(world, (object) => (lampsHere(world).some((lamp) => lamp.on) ? [object] : [])),
  attempt(world, object) {
    const [thing, lamp] = [inHand(world, object), lampsHere(world).find((each) => each.on)];
    if (!thing) return notHeld(object);
    if (!lamp) return "It is too dim here: you need a lamp that is turned on.";
    return () => {
      mark(thing, "examined");
      return `You examine the ${thing.name} under the ${lamp.name}.`;
    };
  },
};

function plain(name: string, description: string, event: string): Verb {
  return { name, description, parameters: {}, complements: () => [""], attempt: () => () => event };
}

export const DONE = plain(
  "done",
  "Stop, which ends the episode. A task that is not complete is lost.",
  "You stop, but the task is not complete.",
);

export const VERBS: readonly Verb[] = [
  go,
  swing("open", "Open a container in this room, and see what is inside."),
  swing("close", "Close a container in this room."),
  take,
  put,
  treat("clean"),
  treat("heat"),
  treat("cool"),
  turn,
  examine,
  plain("look", "Look around again.", "You look around."),
  DONE,
];
