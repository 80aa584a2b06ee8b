"""The example game, through the real lab."""

import contextlib
import json
import os
import pty
import re

import pytest

from harness import BUILD, ROOT, wait_until

GAME = BUILD / "treasure-hunt"
VERDICT = r"Input lag is (\d+) ms. (\d+) of (\d+) clients disagree"


@pytest.fixture
def match(spawn):
    def start(netcode, *flags, **options):
        return spawn([GAME, "match", "--netcode", netcode, "--check", *flags], **options)

    return start


def outcome(match):
    """The input lag, how many clients disagree, and the points scored."""
    status = match.wait()
    lag, wrong, _ = map(int, match.stdout.wait_for(VERDICT).groups())
    assert status == (1 if wrong else 0)
    return lag, wrong, sum(int(row[1]) for row in match.stdout.find(r"^ +[A-L] +(\d+)"))


def test_on_a_bad_link_only_robust_clients_agree_with_the_server(midlane, match):
    midlane.start("lab", 100, 10)
    naive, robust = [match(netcode, "--seconds", 4, "--bots", 12)
                     for netcode in ("naive", "robust")]
    robust_lag, wrong, points = outcome(robust)
    assert wrong == 0 and points > 0
    naive_lag, wrong, _ = outcome(naive)
    assert wrong == 12
    assert naive_lag >= 199 > robust_lag


def test_robust_clients_survive_duplicates_and_reordering(midlane, match):
    midlane.start("lab", "--netem", "delay=60ms,jitter=60ms,loss=20%,burst=3,dup=20%")
    _, wrong, points = outcome(match("robust", "--seconds", 4, "--bots", 12))
    assert wrong == 0 and points > 0


def test_the_tutorials_recipe_fails_only_the_broken_netcode(midlane, spawn, tmp_path):
    midlane.start("lab")  # One that was left running, with a perfect link.
    [recipe] = re.findall(r"```sh\n([^`]*match --netcode robust --check)\n```",
                          (ROOT / "docs/guides/lab.md").read_text())
    runs = {netcode: spawn(["sh", "-c", recipe.replace("build/", f"{BUILD}/")
                            .replace("robust", netcode).replace("link.json", f"{netcode}.json")
                            + " --seconds 4 --bots 12"]) for netcode in ("naive", "robust")}
    assert outcome(runs["naive"])[1] > 0
    assert outcome(runs["robust"])[1] == 0
    assert json.loads((tmp_path / "naive.json").read_text())["up"]["measured"]["loss"] > 0


def tutorial_command(name):
    [command] = re.findall(rf"```sh\n(build/midlane {name} [^`]*)\n```",
                           (ROOT / "examples/treasure-hunt/README.md").read_text())
    return "exec " + command.replace("build/", f"{BUILD}/")


def test_the_tutorials_sweep_breaks_only_the_naive_netcode(spawn, tmp_path):
    command = tutorial_command("sweep").replace("--jobs", "--seeds 1 --output naive --jobs")
    naive, robust = [spawn(["sh", "-c", command.replace("naive", netcode)])
                     for netcode in ("naive", "robust")]
    assert naive.wait(timeout=90) == 1 and robust.wait(timeout=90) == 0
    assert naive.stdout.find(r"^loss=0% +1/1") and naive.stdout.find(r"^loss=10% +0/1")


def test_the_tutorials_one_lost_pickup_leaves_a_treasure_and_a_score_wrong(spawn):
    run = spawn(["sh", "-c", tutorial_command("run")])
    assert run.wait(timeout=90) == 1
    assert run.stdout.find(r" 0 +0  \| +0 +1 +1$") and run.stderr.find(r"\(link_loss 1\)")


def test_on_a_perfect_link_naive_clients_agree_too(match):
    _, wrong, points = outcome(match("naive", "--seconds", 2, "--bots", 12,
                                     env={"MIDLANE_PROXY": "off"}))
    assert wrong == 0 and points > 0


@pytest.mark.parametrize("netcode", ["naive", "robust"])
def test_a_player_joins_a_server_and_walks(midlane, spawn, cleanup, netcode):
    midlane.start("lab", 20)
    server = spawn([GAME, "serve", "--netcode", netcode])
    server.stdout.wait_for("Serving")
    ours, theirs = pty.openpty()
    cleanup.callback(os.close, ours)
    cleanup.callback(os.close, theirs)
    os.set_blocking(ours, False)
    player = spawn([GAME, "play", "--netcode", netcode, "--server", "127.0.0.1:8400"],
                   stdin=theirs, stdout=theirs)

    def place():
        shown = ""
        with contextlib.suppress(BlockingIOError):
            while True:
                shown += os.read(ours, 65536).decode()
        places = re.findall(r"you see yourself at +(\d+), ?(\d+)\033", shown)
        return tuple(map(int, places[-1])) if places else None

    x, y = wait_until(place, "the player to join")
    os.write(ours, b"ddD\033[A")
    wait_until(lambda: place() == (x + 3, y - 1), "the player to walk")
    os.write(ours, b"q")
    wait_until(lambda: place() is None and player.returncode is not None, "the game to end")
    assert player.returncode == 0


def test_a_bad_flag_is_explained(spawn):
    game = spawn([GAME, "match", "--netcode", "clever"])
    assert game.wait() == 2
    assert '"clever" is not known (use naive or robust)' in game.stderr.text
