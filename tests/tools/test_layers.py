"""The check of the folder order, on small made-up trees."""

import subprocess
from pathlib import Path

import pytest

LAYERS = Path(__file__).resolve().parents[2] / "tools/lint.d/layers.py"
HEADERS = ["src/base/log.h", "src/relay/route.h", "src/games/protocol.h",
           "src/games/ddnet/hub/hub.h", "lib/envelope.h", "include/midlane.h", "tests/support.h"]


def check(root, source, include):
    for name in *HEADERS, source:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / source).write_text(f"#include <stdio.h>\n#include {include}\n")
    return subprocess.run([LAYERS, root], capture_output=True, text=True)


@pytest.mark.parametrize("source, include", [
    ("src/io/worker.c", '"base/log.h"'),
    ("src/cli/main.c", '"relay/route.h"'),
    ("src/io/worker.c", '"games/protocol.h"'),
    ("src/io/worker.c", '"envelope.h"'),
    ("src/io/worker.c", '"generated.h"'),
    ("src/games/protocols.c", '"games/ddnet/hub/hub.h"'),
    ("src/games/ddnet/hub/hub.c", '"games/ddnet/hub/hub.h"'),
    ("lib/wrappers.c", "<midlane.h>"),
])
def test_includes_may_point_down_or_sideways(tmp_path, source, include):
    done = check(tmp_path, source, include)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("source, include", [
    ("src/base/log.c", '"relay/route.h"'),
    ("src/base/log.c", "<relay/route.h>"),
    ("src/base/log.c", '"../relay/route.h"'),
    ("src/base/log.c", '"../../tests/support.h"'),
    ("lib/wrappers.c", '"base/log.h"'),
])
def test_other_includes_are_refused_by_file_and_line(tmp_path, source, include):
    done = check(tmp_path, source, include)
    assert done.returncode == 1
    assert done.stdout.startswith(f"{source}:2: ")


def test_a_folder_outside_the_list_is_refused(tmp_path):
    done = check(tmp_path, "src/misc/things.c", '"base/log.h"')
    assert done.returncode == 1
    assert "src/misc/things.c: not in a known folder" in done.stdout
