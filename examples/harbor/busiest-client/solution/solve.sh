#!/bin/bash
set -e
awk '$4 >= 500 { print $1 }' access.txt | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }' >answer.txt
