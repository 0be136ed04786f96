#!/bin/bash
passes() {
  [ "$(cat word.txt)" = "$(seq 1 400 | sha256sum | cut -c 1-12)" ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
