"""Waiting for something that gives no signal of its own."""

import time

# Only a failing test waits this long, so it is sized for a badly overloaded machine.
TIMEOUT = 60.0


def wait_until(condition, what="the condition", timeout=TIMEOUT, interval=0.05):
    """Calls condition() until it returns something true, and returns that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what}"
        time.sleep(interval)
    return result
