"""Tests wait on conditions, never for a fixed time."""

import time

# Only a failing test waits this long. On a crowded machine, `heddle serve` alone has taken over 30 s to start.
PATIENCE = 90.0


def wait_until(condition, timeout=PATIENCE, what=""):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = getattr(condition, "__code__", None)
            where = f"{code.co_filename}:{code.co_firstlineno}" if code else condition
            raise TimeoutError(f"waited {timeout:g} s for {what or where}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
