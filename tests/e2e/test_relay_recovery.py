"""A session that cannot work is not kept alive by its own retries, and costs the others nothing."""

from pathlib import Path

import pytest

from harness import format_address, wait_until
from harness.admin import relay_with_admin
from harness.background import repeating
from harness.ddnet_wire import CONNECT
from harness.idtech3 import OOB, EtServer
from harness.offload import offload, start_offloading
from harness.reload import reload

MAIN = ("127.0.0.1", 8303)
HANDSHAKES = {"raw": b"hello", "ddnet": CONNECT, "idtech3": OOB + b"getchallenge"}
SUBNETS = {"IPv4": ("10.66.0.%d", 24), "IPv6": ("fd00:66::%d", 64)}


def config(server, protocol="raw", extra=""):
    masters = 'master = "none"' if protocol == "idtech3" else ""
    return (f'listen = "{format_address(MAIN)}"\nserver = "{server}"\nprotocol = "{protocol}"\n'
            f"{masters}\n{extra}\n")


def retry_until_heard(client, request, server):
    """Returns the address that the server heard it from."""
    def heard():
        client.send(request)
        return next((sender for data, sender in iter(lambda: server.poll(0.05), None)
                     if data == request), None)

    return wait_until(heard, f"the request at {server.address}", interval=0.2)


@pytest.mark.parametrize("protocol", HANDSHAKES)
def test_a_client_that_retries_follows_a_reload_away_from_a_silent_server(midlane, udp, protocol):
    old, new = udp.socket(8310), udp.socket(8311)
    relay = midlane.start(config=config("127.0.0.1:8310", protocol))
    client = udp.client(MAIN)
    retry_until_heard(client, HANDSHAKES[protocol], old)
    reload(relay, config("127.0.0.1:8311", protocol))
    retry_until_heard(client, HANDSHAKES[protocol], new)


def test_a_name_that_moves_takes_only_the_unanswered_along(midlane, udp, dns):
    dns.records["game.test"] = "127.0.0.8"
    old = udp.server(lambda data, _: data if data == b"play" else None, "127.0.0.8:8310")
    new = udp.socket("127.0.0.9:8310")
    relay = midlane.start(config=config("game.test:8310"))
    playing, stuck = udp.client(MAIN), udp.client(MAIN)
    assert playing.ask(b"play") == stuck.ask(b"play") == b"play"
    # A last word that needs no answer is no sign of a dead server.
    playing.send(b"thanks")
    old.wait_received(3)
    dns.records["game.test"] = "127.0.0.9"
    retry_until_heard(stuck, b"anyone?", new)
    assert relay.wait_log("session closed", client=stuck.address)["reason"] == "server_changed"
    assert playing.ask(b"play") == b"play"
    assert len(relay.log("session closed")) == 1


def test_an_offloaded_session_follows_too(midlane, udp):
    old = udp.server(lambda data, _: data if data == b"hello" else None, 8310)
    new = udp.socket(8311)
    relay = start_offloading(midlane, config=config(format_address(old.address)))
    client = udp.client(MAIN)
    offload(relay, client)
    reload(relay, config("127.0.0.1:8311"))
    retry_until_heard(client, b"anyone?", new)


def test_an_unanswered_session_leaves_a_pool_that_a_reload_replaced(midlane, udp):
    server = udp.socket(8310)
    relay = midlane.start(config=config("127.0.0.1:8310", extra='source_pool = "127.7.0.0/16"'))
    client = udp.client(MAIN, "127.1.0.1")
    assert retry_until_heard(client, b"hello", server)[0].startswith("127.7.")
    reload(relay, config("127.0.0.1:8310", extra='source_pool = "127.8.0.0/16"'))
    wait_until(lambda: retry_until_heard(client, b"hello", server)[0].startswith("127.8."),
               "an address from the new pool", interval=0.2)


def join_home(network, pattern, bits):
    home = network.host("home")
    network.link(network.local, f"{pattern % 1}/{bits}", home, f"{pattern % 2}/{bits}")
    return home


@pytest.mark.parametrize("family", SUBNETS)
def test_sessions_are_dialled_again_when_our_own_address_changes(midlane, udp, network, family):
    pattern, bits = SUBNETS[family]
    with join_home(network, pattern, bits):
        server = udp.echo((pattern % 2, 8310))
    admin = relay_with_admin(midlane, server.address, "--protocol", "raw")
    client = udp.client(admin.process.address)

    def health():
        return admin.get("/v1/routes/main")["status"]["health"]

    assert client.ask(b"before") == b"before"
    network.local.ip(f"address delete {pattern % 1}/{bits} dev to-home")
    admin.process.wait_log("there is no route to the server")
    assert health() == "down"
    network.local.add_address(f"{pattern % 9}/{bits}", "to-home")
    warning = admin.process.wait_log("own address toward the server changed")
    assert (warning.level, warning["was"], warning["source"]) == ("WARN", pattern % 1, pattern % 9)
    assert client.ask(b"after") == b"after"
    assert server.received[-1][1][0] == pattern % 9
    assert health() == "up"
    assert not admin.process.log("session closed")


