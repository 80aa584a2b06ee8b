"""Joining by a cookie, with the real games, in quiet times and in a flood."""

import itertools
import random
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from harness import wait_until
from harness.admin import start_admin
from harness.background import repeating
from harness.crowd import Crowd
from harness.ddnet_master import Master
from harness.ddnet_wire import (CONNECT, CONNECTACCEPT, INFO_QUERY, SIXUP_REQUEST,
                                TOKENLESS_CONNECT, WirePlayer)
from harness.reload import reload
from harness.udp import Socket

MAIN = ("127.0.0.1", 8303)
ROUTE = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
rule = [{ message = "cl_say", contains = "darn", action = { replace = { text = "oops" } } }]
"""
ALWAYS = 'protocol = "ddnet"\nallow_sixup = true\ncookies = "always"\n' + ROUTE
NOVICE = """
[[route]]
name = "novice"
listen = "127.0.0.1:8304"
server = "127.0.0.1:8311"
portal = { tune = "ground_control_speed", value = 12.34 }
"""


@pytest.fixture(params=["16.4", "19.1 over 0.7", "teeworlds"])
def kind(request):
    return request.param


@pytest.fixture
def game(kind, request):
    return request.getfixturevalue("ddnet" if kind == "16.4" else "ddnet19")


@pytest.fixture
def join(kind, game, request):
    def start(name):
        if kind == "teeworlds":
            return request.getfixturevalue("teeworlds07").client(MAIN, name)
        client = game.client(None, name)
        client.console(f"connect {'tw-0.7+udp://' if '0.7' in kind else ''}127.0.0.1:8303")
        return client

    return start


@contextmanager
def flood():
    """Handshakes, queries and garbage from ever new addresses, 2,000 a second at most."""
    dice = random.Random(1)
    numbers = itertools.count()

    def burst():
        kinds = [CONNECT, CONNECT, SIXUP_REQUEST, INFO_QUERY, dice.randbytes(40)]
        for data in dice.choices(kinds, k=20):
            crowd.send_as(next(numbers), data, MAIN)
        time.sleep(0.01)

    with closing(Crowd()) as crowd, repeating(burst):
        yield


@contextmanager
def lossy_hop(listen, to, losses):
    """A relay that loses each of these control messages once, and takes it off the list."""
    def passes(data, from_client):
        kind = {b"\x10\0\0": data[3:4], b"\4\0\0": data[7:8]}.get(data[:3])
        if kind and (kind[0], from_client) in losses:
            losses.remove((kind[0], from_client))
            return False
        return True

    def relay():
        if got := near.poll(0.002):
            if got[1] not in far:
                far[got[1]] = sockets.enter_context(closing(Socket(("127.0.0.1", 0), to)))
            if passes(got[0], True):
                far[got[1]].send(got[0])
        for client, socket in far.items():
            for data in socket.drain():
                if passes(data, False):
                    near.send(data, to=client)

    far = {}
    with ExitStack() as sockets, closing(Socket(listen)) as near, repeating(relay):
        yield


@pytest.mark.newest
def test_a_player_joins_chats_and_is_muted_and_kicked(game, join, midlane):
    server = game.server(8310, sixup=True)
    admin = start_admin(midlane, config=ALWAYS)
    alice = join("alice")
    server.wait_joined("alice")
    alice.wait_for("DDraceNetwork Mod")
    assert admin.metrics()("cookies_sent_total") >= 1
    alice.say("darn it")
    server.wait_for("alice: oops")

    admin.post("/v1/sanctions", {"kind": "mute", "ip": "127.0.0.1", "reason": "spam"})
    alice.wait_for("You are muted.*spam")
    [session] = [each for each in admin.get("/v1/sessions") if each["name"] == "alice"]
    admin.post(f"/v1/sessions/{session['id']}/kick", {"reason": "bye"})
    alice.wait_for("You were kicked: bye")
    server.wait_for("'alice' has left the game")


@pytest.mark.newest
@pytest.mark.parametrize("kind", ["19.1", "19.1 over 0.7", "teeworlds"])
def test_a_player_joins_although_the_first_of_each_step_is_lost(kind, game, join, midlane, cleanup):
    server = game.server(8311, sixup=True)
    # Each is a control message's type, and whether the client sends it.
    if kind == "19.1":
        before, behind = [(3, True)], [(1, True), (2, False), (3, True)]
    else:
        before, behind = [(2, False)], [(5, True), (5, False), (1, True), (2, False)]
    cleanup.enter_context(lossy_hop(MAIN, ("127.0.0.1", 8302), before))
    cleanup.enter_context(lossy_hop(("127.0.0.1", 8310), server.address, behind))
    midlane.start("--no-query-cache", config=ALWAYS.replace(":8303", ":8302"))
    alice = join("alice")
    server.wait_joined("alice")
    alice.wait_for("DDraceNetwork Mod")
    assert before == behind == []


@pytest.mark.newest
def test_a_player_on_a_bad_link_joins_and_goes_through_a_portal(midlane, ddnet19):
    hub, novice = ddnet19.server(8310), ddnet19.server(8311)
    proxy = midlane.start("--netem", "loss=10%,dup=5%,delay=20ms,jitter=10ms",
                          config=ALWAYS + NOVICE + 'protocol = "ddnet"\n')
    proxy.wait_log("destination ready", name="novice")
    ddnet19.client(MAIN, "alice")
    hub.console("tune ground_control_speed 12.34")
    novice.wait_joined("alice")
    hub.wait_for("'alice' has left the game")
    proxy.stop()
    assert not proxy.log("handshake flood")


@pytest.mark.newest
def test_a_player_hears_why_the_route_or_the_server_turns_them_away(midlane, ddnet):
    server = ddnet.server(8310)
    admin = start_admin(midlane, "--source-pool", "127.9.0.1/32", config=ALWAYS)
    admin.put("/v1/routes/main/drain")
    alice = ddnet.client(MAIN, "alice", join=False)
    alice.wait_for("offline error='This server is closing'")
    admin.delete("/v1/routes/main/drain")
    server.console("ban 127.9.0.1 5 rude")
    server.wait_for("banned .*rude")
    alice.console("connect 127.0.0.1:8303")
    alice.wait_for("offline error='You have been banned.*rude")


def test_inspect_and_a_recording_read_a_translated_connection(midlane, ddnet, teeworlds, tmp_path):
    server = ddnet.server(8310)
    path = tmp_path / "play.pcap"
    proxy = midlane.start("--inspect", "--record", path, config=ALWAYS)
    teeworlds.player(MAIN, "alice").say("darn")
    server.wait_for("alice: oops")
    proxy.stdout.wait_for(r'CL_SAY team=0 text="darn".*\(rewritten\)$')
    proxy.stdout.wait_for('SV_CHAT .*text="oops"')
    assert proxy.stop() == 0
    recorded = midlane.run("inspect", path).stdout.text
    assert 'text="darn"' in recorded and 'text="oops"' in recorded
    assert "unreadable" not in recorded + proxy.stdout.text


def test_a_reload_and_the_api_set_it_and_a_player_stays(midlane, ddnet, udp):
    server = ddnet.server(8310)
    admin = start_admin(midlane, config=ALWAYS)
    alice = WirePlayer(udp.client(MAIN)).join("alice")
    assert b"use the DDNet client" in udp.client(MAIN).ask(TOKENLESS_CONNECT)
    assert admin.get("/v1/routes/main")["status"]["flood"]["cookies"]
    reload(admin.process, ALWAYS.replace("always", "off"))
    assert admin.metrics()("route_cookies") == 0
    alice.say("darn")
    server.wait_for("alice: oops")

    second = admin.add_route("second", server.address, protocol="ddnet", cookies="always")
    assert admin.get("/v1/routes/second")["cookies"] == "always"
    assert udp.client(second).ask(CONNECT).startswith(CONNECTACCEPT)


@pytest.mark.newest
def test_in_a_flood_players_join_and_the_server_is_spared_and_listed(
        midlane, ddnet19, teeworlds07, cleanup):
    server = ddnet19.server(8310, sixup=True)
    master = Master(cleanup)
    admin = start_admin(midlane, "--register", "--register-url", master.url, config=ROUTE)
    cleanup.enter_context(flood())
    admin.process.wait_log("handshake flood: ", route="main")
    master.forget()

    def count():
        metrics = admin.metrics()
        return (time.monotonic(), metrics("packets_forwarded_total", direction="up"),
                metrics("cookies_sent_total"))

    began = time.monotonic()
    _, forwarded, cookies = count()
    wait_until(lambda: count()[2] > cookies + 2000, "the flood to go on", interval=0.2)
    ended, forwarded_since, _ = count()
    assert forwarded_since - forwarded < 100 * (ended - began)

    ddnet19.client(MAIN, "alice")
    teeworlds07.client(MAIN, "bob")
    server.wait_joined("bob")
    master.wait_listed("tw-0.6+udp://127.0.0.1:8303", "tw-0.7+udp://127.0.0.1:8303")
    status = admin.get("/v1/routes/main")["status"]["flood"]
    assert (status["active"], status["cookies"]) == (True, True)
    assert admin.metrics()("route_flooded") == 1 <= admin.metrics()("floods_total")


def test_one_who_is_denied_after_their_cookie_is_told_why_with_it(midlane, udp):
    server = udp.socket(8310)
    relay = midlane.start(config=ALWAYS)
    six, seven = udp.client(MAIN, "127.2.0.1"), udp.client(MAIN, "127.2.0.2")
    cookie = six.ask(CONNECT)[-4:]
    sixup_connect = (b"\x04\0\0" + seven.ask(SIXUP_REQUEST)[-4:] + b"\x01abcd").ljust(520, b"\0")
    reload(relay, 'deny = ["127.2.0.0/16"]\ndeny_reason = "No VPNs"\n' + ALWAYS)
    six.send(b"\x10\0\0\x03" + bytes(byte ^ 1 for byte in cookie))
    assert six.ask(b"\x10\0\0\x03" + cookie) == b"\x10\0\0\x04No VPNs\0" + cookie
    assert seven.ask(sixup_connect) == b"\x04\0\0abcd\x04No VPNs\0"
    assert relay.totals()["sessions"] == 0
    assert not six.drain() and CONNECT not in server.drain()
