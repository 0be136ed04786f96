#!/bin/bash
passes() {
  [ "$(cat /app/answer.txt)" = "$(cat /tests/expected.txt)" ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
