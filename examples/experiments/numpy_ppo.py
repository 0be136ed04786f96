"""PPO in NumPy, judged by an experiment's views: its weights are the state.

Run it with `python examples/experiments/numpy_ppo.py`. It writes runs/ppo/report.html.
"""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rigline

Array = NDArray[Any]

# Roughly the spread of the cart's position and speed, and the pole's angle and speed.
SCALE = np.array([1.0, 1.0, 0.1, 1.0])
STEP_LIMIT = 500
DISCOUNT, CLIP, LEARNING_RATE, PASSES, MINIBATCH = 0.97, 0.2, 0.1, 8, 64


def chance_of_right(weights: Array, observations: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-(observations / SCALE) @ weights)))


def weights_in(state: dict[str, bytes]) -> Array:
    return np.load(io.BytesIO(state["weights.npy"])) if state else np.zeros(4)


class Policy:
    def __init__(self, state: dict[str, bytes]) -> None:
        self.weights = weights_in(state)

    def sample(self, observations: Array, draws: Array) -> Array:
        """With the server's draws, every snapshot meets the same luck."""
        return (draws < chance_of_right(self.weights, observations)).astype(np.int64)


def agent(state: dict[str, bytes]) -> Policy:
    return Policy(state)


def returns_of(trajectory: rigline.Trajectory) -> list[float]:
    # An episode that reached the limit would have gone on earning.
    returns = [1 / (1 - DISCOUNT) if len(trajectory.steps) == STEP_LIMIT else 0.0]
    for step in reversed(trajectory.steps):
        returns.append(step.reward + DISCOUNT * returns[-1])
    return returns[:0:-1]


def ppo(request: rigline.UpdateRequest) -> dict[str, bytes]:
    batch, weights = request.trajectories, weights_in(request.state)
    seen = np.array(
        [x for one in batch for x in [one.start, *(step.observation for step in one.steps[:-1])]]
    )
    actions = np.array([step.action for one in batch for step in one.steps])
    returns = np.concatenate([returns_of(one) for one in batch])

    # The critic is a quadratic, fitted by least squares.
    terms = np.column_stack([np.ones(len(seen)), seen / SCALE])
    features = (terms[:, :, None] * terms[:, None, :]).reshape(len(seen), -1)
    advantages = returns - features @ np.linalg.lstsq(features, returns, rcond=None)[0]
    advantages /= advantages.std() + 1e-6

    before = np.abs(1 - actions - chance_of_right(weights, seen))
    random = np.random.default_rng(request.seed)
    for _ in range(PASSES):
        for rows in np.array_split(random.permutation(len(seen)), -(-len(seen) // MINIBATCH)):
            right = chance_of_right(weights, seen[rows])
            ratio = np.abs(1 - actions[rows] - right) / before[rows]
            is_clipped = np.where(advantages[rows] > 0, ratio > 1 + CLIP, ratio < 1 - CLIP)
            pull = advantages[rows] * ratio * ~is_clipped * (actions[rows] - right)
            weights = weights + LEARNING_RATE * pull @ (seen[rows] / SCALE) / len(rows)

    file = io.BytesIO()
    np.save(file, weights)
    return {"weights.npy": file.getvalue()}


def run(rig: rigline.Client) -> rigline.ExperimentResult:
    return rig.experiment(
        "cartpole",
        agent=agent,
        methods={"control": {"updater": "none"}, "ppo": {"updater": ppo}},
        success={"return_at_least": 200},
        splits={"train": range(32), "val": range(100, 116), "test": range(1_000_000, 1_000_050)},
        batch_size=16,
        epochs=3,
        concurrency=64,
    )


if __name__ == "__main__":
    with rigline.serve() as rig:
        result = run(rig)
    for name, each in result.runs.items():
        low, high = each.verdict["interval"]
        gain = f"{each.verdict['difference']:+.2f} ({low:+.2f} to {high:+.2f})"
        print(f"{name}: {each.verdict['label']}, {gain} on {each.verdict['tasks']} held-out seeds")
    print(result.save_report("runs/ppo"))
