import type { JsonObject } from "../../../core/json.js";
import { COMMAND_HELP, validCommands } from "./commands.js";
import {
  exitsHere,
  held,
  lampsHere,
  placesHere,
  RESULT_OF,
  type Receptacle,
  seenAt,
  type Thing,
  type World,
} from "./world.js";

function withArticle(words: string): string {
  return `${/^[aeiou]/.test(words) ? "an" : "a"} ${words}`;
}

export function taskText({ goal, places }: World): string {
  const { type, kind } = goal;
  const where = `the ${goal.place} in the ${goal.room}`;
  if (type === "examine") return `Task: examine ${withArticle(kind)} under ${where}.`;
  const { preposition } = places.find((place) => place.name === goal.place) as Receptacle;
  if (type === "put_two") return `Task: put two ${kind}s ${preposition} ${where}.`;
  const wanted = withArticle(type === "put" ? kind : `${RESULT_OF[type]} ${kind}`);
  return `Task: put ${wanted} ${preposition} ${where}.`;
}

function showThings(things: readonly Thing[]): string {
  const shown = things.map(({ name, conditions }) =>
    withArticle(conditions.length > 0 ? `${name} (${conditions.join(", ")})` : name),
  );
  return shown.join(", ") || "nothing";
}

function showPlace(world: World, place: Receptacle): string {
  const name = `the ${place.name}${place.does ? `, which can ${place.does} things,` : ""}`;
  if (place.open === false) return `T${name.slice(1)} is closed.`;
  const things = showThings(seenAt(world, place));
  if (place.open) return `T${name.slice(1)} is open, and holds ${things}.`;
  return `${place.preposition === "on" ? "On" : "In"} ${name} you see ${things}.`;
}

export function describeSurroundings(world: World): string {
  const thing = held(world);
  return [
    taskText(world),
    `You are in the ${world.room}, holding ${showThings(thing ? [thing] : [])}.`,
    ...placesHere(world).map((place) => showPlace(world, place)),
    ...lampsHere(world).map((lamp) => `The ${lamp.name} is ${lamp.on ? "on" : "off"}.`),
    `Doors lead to: ${exitsHere(world).join(", ")}.`,
    COMMAND_HELP,
  ].join("\n");
}

/** The same facts as the text, for programs. */
export function surroundingsData(world: World): JsonObject {
  const dataOf = ({ name, kind, conditions }: Thing) => ({ name, kind, conditions });
  const thing = held(world);
  return {
    goal: world.goal,
    room: world.room,
    exits: exitsHere(world),
    holding: thing ? dataOf(thing) : null,
    places: placesHere(world).map((place) => ({
      name: place.name,
      open: place.open,
      does: place.does,
      objects: place.open === false ? null : seenAt(world, place).map(dataOf),
    })),
    lamp: lampsHere(world).map(({ name, on }) => ({ name, on }))[0] ?? null,
    valid_actions: validCommands(world),
  };
}

/** The whole house, closed containers included: for people watching, not for the agent. */
export function describeHouse(world: World): string {
  const at = (place: string | null) => world.objects.filter((thing) => thing.place === place);
  const { lamp } = world;
  const rooms = world.rooms.flatMap(({ name, exits }) => [
    `${name} (doors: ${exits.join(", ")})`,
    ...(world.room === name ? [`  @ agent: ${showThings(at(null))}`] : []),
    ...world.places
      .filter((place) => place.room === name)
      .map((place) => {
        const door = place.open === null ? "" : place.open ? " [open]" : " [closed]";
        return `  ${place.name}${door}: ${showThings(at(place.name))}`;
      }),
    ...(lamp.room === name ? [`  ${lamp.name} [${lamp.on ? "on" : "off"}]`] : []),
  ]);
  return [taskText(world), ...rooms].join("\n");
}
