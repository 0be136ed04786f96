#!/bin/bash
passes() {
  [ "$(echo a b  a | ./tally)" = 3 ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
