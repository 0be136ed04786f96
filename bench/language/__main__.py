import os
import sys

# The matrices are small, so more threads would only waste time. PyTorch reads this on import.
os.environ.setdefault("OMP_NUM_THREADS", "1")

if __name__ == "__main__":
    from .command import main

    sys.exit(main())
