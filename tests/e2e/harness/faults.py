"""Faults on demand: allocations that fail, a wall clock that jumps, a disk that fills."""

import contextlib
import ctypes
import itertools
import mmap
import os

from .paths import BUILD

FOREVER = 1 << 60


class Panel(ctypes.Structure):
    """As in tests/faults/faults.c."""

    _fields_ = [(name, ctypes.c_int64) for name in (
        "allocations", "failures", "fail_from", "fail_until", "clock_offset_s", "fail_hooks")]


class Faults:
    """Steers a program that was started with `env`."""

    def __init__(self, path):
        library = BUILD / "libfaults.so"
        assert library.exists(), f"{library} is missing; `make test` builds it"
        path.write_bytes(bytes(ctypes.sizeof(Panel)))
        with path.open("r+b") as file:
            self._panel = Panel.from_buffer(mmap.mmap(file.fileno(), 0))
        self._plan = None
        self.env = {"LD_PRELOAD": library, "FAULTS_FILE": path,
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}

    @property
    def allocations(self):
        return self._panel.allocations

    @property
    def struck(self):
        """Whether an allocation has failed since fail()."""
        return self._panel.failures > 0

    def fail(self, after, count):
        """Lets `after` more allocations succeed, and fails the next `count`."""
        self.recover()
        self._plan = after, count
        self._panel.failures = 0
        self._panel.fail_from = first = self._panel.allocations + after + 1
        self._panel.fail_until = first + count

    def spare_no_hooks(self):
        """Lets the allocations of libevent and jansson fail too."""
        self._panel.fail_hooks = 1

    def recover(self):
        self._panel.fail_until = 0

    @contextlib.contextmanager
    def postponed(self):
        """Spares the block, and then counts afresh."""
        self.recover()
        yield
        self.fail(*self._plan)

    def sweep(self, count, stride=1):
        """Moves the failure on with each round, until a round ends without having met it."""
        for after in itertools.count(0, stride):
            self.fail(after, count)
            yield after
            self.recover()
            if not self.struck:
                assert after > 0, "no allocation failed"
                return

    def set_clock(self, offset_s):
        self._panel.clock_offset_s = offset_s


class Disk:
    """A small file system that can be filled to the last byte."""

    def __init__(self, path):
        self.path = path
        self._ballast = path / "ballast"

    def fill(self):
        descriptor = os.open(self._ballast, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        with contextlib.suppress(OSError):
            while True:
                os.write(descriptor, bytes(4096))
        os.close(descriptor)

    def make_room(self):
        self._ballast.unlink()
