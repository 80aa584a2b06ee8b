"""`midlane ctl` against a running midlane."""

import json
import re

import pytest

from harness import format_address, parse_address, wait_until
from harness.admin import ADMIN, TOKEN, relay_with_admin, start_admin

ENV = {"MIDLANE_ADMIN": format_address(ADMIN), "MIDLANE_ADMIN_TOKEN": TOKEN}


class Ctl:
    def __init__(self, midlane):
        self._midlane = midlane

    def start(self, *arguments, **env):
        return self._midlane.start("ctl", *arguments, ready=None, env={**ENV, **env})

    def __call__(self, *arguments, **env):
        process = self.start(*arguments, **env)
        assert process.wait() == 0 and not process.stderr.text, process.stderr.text
        return process.stdout.text

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def table(self, *arguments):
        """Cuts each row where the heading's columns begin, so it checks the alignment too."""
        heading, *rows = self(*arguments).splitlines()
        starts = [word.start() for word in re.finditer(r"\S+", heading)]
        return [{heading[start:end].strip(): row[start:end].strip()
                 for start, end in zip(starts, [*starts[1:], None])} for row in rows]

    def failure(self, *arguments, **env):
        process = self.start(*arguments, **env)
        status = process.wait()
        assert not process.stdout.text
        (line,) = process.stderr.lines
        return status, line


@pytest.fixture
def ctl(midlane):
    return Ctl(midlane)


@pytest.fixture
def client(admin, udp):
    client = udp.client(admin.process.address, "127.1.0.1")
    client.ask(b"hello")
    client.id = admin.session(client)["id"]
    return client


def test_routes_are_added_listed_reloaded_and_removed(midlane, ctl, udp, echo):
    admin = start_admin(midlane, config="timeout = 30")
    (row,) = ctl.table("add-route", "7", "127.0.0.1:0", echo.address, "protocol=raw",
                       "max-sessions=3", "proxy_protocol=false", "deny=10.0.0.0/8,::1")
    assert udp.client(parse_address(row["LISTEN"])).ask(b"hello") == b"hello"
    assert ctl.table("routes") == [{**row, "NAME": "7", "HEALTH": "up", "SESSIONS": "1"}]
    (route,) = admin.get("/v1/routes")
    assert ctl.json("routes") == [route] and route["deny"] == ["10.0.0.0/8", "::1"]
    assert re.search(r"^max_sessions +3$", ctl("routes", "7"), re.M)
    assert ctl("netem", "--route", "7", "loss=1%") == "route 7: loss=1%\n"
    assert ctl("reload") == "reloaded; 1 route runs\n"
    admin.process.config_path.write_text("workers = 2")
    assert ctl("reload") == "reloaded; 1 route runs\nworkers changes only with a restart\n"
    admin.process.config_path.write_text("timeuot = 30")
    status, line = ctl.failure("reload")
    assert status == 1 and 'midlane.toml:1:1: unknown key "timeuot"' in line
    ctl("remove-route", "7")
    assert ctl.table("routes") == []


def test_links_are_set_shown_and_restored(ctl, admin, client):
    assert ctl("netem", "main", "--down", "loss=1%") == "route main: up off; down loss=1%\n"
    assert ctl.json("netem", client.id, "delay=200ms", "--up", "off")["link"] == {
        "up": "", "down": "delay=200ms", "own": True}
    (row,) = ctl.table("sessions", "--route", "main")
    assert (row["CLIENT"], row["UP"], row["LINK"]) == (
        format_address(client.address), "1", "up off; down delay=200ms (own)")
    assert ctl("netem", client.id, "--restore") == f"session {client.id}: up off; down loss=1%\n"
    ctl("netem", "main", "--restore")
    assert ctl("netem", "main") == "route main: off\n"
    assert ctl.table("sessions", "--ip", "10.0.0.0/8") == []
    assert re.search(r"^counts.up.received_bytes +5$", ctl("sessions", client.id), re.M)


def test_sanctions_are_made_listed_and_lifted(ctl, admin, client):
    (ban,) = ctl.table("ban", "192.0.2.0/24", "--for", "2h", "too", "noisy")
    assert (ban["IP"], ban["ROUTE"], ban["REASON"]) == ("192.0.2.0/24", "(all)", "too noisy")
    (mute,) = ctl.table("mute", client.id, "--route", "main")
    assert (mute["IP"], mute["ROUTE"], mute["ENDS"]) == ("127.1.0.1", "main", "never")
    assert ctl.table("sanctions") == [ban, mute] and ban["ENDS"] != "never"
    assert ctl.table("sanctions", "--ip", "192.0.2.9") == [ban]
    for arguments in (["192.0.2.0/24", "--route", "main"], ["192.0.2.1"], [mute["SANCTION"]]):
        assert ctl.failure("unban", *arguments)[0] == 1
    assert ctl("unban", "192.0.2.0/24") == "lifted the ban on 192.0.2.0/24\n"
    assert [lifted["kind"] for lifted in ctl.json("unmute", mute["SANCTION"])] == ["mute"]
    assert admin.get("/v1/sanctions") == []


def test_drain_can_wait_for_the_last_player(ctl, admin, client):
    waiting = ctl.start("drain", "main", "--wait")
    admin.process.wait_log("draining")
    assert ctl.table("routes")[0]["HEALTH"] == "up,draining" and waiting.returncode is None
    assert ctl("kick", client.id, "closing", "time") == f"kicked session {client.id}\n"
    admin.process.wait_log("kick", reason="closing time")
    assert waiting.wait() == 0
    assert not ctl.json("undrain", "main")["status"]["draining"]


