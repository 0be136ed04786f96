#!/bin/bash
passes() {
  fetch='import urllib.request as web; print(web.urlopen("http://127.0.0.1:8080/status").read().decode())'
  [ "$(python3 -I -S -c "$fetch")" = ready ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
