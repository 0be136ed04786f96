#!/bin/bash
set -e
cat >averages.py <<'END'
def median(values: list[float]) -> float:
    ordered = sorted(values)
    middle = len(ordered) // 2
    return (ordered[middle] + ordered[~middle]) / 2
END
