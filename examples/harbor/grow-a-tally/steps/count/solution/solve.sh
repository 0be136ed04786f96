#!/bin/bash
set -e
printf '#!/bin/bash\nwc -w\n' >tally
chmod +x tally
