"""The players' queue. A flood is what piles up while midlane is frozen."""

import errno
import socket
from pathlib import Path

import pytest

from harness import wait_until
from harness.admin import relay_with_admin, start_admin
from harness.crowd import Crowd
from harness.idtech3 import EtServer, join, sequenced
from harness.reload import reload
from test_proxy_protocol import ALICE, FRONT, TRUST, header

SEATS = 3000
FLOOD = [bytes(60000)] * 160 + [b"junk"] * 200
RAW = ("--protocol", "raw")
CONFIG = 'listen = "{}"\nserver = "127.0.0.1:8310"\nprotocol = "{}"\n'


@pytest.fixture
def crowd(cleanup):
    crowd = Crowd()
    cleanup.callback(crowd.close)
    return crowd


@pytest.fixture
def server(udp):
    return udp.server(lambda data, sender: None if data in FLOOD else data, 8310)


def wait_seated(admin, count):
    __tracebackhide__ = True
    wait_until(lambda: admin.metrics()("sessions_seated") == count, f"{count} players' seats")


def fill(udp, address):
    stranger = udp.client(address, "::1" if ":" in address[0] else "127.2.0.1")
    for data in FLOOD:
        stranger.send(data)


def play_through_flood(admin, udp, players, wrap=lambda data: data):
    """Demands that each player's datagrams come back, all and in order."""
    relay = admin.process
    moves = [b"move %d" % number for number in range(20)]
    before = admin.metrics()
    relay.freeze()
    for address in {player.peer for player in players}:
        fill(udp, address)
    for move in moves:
        for player in players:
            player.send(wrap(move))
    relay.thaw()
    for player in players:
        assert [player.receive()[-len(move):] for move in moves] == moves

    def grown(name, **labels):
        return admin.metrics()(name, direction="up", **labels) - before(name, direction="up",
                                                                        **labels)

    sent = len({player.peer for player in players}) * len(FLOOD) + len(players) * len(moves)
    wait_until(lambda: grown("packets_received_total") >= sent, "every datagram to be counted")
    assert grown("packets_dropped_total", reason="receive_overflow") > 0


@pytest.mark.parametrize("listen, hosts", [
    ("127.0.0.1", ["127.0.0.1"]), ("0.0.0.0", ["127.0.0.1", "127.0.0.2"]), ("[::1]", ["::1"]),
    ("[::]", ["127.0.0.1", "::1"]),
])
def test_a_flood_costs_players_nothing(midlane, udp, server, listen, hosts):
    admin = start_admin(midlane, "--listen", f"{listen}:8303", "--server", server.address, *RAW)
    players = [udp.client((host, 8303)) for host in hosts for _ in range(3)]
    for player in players[::3]:
        if ":" in player.peer[0]:
            player.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS,
                                     bytes([0, 0, 1, 4, 0, 0, 0, 0]))
        else:
            player.socket.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, bytes([1] * 4))
    for player in players:
        player.ask(b"hello")
    wait_seated(admin, len(players))
    play_through_flood(admin, udp, players)


def test_each_port_of_a_range_has_its_queue(midlane, udp, server):
    udp.server(lambda data, sender: None if data in FLOOD else data, 8311)
    admin = start_admin(midlane, "--listen", "127.0.0.1:8303-8304", "--server",
                        "127.0.0.1:8310-8311", *RAW)
    players = [udp.client(8303), udp.client(8304)]
    for player in players:
        player.ask(b"hello")
    wait_seated(admin, 2)
    play_through_flood(admin, udp, players)


def test_a_game_seats_a_player_only_once_it_is_proven(midlane, udp):
    admin = relay_with_admin(midlane, EtServer(udp).address, "--protocol", "idtech3")
    asker, player = udp.client(admin.process.address), udp.client(admin.process.address)
    asker.ask(b"\xff\xff\xff\xffgetchallenge")
    join(player, 7)
    wait_seated(admin, 1)
    play_through_flood(admin, udp, [player], lambda data: sequenced(7, data))
    assert admin.metrics()("sessions_seated") == 1


