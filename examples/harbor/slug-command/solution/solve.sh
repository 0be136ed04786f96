#!/bin/bash
set -e
cat >/usr/local/bin/slug <<'END'
#!/bin/bash
printf '%s\n' "${1,,}" | sed -E 's/[^a-z0-9]+/-/g; s/^-|-$//g'
END
