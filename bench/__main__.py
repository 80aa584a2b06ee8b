"""Measures midlane against nginx, nftables and no proxy, in network namespaces of its own."""

import argparse
import dataclasses
import json
import os
import signal
import sys
from pathlib import Path

from . import machine, report
from .errors import Broken, Invalid, Unavailable
from .model import Problem, Result, Round, Row
from .rig import Settings
from .rows import ROWS
from .system import isolate

ROOT = Path(__file__).resolve().parents[1]
ROUNDS_MAX = 100
SECONDS_MIN, SECONDS_MAX = 0.05, 60


def parse_arguments() -> argparse.Namespace:
    rows = report.table([[f"  {row.name}", row.title] for row in ROWS])
    parser = argparse.ArgumentParser(
        prog="python3 -m bench", description=__doc__, epilog=f"rows:\n{rows}",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run (default: all)")
    parser.add_argument("--rounds", type=int, default=5, metavar="N",
                        help="trials of each contender (default: 5)")
    parser.add_argument("--seconds", type=float, default=1, metavar="S",
                        help="how long a trial measures (default: 1)")
    parser.add_argument("--only", metavar="NAMES",
                        help="run just these contenders, such as midlane,nginx")
    parser.add_argument("--cores", metavar="LOAD,PROXY",
                        help="the two cores to use (default: the last two)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", metavar="FOLDER",
                        help="where the programs are (default: build)")
    parser.add_argument("--json", nargs="?", const="-", metavar="FILE",
                        help="write JSON to FILE too, or print it in place of the tables")
    arguments = parser.parse_intermixed_args()
    try:
        if not 1 <= arguments.rounds <= ROUNDS_MAX:
            raise ValueError(f"--rounds {arguments.rounds}: use 1 to {ROUNDS_MAX}")
        if not SECONDS_MIN <= arguments.seconds <= SECONDS_MAX:
            raise ValueError(f"--seconds {arguments.seconds:g}: use {SECONDS_MIN} to {SECONDS_MAX}")
        if arguments.json not in (None, "-"):
            check_json_file(Path(arguments.json))
        arguments.rows = choose_rows(arguments.rows, arguments.only)
        arguments.cores = choose_cores(arguments.cores)
    except ValueError as error:
        parser.exit(2, f"bench: {error}\n")
    return arguments


def check_json_file(path: Path) -> None:
    if any(str(path) == row.name for row in ROWS):
        raise ValueError(f'--json "{path}" names a row, not a file: put rows before --json')
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f'--json "{path}" cannot be written')


def check_names(kind: str, wanted: list[str], known: list[str]) -> None:
    for name in wanted:
        if name not in known:
            raise ValueError(f'there is no {kind} "{name}" (use {", ".join(dict.fromkeys(known))})')


def narrowed(row: Row, names: list[str]) -> Row:
    return dataclasses.replace(
        row, contenders={name: trial for name, trial in row.contenders.items() if name in names},
        targets=[target for target in row.targets if set(target.contenders) <= set(names)])


def choose_rows(names: list[str], only: str | None) -> list[Row]:
    check_names("row", names, [row.name for row in ROWS])
    rows = [row for row in ROWS if row.name in names or not names]
    if only is None:
        return rows
    contenders = only.split(",")
    check_names("contender", contenders, [name for row in rows for name in row.contenders])
    return [row for row in (narrowed(row, contenders) for row in rows) if row.contenders]


def choose_cores(text: str | None) -> list[int]:
    allowed = sorted(os.sched_getaffinity(0))
    if text is None:
        return allowed[-2:]
    cores = text.split(",")
    check_names("core", cores, [str(core) for core in allowed])
    if len(cores) != 2 or cores[0] == cores[1]:
        raise ValueError(f'--cores "{text}": name two different cores, such as 0,1')
    return [int(core) for core in cores]


def run_round(result: Result, settings: Settings) -> None:
    """One trial of each contender. Who goes first moves on with each round."""
    contenders = list(result.row.contenders.items())
    first = len(result.rounds) % len(contenders)
    number = len(result.rounds) + 1
    figures: Round = {}
    for name, trial in contenders[first:] + contenders[:first]:
        try:
            if not result.is_unavailable(name):
                figures[name] = trial(settings)
        except Unavailable as error:
            result.problems.append(Problem("unavailable", name, number, str(error)))
        except Invalid as error:
            result.problems.append(Problem("invalid", name, number, str(error)))
        except (Broken, OSError) as error:
            result.problems.append(Problem("broken", name, number, str(error)))
    result.rounds.append(figures)


def run(results: list[Result], rounds: int, settings: Settings) -> bool:
    """A round covers every row, so a slow minute spoils one round of each, not all of one."""
    try:
        for number in range(1, rounds + 1):
            print(f"round {number} of {rounds}:", end="", file=sys.stderr)
            for result in results:
                if number > (result.row.rounds_max or rounds):
                    continue
                print(f" {result.row.name}", end="", file=sys.stderr, flush=True)
                run_round(result, settings)
            print(file=sys.stderr)
    except KeyboardInterrupt:
        print("\ninterrupted; these are the rounds that were finished", file=sys.stderr)
        return False
    return True


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(arguments.build.resolve(), arguments.seconds, arguments.cores)
    if not (settings.build / "bench/load").exists():
        sys.exit(f'bench: "{settings.build}" has no bench/load; run `make` first')
    description, warnings = machine.describe(settings), machine.warnings(settings)
    if arguments.json != "-":
        print(report.machine_text(description, warnings) + "\n", flush=True)
    try:
        isolate()
    except OSError as error:
        sys.exit(f"bench: cannot make a network namespace ({error}); "
                 "run as root or allow user namespaces")
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)

    results = [Result(row) for row in arguments.rows]
    os.sched_setaffinity(0, settings.cores)
    disturbance = machine.Disturbance(settings.cores)
    finished = run(results, arguments.rounds, settings)
    late_warnings = disturbance.warnings("during the run")

    document = json.dumps({"machine": description, "warnings": warnings + late_warnings,
                           "seconds": settings.seconds,
                           "rows": [report.as_json(result) for result in results]}, indent=2)
    print(document if arguments.json == "-" else "\n" + report.as_text(results, late_warnings))
    if arguments.json not in (None, "-"):
        Path(arguments.json).write_text(document + "\n")
    broken = any(problem.kind == "broken" for result in results for problem in result.problems)
    return 0 if finished and not broken else 1


if __name__ == "__main__":
    sys.exit(main())
