#!/usr/bin/python3
"""Checks that includes point down the list of folders, in the tree given or the current one."""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

# From the top down. The library is last: it uses only libc, and shares its envelope with the rest.
LAYERS = ["src/cli", "src/services", "src/offload", "src/control", "src/http", "src/config",
          "src/inspect", "src/store", "src/relay", "src/transports", "src/engine", "src/io",
          "src/games", "src/options", "src/model", "src/moderation", "src/netem", "src/base",
          "lib", "include"]
SEARCHED = ["src", "lib", "include"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(path: Path) -> str | None:
    return next((layer for layer in LAYERS if path.is_relative_to(layer)), None)


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that an include names; None for the system's and for generated ones."""
    for folder in [str(source.parent), *SEARCHED]:
        path = (root / folder / name).resolve()
        if path.is_file() and path.is_relative_to(root):
            return path.relative_to(root)
    return None


def objection(layer: str, header: Path) -> str | None:
    header_layer = layer_of(header)
    if header_layer not in LAYERS[LAYERS.index(layer):]:
        return f"{layer} may not include {header}, which is not below it"
    return None


def problems(root: Path) -> Iterator[str]:
    for path in sorted(path for top in SEARCHED for path in (root / top).rglob("*.[ch]")):
        source = path.relative_to(root)
        layer = layer_of(source)
        if not layer:
            yield f"{source}: not in a known folder (use one of {', '.join(LAYERS)})"
            continue
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
            include = INCLUDE.match(line)
            header = resolve(root, source, include[1]) if include else None
            if header and (reason := objection(layer, header)):
                yield f"{source}:{number}: {reason}"


def report(find: Callable[[Path], Iterator[str]], arguments: list[str]) -> int:
    """Prints the problems of the tree given, or the current one, and returns the exit status."""
    found = list(find(Path(arguments[0] if arguments else ".").resolve()))
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(report(problems, sys.argv[1:]))
