"""Runs programs/socket_cases.py, to compare the plain socket calls with wrapped ones."""

import sys

from .paths import ROOT

COMMAND = [sys.executable, ROOT / "tests/e2e/programs/socket_cases.py"]


def transcript(process):
    """Each case's name and what it saw."""
    assert process.wait() == 0, process.stderr.text
    return dict(line.split(" ", 1) for line in process.stdout.lines)


def assert_same(wrapped, plain):
    __tracebackhide__ = True
    assert len(plain) > 20 and wrapped.keys() == plain.keys()
    for name in plain:
        assert wrapped[name] == plain[name], f"{name}:\n{wrapped[name]}\nis not\n{plain[name]}"
