"""Small games of our own in ALFWorld's format, on the rules and grammar that its package holds."""

import json
from pathlib import Path

from alfworld.info import ALFRED_PDDL_PATH, ALFRED_TWL2_PATH

PLACES = ["CounterTop", "DiningTable", "Cabinet", "Cabinet", "Microwave"]
THINGS = {"Apple": 0, "Mug": 2}


def problem(thing, goal):
    places = [f"{kind}_bar_{number}" for number, kind in enumerate(PLACES)]
    objects = ["agent1 - agent", "loc_bar_start - location"]
    facts = ["(atLocation agent1 loc_bar_start)"]
    for number, (place, kind) in enumerate(zip(places, PLACES, strict=True)):
        objects += [f"{place} - receptacle", f"loc_bar_{number} - location"]
        facts += [f"(receptacleType {place} {kind}Type)"]
        facts += [f"(receptacleAtLocation {place} loc_bar_{number})"]
        facts += [f"(openable {place})"] if kind in ("Cabinet", "Microwave") else []
    kinds = dict.fromkeys([*PLACES, "Fridge", "SinkBasin"])
    objects += [f"{kind}Type - rtype" for kind in kinds]
    objects += [f"{kind}Type - otype" for kind in [*THINGS, "Knife", "ButterKnife"]]
    for kind, number in THINGS.items():
        name = f"{kind}_bar_0"
        objects += [f"{name} - object"]
        facts += [f"(objectType {name} {kind}Type)", f"(pickupable {name})", f"(heatable {name})"]
        facts += [f"(inReceptacle {name} {places[number]})"]
        facts += [f"(objectAtLocation {name} loc_bar_{number})"]
        facts += [f"(canContain {place}Type {kind}Type)" for place in kinds]
    wanted = f"(objectType ?o {thing}Type) (receptacleType ?r DiningTableType) {goal}"
    return f"""(define (problem kitchen) (:domain alfred)
        (:objects {" ".join(objects)})
        (:init {" ".join(facts)})
        (:goal (and (exists (?r - receptacle) (exists (?o - object)
            (and (inReceptacle ?o ?r) {wanted}))))))"""


def write_game(root, split, thing="Apple", *, heated=False, trial="trial_1"):
    """Returns its folder."""
    kind = "pick_heat_then_place_in_recep" if heated else "pick_and_place_simple"
    article = "a hot" if heated else "a"
    task = f"put {article} {thing.lower()} in diningtable"
    game = {
        "pddl_domain": Path(ALFRED_PDDL_PATH).read_text(),
        "grammar": Path(ALFRED_TWL2_PATH).read_text().replace("UNKNOWN GOAL", task),
        "pddl_problem": problem(thing, "(isHot ?o)" if heated else ""),
        "solvable": True,
    }
    targets = {"object_target": thing, "parent_target": "DiningTable", "toggle_target": ""}
    parameters = {**targets, "mrecep_target": "", "object_sliced": False}
    folder = Path(root, split, f"{kind}-{thing}-None-DiningTable-1", trial)
    folder.mkdir(parents=True)
    (folder / "game.tw-pddl").write_text(json.dumps(game, indent=1))
    trajectory = {"task_type": kind, "pddl_params": parameters}
    (folder / "traj_data.json").write_text(json.dumps(trajectory, indent=1))
    return folder
