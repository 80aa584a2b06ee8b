"""The check that code knows no game but its own, on small made-up trees."""

import subprocess
from pathlib import Path

import pytest

LINT = Path(__file__).resolve().parents[2] / "tools/lint.d/games.py"


def check(root, source, line):
    for folder in "ddnet", "idtech3", "pong", "common":
        (root / "src/games" / folder).mkdir(parents=True)
    (root / source).parent.mkdir(parents=True, exist_ok=True)
    (root / source).write_text(f"/* It's the\n   first. */\n{line}\n")
    return subprocess.run([LINT, root], capture_output=True, text=True)


@pytest.mark.parametrize("source, line", [
    ("src/games/ddnet/hub/hub.c", '#include "games/ddnet/state.h"'),
    ("src/games/ddnet/hub/hub.c", '#include "games/common/cookie.h"'),
    ("src/games/list.c", "ROW(ddnet) ROW(pong)"),
    ("src/services/et/proof.c", '#include "games/idtech3/infostring.h"'),
    ("src/cli/et/cmd_et.c", "return &idtech3_game;"),
    ("src/store/bus_format.h", '#define NAMES_BUCKET "ddnet_proxy_names"'),
    ("src/cli/commands.c", 'help = "Print recorded DDNet inputs";'),
    ("src/cli/main.c", "/* ddnet-proxy */ //ddnet"),
    ("src/relay/route.c", "int sponge;"),
])
def test_a_game_its_list_its_service_and_prose_may_name_it(tmp_path, source, line):
    done = check(tmp_path, source, line)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("source, line", [
    ("src/config/rules.c", '#include "games/ddnet/state.h"'),
    ("src/config/rules.c", "#include <games/ddnet/state.h>"),
    ("src/games/ddnet/hub/hub.c", '#include "../../idtech3/packet.h"'),
    ("src/games/common/cookie.c", '#include "games/idtech3/packet.h"'),
    ("src/games/game.c", "return &pong_game;"),
    ("src/services/et/proof.c", '#include "games/ddnet/state.h"'),
    ("src/model/route_spec.h", "enum { PROTOCOL_IDTECH3 };"),
    ("src/control/moves.c", """c == '"' || strcmp(name, "ddnet-0.7") || c == '"';"""),
    ("src/services/dashboard/web/player.js", 'session.protocol === "ddnet";'),
    ("src/services/dashboard/web/player.js", "const isDdnet = true;"),
])
def test_other_code_is_refused_by_file_and_line(tmp_path, source, line):
    done = check(tmp_path, source, line)
    assert done.returncode == 1
    assert done.stdout.startswith(f"{source}:3: ")
