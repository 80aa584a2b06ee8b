"""Where the tests find the tree, the build and other programs."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
DATA = ROOT / "tests/data"
MIDLANE = Path(os.environ.get("MIDLANE_BIN", ROOT / "build/asan/midlane")).absolute()
BUILD = MIDLANE.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "midlane"


def unavailable(reason):
    """Skips the test, except in CI, where nothing may be missing."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    """The path of an installed program, even one in a folder that not every PATH has."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin:/usr/games")
    return path or unavailable(f"{name} is not installed; `make test` installs it")
