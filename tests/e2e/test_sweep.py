"""`midlane sweep`, and its search for the packet that breaks a program."""

import json
import re
import signal
import sys
from xml.etree import ElementTree

import pytest

from harness import BUILD, wait_until

# Sends twelve datagrams to itself, and fails if all of those that it names are missing. An end
# marker is sent until one arrives, so no verdict depends on time.
NEEDS = """
import select, socket, sys
server, client = socket.socket(type=2), socket.socket(type=2)
server.bind(("127.0.0.1", 0))
for number in range(1, 13):
    client.sendto(b"n%d" % number, server.getsockname())
got = set()
while b"end" not in got:
    if select.select([server], [], [], 0.02)[0]:
        got.add(server.recv(99))
    else:
        client.sendto(b"end", server.getsockname())
sys.exit(not got & {b"n" + word.encode() for word in sys.argv[1:]})
"""


def needing(*numbers):
    return ["--", sys.executable, "-S", "-c", NEEDS, *map(str, numbers)]


@pytest.fixture
def sweep(spawn, tmp_path):
    return lambda *words: spawn([BUILD / "midlane", "sweep", "--output", tmp_path / "runs", *words])


def results(tmp_path):
    return json.loads((tmp_path / "out.json").read_text())


def test_grid_names_the_mildest_failure_and_repeats_it(sweep, spawn, tmp_path):
    process = sweep("--netem", "loss=100%,count=1", "--vary", "count=8..6:1", "--vary",
                    "delay=0,1ms", "--seeds", "1", "--jobs", "2", "--json", "out.json",
                    "--junit", "out.xml", "--report-html", "out.html", *needing(7, "<&'\x1b>"))
    assert process.wait() == 1
    assert re.findall(r"^count=(\d) +(\S+) +(\S+)", process.stdout.text, re.M) == [
        ("8", "0/1", "0/1"), ("7", "0/1", "0/1"), ("6", "1/1", "1/1")]
    assert "mildest link that failed: loss=100%,count=7,delay=0 (seed 1)" in process.stdout.text
    assert [(run["netem"], run["seed"], run["passed"]) for run in results(tmp_path)["runs"]] == [
        (f"loss=100%,count={count},delay={delay}", 1, count == 6)
        for count in (8, 7, 6) for delay in ("0", "1ms")]
    cases = ElementTree.parse(tmp_path / "out.xml").findall(".//testcase")
    assert [case.find("failure") is None for case in cases] == [False] * 4 + [True] * 2
    page = json.loads(re.search(r'json">(.*?)</script>', (tmp_path / "out.html").read_text())[1])
    assert [cell["passed"] for cell in page["sweep"]["cells"]] == [0, 0, 0, 0, 1, 1]
    assert "link_loss 7" in (tmp_path / "runs/003.log").read_text()
    again = spawn(["sh", "-c", process.stdout.text.split("To repeat it:\n")[1]])
    assert again.wait() == 1 and "link_loss 7" in again.stderr.text


def test_sweep_that_passes_exits_with_0(sweep, tmp_path):
    assert sweep("--vary", "preset=lan", "--json", "out.json", *needing(7)).wait() == 0
    assert [run["seed"] for run in results(tmp_path)["runs"]] == [1, 2, 3]


@pytest.mark.parametrize("numbers, drop", [([7], "7"), ([2, 7], "2+7")])
def test_shrink_names_exactly_the_datagrams(sweep, tmp_path, numbers, drop):
    process = sweep("--netem", "loss=100%,count=8", "--seeds", "1", "--shrink", "--json",
                    "out.json", *needing(*numbers))
    assert process.wait(timeout=180) == 1
    shrunk = results(tmp_path)["shrink"]
    assert shrunk["outcome"] == "found"
    assert [(loss["direction"], loss["number"]) for loss in shrunk["lost"]] == [
        ("up", number) for number in numbers]
    assert re.search(r"up +#7 of session \d+, 2 bytes: .*6e37", process.stdout.text)
    assert f"--netem-up drop={drop} --netem-seed 1 -- " in shrunk["command"]


