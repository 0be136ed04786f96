#!/bin/bash
passes() {
  [ "$(slug "Hello,  World!")" = hello-world ] && [ "$(slug "--3 Little_Pigs")" = 3-little-pigs ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
