"""Traffic that goes on while a test does something else."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .wait import TIMEOUT


@contextmanager
def repeating(step, pause=0):
    """Calls step() on a thread until the block ends, or for five minutes. Its errors count."""
    done = threading.Event()
    deadline = time.monotonic() + 5 * TIMEOUT

    def run():
        step()
        while not done.wait(pause) and time.monotonic() < deadline:
            step()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield
        finally:
            done.set()
    running.result()
