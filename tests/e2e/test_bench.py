"""The benchmark runs from end to end. No figure is held to a target here."""

import json
import sys

from harness import BUILD, ROOT
from harness.paths import program


def bench(spawn, *arguments):
    process = spawn([sys.executable, "-m", "bench", "--build", BUILD, *arguments], cwd=ROOT)
    return process.wait(), process


def test_rows_run_and_are_reported(spawn, tmp_path):
    program("nginx")
    status, process = bench(spawn, "open", "round-trip-veth", "ddnet", "saturation-veth",
                            "saturation-mixed", "on-time-1000", "--rounds", "1",
                            "--seconds", "0.1", "--only", "midlane,nginx,no-proxy,rules,precise",
                            "--json", tmp_path / "results.json")

    assert status == 0, process.stdout.text
    rows = {row["name"]: row for row in json.loads((tmp_path / "results.json").read_text())["rows"]}
    assert list(rows) == ["saturation-veth", "saturation-mixed", "round-trip-veth", "open",
                          "on-time-1000", "ddnet"]
    for row in rows.values():
        # A busy machine may spoil a trial, but every contender must have run.
        spoilt = {problem["contender"] for problem in row["problems"]
                  if problem["kind"] == "invalid"}
        assert set(row["rounds"][0]) | spoilt == set(row["figures"]), row["problems"]
        assert f"{row['name']}: {row['title']}" in process.stdout.lines

    opened = rows["open"]["rounds"][0]
    memory = rows["open"]["targets"][0]
    assert memory["ratio"]["median"] == (opened["midlane"]["session_bytes"]
                                         / opened["nginx"]["session_bytes"])
    assert memory["verdict"] == ("met" if memory["ratio"]["median"] <= 0.1 else "missed")


def test_rows_of_games_in_play_and_of_forged_connects_run(spawn):
    status, process = bench(spawn, "connect", "play-idtech3", "play-ddnet", "--rounds", "1",
                            "--seconds", "0.1", "--only", "midlane,discarded", "--json")

    assert status == 0, process.stdout.text
    for row in json.loads(process.stdout.text)["rows"]:
        spoilt = {problem["contender"] for problem in row["problems"]
                  if problem["kind"] == "invalid"}
        assert set(row["rounds"][0]) | spoilt == set(row["figures"]), row["problems"]


def test_an_unknown_row_is_refused_by_name(spawn):
    status, process = bench(spawn, "speed")

    assert status == 2
    assert 'no row "speed" (use connect, ' in process.stderr.text