def test_a_seat_follows_a_client_from_one_socket_of_a_proxy_to_another(midlane, udp, server):
    admin = relay_with_admin(midlane, server.address, *RAW, *TRUST)
    for _ in range(2):
        front, witness = udp.client(admin.process.address, FRONT), udp.client(admin.process.address)
        seated = admin.metrics()("sessions_seated")
        front.ask(header(ALICE) + b"hello")
        # Its seat comes in the same batch as the proxy's, or a later one.
        witness.ask(b"hello")
        wait_seated(admin, max(seated, 1) + 1)
        play_through_flood(admin, udp, [front], lambda data: header(ALICE) + data)


def test_a_player_who_changes_queue_is_not_overtaken_by_their_later_datagrams(midlane, udp, crowd):
    server = udp.socket()
    relay = midlane.relay(server.address, *RAW)
    player = udp.client(relay.address)
    player.send(b"hello")
    upstream = server.receive_from()[1]
    backlog = min(3000, server.socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2048)
    moves = [b"move %d" % number for number in range(20)]
    relay.freeze()
    server.send(b"welcome", upstream)
    for number in range(backlog):
        crowd.send_as(number, b"junk", player.peer)
    for move in moves[:10]:
        player.send(move)
    relay.thaw()
    # The answer leaves when the player has their seat, and the backlog is barely begun.
    player.receive()
    relay.freeze()
    for move in moves[10:]:
        player.send(move)
    relay.thaw()
    arrived = [server.receive() for _ in range(backlog + len(moves))]
    assert [data for data in arrived if data != b"junk"] == moves


def test_a_seat_ends_with_its_session(midlane, udp, server):
    admin = relay_with_admin(midlane, server.address, *RAW)
    relay = admin.process
    player = udp.client(relay.address)
    player.ask(b"hello")
    wait_seated(admin, 1)
    admin.post(f"/v1/sessions/{admin.session(player)['id']}/kick", {})
    wait_seated(admin, 0)
    relay.freeze()
    fill(udp, player.peer)
    player.send(b"as a stranger")
    relay.thaw()
    wait_until(lambda: admin.metrics()("packets_received_total", direction="up") == len(FLOOD) + 2)
    assert player.ask(b"later") == b"later"


def test_overflow_of_the_players_own_queue_is_counted(midlane, udp, server):
    admin = relay_with_admin(midlane, server.address, *RAW)
    player = udp.client(admin.process.address)
    player.ask(b"hello")
    wait_seated(admin, 1)
    admin.process.freeze()
    for data in FLOOD:
        player.send(data)
    admin.process.thaw()
    wait_until(lambda: admin.metrics()("packets_received_total", direction="up") == len(FLOOD) + 1)
    assert admin.metrics()("packets_dropped_total", reason="receive_overflow") > 0


@pytest.mark.parametrize("optmem_max, players", [(131072, SEATS + 50), (2048, 300)])
def test_players_beyond_the_seats_are_served_with_the_strangers(midlane, udp, network, server,
                                                                crowd, optmem_max, players):
    # An older kernel has one value for all namespaces, which the larger crowd exceeds either way.
    if Path("/proc/sys/net/core/optmem_max").exists():
        network.local.sysctl("net.core.optmem_max", optmem_max)
    else:
        optmem_max, players = None, SEATS + 50
    admin = relay_with_admin(midlane, server.address, *RAW)
    relay, address = admin.process, admin.process.address

    def all_ask(numbers):
        for number in numbers:
            crowd.send_as(number, b"%d" % number, address)
        return {b"%d" % number for number in numbers}

    for first in range(0, players, 50):
        assert all_ask(range(first, first + 50)) == {crowd.receive() for _ in range(50)}
    warning = relay.wait_log("the players' queue is full")
    seats = int(warning["seats"])
    print(f"{seats} seats")
    assert seats in {131072: [SEATS], 2048: range(50, 256), None: range(50, SEATS + 1)}[optmem_max]
    assert ("optmem_max" in warning["cause"]) == (seats < SEATS)
    wait_seated(admin, seats)
    relay.freeze()
    fill(udp, address)
    expected = all_ask(range(0, seats - 50, 10))
    relay.thaw()
    assert {crowd.receive() for _ in expected} == expected
    wait_until(lambda: all_ask([players - 1]) and crowd.poll(0.1), "the last player's answer")


