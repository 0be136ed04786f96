"""Run by an installed client: a rigged epoch, and each part of the server that needs a file."""

import sys

import rigline

HOOK = "export function onAction(action, ctx) { return ctx.block('no'); }"

with rigline.serve(data="runs") as rig:
    curriculum = rig.curriculum("pole", env="gym:CartPole-v1", seed=0, held_out_episodes=4)
    report = curriculum.end_epoch(policy=sys.argv[1], max_steps=3000)
    assert curriculum.epoch == 1
    assert report.diagnosis.baseline.mean_steps > 5
    assert report.diagnosis.baseline.faults == 0
    with curriculum.make() as env:
        env.reset()
        assert env.step(0)[1] == 1
    with rig.make("cartpole", wrappers=[{"contract": {"code": HOOK}}]) as env:
        env.reset()
        assert env.step(0)[4]["rigline"]["blocked"] == "no"
print(rigline.__file__)
