#!/bin/bash
passes() {
  [ "$(git show HEAD:settings.ini)" = "port = 8443" ] && [ "$(git rev-list --count HEAD)" -ge 4 ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