@pytest.mark.parametrize("listen, protocol", [
    ("127.0.0.1:8303", "raw"), ("127.0.0.1:8303", "auto"), ("0.0.0.0:8303", "raw"),
    ("[::]:8303", "raw"), ("127.0.0.1:8304", "raw"),
])
def test_the_queue_holds_through_a_reload_and_back(midlane, udp, server, listen, protocol):
    first = CONFIG.format("127.0.0.1:8303", "raw")
    admin = start_admin(midlane, config=first)
    players = {port: udp.client(port) for port in (8303, 8304)}
    players[8303].ask(b"hello")
    wait_seated(admin, 1)
    for config, port in (CONFIG.format(listen, protocol), int(listen[-4:])), (first, 8303):
        reload(admin.process, config + "timeout = 100\n")
        assert players[port].ask(b"hello") == b"hello"
        wait_seated(admin, 1)
        play_through_flood(admin, udp, [players[port]])
    assert not admin.process.log("players have no queue")


def test_a_reload_that_fails_leaves_the_queue_alone(midlane, udp, server):
    admin = start_admin(midlane, config=CONFIG.format("127.0.0.1:8303", "raw"))
    player = udp.client(8303)
    player.ask(b"hello")
    wait_seated(admin, 1)
    for listen in "127.0.0.1:8303", "0.0.0.0:8303":
        with pytest.raises(AssertionError, match="in use"):
            reload(admin.process, CONFIG.format(listen, "auto") + '[[route]]\nname = "taken"\n'
                   'listen = "127.0.0.1:8310"\nserver = "127.0.0.1:8311"\n')
        play_through_flood(admin, udp, [player])


@pytest.mark.parametrize("first, second", [
    ("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "0.0.0.0"), ("0.0.0.0", "127.0.0.1"),
    ("127.0.0.1", "[::]"), ("[::]", "[::]"),
])
def test_nobody_else_gets_the_port(midlane, server, first, second):
    admin = start_admin(midlane, config=CONFIG.format("127.0.0.2:8303", "raw"))
    reload(admin.process, CONFIG.format(f"{first}:8303", "raw").replace("raw", "auto"))
    rival = midlane.run("--listen", f"{second}:8303", "--server", server.address)
    assert rival.returncode == 1 and "Address already in use" in rival.stderr.text
    assert admin.call("POST", "/v1/routes", {"name": "second", "listen": f"{second}:8303",
                                             "server": "127.0.0.1:8310"})[0] == 409
    # A release binds plainly, and many programs with SO_REUSEADDR.
    for reuses in 0, 1:
        with socket.socket(type=socket.SOCK_DGRAM) as other, pytest.raises(OSError) as refusal:
            other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuses)
            other.bind(("0.0.0.0", 8303))
        assert refusal.value.errno == errno.EADDRINUSE


@pytest.mark.parametrize("listen", ["0.0.0.0", "[::]", "127.255.255.255"])
def test_a_broadcast_is_relayed_once(midlane, udp, listen):
    server = udp.socket()
    relay = midlane.relay(server.address, *RAW, listen=f"{listen}:8303")
    browser = udp.client(("127.255.255.255", 8303))
    browser.socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    for data in b"one", b"two", b"three":
        browser.send(data)
        assert server.receive() == data
    assert relay.totals()["packets_up"] == 3
