"""Portals, redirects and the end of a connection, with the real game."""

import pytest

from harness import ROOT
from harness.admin import start_admin
from harness.paths import program
from harness.reload import reload

HUB = ("127.0.0.1", 8303)
NOVICE = ("127.0.0.1", 8304)
EXAMPLE = (ROOT / "examples/hub.toml").read_text()


@pytest.fixture
def walk_right(spawn, display):
    """Holds down the key for it, in the one client that has a window."""
    def press():
        assert spawn([program("xdotool"), "keydown", "d"],
                     env={"DISPLAY": display.name()}).wait() == 0

    return press


def enter_portal(server):
    """Sends every player the portal's tuning afresh."""
    server.console("tune ground_control_speed 10", "tune ground_control_speed 12.34")


@pytest.mark.newest
def test_a_player_walks_through_the_portal_and_keeps_their_name(
        midlane, ddnet19, teeworlds, walk_right):
    hub, novice = ddnet19.server(8310), ddnet19.server(8311)
    proxy = midlane.start(config=EXAMPLE)
    proxy.wait_log("destination ready", name="novice")
    namesake = teeworlds.player(HUB, "alice", source="127.1.0.1")
    ddnet19.client(HUB, "alice")
    hub.wait_joined("(1)alice")
    namesake.disconnect()
    hub.wait_for("'alice' has left the game")

    walk_right()
    novice.wait_joined("(1)alice")
    hub.wait_for(r"'\(1\)alice' has left the game")
    proxy.stop()
    assert len(proxy.log("redirecting player", destination="novice", port=8304)) == 1


def test_a_lost_redirect_to_the_public_port_is_sent_again(midlane, ddnet19):
    config = EXAMPLE.replace('name = "novice"', 'name = "novice"\npublic_port = 9304')
    ddnet19.server(8310)
    novice = ddnet19.server(8311)
    proxy = midlane.start(config=config)
    midlane.relay(NOVICE, "--protocol", "raw", listen="127.0.0.1:9304")
    alice = ddnet19.client(HUB, "alice")
    reload(proxy, 'netem_down = "loss=100%"\n' + config)
    alice.say("!novice")
    proxy.wait_log("redirecting player", port=9304)
    reload(proxy, config)
    novice.wait_joined("alice")


@pytest.mark.newest
def test_a_spectator_stays_and_so_does_a_player_whose_destination_is_down(
        midlane, ddnet19, walk_right):
    hub, novice = ddnet19.server(8310), ddnet19.server(8311)
    proxy = midlane.start(config=EXAMPLE)
    alice = ddnet19.client(HUB, "alice")
    alice.wait_hears(alice)
    hub.console("set_team 0 -1")
    hub.wait_for("moved client 0 to (team -1|the spectators)")
    alice.say("watching")
    alice.wait_for("alice: watching")
    enter_portal(hub)
    hub.console("tune ground_control_speed 10", "say tuned")
    alice.wait_for(r"\*\*\* tuned")
    alice.say("still watching")
    alice.wait_for("alice: still watching")
    assert not proxy.log("move")

    novice.kill()
    hub.console("set_team 0 0")
    hub.wait_for("moved client 0 to (team 0|the game)")
    walk_right()
    alice.wait_for("The server novice is not answering")
    alice.say("still here")
    hub.wait_for("alice: still here")


def test_an_old_client_is_told_where_to_connect_unless_it_only_looks(midlane, ddnet, walk_right):
    hub = ddnet.server(8310, "sv_pauseable 1")
    ddnet.server(8311)
    proxy = midlane.start(config=EXAMPLE)
    alice = ddnet.client(HUB, "alice")
    alice.wait_hears(alice)
    alice.console("say /pause", "say paused")
    alice.wait_for("alice: paused")
    enter_portal(hub)
    hub.console("tune ground_control_speed 10", "say tuned")
    alice.wait_for(r"\*\*\* tuned")
    alice.console("say /pause", "say back")
    alice.wait_for("alice: back")
    assert not proxy.log("move")

    walk_right()
    alice.wait_for("To play on novice, connect to port 8304")
    assert not proxy.log("redirecting player")


@pytest.mark.newest
def test_a_stop_closes_both_sides(midlane, ddnet, teeworlds):
    server = ddnet.server()
    proxy = midlane.relay(server.address)
    alice = teeworlds.player(proxy.address, "alice")
    proxy.stop()
    assert "Server shutdown" in alice.wait_disconnect()
    server.wait_for("'alice' has left the game")


