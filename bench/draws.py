"""How fast `draw`, `observe` and `end_epoch` are on a large file of questions: npm run bench:draws

A scripted model stands in for generation. Each question needs its own share of its solution, and
the model's time is not counted. The store is on disk. The first epoch has as many draws as the file
has questions.
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

import rigline

STEPS = 4


def write_questions(path: Path, count: int) -> None:
    numbers = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(count):
            total, *terms = (numbers.randrange(100, 1000) for _ in range(STEPS + 2))
            question = f"A shop has {total} pens, and then buys boxes of {terms}. How many has it?"
            lines = []
            for term in terms:
                lines.append(f"With the next box it has {total} + {term} = {total + term} pens.")
                total += term
            answer = "\n".join([*lines, f"#### {total}"])
            file.write(json.dumps({"question": question, "answer": answer}) + "\n")


def rewards_for(draw: rigline.Draw, size: int, luck: random.Random) -> list[float]:
    spare_steps = draw.prefix.count("\n") - int(draw.task or 0) % (STEPS + 2)
    chance = 1 / (1 + 8.0**-spare_steps)
    return [float(luck.random() < chance) for _ in range(size)]


def play(
    curriculum: rigline.Curriculum, groups: int, batch: int, size: int, batched: bool
) -> float:
    """Returns the groups that were drawn and observed in a second."""
    luck = random.Random(curriculum.epoch)
    seconds = 0.0
    for first in range(0, groups, batch):
        started = time.perf_counter()
        draws = curriculum.draw(min(batch, groups - first))
        seconds += time.perf_counter() - started
        rewards = [rewards_for(draw, size, luck) for draw in draws]
        started = time.perf_counter()
        if batched:
            curriculum.observe(draws, rewards)
        else:
            for draw, group in zip(draws, rewards, strict=True):
                curriculum.observe(draw, group)
        seconds += time.perf_counter() - started
    return groups / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=100_000)
    parser.add_argument("--batch", type=int, default=256, help="draws in a call")
    parser.add_argument("--group-size", type=int, default=8, help="rewards for each draw")
    options = parser.parse_args()
    count, batch = options.questions, options.batch
    epochs = [(count, True), (count // 5, True), (count // 5, False), *[(batch, False)] * 3]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "questions.jsonl")
        write_questions(file, count)
        with rigline.serve(data=Path(folder, "data")) as rig:
            curriculum = rig.curriculum("pens", env=f"qa:{file}")
            print(f"{count:,} questions, {batch} draws a call, groups of {options.group_size}\n")
            print("| Groups in the epoch | `observe` is called for | Groups/s | `end_epoch()`, s |")
            print("|--:|---|--:|--:|")
            for groups, batched in epochs:
                rate = play(curriculum, groups, batch, options.group_size, batched)
                started = time.perf_counter()
                curriculum.end_epoch()
                seconds = time.perf_counter() - started
                each = "each batch" if batched else "each draw"
                print(f"| {groups:,} | {each} | {rate:,.0f} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
