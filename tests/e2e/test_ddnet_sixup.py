"""Teeworlds 0.7, spoken by its own client and by DDNet's, beside a 0.6 player."""

import re

import pytest

from harness.ddnet import PASSWORDS

pytestmark = pytest.mark.newest

MAIN = ("127.0.0.1", 8303)
CONFIG = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
rule = [{ message = "cl_say", contains = "darn", action = { replace = { text = "oops" } } }]
"""
NAMED = 'protocol = "ddnet"\nallow_sixup = true\n'
NOVICE = """
[[route]]
name = "novice"
listen = "127.0.0.1:8304"
server = "127.0.0.1:8311"
portal = { tune = "hook_duration", value = 12.34 }
"""
CONNECT = "connect tw-0.7+udp://127.0.0.1:8303"


@pytest.fixture(params=["teeworlds", "ddnet"])
def kind(request):
    return request.param


@pytest.fixture
def join(kind, teeworlds07, ddnet19):
    def start(name):
        if kind == "teeworlds":
            return teeworlds07.client(MAIN, name)
        client = ddnet19.client(None, name)
        client.console(CONNECT)
        return client

    return start


def test_a_player_chats_and_is_renamed_muted_kicked_and_banned(
        kind, join, midlane, ddnet19, teeworlds):
    server = ddnet19.server(8310, sixup=True)
    other = ddnet19.server(8311)
    proxy = midlane.start(config=NAMED + CONFIG + NOVICE)
    admin = teeworlds.player(MAIN, "admin", source="127.1.0.1")
    admin.login(PASSWORDS["admin"])
    # On another server, so only midlane can know of the namesake.
    teeworlds.player(("127.0.0.1", 8304), "alice", source="127.1.0.2")
    other.wait_joined("alice")
    alice = join("alice")
    server.wait_joined("(1)alice")
    alice.wait_for("DDraceNetwork Mod")
    proxy.wait_log("protocol recognised", protocol="ddnet-0.7")

    alice.say("darn it")
    admin.wait_chat("oops")
    alice.wait_hears(admin)
    admin.rcon("status", reply=r"id=1 ")
    admin.rcon("proxy_status", reply=r"id=1 .*name='\(1\)alice'")

    admin.rcon("proxy_mute_id 1 600 spam", reply="muted .* 1 player ")
    alice.wait_for("You are muted for 10 minutes: spam")
    alice.say("leak")
    alice.console("whisper 0 leak" if kind == "teeworlds" else 'say "/w admin leak"')
    alice.say("/cmdlist")
    alice.wait_for("practice")
    admin.rcon("proxy_unmute_ip 127.0.0.1", reply="unmuted")
    alice.wait_for("no longer muted")
    alice.say("free")
    admin.wait_chat("free")
    assert "leak" not in server.stdout.text + str(admin.chat())

    again = CONNECT if kind == "ddnet" else "connect 127.0.0.1:8303"
    mark = alice.mark()
    admin.rcon("proxy_kick_id 1 bye", reply="kicked 1 player")
    assert alice.wait_disconnect(after=mark) == "You were kicked: bye"
    server.wait_for("alice' has left the game")

    mark = server.mark()
    alice.console(again)
    server.wait_for("alice' entered and joined", after=mark)
    mark = alice.mark()
    admin.rcon("proxy_ban_ip 127.0.0.1 10 cheat", reply="banned")
    alice.wait_for("offline error='You are banned for 10 minutes: cheat'", after=mark)
    server.wait_for("alice' has left the game", count=2)
    mark = alice.mark()
    alice.console(again)
    alice.wait_for(r"offline error='You are banned for \d+ minutes: cheat'", after=mark)


def test_a_portal_moves_a_player_or_names_the_port(kind, join, midlane, ddnet19):
    hub, novice = ddnet19.server(8310, sixup=True), ddnet19.server(8311, sixup=True)
    midlane.start(config=CONFIG + NOVICE)
    alice = join("alice")
    alice.wait_for("DDraceNetwork Mod")
    # This tuning lies behind the one that 0.7 leaves out.
    hub.console("tune hook_duration 12.34")
    if kind == "teeworlds":
        alice.wait_for("To play on novice, connect to port 8304")
    else:
        novice.wait_joined("alice")


def test_only_who_would_arrive_speaking_07_is_kept_from_a_route_that_refuses_it(
        kind, join, midlane, ddnet19):
    hub, novice = ddnet19.server(8310, sixup=True), ddnet19.server(8311, sixup=True)
    midlane.start(config=CONFIG + NOVICE + 'protocol = "ddnet"\n')
    alice = join("alice")
    alice.wait_for("DDraceNetwork Mod")
    hub.console("tune hook_duration 12.34")
    if kind == "teeworlds":
        alice.wait_for("The server novice does not take 0.7 clients, so you stay here")
        assert "connect to port" not in alice.stdout.text
    else:
        novice.wait_joined("alice")


# Over 0.7, DDNet 19.1's client crashes if its team changes just as it enters, proxy or not.
@pytest.mark.parametrize("kind", ["teeworlds"])
def test_a_spectator_at_a_portal_stays(join, midlane, ddnet19):
    hub = ddnet19.server(8310, sixup=True)
    ddnet19.server(8311, sixup=True)
    proxy = midlane.start(config=CONFIG + NOVICE)
    alice = join("alice")
    alice.wait_for("DDraceNetwork Mod")
    alice.wait_hears(alice)
    hub.console("set_team 0 -1")
    hub.wait_for("moved client 0 to (team -1|the spectators)")
    alice.say("watching")
    alice.wait_for("alice: watching")
    hub.console("tune hook_duration 12.34", "say tuned")
    alice.wait_for(r"\*\*\* tuned")
    alice.say("still watching")
    alice.wait_for("alice: still watching")
    assert not proxy.log("move")

    hub.console("tune hook_duration 1", "set_team 0 0")
    hub.wait_for("moved client 0 to (team 0|the game)")
    alice.say("playing")
    alice.wait_for("alice: playing")
    hub.console("tune hook_duration 12.34")
    proxy.wait_log("move")


def test_a_dead_server_sends_a_player_to_its_fallback_or_names_the_port(
        kind, join, midlane, ddnet19):
    hub, novice = ddnet19.server(8310, sixup=True), ddnet19.server(8311, sixup=True)
    midlane.start(config='fallback = "novice"' + CONFIG + NOVICE)
    alice = join("alice")
    alice.wait_for("DDraceNetwork Mod")
    hub.freeze()
    if kind == "teeworlds":
        assert alice.wait_disconnect() == "The server is down. Connect to port 8304 to play on."
    else:
        alice.wait_for("The server is down, so you are sent to novice")
        novice.wait_joined("alice")
    hub.kill()


def test_teeworlds_own_server_takes_rules_and_commands(midlane, teeworlds07):
    server = teeworlds07.server(8310)
    proxy = midlane.start(config=CONFIG)
    alice = teeworlds07.client(MAIN, "alice")
    server.wait_for(re.escape("team_join player='0:alice'"))
    alice.say("darn it")
    server.wait_for("alice: oops")
    alice.console(f"rcon_auth {PASSWORDS['admin']}")
    server.wait_for("authed")
    alice.say("logged in")
    alice.wait_for("logged in")
    alice.console("rcon status")
    server.wait_for("id=0 addr=")
    alice.say("listed")
    alice.wait_for("listed")
    alice.console("rcon proxy_kick_id 0 bye")
    assert alice.wait_disconnect() == "You were kicked: bye"
    server.wait_for("client dropped")
    proxy.wait_log("kick")