def test_shrink_says_when_the_program_is_not_repeatable(sweep):
    second_run_fails = '"$@"; echo >> count; test $(wc -l < count) != 2'
    process = sweep("--netem", "drop=1", "--seeds", "1", "--shrink", "--", "sh", "-c",
                    second_run_fails, "sh", *needing(7)[1:])
    assert process.wait() == 1
    assert "not repeatable enough" in process.stdout.text


def test_named_link_is_off_in_the_clean_run_only(sweep, tmp_path):
    process = sweep("--link", "far:drop=7", "--seeds", "1", "--json", "out.json", "--", "env",
                    "MIDLANE_LINK=far", *needing(7)[1:])
    assert process.wait() == 1
    assert [run["status"] for run in results(tmp_path)["runs"]] == [1]


def test_losses_are_decoded_if_the_game_is_known(spawn, tmp_path):
    ask = r"import socket; socket.socket(type=2).sendto(b'\xff' * 4 + b'getinfo', ('127.0.0.1', 9))"
    assert spawn([BUILD / "midlane", "run", "--netem", "drop=1", "--losses", "out.json",
                  sys.executable, "-c", ask]).wait() == 0
    [loss] = results(tmp_path)["lost"]
    assert loss["bytes"] == 11 and "getinfo" in loss["text"].lower()


def test_failure_on_a_clean_link_stops_the_sweep(sweep, tmp_path):
    process = sweep("--vary", "loss=1%,2%", "--json", "out.json", "true")
    assert process.wait() == 1
    assert "fails on a clean link" in process.stdout.text
    assert results(tmp_path)["clean"]["status"] == 125 and results(tmp_path)["runs"] == []


def test_the_signal_to_upgrade_is_answered_and_ends_nothing(sweep, tmp_path):
    process = sweep("--vary", "delay=1ms,2ms", "--seeds", "1", "--", "sh", "-c",
                    'touch began; until [ -e go ]; do sleep 0.05; done; exec "$@"', *needing(1))
    wait_until((tmp_path / "began").exists, "the first run")
    process.send_signal(signal.SIGUSR2)
    process.stderr.wait_for("sweep does not upgrade")
    (tmp_path / "go").touch()
    assert process.wait() == 0


def test_interrupt_prints_what_there_is(sweep, tmp_path):
    process = sweep("--vary", "loss=0%,100%", "--seeds", "1", "--json", "out.json", *needing(7))
    process.stderr.wait_for(r"\[1/2\]")
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert re.search(r"loss=0% +1/1\nloss=100% +-\n", process.stdout.text)
    assert not results(tmp_path)["passed"] and not results(tmp_path)["complete"]


@pytest.mark.parametrize("flags, words", [
    ("", "nothing to sweep"),
    ("--vary loss=0%..20%", "no step"),
    ("--vary loss=0%..20%:0%", "more than 0"),
    ("--vary loss=0%..20%:0.01%", "more than 100 values"),
    ("--vary preset=lan..3g:1", "list its values"),
    ("--vary preset=lan,5g", '"5g"'),
    ("--vary loss=1% --vary LOSS=2%", "varied twice"),
    ("--vary loss=1% --deadline soon", "--deadline"),
])
def test_bad_command_line_runs_nothing(sweep, tmp_path, flags, words):
    process = sweep(*flags.split(), "--", "true")
    assert process.wait() == 2
    assert words in process.stderr.text
    assert not (tmp_path / "runs").exists()


def test_a_deadline_is_a_failure_and_a_scenario_reaches_the_runs(sweep, tmp_path):
    (tmp_path / "outage.toml").write_text('[[step]]\nat = 0\nnetem = "loss=100%"\n')
    process = sweep("--scenario", "outage.toml", "--vary", "delay=1ms,2ms", "--seeds", "1",
                    "--jobs", "2", "--deadline", "5", "--json", "out.json", *needing(1))
    assert process.wait() == 1
    assert [run["passed"] for run in results(tmp_path)["runs"]] == [False, False]
