#!/bin/bash
passes() {
  modes=$(stat -c %a private private/old private/a.txt "private/old/b c.txt" public.txt | xargs)
  [ "$modes" = "700 700 600 600 644" ]
}
if passes; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
