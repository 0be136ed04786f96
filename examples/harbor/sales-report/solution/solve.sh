#!/bin/bash
set -e
python3 - >totals.json <<'END'
import collections, csv, glob, json

totals = collections.Counter()
for path in glob.glob("data/*.csv"):
    for row in csv.DictReader(open(path)):
        totals[row["region"]] += int(row["amount"])
print(json.dumps(totals))
END
