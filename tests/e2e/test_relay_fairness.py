"""Strangers against players and other routes: whose turn it is, and who gets the sockets."""

import pytest

from harness import wait_until
from harness.admin import relay_with_admin, start_admin
from harness.crowd import Crowd
from harness.idtech3 import OOB

TWO_ROUTES = """
[[route]]
name = "flooded"
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
protocol = "raw"

[[route]]
name = "quiet"
listen = "127.0.0.1:8304"
server = "127.0.0.1:8311"
protocol = "raw"
"""


@pytest.fixture
def crowd(cleanup):
    crowd = Crowd()
    cleanup.callback(crowd.close)
    return crowd


def test_players_are_served_before_newcomers(midlane, crowd):
    # One socket is the server and all clients, so its queue shows the order of all sending.
    relay = midlane.relay(crowd.address[1], "--protocol", "raw")
    address, upstreams = relay.address, []
    for number in range(200):
        crowd.send_as(number, b"hello", address)
        upstreams.append(crowd.receive_from()[1])
    relay.freeze()
    for number in range(200, 500):
        crowd.send_as(number, b"newcomer", address)
    for upstream in upstreams:
        crowd.send(b"snapshot", upstream)
    relay.thaw()
    order = [crowd.receive() for _ in range(500)]
    assert order.count(b"snapshot") == 200
    assert b"snapshot" not in order[200 + 128:]


def test_what_a_closed_socket_held_is_counted(midlane, udp):
    server = udp.socket()
    admin = relay_with_admin(midlane, server.address, "--protocol", "idtech3", "--max-sessions", 1)
    relay = admin.process
    first, second = udp.client(relay.address), udp.client(relay.address)
    first.send(OOB + b"getchallenge")
    upstream = next(sender for data, sender in iter(server.receive_from, None)
                    if data == OOB + b"getchallenge")
    relay.freeze()
    second.send(OOB + b"getchallenge")
    for _ in range(200):
        server.send(OOB + b"print\n", upstream)
    relay.thaw()
    wait_until(lambda: admin.metrics()("sessions_opened_total") == 2, "the eviction")
    metrics = admin.metrics()
    assert metrics("packets_received_total", direction="down") == 200
    assert metrics("bytes_received_total", direction="down") == 200 * len(OOB + b"print\n")
    assert metrics("packets_dropped_total", reason="session_ended") == 200 - len(first.drain()) > 0


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("scarce", ["descriptors", "ports"])
def test_a_flood_on_one_route_leaves_sockets_for_another(midlane, udp, network, crowd, scarce,
                                                         workers):
    udp.server(lambda data, sender: data if data == b"play" else None, 8310)
    udp.echo(8311)
    player, newcomers = udp.client(8303), [udp.client(8304) for _ in range(60)]
    if scarce == "ports":
        network.local.sysctl("net.ipv4.ip_local_port_range", "20000 20199")
    admin = start_admin(midlane, "--workers", workers, config=TWO_ROUTES,
                        prefix=["prlimit", "--nofile=256"] if scarce == "descriptors" else [])
    network.local.sysctl("net.ipv4.ip_local_port_range", "32768 60999")
    assert player.ask(b"play") == b"play"
    sent = 1
    for wave in range(6):
        for _ in range(300):
            crowd.send_as(sent, b"junk", 8303)
            sent += 1
        wait_until(lambda: admin.metrics()("packets_received_total", route="flooded",
                                           direction="up") == sent, "the flood to be read")
        for newcomer in newcomers[wave::6]:
            assert newcomer.ask(b"hello") == b"hello"
    assert player.ask(b"play") == b"play"
    assert admin.metrics()("sessions", route="quiet") == 60
    admin.process.stop()
    assert not admin.process.log("session closed", client=player.address, reason="evicted")


def test_another_worker_gives_up_sockets_although_its_flood_is_over(midlane, udp, network, crowd):
    udp.socket(8310)
    udp.echo(8311)
    newcomers = [udp.client(8304) for _ in range(100)]
    network.local.sysctl("net.ipv4.ip_local_port_range", "20000 20099")
    relay = midlane.start("--workers", 2, config=TWO_ROUTES)
    for number in range(100):
        crowd.send_as(number, b"junk", 8303)
    relay.wait_log("session opened", count=100)
    for newcomer in newcomers:
        wait_until(lambda: newcomer.send(b"hello") or newcomer.poll(0.1), "a newcomer to get in")
    relay.wait_log("session closed", route="flooded", reason="evicted", count=100)
