import type { TaskType, Treatment } from "./world.js";

// A task's id fixes its world through these lists, so neither they nor their order may change.

export interface RoomPlan {
  readonly name: string;
  /** A house gets one of these surfaces, and two of these containers less its closable appliances. */
  readonly surfaces: readonly string[];
  readonly containers: readonly string[];
  readonly appliances?: Readonly<Partial<Record<Treatment, string>>>;
}

/** What some houses are made from. */
export interface Style {
  /** Every house has these rooms, and enough of the spare ones to fill its layout. */
  readonly rooms: readonly RoomPlan[];
  readonly spareRooms: readonly RoomPlan[];
  /** Each is the doors between numbered rooms. */
  readonly layouts: readonly (readonly string[])[];
  readonly lamps: readonly string[];
  readonly colours: readonly string[];
  /** The kinds of object that suit each type of task. */
  readonly kinds: Readonly<Record<TaskType, readonly string[]>>;
}

const words = (text: string) => text.split(", ");

function room(name: string, surfaces: string, containers: string, appliances = {}): RoomPlan {
  return { name, surfaces: words(surfaces), containers: words(containers), appliances };
}

function kinds(loose: string, washable: string, food: string, detailed: string): Style["kinds"] {
  const any = [loose, washable, detailed].flatMap(words);
  const [clean, edible, examine] = [words(washable), words(food), words(detailed)];
  return { put: any, put_two: any, clean, heat: edible, cool: edible, examine };
}

/** For the splits "train" and "test": four rooms, with no loop through all of them. */
export const TOWN_HOUSE: Style = {
  rooms: [
    room("kitchen", "counter, breakfast table", "cupboard", {
      clean: "sink",
      heat: "microwave",
      cool: "fridge",
    }),
  ],
  spareRooms: [
    room("bedroom", "bed, nightstand", "wardrobe, dresser, blanket box"),
    room("lounge", "sofa, coffee table", "sideboard, ottoman, toy chest"),
    room("study", "desk, bookshelf", "filing cabinet, safe, bureau"),
    room("bathroom", "stool, towel rack", "hamper, medicine cabinet, vanity"),
    room("hall", "bench, console table", "closet, shoe locker, suitcase"),
  ],
  layouts: [words("0-1, 1-2, 2-3"), words("0-1, 0-2, 0-3"), words("0-1, 1-2, 0-2, 2-3")],
  lamps: words("floor lamp, reading lamp"),
  colours: words("red, blue, green, white, yellow, brown"),
  kinds: kinds(
    "candle, pillow, sock, pencil, comb, wallet",
    "mug, plate, bowl, spoon, fork, pan",
    "apple, pepper, egg, muffin, pie, dumpling",
    "book, coin, map, postcard, ring, stamp",
  ),
};

/** For the split "ood": five rooms, and no room, furniture, object or layout of the town house. */
export const FARMSTEAD: Style = {
  rooms: [
    room("scullery", "draining board, trestle", "crock, copper, meal ark", { clean: "trough" }),
    room("bakehouse", "slab, cooling tray", "flour bin, dough tub", { heat: "oven" }),
    room("cellar", "ledge, pallet", "barrel, cask", { cool: "icebox" }),
  ],
  spareRooms: [
    room("loft", "hay bale, rafter", "trunk, crate, footlocker"),
    room("workshop", "anvil, sawhorse", "toolbox, strongbox, parts drawer"),
    room("stable", "mounting block, cart", "saddlebag, feed drum, tack case"),
    room("greenhouse", "potting stand, windowsill", "cold frame, seed tin, creel"),
  ],
  layouts: [
    words("0-1, 1-2, 2-3, 3-4, 0-4"),
    words("0-1, 1-2, 2-3, 0-3, 3-4"),
    words("0-1, 0-2, 1-2, 0-3, 0-4, 3-4"),
  ],
  lamps: words("lantern, work light"),
  colours: words("black, grey, orange, purple, pink, golden"),
  kinds: kinds(
    "rope, glove, whistle, bell, basket, mallet",
    "trowel, ladle, jug, sieve, bucket, sickle",
    "turnip, onion, pear, bun, carrot, pudding",
    "almanac, horseshoe, feather, fossil, ledger, medal",
  ),
};
