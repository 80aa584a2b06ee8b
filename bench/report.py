"""Results as text and as JSON."""

import dataclasses
import textwrap

from .model import Result, Spread, Target

HEADINGS = {
    "cpu_ns": "CPU a datagram, ns",
    "core_ns": "core time a datagram, ns",
    "datagrams_per_s": "datagrams/s",
    "busy_percent": "proxy busy, %",
    "own_percent": "core in the trial, %",
    "kernel_percent": "in the kernel, %",
    "vital_percent": "vital replies, %",
    "server_percent": "reached the server, %",
    "holds_per_s": "holds at, handshakes/s",
    "strangers_per_s": "strangers at the server, /s",
    "fails_per_s": "fails at",
    "players_lost": "replies lost there",
    "newcomers_lost": "joins lost there",
    "too_fast_per_s": "could not be sent",
    "round_trip_us": "round trip, us",
    "round_trip_p99_us": "99th percentile, us",
    "pause_ms": "longest round trip, ms",
    "late_us": "late, us",
    "late_p90_us": "90th percentile, us",
    "late_p99_us": "99th percentile, us",
    "passage_us": "with no delay, us",
    "open_ms": "time to open, ms",
    "session_bytes": "resident a session, B",
    "request_bytes": "request, B",
    "reply_bytes": "reply, B",
    "inputs": "inputs sent",
    "inputs_dropped": "not stored",
    "lost": "lost",
}


def number(value: float) -> str:
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def spread_text(spread: Spread | None) -> str:
    if not spread:
        return "-"
    if spread.min == spread.max:
        return number(spread.median)
    return f"{number(spread.median)} ({number(spread.min)} to {number(spread.max)})"


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def warning_lines(warnings: list[str]) -> list[str]:
    return [f"warning: {warning}" for warning in warnings]


def machine_text(machine: dict[str, str], warnings: list[str]) -> str:
    return "\n".join([table([list(item) for item in machine.items()]), *warning_lines(warnings)])


def row_text(result: Result) -> str:
    figures = {name: result.figures(name) for name in result.row.contenders}
    columns = [key for key in HEADINGS if any(key in own for own in figures.values())]
    lines = [["", *(HEADINGS[key] for key in columns)]]
    lines += [[name, *(spread_text(own.get(key)) for key in columns)]
              for name, own in figures.items() if own]
    parts = [table(lines)] if columns else []
    for problem in result.problems:
        when = "" if problem.kind == "unavailable" else f" in round {problem.round}"
        parts.append(f"{problem.contender}: {problem.kind}{when}: {problem.reason}")
    return f"{result.row.name}: {result.row.title}\n" + textwrap.indent("\n".join(parts), "  ")


def target_line(result: Result, target: Target) -> list[str]:
    ratio = result.ratio(target)
    verdict = result.verdict(target)
    if ratio and verdict == "missed" and target.limit:
        verdict += f" by {abs(target.deciding(ratio) / target.limit - 1):.1%}"
    return [result.row.name, target.label, spread_text(ratio),
            f"{ratio.rounds if ratio else 0}/{len(result.rounds)}",
            f"{target.bound} {target.limit:g}", verdict]


def as_text(results: list[Result], warnings: list[str]) -> str:
    lines = [target_line(result, target) for result in results for target in result.row.targets]
    heading = ["row", "ratio", "median (least to most)", "rounds", "target", ""]
    summary = [table([heading, *lines])] if lines else []
    return "\n\n".join([*map(row_text, results), *summary, *warning_lines(warnings)])


def as_json(result: Result) -> dict[str, object]:
    def target_json(target: Target) -> dict[str, object]:
        ratio = result.ratio(target)
        return {**dataclasses.asdict(target), "verdict": result.verdict(target),
                "ratio": dataclasses.asdict(ratio) if ratio else None}

    return {
        "name": result.row.name,
        "title": result.row.title,
        "figures": {name: {key: dataclasses.asdict(spread)
                           for key, spread in result.figures(name).items()}
                    for name in result.row.contenders},
        "targets": [target_json(target) for target in result.row.targets],
        "rounds": result.rounds,
        "problems": [dataclasses.asdict(problem) for problem in result.problems],
    }
