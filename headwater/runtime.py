"""The interpreter's settings for a process that holds a catalog."""

import gc
import sys


def tune_for_large_catalogs() -> None:
    # By default, decoding one page of entities sets off dozens of collections that find nothing.
    gc.set_threshold(100_000, 10, 10)
    # A listener gives up the interpreter at each query, and waits this long for it behind a busy thread.
    sys.setswitchinterval(0.001)
