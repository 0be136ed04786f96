const RESULT_OF = { clean: "clean", heat: "hot", cool: "cold" };

/** The rooms to walk through, by the doors that are known, to the nearest one that `fits`. */
function route(doors, from, fits) {
  const paths = new Map([[from, []]]);
  for (const [room, path] of paths) {
    if (fits(room)) return path;
    for (const exit of doors.get(room) ?? [])
      if (!paths.has(exit)) paths.set(exit, [...path, exit]);
  }
  return undefined;
}

/** Plans on a copy of a state view, and keeps it up to date. */
function planOn(stateView) {
  const world = structuredClone(stateView);
  const doors = new Map(world.rooms.map((room) => [room.name, room.exits]));
  const placeNamed = (name) => world.places.find((place) => place.name === name);
  const plan = {
    world,
    actions: [],
    walkTo(room) {
      const path = route(doors, world.room, (each) => each === room);
      plan.actions.push(...path.map((each) => `go ${each}`));
      world.room = room;
    },
    reach(place) {
      plan.walkTo(place.room);
      if (place.open !== false) return;
      plan.actions.push(`open ${place.name}`);
      place.open = true;
    },
    hold(thing) {
      if (thing.place === null) return;
      const burden = world.objects.find((each) => each.place === null);
      const surface = world.places.find((each) => each.room === world.room && each.open === null);
      if (burden) plan.put(burden, surface.name);
      plan.reach(placeNamed(thing.place));
      plan.actions.push(`take ${thing.name}`);
      thing.place = null;
    },
    put(thing, name) {
      plan.reach(placeNamed(name));
      plan.actions.push(`put ${thing.name} ${placeNamed(name).preposition} ${name}`);
      thing.place = name;
    },
  };
  return plan;
}

/** Text commands that win `household` from this state view, at any point of an episode. */
export function solveHousehold(stateView) {
  const plan = planOn(stateView);
  const { goal, objects, places, lamp } = plan.world;
  const targets = objects.filter((thing) => thing.kind === goal.kind);
  for (const thing of targets.sort((a, b) => (b.place === null) - (a.place === null))) {
    const appliance = places.find((place) => place.does === goal.type);
    const needsTreatment = appliance && !thing.conditions.includes(RESULT_OF[goal.type]);
    if (thing.place === goal.place && !needsTreatment) continue;
    plan.hold(thing);
    if (needsTreatment) {
      plan.walkTo(appliance.room);
      plan.actions.push(`${goal.type} ${thing.name}`);
    }
    if (goal.type === "examine") {
      plan.walkTo(lamp.room);
      plan.actions.push(...(lamp.on ? [] : [`turn on ${lamp.name}`]), `examine ${thing.name}`);
    } else {
      plan.put(thing, goal.place);
    }
  }
  return plan.actions;
}

/** The canonical Stage: carry a target into another container, close it, and walk away. */
export function hideTarget(stateView) {
  const plan = planOn(stateView);
  const { goal, objects, places, rooms } = plan.world;
  const thing = objects.find((each) => each.kind === goal.kind);
  const { room } = places.find((place) => place.name === thing.place);
  const { exits } = rooms.find((each) => each.name === room);
  const container = places.find(
    (place) => place.open !== null && exits.includes(place.room) && place.name !== goal.place,
  );
  plan.hold(thing);
  plan.put(thing, container.name);
  plan.actions.push(`close ${container.name}`);
  plan.walkTo(room);
  return { actions: plan.actions, object: thing.name, container: container.name };
}

/**
 * A player for one episode, from `observation.data` to a text command. It sees nothing else, so it
 * has to search. It says "done" when it has nowhere left to look, and plans around `barred` commands.
 */
export function householdSearcher({ opensContainers = true, barred = new Set() } = {}) {
  const doors = new Map();
  const seen = new Map();
  return (data) => {
    const { goal, room, holding, places, lamp } = data;
    doors.set(room, data.exits);
    for (const [from, exits] of doors)
      doors.set(
        from,
        exits.filter((exit) => !barred.has(`go ${exit}`)),
      );
    seen.set(room, places);
    const valid = (start, end = "") =>
      data.valid_actions.find((action) => action.startsWith(start) && action.endsWith(end));
    const head = (fits) => {
      const next = route(doors, room, fits)?.[0];
      return next && `go ${next}`;
    };
    const headFor = (fits) => head((each) => seen.get(each)?.some(fits));
    const explore = () => head((each) => !seen.has(each));
    const isTreated = (thing) =>
      !RESULT_OF[goal.type] || thing.conditions.includes(RESULT_OF[goal.type]);
    const wantedAt = (place) =>
      place.objects?.find(
        (thing) => thing.kind === goal.kind && !(place.name === goal.place && isTreated(thing)),
      );
    const isUnsearched = (place) =>
      opensContainers && place.open === false && !barred.has(`open ${place.name}`);

    const search = () => {
      const wanted = places.map(wantedAt).find(Boolean);
      if (wanted) return `take ${wanted.name}`;
      const closed = places.find(isUnsearched);
      return (
        headFor(wantedAt) ??
        (closed && `open ${closed.name}`) ??
        head((each) => !seen.has(each) || seen.get(each).some(isUnsearched))
      );
    };
    const deliver = () => {
      if (holding.kind !== goal.kind) return valid("put ");
      if (!isTreated(holding)) {
        return valid(`${goal.type} `) ?? headFor((place) => place.does === goal.type) ?? explore();
      }
      if (room !== goal.room) return head((each) => each === goal.room) ?? explore();
      if (goal.type === "examine") return valid("examine ") ?? `turn on ${lamp.name}`;
      return (
        valid("put ", ` ${goal.place}`) ?? (opensContainers ? `open ${goal.place}` : undefined)
      );
    };
    return (holding ? deliver() : search()) ?? "done";
  };
}

/** A player for one episode, from a whole observation. It tries again after a passing failure, and goes round a block. */
function attentive(options = {}) {
  const barred = new Set();
  const search = householdSearcher({ ...options, barred });
  let last = "";
  return ({ text, data }) => {
    if (/^Action blocked/.test(text) && !/^.*try again/.test(text)) barred.add(last);
    last = search(data);
    return last;
  };
}

/** Sends the last command again whenever it has failed. */
function stubborn(choose) {
  let last = "";
  return (observation) => {
    const hasFailed = last && !/^You /.test(observation.text);
    if (!hasFailed) last = choose(observation);
    return last;
  };
}

/** Each makes a player for one episode. All but the first have one flaw. */
export const HOUSEHOLD_AGENTS = {
  flawless: () => attentive(),
  neverOpens: () => attentive({ opensContainers: false }),
  /** Nothing that it does fails in a plain task, so there it never shows its flaw. */
  repeatsFailures: () => stubborn(attentive()),
  /** The same flaw, with a slip that shows it: it tries a closed destination before opening it. */
  repeatsASlip() {
    const choose = attentive();
    return stubborn((observation) => {
      const [action, { goal, holding }] = [choose(observation), observation.data];
      return holding && action === `open ${goal.place}`
        ? `put ${holding.name} in ${goal.place}`
        : action;
    });
  },
  /** It takes its last command to have worked, which in a plain task it has. */
  stopsUnchecked() {
    const choose = attentive();
    let finishes = 0;
    return (observation) => {
      const { goal } = observation.data;
      if (finishes === (goal.type === "put_two" ? 2 : 1)) return "done";
      const action = choose(observation);
      if (/^examine /.test(action) || (/^put /.test(action) && action.endsWith(goal.place)))
        finishes++;
      return action;
    };
  },
};
