"""The `heddle` command. To start quickly, its modules import only Typer until a command needs more."""

import gc

# At the default of 700, the collector takes nearly half the time to read a big job, and slows the command's imports.
# The second number keeps its pauses for the middle generation short, and the third keeps those for all objects rare.
GC_THRESHOLDS = 50_000, 1, 40
gc.set_threshold(*GC_THRESHOLDS)
