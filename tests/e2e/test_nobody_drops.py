"""Real clients that play through an upgrade, a restart and a crash."""

import itertools
import re
import signal

import pytest

from harness import wait_until
from harness.admin import start_admin
from harness.ddnet import PASSWORDS
from harness.upgrade import upgrade

pytestmark = pytest.mark.newest

RACE, ARENA = ("127.0.0.1", 8303), ("127.0.0.1", 27960)
MUTED = "127.1.0.3"
RACE_CONFIG = """
rule = [{ name = "quiet", message = "cl_say", contains = "darn", action = "drop" }]

[[route]]
name = "race"
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
protocol = "ddnet"
allow_sixup = true
"""
ARENA_CONFIG = """
[[route]]
name = "arena"
listen = "127.0.0.1:27960"
server = "127.0.0.1:27961"
protocol = "idtech3"
game = "openarena"
master = "none"
"""


@pytest.fixture
def start(midlane, tmp_path):
    return lambda config: start_admin(midlane, "--resume-dir", tmp_path / "resume", config=config)


def lines_of(name, listener):
    return [int(n) for n in re.findall(rf"{name}: (?:\^\d)?line (\d+)", listener.stdout.text)]


def test_players_of_both_games_notice_nothing(start, ddnet19, teeworlds, openarena):
    race, arena = ddnet19.server(8310, sixup=True), openarena.server(27961)
    admin = start(RACE_CONFIG + ARENA_CONFIG)
    alice, bob = ddnet19.client(RACE, "alice"), ddnet19.client(None, "bob")
    bob.console("connect tw-0.7+udp://127.0.0.1:8303")
    carol = teeworlds.player(RACE, "carol", source=MUTED)
    dave = openarena.client(ARENA, "dave")
    race.wait_joined("bob")
    for listener, speaker in itertools.product([alice, bob], repeat=2):
        listener.wait_hears(speaker)
    alice.console(f"rcon_auth {PASSWORDS['admin']}")
    race.wait_for("authed with key")
    alice.console(f"rcon proxy_mute_ip {MUTED} 600 spam")
    carol.wait_chat("You are muted")
    said = []

    def talk():
        for line in range(len(said), len(said) + 2):
            said.append(line)
            for player in alice, bob:
                player.say("darn")
                player.say(f"line {line}")
            dave.console(f"say line {line}")

    def settle():
        """Ends with all chat heard, and all that midlane has said to anyone acknowledged."""
        stranger = f"192.0.2.{len(said)}"
        alice.console(f"rcon proxy_ban_ip {stranger} 5 test")
        wait_until(lambda: stranger in str(admin.get("/v1/sanctions")), "her ban")
        carol.say("leak")
        for _ in range(2):
            mark = carol.mark()
            carol.say("/info")
            carol.wait_chat("DDraceNetwork Mod", after=mark)
            talk()
            for listener in race, alice, bob:
                listener.wait_for(f"alice: line {said[-1]}$")
                listener.wait_for(f"bob: line {said[-1]}$")
            for listener in arena, dave:
                listener.wait_for(rf"line {said[-1]}\b")

    def sessions():
        return {(one["id"], one["client"], one["source"], one["protocol"], one.get("name"))
                for one in admin.get("/v1/sessions")
                if one.get("name") or one["route"] == "arena"}

    def hits():
        return admin.metrics()("rule_hits_total", rule="quiet")

    settle()
    before = sessions()
    assert sorted(one[3] for one in before) == ["ddnet", "ddnet", "ddnet-0.7", "idtech3"]
    for number in signal.SIGUSR2, signal.SIGUSR1, signal.SIGKILL:
        talk()
        if number == signal.SIGUSR2:
            upgrade(admin.process)
        else:
            admin.process.send_signal(number)
            assert admin.process.wait() == (0 if number == signal.SIGUSR1 else -number)
            talk()
            admin = start(RACE_CONFIG + ARENA_CONFIG)
        talk()
        alice.wait_for(f"alice: line {said[-1]}$")
        settle()
        assert sessions() == before
        assert number == signal.SIGKILL or hits() == 2 * len(said)

    for listener in race, alice, bob:
        assert lines_of("alice", listener) == lines_of("bob", listener) == said
    assert lines_of("dave", arena) == said
    assert not re.search("darn|leak|has left the game|client dropped", race.stdout.text)
    assert not arena.stdout.find("ClientDisconnect")
    assert not alice.stdout.find("offline error") and not bob.stdout.find("offline error")


def test_a_player_whom_a_crash_cuts_off_comes_back_to_the_same_tee(start, ddnet19):
    race = ddnet19.server(8310)
    admin = start(RACE_CONFIG)
    alice = ddnet19.client(RACE, "alice")
    alice.freeze()
    # She cannot acknowledge the notice of it.
    admin.post("/v1/sanctions", {"kind": "mute", "ip": "127.0.0.1"})
    assert admin.process.kill() == -signal.SIGKILL
    admin = start(RACE_CONFIG)
    admin.process.wait_log("player told to connect again")
    mark = alice.mark()
    alice.thaw()
    assert "reserved" in alice.wait_disconnect(after=mark)

    mark = alice.mark()
    alice.wait_for("connecting to", after=mark)
    wait_until(lambda: alice.say("leak") or alice.stdout.find("You are muted", after=mark),
               "her to be back in the game", interval=0.5)
    alice.say("/cmdlist")
    alice.wait_for("practice", after=mark)
    assert len(race.stdout.find("entered and joined the game")) == 1
    assert not re.search("leak|has left the game|client dropped", race.stdout.text)
