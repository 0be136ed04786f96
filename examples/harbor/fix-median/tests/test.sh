#!/bin/bash
python3 - <<'END'
from averages import median

values = [9, 1, 4, 2]
assert median(values) == 3
assert values == [9, 1, 4, 2]
assert median([5, 1, 3]) == 3
END
echo $(($? == 0)) >/logs/verifier/reward.txt
