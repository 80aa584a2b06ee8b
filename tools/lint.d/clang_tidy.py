#!/usr/bin/python3
"""Runs clang-tidy on the given C files, or on all that build/asan compiles, on every core."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"


def compile_commands() -> dict[Path, object]:
    """One command for each source file: clang-tidy would repeat itself for every further one."""
    entries = json.loads((BUILD / "asan/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry for entry in entries}
    return {path: entry for path, entry in commands.items() if BUILD not in path.parents}


def check(database: str, path: Path) -> bool:
    done = subprocess.run(["clang-tidy", "--quiet", "-p", database, path],
                          capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main(arguments: list[str]) -> int:
    commands = compile_commands()
    paths = [Path(argument).resolve() for argument in arguments] or sorted(commands)
    with (tempfile.TemporaryDirectory() as database,
          ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool):
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        passed = list(pool.map(lambda path: check(database, path), paths))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
