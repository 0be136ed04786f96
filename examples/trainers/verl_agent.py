"""A Rigline curriculum for verl-agent, whose trainer gets its environments from `make_envs`.

Call this file's `make_envs` in place of verl-agent's own. Run the file to see the first prompt and
what a few replies do, with no trainer and no model.
"""

import os
from types import SimpleNamespace
from typing import Any

import rigline
import rigline.verl


def make_envs(config: Any) -> tuple[rigline.verl.Manager, rigline.verl.Manager]:
    address = os.environ.get("RIGLINE_ADDRESS")
    rig = rigline.connect(address) if address else rigline.serve(data="runs/verl")
    curriculum = rig.curriculum("household", "household", seed=config.env.seed)
    return rigline.verl.make_envs(config, curriculum, tools=False)


def main() -> None:
    config = SimpleNamespace(
        data=SimpleNamespace(train_batch_size=2, val_batch_size=2),
        env=SimpleNamespace(seed=0, rollout=SimpleNamespace(n=4)),
    )
    for manager in make_envs(config):
        with manager:
            observations, infos = manager.reset(kwargs=None)
            print(observations["text"][0], end="\n\n")
            print("Tasks:", *(info["rigline"]["task"] for info in infos))
            for reply in ("<action>look</action>", "I wonder.", "<action>done</action>"):
                _, _, dones, infos = manager.step([reply] * len(infos))
                print(f"{reply} valid={infos[0]['is_action_valid']} done={dones[0]}")
            for name, values in manager.success_evaluator().items():
                print(f"{name}: {values.mean()}")


if __name__ == "__main__":
    main()
