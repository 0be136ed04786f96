"""`python -m rigline` is the `rigline` command, for those who have only the wheel."""

import os
import sys

from rigline._errors import RiglineError
from rigline._launch.private_server import find_command

if __name__ == "__main__":
    try:
        command = find_command()
    except RiglineError as error:
        sys.exit(f"rigline: {error}")
    os.environ.setdefault("RIGLINE_PYTHON", sys.executable)
    os.execvp(command[0], [*command, *sys.argv[1:]])
