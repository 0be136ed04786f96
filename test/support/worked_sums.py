"""Questions with worked solutions, and a player that can take only a solution's last step."""

import json
import re


def write_sums(path, count=60):
    """Returns the environment's id. A sixth of its questions are held out."""
    rows = [
        {
            "question": f"What is {n} + 2 + 3 + 4?",
            "solution": f"{n} + 2 = {n + 2}\n{n + 2} + 3 = {n + 5}\n{n + 5} + 4 = {n + 9}\n"
            f"Answer: {n + 9}",
            "answer": str(n + 9),
            "split": "train" if n % 6 else "test",
        }
        for n in range(10, 10 + count)
    ]
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return f"qa:{path}"


def right_reply(prompt):
    return f"Answer: {int(re.search(r'What is ([0-9]+)', prompt)[1]) + 9}"


def last_step(prompt):
    """It is right only where a prefix has brought it within one step of the answer."""
    return right_reply(prompt) if re.search(r"\+ 3 = \d+\n", prompt) else "Answer: 0"