def test_drain_all_waits_for_the_players_of_every_route(ctl, admin, udp, echo):
    player = udp.client(admin.add_route("other", echo.address))
    player.ask(b"hello")
    waiting = ctl.start("drain", "--all", "--wait")
    admin.process.wait_log("draining", count=2)
    assert all(route["HEALTH"].endswith(",draining") for route in ctl.table("routes"))
    assert waiting.returncode is None
    ctl("kick", admin.session(player)["id"])
    assert waiting.wait() == 0
    assert [route["status"]["draining"] for route in ctl.json("undrain", "--all")] == [False] * 2
    for arguments in [], ["main", "--all"]:
        refused = ctl.start("drain", *arguments)
        assert refused.wait() == 2 and "either a route or --all" in refused.stderr.text


def test_events_are_printed_as_they_come_until_midlane_stops(ctl, admin, client):
    text, lines = ctl.start("events", "--session", client.id), ctl.start("events", "--json")
    wait_until(lambda: admin.metrics()("event_streams") == 2)
    client.ask(b"seven b")
    text.stdout.wait_for(r"Z client->server datagram bytes=7$")
    ban = admin.post("/v1/sanctions", {"ip": "192.0.2.1", "reason": 'a\x1b[2J\n\u202e" by=me'})
    text.stdout.wait_for(re.escape(r'reason="a\x1b[2J\n\u202e\" by=me"'))
    line = lines.stdout.wait_for(".+")[0]
    assert line.isascii() and json.loads(line)["sanction"] == ban
    assert ctl.table("sanctions")[0]["REASON"] == r'a\x1b[2J\n\u202e" by=me'
    admin.process.stop()
    assert text.wait() == lines.wait() == 0


def test_a_ddnet_player_is_listed_defused_and_moved(midlane, ctl, ddnet, teeworlds):
    server = ddnet.server()
    admin = relay_with_admin(midlane, server.address)
    admin.add_route("other", server.address)
    teeworlds.player(admin.process.address, "zoë\u202eevil")
    (row,) = ctl.table("sessions")
    assert (row["NAME"], row["PROTOCOL"]) == (r"zoë\u202eevil", "ddnet")
    assert ctl("move", row["ID"], "other") == f"sent session {row['ID']} to other\n"
    admin.process.wait_log("move$", destination="other")


def test_figures(ctl, client):
    assert re.search(r"^forwarded +1 +1$", ctl("stats"), re.M)
    assert ctl.json("stats", "--route", "main")["sessions"] == 1
    assert 'midlane_sessions{route="main"} 1\n' in ctl("metrics")
    assert "4g" in [row["PRESET"] for row in ctl.table("presets")]
    assert ctl("--admin", f"http://{format_address(ADMIN)}/", "health", MIDLANE_ADMIN="::1",
               MIDLANE_ADMIN_TOKEN=None) == "ok\n"


def test_rules_are_listed(midlane, ctl):
    start_admin(midlane, config="""
        listen = "127.0.0.1:0"
        server = "127.0.0.1:8310"
        rule = [{ name = "advert", message = "clan", contains = "gg", action = "kick" }]
    """)
    assert ctl.table("rules") == [
        {"RULE": "advert", "MESSAGE": "clan", "ACTION": "kick", "HITS": "0"}]


def test_failures_say_what_would_work(ctl, admin):
    for arguments, env, status, words in [
        ([], {}, 2, "--help"),
        (["sesions"], {}, 2, 'did you mean "sessions"'),
        (["kick"], {}, 2, "usage: midlane ctl kick ID"),
        (["kick", "alice"], {}, 2, "midlane ctl sessions lists them"),
        (["kick", "1", "--for", "5m"], {}, 2, "no use for --for"),
        (["ban", "::1", "--for", "ever"], {}, 2, '--for "ever"'),
        (["add-route", "a", "b", "c", "raw"], {}, 2, "KEY=VALUE"),
        (["routes"], {"MIDLANE_ADMIN": None}, 2, "--admin HOST:PORT"),
        (["routes"], {"MIDLANE_ADMIN": f"http://127.0.0.1:8990/#token={TOKEN}"}, 2, "HOST:PORT"),
        (["routes"], {"MIDLANE_ADMIN": "127.0.0.1:9"}, 1, "is midlane listening"),
        (["routes"], {"MIDLANE_ADMIN_TOKEN": None}, 1, "MIDLANE_ADMIN_TOKEN is not set"),
        (["events"], {"MIDLANE_ADMIN_TOKEN": "wrong"}, 1, "not the admin token"),
        (["netem", "mian", "off"], {}, 1, 'did you mean "main"'),
        (["netem", "main", "delay=5x"], {}, 1, '"5x"'),
        (["ban", "::1", "x" * 300], {}, 1, "limit of 255"),
    ]:
        failure = ctl.failure(*arguments, **env)
        assert failure[0] == status and words in failure[1], (arguments, failure)
        assert TOKEN not in failure[1]


@pytest.mark.parametrize("command", [[], ["ctl"]])
def test_the_help_command_is_the_help_flag(midlane, command):
    asked = midlane.run("help", *command)
    assert asked.returncode == 0 and asked.stdout.text.startswith("Usage: midlane")
    assert asked.stdout.text == midlane.run(*command, "--help").stdout.text
