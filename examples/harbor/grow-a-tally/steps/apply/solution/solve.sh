#!/bin/bash
set -e
./tally --distinct <verse.txt >distinct.txt
