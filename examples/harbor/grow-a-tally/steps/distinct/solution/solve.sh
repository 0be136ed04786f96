#!/bin/bash
set -e
cat >tally <<'END'
#!/bin/bash
if [ "$1" = --distinct ]; then tr -s '[:space:]' '\n' | sort -u; else cat; fi | wc -w
END
