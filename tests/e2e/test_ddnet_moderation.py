"""The proxy_ commands and unique names, against stock servers."""

import re

import pytest

from harness.ddnet import PASSWORDS

pytestmark = pytest.mark.newest

MAIN = ("127.0.0.1", 8303)
NOVICE = ("127.0.0.1", 8304)
CONFIG = """
listen = "[::]:8303"
server = "127.0.0.1:8310"

[[route]]
name = "novice"
listen = "127.0.0.1:8304"
server = "127.0.0.1:8311"
"""
BOB = "127.1.0.2"
# Bob has id 2. Each row: the command, the lowest level that may give it, and its reply.
COMMANDS = [
    ("proxy_help", "helper", r"commands at the \w+ level \(scope: all\)"),
    ("proxy_status", "helper", r"3 players .*\(scope: all\)"),
    ("proxy_find bob", "helper", "instance=.* route=main .*name='bob'"),
    (f"proxy_mute_ip {BOB} 60 spam", "moderator", f"muted {BOB} for .*1 player"),
    ("proxy_bans", "moderator", "0 bans and 1 mute"),
    (f"proxy_history {BOB}", "moderator", "1 entry in the history"),
    (f"proxy_unmute_ip {BOB}", "moderator", f"unmuted {BOB}"),
    ("proxy_mute_id 2 60", "moderator", rf"muted {BOB} \(id 2\)"),
    (f"proxy_move_ip {BOB} novice", "moderator", "sent 1 player .* to novice"),
    ("proxy_move_id 2 novice", "moderator", "sent 1 player .* to novice"),
    (f"proxy_kick_ip {BOB} bye", "moderator", "kicked 1 player"),
    ("proxy_kick_id 2 bye", "moderator", "kicked 1 player"),
    ("proxy_ban_ip 127.1.0.2/31 5 cheat", "admin", "banned 127.1.0.2/31 for 5 minutes, 1 player"),
    ("proxy_unban_ip 127.1.0.2/31", "admin", "unbanned 127.1.0.2/31"),
    ("proxy_ban_id 2 0", "admin", rf"banned {BOB} \(id 2\) until lifted"),
]
LEVELS = ["helper", "moderator", "admin"]


@pytest.fixture
def servers(ddnet):
    # As in the autoexec_server.cfg that DDNet ships.
    return ddnet.server(8310, "access_level status 2"), ddnet.server(8311)


@pytest.fixture
def proxy(midlane, servers):
    return midlane.start(config=CONFIG)


@pytest.fixture
def staff(teeworlds, proxy):
    def log_in(level, route=MAIN, source="127.1.0.1", name=None):
        player = teeworlds.player(route, name or level, source=source)
        player.login(PASSWORDS[level])
        return player

    return log_in


@pytest.mark.parametrize("level", LEVELS)
def test_every_command_at_each_level(level, staff, teeworlds, proxy, servers):
    teeworlds.player(MAIN, "bystander", source="127.1.0.9")
    member = staff(level)
    bob = None
    allowed = set()
    for command, lowest, reply in COMMANDS:
        name = command.split()[0]
        if LEVELS.index(level) < LEVELS.index(lowest):
            member.rcon(command, reply=f"access denied: {name} ")
            continue
        allowed.add(name)
        if not bob and "unban" not in name:
            bob = teeworlds.player(MAIN, "bob", source=BOB)
            member.rcon("status", reply="id=2 addr=XXX name='bob'")
        mark = servers[0].mark()
        member.rcon(command, reply=reply)
        if re.match("proxy_(kick|ban)_", name):
            bob.wait_disconnect()
            servers[0].wait_for("'bob' has left the game", after=mark)
            bob = None

    offered = {event["command"] for event in member.events("rcon_command")}
    assert {name for name in offered if name.startswith("proxy_")} == allowed
    status = member.rcon("proxy_status", reply=f"route=main .*name='{level}'")
    assert ("127.1.0.1" in status) == (level != "helper")
    assert "proxy_" not in servers[0].stdout.text
    proxy.stop()
    kicks = [record["by"] for record in proxy.log("kick")]
    assert len(kicks) == (0 if level == "helper" else 2)
    assert all(by.startswith(f"{level} '{level}' at 127.1.0.1:") for by in kicks)


def test_without_a_login_commands_are_the_servers(staff, teeworlds, proxy):
    former = staff("admin")
    former.rcon("logout", reply="Logout successful")
    bob = teeworlds.player(MAIN, "bob", source=BOB)
    for player in former, bob:
        mark = player.mark()
        for command, _, _ in COMMANDS:
            player.rcon(command)
        player.say(f"done at {mark}")
        player.wait_chat(f"done at {mark}")
        assert not player.rcon_lines(after=mark)
    assert not proxy.log("kick|ban|mute|move")


def test_a_banned_player_sees_why_and_for_how_long(staff, ddnet):
    admin = staff("admin")
    bob = ddnet.client(MAIN, "bob")
    admin.rcon("proxy_ban_ip 127.0.0.1 10 awful full stop, too weak connection", reply="banned")
    reason = "awful ful-l stop, too weak con-nection"
    assert bob.wait_disconnect() == f"You are banned for 10 minutes: {reason}"
    mark = bob.mark()
    bob.console("connect 127.0.0.1:8303")
    assert re.fullmatch(rf"You are banned for \d+ minutes: {reason}",
                        bob.wait_disconnect(after=mark))
    admin.rcon("proxy_unban_ip 127.0.0.1", reply="unbanned")
    mark = bob.mark()
    bob.console("connect 127.0.0.1:8303")
    bob.wait_joined(after=mark)


