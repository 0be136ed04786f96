import { contentHash } from "../../../core/json.js";
import { Random } from "../../../core/random.js";
import type { NamedTask } from "../../../core/tasks.js";
import { at, range } from "../../../util/arrays.js";
import { FARMSTEAD, type RoomPlan, type Style, TOWN_HOUSE } from "./furnishings.js";
import {
  type Receptacle,
  type Room,
  TASK_TYPES,
  type TaskType,
  type Thing,
  type Treatment,
  type World,
} from "./world.js";

const TASKS_OF_EACH_TYPE = { train: 100, test: 20, ood: 20 };
const CONTAINERS_A_ROOM = 2;
const DISTRACTORS = 6;

/** An id is the split, the type and a number: "train-heat-7". */
export const TASKS: readonly NamedTask[] = Object.entries(TASKS_OF_EACH_TYPE).flatMap(
  ([split, count]) =>
    TASK_TYPES.flatMap((type) =>
      range(count).map((number) => ({
        id: `${split}-${type}-${number}`,
        attributes: { split, task_type: type },
      })),
    ),
);

/** The world at the start of a task. It depends on the id alone. */
export function generateWorld(id: string): World {
  const [split, type] = id.split("-") as [string, TaskType];
  const style = split === "ood" ? FARMSTEAD : TOWN_HOUSE;
  const random = new Random(BigInt(`0x${contentHash(id)}`));
  const doors = random.pick(style.layouts).map((door) => door.split("-").map(Number));
  const roomCount = Math.max(...doors.flat()) + 1;
  const chosen = [...style.rooms, ...random.shuffled(style.spareRooms)].slice(0, roomCount);
  const plans = random.shuffled(chosen);
  const places = plans.flatMap((plan) => furnish(plan, random));
  const storage = places.filter((place) => place.does === null);
  const lamp = { name: random.pick(style.lamps), room: random.pick(plans).name, on: false };
  const destination = type === "examine" ? lamp : pickPlace(storage, 1 / 3, random);
  const kind = random.pick(style.kinds[type]);
  const goal = { type, kind, place: destination.name, room: destination.room };

  const elsewhere = storage.filter((place) => place.room !== goal.room);
  const targets = random
    .shuffled(style.colours)
    .slice(0, type === "put_two" ? 2 : 1)
    .map((colour) => thing(colour, kind, pickPlace(elsewhere, 1 / 2, random)));
  const objects = [...targets, ...distractors(style, kind, storage, random)];
  // Sorted, so that the order of a list never gives the target away.
  objects.sort((a, b) => (a.name < b.name ? -1 : 1));
  const rooms = connect(plans, doors);
  return { goal, rooms, places, objects, lamp, room: random.pick(rooms).name };
}

function connect(plans: readonly RoomPlan[], doors: readonly (readonly number[])[]): Room[] {
  return plans.map(({ name }, index) => ({
    name,
    exits: doors
      .filter((door) => door.includes(index))
      .flatMap((door) => door.filter((end) => end !== index).map((end) => at(plans, end).name))
      .sort(),
  }));
}

function furnish(plan: RoomPlan, random: Random): Receptacle[] {
  const room = plan.name;
  const appliances = Object.entries(plan.appliances ?? {}).map(
    ([does, name]): Receptacle => ({
      name,
      room,
      preposition: "in",
      open: does === "clean" ? null : false,
      does: does as Treatment,
    }),
  );
  const closable = appliances.filter((appliance) => appliance.open !== null).length;
  const containers = random
    .shuffled(plan.containers)
    .slice(0, Math.max(1, CONTAINERS_A_ROOM - closable))
    .map((name): Receptacle => ({ name, room, preposition: "in", open: false, does: null }));
  const name = random.pick(plan.surfaces);
  return [{ name, room, preposition: "on", open: null, does: null }, ...containers, ...appliances];
}

function pickPlace(
  places: readonly Receptacle[],
  chanceOfContainer: number,
  random: Random,
): Receptacle {
  const wantsContainer = random.next() < chanceOfContainer;
  return random.pick(places.filter((place) => (place.open !== null) === wantsContainer));
}

function distractors(style: Style, target: string, places: readonly Receptacle[], random: Random) {
  const kinds = [...new Set(Object.values(style.kinds).flat())].filter((kind) => kind !== target);
  return random
    .shuffled(kinds)
    .slice(0, DISTRACTORS)
    .map((kind) => thing(random.pick(style.colours), kind, pickPlace(places, 1 / 2, random)));
}

function thing(colour: string, kind: string, place: Receptacle): Thing {
  return { name: `${colour} ${kind}`, kind, place: place.name, conditions: [] };
}
