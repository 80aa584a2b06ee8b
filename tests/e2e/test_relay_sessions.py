"""What a session carries, and how it begins and ends."""

import random
import socket
import time

import pytest

from harness import wait_until

DATAGRAM_MAX = 65507


def source_of(client, server):
    """Sends a datagram through, and returns where the server saw it come from."""
    client.send(b"where")
    data, source = server.receive_from()
    assert data == b"where"
    return source


def test_each_client_has_one_source_port_of_its_own(midlane, udp):
    server = udp.socket()
    relay = midlane.relay(server.address)
    clients = [udp.client(relay.address, f"127.1.0.{1 + n % 100}") for n in range(600)]
    sources = [source_of(client, server) for client in clients]
    assert len({port for _, port in sources}) == len(clients)
    assert [source_of(client, server) for client in clients] == sources
    for client, source in zip(clients, sources):
        server.send(repr(source).encode(), source)
        assert client.receive() == repr(source).encode()


def test_only_the_server_can_answer(midlane, udp):
    server = udp.socket()
    client = udp.client(midlane.relay(server.address).address)
    source = source_of(client, server)
    udp.socket().send(b"from a stranger", source)
    server.send(b"from the server", source)
    assert client.receive() == b"from the server"


def test_a_freed_port_waits_for_its_client_while_others_are_free(midlane, udp, network):
    server = udp.socket(8310)
    clients = [udp.socket(9000 + n) for n in range(20)]
    network.local.sysctl("net.ipv4.ip_local_port_range", "40000 40019")
    relay = midlane.relay(server.address, "--timeout", 1, listen=8303)
    for client in clients:
        client.peer = relay.address
    freed = [source_of(client, server) for client in clients[:10]]
    relay.wait_log("session closed", count=10)
    assert not set(freed) & {source_of(client, server) for client in clients[10:]}
    assert [source_of(client, server) for client in clients[:10]] == freed


@pytest.mark.parametrize("direction", ["up", "down"])
def test_traffic_in_either_direction_keeps_a_session(midlane, udp, direction):
    server = udp.socket()
    relay = midlane.relay(server.address, "--timeout", 5)
    busy, idle = udp.client(relay.address), udp.client(relay.address)
    source = source_of(busy, server)
    start = time.monotonic()
    source_of(idle, server)

    def one_has_closed():
        if direction == "up":
            busy.send(b"still here")
        else:
            server.send(b"still here", source)
        return relay.log("session closed")

    wait_until(one_has_closed, "the idle session to close")
    assert time.monotonic() - start >= 5
    relay.stop()
    assert relay.log("session closed", client=idle.address, reason="timeout")
    assert relay.log("session closed", client=busy.address, reason="shutdown")


@pytest.mark.parametrize("link", [[], ["--netem", "delay=1ms"]], ids=["clean", "delayed"])
def test_datagrams_of_every_size_arrive_whole(midlane, udp, link):
    client = udp.client(midlane.relay(udp.echo().address, *link).address)
    for size in 0, 1, 2, 3, 1400, 1472, 1473, 2047, 2048, 2049, 9000, 32768, DATAGRAM_MAX, 0:
        payload = random.Random(size).randbytes(size)
        assert client.ask(payload) == payload


def test_bursts_keep_their_order(midlane, udp):
    server = udp.socket()
    relay = midlane.relay(server.address)
    client = udp.client(relay.address)
    source = source_of(client, server)
    chance = random.Random(1)
    sent = [chance.randbytes(chance.choice([0, 10, 100, 3000])) for _ in range(100)]
    relay.freeze()
    for payload in sent:
        client.send(payload)
        server.send(payload, source)
    relay.thaw()
    assert [server.receive() for _ in sent] == sent
    assert [client.receive() for _ in sent] == sent


@pytest.mark.parametrize("link", [[], ["--netem", "delay=20ms"]], ids=["clean", "delayed"])
@pytest.mark.parametrize("listen, hosts", [
    ("0.0.0.0:8303", ["127.0.0.1", "127.0.0.2", "192.0.2.1"]),
    ("[::]:8303", ["127.0.0.1", "127.0.0.2", "192.0.2.1"]),
    ("[::]:8303", ["::1", "2001:db8::1", "2001:db8::2"]),
], ids=["ipv4", "dual-stack", "ipv6"])
def test_replies_leave_from_the_address_that_the_client_wrote_to(midlane, udp, network, link,
                                                                 listen, hosts):
    for address in "192.0.2.1/32", "2001:db8::1/128", "2001:db8::2/128":
        network.local.add_address(address)
    midlane.relay(udp.echo().address, *link, listen=listen)
    client = udp.client((hosts[0], 8303))
    for host in hosts:
        client.send(host.encode(), (host, 8303))
    assert {client.receive_from() for _ in hosts} == {
        (host.encode(), (host, 8303)) for host in hosts}