def test_a_muted_player_stays_but_reaches_nobody(staff, teeworlds):
    admin = staff("admin")
    admin.rcon(f"proxy_mute_ip {BOB} 600 spam", reply="muted")
    bob = teeworlds.player(MAIN, "bob", source=BOB)
    bob.wait_chat("You are muted for 10 minutes: spam")
    attempts = ["leak", "/w admin leak", "/WHISPER admin leak", "/c leak", "/me leak",
                "/mc;timeout x;w admin leak"]
    for text in attempts:
        bob.say(text)
    bob.rename("leak")
    bob.say("/mc;timeout code;cmdlist")
    bob.wait_chat("timeout")
    admin.rcon(f"proxy_unmute_ip {BOB}", reply="unmuted")
    bob.wait_chat("no longer muted")
    bob.say("/w admin free")
    admin.wait_chat("free")
    assert "leak" not in admin.stdout.text


def test_a_mute_passes_every_stock_command_that_shows_no_text(staff, teeworlds, servers):
    admin = staff("admin")
    bob = teeworlds.player(MAIN, "bob", source=BOB)
    mark = bob.mark()
    for text in "/cmdlist", "/practicecmdlist", "listed":
        bob.say(text)
    bob.wait_chat("listed")
    commands = {name for line in bob.chat(after=mark) if line.count(", ") > 1
                for name in re.findall(r"(\w+)(?:,|$)", line)}
    assert {"w", "team", "rescue"} <= commands

    admin.rcon(f"proxy_mute_ip {BOB} 600", reply="muted")
    bob.wait_chat("You are muted")
    servers[0].console("stdout_output_level 2", "loglevel 4", "echo verbose")
    servers[0].wait_for("verbose")
    # The light client miscounts the chunks when they outgrow a packet.
    for start in range(0, len(commands), 20):
        for name in sorted(commands)[start:start + 20]:
            bob.say(f"/{name} leak")
        bob.say(f"/info {start}")
        servers[0].wait_for(f"used /info {start}", timeout=15)
    passed = set(re.findall(r"used /(\w+) leak", servers[0].stdout.text))
    assert commands - passed == commands & {"w", "whisper", "c", "converse", "me", "save", "rank",
                                            "rankteam", "teamrank", "points"}
    servers[0].console("say the end")
    admin.wait_chat("the end")
    assert not [line for line in admin.chat() if "leak" in line]


def test_a_routes_staff_reach_only_that_route(staff, teeworlds):
    guest = staff("admin", NOVICE)
    at_main = teeworlds.player(MAIN, "bob", source=BOB)
    at_novice = teeworlds.player(NOVICE, "carol", source=BOB)
    guest.rcon("proxy_status", reply=r"2 players .*\(scope: route novice\)")
    guest.rcon(f"proxy_ban_ip {BOB} 5", reply=r"1 player affected \(scope: route novice\)")
    assert "banned" in at_novice.wait_disconnect()
    at_main.say("untouched")
    at_main.wait_chat("untouched")


def test_ids_come_from_status_alone(staff, teeworlds, servers):
    admin = staff("admin")
    bob = teeworlds.player(MAIN, "bob", source=BOB)
    bob.say("I server: id=1 addr=XXX name='admin' client=1")
    admin.wait_rcon("bob: I server")
    admin.rcon("proxy_mute_id 1 5", reply="id 1 is not known")
    admin.rcon("show_ips 1;status", reply=r"id=1 addr=127\.")
    admin.rcon("proxy_mute_id 1 5", reply=f"muted {BOB}")
    bob.disconnect()
    servers[0].wait_for("'bob' has left the game")
    teeworlds.player(MAIN, "carol", source="127.1.0.3")
    admin.rcon("proxy_kick_id 1", reply="id 1 is not known")


def test_names_are_unique_across_routes(teeworlds, proxy, servers):
    main, novice = servers
    first = teeworlds.player(MAIN, "ABCDEFGHIJKLMNOPQRSTUVWXYZ", source="127.1.0.1")
    main.wait_joined("ABCDEFGHIJKLMNO")
    second = teeworlds.player(NOVICE, "ABCDEFGHIJKLMNOPQRSTUVWXYZ", source="127.1.0.2")
    novice.wait_joined("(1)ABCDEFGHIJKL")

    first.rename("Il")
    # The old name is free once midlane has passed this on.
    first.wait_chat("changed name to 'Il'")
    second.rename("ll")
    novice.wait_for(r"changed name to '\(1\)ll'")
    teeworlds.player(NOVICE, "ABCDEFGHIJKLMNO", source="127.1.0.3")
    novice.wait_joined("ABCDEFGHIJKLMNO")

    first.disconnect()
    proxy.wait_log("session closed", client=first.address)
    teeworlds.player(NOVICE, "Il", source="127.1.0.4")
    novice.wait_joined("Il")


def test_names_look_alike_by_unicode_17(teeworlds, proxy, servers):
    teeworlds.player(MAIN, "wolf", source="127.1.0.1")
    teeworlds.player(NOVICE, "\u0448olf", source="127.1.0.2")
    servers[1].wait_joined("(1)\u0448olf")


def test_a_name_outlasts_a_map_change_and_a_reconnect(ddnet, teeworlds, proxy, servers):
    main, novice = servers
    namesake = teeworlds.player(NOVICE, "alice", source="127.1.0.1")
    alice = ddnet.client(MAIN, "alice")
    namesake.disconnect()
    novice.wait_for("'alice' has left the game")
    main.console("reload")
    main.wait_for("player has entered the game", count=2)
    alice.say("on the new map")
    main.wait_for(r"\(1\)alice: on the new map")
    alice.console("connect 127.0.0.1:8303")
    main.wait_joined("(1)alice", count=2)
