#!/bin/bash
passes() {
  [ "$(cat distinct.txt)" = 7 ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
