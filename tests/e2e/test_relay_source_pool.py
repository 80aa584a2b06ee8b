"""Each client IP reaches the server from an address of its own."""

import ipaddress

import pytest

from harness import format_address


@pytest.fixture
def server(udp):
    return udp.socket()


@pytest.fixture
def seen_as(udp, server):
    """The IP address from which the server hears a new client at `source`."""

    def look(relay, source):
        udp.client(relay.address, source).send(b"hello")
        return server.receive_from()[1][0]

    return look


@pytest.fixture
def home(network):
    """Another host, at 192.0.2.2, that routes 198.51.100.0/24 back to this one."""
    home = network.host("home")
    network.link(network.local, "192.0.2.1/24", home, "192.0.2.2/24")
    home.ip("route add 198.51.100.0/24 via 192.0.2.1")
    return home


def test_an_ip_keeps_its_address_across_reconnects_and_restarts(midlane, server, seen_as):
    clients = [f"127.1.0.{n}" for n in range(1, 9)]
    relay = midlane.relay(server.address)
    first = {client: seen_as(relay, client) for client in clients}
    assert len(set(first.values())) == len(clients)
    assert all(source.startswith("127.") for source in first.values())
    assert {client: seen_as(relay, client) for client in clients} == first
    relay.stop()
    relay = midlane.relay(server.address)
    assert {client: seen_as(relay, client) for client in reversed(clients)} == first


def test_a_configured_key_changes_the_mapping(midlane, server, seen_as):
    one, same, other = (
        seen_as(midlane.relay(server.address, "--source-pool-key", key * 32), "127.1.0.1")
        for key in "aab")
    assert one == same != other


def test_an_ipv6_client_is_known_by_its_64_bit_prefix(midlane, network, server, seen_as):
    clients = ["2001:db8:0:1::1", "2001:db8:0:1:ffff::2", "2001:db8:0:2::1"]
    for client in clients:
        network.local.add_address(f"{client}/128")
    relay = midlane.relay(server.address, listen="[::1]:0")
    one, housemate, neighbour = (seen_as(relay, client) for client in clients)
    assert one == housemate != neighbour


def test_session_lines_pair_client_and_source(midlane, udp, server):
    relay = midlane.relay(server.address)
    client = udp.client(relay.address, "127.1.0.1")
    client.send(b"hello")
    source = server.receive_from()[1]
    relay.stop()
    assert [record.message for record in relay.log(client=client.address, source=source)] == [
        "session opened", "session closed"]


def test_only_localhost_appears_as_localhost(midlane, udp, seen_as, server):
    assert seen_as(midlane.relay(server.address), "127.0.0.1") == "127.0.0.1"
    relay = midlane.relay(server.address, "--source-pool", "127.0.0.0/29")
    assert "127.0.0.1" not in {seen_as(relay, f"127.1.0.{n}") for n in range(1, 30)}


def test_clients_that_collide_in_a_small_pool_are_moved_apart(midlane, server, seen_as):
    relay = midlane.relay(server.address, "--source-pool", "127.9.0.0/27")
    relay.wait_log("source pool is small", pool="127.9.0.0/27")
    sources = {seen_as(relay, f"127.1.0.{n}") for n in range(1, 31)}
    assert sources == set(map(str, ipaddress.ip_network("127.9.0.0/27").hosts()))
    assert relay.wait_log("source address collision")["source"] in sources


def test_off_leaves_the_source_to_the_kernel(midlane, server, seen_as):
    relay = midlane.relay(server.address, "--source-pool", "off")
    assert seen_as(relay, "127.1.0.1") == "127.0.0.1"


def test_auto_is_off_for_a_server_on_another_host(midlane, udp, home):
    with home:
        server = udp.echo("192.0.2.2:8310")
    udp.client(midlane.relay(server.address).address, "127.1.0.1").ask(b"hello")
    assert server.received[0][1][0] == "192.0.2.1"


def test_a_routed_pool_works_after_the_command_that_midlane_prints(midlane, udp, network, home):
    with home:
        server = udp.echo("192.0.2.2:8310")
    flags = ["--source-pool", "198.51.100.0/24"]
    refusal = midlane.run("--server", format_address(server.address), *flags)
    assert refusal.returncode == 1
    network.local.ip(refusal.stderr.wait_for(r"\bip (route add .* dev lo)")[1])

    relay = midlane.relay(server.address, *flags)
    for client in "127.1.0.1", "127.1.0.2":
        assert udp.client(relay.address, client).ask(b"hello") == b"hello"
    sources = {host for _, (host, _) in server.received}
    assert len(sources) == 2 and all(host.startswith("198.51.100.") for host in sources)