def test_the_probe_is_dialled_again_too(midlane, udp, network):
    with join_home(network, *SUBNETS["IPv4"]):
        server = EtServer(udp, "10.66.0.2:27960")
    relay = midlane.start(config=config("10.66.0.2:27960", "idtech3"))
    server.socket.wait_received(1)
    network.local.ip("address delete 10.66.0.1/24 dev to-home")
    network.local.add_address("10.66.0.9/24", "to-home")
    server.info["hostname"] = "moved"
    browser = udp.client(MAIN)

    def shows_the_news():
        browser.send(OOB + b"getinfo x")
        return any(b"moved" in answer for answer in browser.drain(0.05))

    wait_until(shows_the_news, "a fresh answer", interval=0.3)
    assert server.received[-1][1][0] == "10.66.0.9"
    relay.wait_log("own address toward the server changed")


@pytest.mark.parametrize("family", SUBNETS)
def test_players_who_vanish_from_our_subnet_cost_a_bystander_nothing(midlane, udp, network, family):
    pattern, bits = SUBNETS[family]
    lan = join_home(network, pattern, bits)
    # What three neighbours may hold is then more than any listener's buffer, root's too.
    for name, value in ("unres_qlen_bytes", 16 << 20), ("mcast_solicit", 100):
        network.local.sysctl(f"net.{family.lower()}.neigh.to-home.{name}", value)
    server = udp.socket(8310)
    relay = midlane.relay(server.address, "--protocol", "raw",
                          listen=format_address((pattern % 1, 8303)))
    players = {}
    for number in 2, 3, 4, 5:
        if number > 2:
            lan.add_address(f"{pattern % number}/{bits}", "to-local")
        with lan:
            client = udp.client(relay.address, pattern % number)
        players[number] = client, retry_until_heard(client, b"hello %d" % number, server)
    bystander, bystander_source = players.pop(2)
    for number in players:
        lan.ip(f"address delete {pattern % number}/{bits} dev to-local")
    network.local.ip("neighbour flush dev to-home")

    for tick in range(200):
        for _, source in list(players.values()) * 10:
            server.send(bytes(1400), source)
        server.send(b"%d" % tick, bystander_source)
        assert bystander.receive(timeout=20) == b"%d" % tick

    lan.add_address(f"{pattern % 3}/{bits}", "to-local")
    client, source = players[3]
    wait_until(lambda: server.send(b"welcome", source) or b"welcome" in client.drain(0.05),
               "the player who returned to be served")
    totals = relay.totals()
    assert totals["dropped_unreachable"] > 0 and "dropped_send_buffer" not in totals


def delayed_routes(server, count):
    return "".join(f'[[route]]\nname = "r{n}"\nlisten = "127.0.0.1:{8400 + n}"\n'
                   f'server = "{server}"\nnetem_up = "delay=900ms"\n' for n in range(count))


def test_removed_routes_drain_their_links_after_the_reload_is_over(midlane, udp, echo):
    server = format_address(echo.address)
    relay = midlane.start("--log-level", "debug", config=config(server) + delayed_routes(server, 6))
    clients = [udp.client(8400 + n) for n in range(6)]
    with repeating(lambda: [client.send(b"move") for client in clients], pause=0.05):
        relay.wait_log("packet", route="r5")
        reload(relay, config(server))
    reloaded = next(n for n, line in enumerate(relay.stderr.lines) if " reloaded " in line)
    relay.wait_log("packet", after=reloaded, route="r5", direction="up", fate="forwarded")
    wait_until(lambda: ":20D5 " not in Path(f"/proc/{relay.pid}/net/udp").read_text(),
               "port 8405 to be free")
    totals = relay.totals()
    assert totals["received"] == totals["forwarded"] + totals["dropped"]


def test_the_port_of_a_removed_route_is_free_for_the_next_at_once(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address)
    address = admin.add_route("old", echo.address, listen="127.0.0.1:8400", netem="delay=900ms")
    udp.client(address).send(b"held")
    wait_until(lambda: admin.get("/v1/sessions"), "the session", interval=0.01)
    admin.delete("/v1/routes/old")
    admin.add_route("new", echo.address, listen="127.0.0.1:8400")
    assert udp.client(address).ask(b"hello") == b"hello"
