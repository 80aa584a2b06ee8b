#!/usr/bin/python3
"""Checks that code knows no game but its own, in the tree given or the current one.

A game is a folder of src/games. Code knows one if it has the folder's name in an include, in an
identifier, or in a string that is one word. Comments and sentences for people may name any game.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from layers import report

# Who may know which game, beside the game's own folder. None is every game.
EXEMPT: dict[str, str | None] = {
    "src/games/list.c": None,
    "src/games/classifiers.bpf.h": None,
    "src/games/screens.bpf.h": None,
    "src/services/et": "idtech3",
    "src/cli/et": "idtech3",
    # The names of buckets and subjects on NATS, which stored data fixes.
    "src/store/bus_format.h": "ddnet",
    # RUST_LOG may name ddnet-proxy, the program that midlane stands in for.
    "src/config/log_level.c": "ddnet",
}
TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|(["'`])(?:\\.|(?!\1)[^\\\n])*\1|<[\w./]+>|\w+""", re.S)


def words_of(token: str) -> str:
    """The same for NEW_GAME_ID, newGameId and "new-game/id"."""
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", token)
    return re.sub(r"[\W_]+", "_", f"_{parted}_ _{token}_").lower()


def foreign_games(source: Path, games: list[str]) -> list[str]:
    own = [game for place, game in EXEMPT.items() if source.is_relative_to(place)]
    return [game for game in games
            if not (None in own or game in own or source.is_relative_to(f"src/games/{game}"))]


def problems(root: Path) -> Iterator[str]:
    games = sorted(path.name for path in root.glob("src/games/*/") if path.is_dir())
    games = [game for game in games if game != "common"]
    for path in sorted(path for kind in ("c", "h", "js") for path in root.glob(f"src/**/*.{kind}")):
        source = path.relative_to(root)
        foreign = foreign_games(source, games)
        text = path.read_text(errors="replace")
        for token in TOKEN.finditer(text):
            for game in foreign:
                is_code = " " not in token[0] and not token[0].startswith("/")
                if is_code and game in token[0].lower() and f"_{game}_" in words_of(token[0]):
                    line = text.count("\n", 0, token.start()) + 1
                    yield (f"{source}:{line}: {token[0]} names the game {game}; "
                           "go through games/game.h")


if __name__ == "__main__":
    sys.exit(report(problems, sys.argv[1:]))
