"""Running a model in this process, for evaluation and for training."""

import os

# Read when torch is loaded. By default its threads spin a hundred times as long for each other, so that one busy
# process beside them makes a step several times as slow.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
