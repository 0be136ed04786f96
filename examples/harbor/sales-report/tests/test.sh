#!/bin/bash
# With -I -S, Python loads no module or start-up file that the agent left.
python3 -I -S - >/logs/verifier/reward.json <<'END'
import json

expected = {"north": 150, "south, coast": 100, "east": 45}
try:
    totals, is_json = dict(json.load(open("/app/totals.json"))), 1
except (OSError, TypeError, ValueError):
    totals, is_json = {}, 0
right = sum(totals.get(region) == total for region, total in expected.items())
print(json.dumps({"reward": right / len(expected), "is_json": is_json}))
END