def test_queries_and_half_open_handshakes_never_keep_a_player_out(midlane, ddnet, teeworlds, udp):
    server = ddnet.server()
    proxy = midlane.relay(server.address, "--max-sessions", "4")
    for number in range(1, 5):
        browser = udp.client(proxy.address, source=f"127.2.0.{number}")
        assert b"inf3" in browser.ask(b"\xff" * 10 + b"gie3\x01")
        stranger = udp.client(proxy.address, source=f"127.3.0.{number}")
        assert b"\x02TKEN" in stranger.ask(b"\x10\0\0\x01TKEN\xff\xff\xff\xff")
    teeworlds.player(proxy.address, "alice")
    server.wait_joined("alice")


@pytest.mark.newest
def test_strict_ddnet_tells_a_07_client_why_it_is_refused(midlane, ddnet19):
    server = ddnet19.server()
    midlane.relay(server.address, "--protocol", "ddnet", listen=HUB)
    alice = ddnet19.client(None, "alice")
    alice.console("connect tw-0.7+udp://127.0.0.1:8303")
    assert "does not take 0.7" in alice.wait_disconnect()
    alice.console("connect 127.0.0.1:8303")
    server.wait_joined("alice")


FALLBACK = EXAMPLE.replace('name = "novice"', 'name = "novice"\nfallback = "main"')


@pytest.mark.parametrize("death", ["kill", "freeze"])
def test_the_players_of_a_dead_server_go_to_its_fallback(midlane, ddnet19, teeworlds, death):
    hub, novice = ddnet19.server(8310), ddnet19.server(8311)
    midlane.start(config=FALLBACK)
    alice = ddnet19.client(NOVICE, "alice")
    cannot_follow = teeworlds.player(NOVICE, "bob", source="127.1.0.1")
    getattr(novice, death)()
    alice.wait_for("The server is down, so you are sent to main")
    hub.wait_joined("alice")
    # Unlike a real client this one sends nothing unasked, so it waits for the port to close.
    novice.kill()
    assert "The server is down. Connect to port 8303" in cannot_follow.wait_disconnect()


def test_players_outlast_a_stall_within_the_server_timeout(midlane, ddnet19):
    ddnet19.server(8310)
    novice = ddnet19.server(8311)
    proxy = midlane.start("--server-timeout", "90", config=FALLBACK)
    alice = ddnet19.client(NOVICE, "alice")
    novice.freeze()
    proxy.wait_log("server is down", route="novice")
    novice.thaw()
    alice.say("still racing")
    novice.wait_for("alice: still racing")
    assert not proxy.log("move")


def test_a_map_change_loses_nobody_and_a_dead_server_closes_with_a_reason(midlane, ddnet):
    server = ddnet.server()
    proxy = midlane.relay(server.address)
    alice = ddnet.client(proxy.address, "alice")
    before = server.mark()
    server.console("reload")
    server.wait_for("player has entered the game", after=before)
    assert not proxy.log("server is down")
    server.kill()
    assert "The server is down" in alice.wait_disconnect()


def test_a_player_stays_and_is_told_why_a_destination_would_not_take_them(
        midlane, ddnet19, teeworlds):
    hub = ddnet19.server(8310)
    ddnet19.server(8311, "sv_max_clients 1")
    admin = start_admin(midlane, config=EXAMPLE)
    teeworlds.player(NOVICE, "bob", source="127.1.0.1")
    alice = ddnet19.client(HUB, "alice")

    def stays_because(why):
        enter_portal(hub)
        alice.wait_for(f"The server novice {why}, so you stay here")

    stays_because("is full")
    admin.put("/v1/routes/novice/drain")
    stays_because("is closing")
    admin.delete("/v1/routes/novice/drain")
    admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.0.0.1", "route": "novice"})
    stays_because("has banned you")
    reload(admin.process, EXAMPLE.replace('name = "novice"', 'name = "novice"\ndeny = "127.0.0.1"'))
    stays_because("does not allow your address")
    alice.say("still here")
    hub.wait_for("alice: still here")
    assert not admin.process.log("redirecting player")


def test_a_portal_leads_back_to_the_hub(midlane, ddnet19):
    hub, novice = ddnet19.server(8310), ddnet19.server(8311)
    midlane.start(config='portal = { from = "novice", tune = "gravity", value = 0.75 }\n' + EXAMPLE)
    ddnet19.client(NOVICE, "alice")
    novice.console("tune gravity 0.75")
    hub.wait_joined("alice")
