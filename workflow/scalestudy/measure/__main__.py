"""`python -m scalestudy.measure RUN_ID`, in a study folder: the body of a run's job."""

import sys

from scalestudy.measure.supervisor import measure

if __name__ == "__main__":
    sys.exit(0 if measure(sys.argv[1]) else 1)