@pytest.mark.parametrize("listen, server", [("[::1]:0", "127.0.0.1:0"), ("127.0.0.1:0", "[::1]:0"),
                                            ("[::1]:0", "[::1]:0")])
def test_client_and_server_may_be_of_either_family(midlane, udp, listen, server):
    client = udp.client(midlane.relay(udp.echo(server).address, listen=listen).address)
    assert client.ask(bytes(DATAGRAM_MAX)) == bytes(DATAGRAM_MAX)


def test_a_datagram_too_large_for_the_other_family_is_counted(midlane, udp):
    relay = midlane.relay(udp.echo().address, listen="[::1]:0")
    client = udp.client(relay.address)
    client.send(bytes(DATAGRAM_MAX + 1))
    assert client.ask(b"next") == b"next"
    assert relay.totals()["dropped_too_large"] == 1


def test_a_refused_port_ends_the_session_and_the_next_datagram_gets_through(midlane, udp):
    server = udp.socket(8310)
    relay = midlane.relay(server.address)
    client = udp.client(relay.address)
    source = source_of(client, server)
    server.close()
    client.send(b"to nobody")
    relay.wait_log("session closed", client=client.address, reason="refused")
    assert source_of(client, udp.socket(8310)) == source
    relay.wait_log("session opened", client=client.address, count=2)


def test_a_session_outlasts_a_missing_route(midlane, udp, network):
    home = network.host("home")
    network.link(network.local, "192.0.2.1/24", home, "192.0.2.2/24")
    with home:
        server = udp.socket("192.0.2.2:8310")
    relay = midlane.relay(server.address, "--log-level", "debug")
    client = udp.client(relay.address)
    source = source_of(client, server)
    network.local.ip("route add unreachable 192.0.2.2/32")
    client.send(b"no way")
    relay.wait_log("packet", client=client.address, count=2)
    # Once a later datagram has been refused, the relay is done with that one.
    udp.client(relay.address).send(b"no way")
    relay.wait_log("session refused", reason="unreachable")
    network.local.ip("route delete unreachable 192.0.2.2/32")
    assert source_of(client, server) == source
    assert not relay.log("session closed")
    assert relay.totals()["dropped_unreachable"] == 2


def test_a_session_outlasts_a_full_send_buffer(midlane, udp, network):
    home = network.host("home")
    network.link(network.local, "192.0.2.1/24", home, "192.0.2.2/24")
    with home:
        server = udp.socket("192.0.2.2:8310")
    relay = midlane.relay(server.address, "--log-level", "debug")
    client = udp.client(relay.address)
    source = source_of(client, server)
    # What this queue holds stays charged to the session's socket.
    network.local.run("tc", *"qdisc add dev to-home root tbf rate 8bit burst 2k limit 50m".split())
    room = client.socket.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
    for number in range(room // 1400 + 10):
        client.send(bytes(1400))
        relay.wait_log("packet", count=number + 2)
    network.local.run("tc", *"qdisc delete dev to-home root".split())
    client.send(b"through")
    assert next(sender for data, sender in iter(server.receive_from, None)
                if data == b"through") == source
    assert not relay.log("session closed")
    totals = relay.totals()
    assert totals["dropped"] == totals["dropped_send_buffer"] > 0
    assert totals["received"] == totals["forwarded"] + totals["dropped"]


def test_new_sessions_follow_the_servers_name_and_an_outage_keeps_the_last_answer(midlane, udp,
                                                                                  dns):
    udp.server(lambda data, sender: b"old", "127.0.0.2:8310")
    udp.server(lambda data, sender: b"new", "127.0.0.3:8310")
    dns.records["game.test"] = "127.0.0.2"
    relay = midlane.relay("game.test:8310")
    veteran = udp.client(relay.address)
    assert veteran.ask(b"which") == b"old"

    dns.records["game.test"] = "127.0.0.3"
    wait_until(lambda: udp.client(relay.address).ask(b"which") == b"new", "the new address",
               interval=0.2)
    assert veteran.ask(b"which") == b"old"

    dns.down = True
    relay.stderr.wait_for("WARN .*game.test")
    assert udp.client(relay.address).ask(b"which") == b"new"
