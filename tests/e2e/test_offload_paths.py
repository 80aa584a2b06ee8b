"""--offload: every kind of interface, and what the kernel program must leave alone."""

import socket
import struct
from types import SimpleNamespace

import pytest

from harness import format_address, wait_until
from harness.offload import offload, start_offloading, udp_counter
from harness.tunnel import Tunnel

PAYLOADS = [b"", b"x", bytes(range(255)), b"\xff" * 1200]
FAMILIES = {
    4: SimpleNamespace(player="198.51.100.2", public="198.51.100.1", inner="192.0.2.1",
                       home="192.0.2.2", bits=24, any="0.0.0.0", localhost="127.0.0.1",
                       pool="100.64.0.0/16"),
    6: SimpleNamespace(player="2001:db8:1::2", public="2001:db8:1::1", inner="2001:db8:2::1",
                       home="2001:db8:2::2", bits=64, any="::", localhost="::1",
                       pool="2001:db8:3::/64"),
}


def three_hosts(network, ips):
    player, front, home = map(network.host, ("player", "front", "home"))
    network.link(player, f"{ips.player}/{ips.bits}", front, f"{ips.public}/{ips.bits}")
    network.link(front, f"{ips.inner}/{ips.bits}", home, f"{ips.home}/{ips.bits}")
    return player, front, home


def exchange_all(client, payloads=PAYLOADS):
    for payload in payloads:
        client.send(payload)
        assert client.receive_from() == (payload, client.peer)


def assert_kernel_forwards(relay, client, echo):
    offload(relay, client)
    exchange_all(client)
    totals = relay.totals()
    assert len({sender for _, sender in echo.received}) == 1
    assert totals["offloaded"] == 2 * len(PAYLOADS)
    assert totals["received"] == totals["forwarded"] == 2 * len(PAYLOADS) + 2
    assert totals["bytes_up"] == totals["bytes_down"] == sum(map(len, PAYLOADS)) + 5


@pytest.mark.parametrize("hook", ["tcx", "clsact"])
@pytest.mark.parametrize("listen, public, source, server", [
    ("127.0.0.1", "127.0.0.1", "127.0.0.1", "127.0.0.1"),
    ("0.0.0.0", "127.0.0.9", "127.1.2.3", "127.0.0.1"),
    ("::", "127.0.0.9", "127.1.2.3", "127.0.0.1"),
    ("::", "::1", "::1", "::1"),
])
def test_loopback(midlane, udp, hook, listen, public, source, server):
    echo = udp.echo((server, 9000))
    relay = start_offloading(midlane, "-l", (listen, 9001), "-s", echo.address, hook=hook)
    assert_kernel_forwards(relay, udp.client((public, 9001), source), echo)


@pytest.mark.parametrize("software_checksums", [(), ("front",), ("player", "home"),
                                                ("player", "front", "home")], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_ethernet_with_a_routed_pool(midlane, network, udp, family, software_checksums):
    ips = FAMILIES[family]
    player, front, home = three_hosts(network, ips)
    front.ip(f"-{family} route add local {ips.pool} dev lo")
    home.ip(f"-{family} route add {ips.pool} via {ips.inner}")
    for host, peer in (player, front), (front, player), (front, home), (home, front):
        if host.name in software_checksums:
            host.run("ethtool", "-K", f"to-{peer.name}", "tx", "off", "rx", "off")
    with home:
        echo = udp.echo((ips.home, 9000))
    with front:
        relay = start_offloading(midlane, "-l", (ips.any, 9001), "-s", echo.address,
                                 "--source-pool", ips.pool)
    with player:
        client = udp.client((ips.public, 9001), ips.player)
    assert_kernel_forwards(relay, client, echo)
    assert echo.received[0][1][0] != ips.inner
    assert udp_counter(front, "InDatagrams") == 2
    assert udp_counter(player, "InCsumErrors") == udp_counter(home, "InCsumErrors") == 0


@pytest.mark.parametrize("where", ["localhost", "inner"])
@pytest.mark.parametrize("family", FAMILIES)
def test_remote_player_and_a_server_on_the_same_host(midlane, network, udp, family, where):
    ips = FAMILIES[family]
    player, front, _ = three_hosts(network, ips)
    player.run("ethtool", "-K", "to-front", "tx", "off")
    front.run("ethtool", "-K", "to-player", "tx", "off", "rx", "off")
    with front:
        echo = udp.echo((getattr(ips, where), 9000))
        relay = start_offloading(midlane, "-l", (ips.any, 9001), "-s", echo.address)
    with player:
        assert_kernel_forwards(relay, udp.client((ips.public, 9001), ips.player), echo)


@pytest.mark.parametrize("family", FAMILIES)
def test_fragments_and_what_is_too_large_take_the_ordinary_path(midlane, network, udp, family):
    ips = FAMILIES[family]
    player, front, home = three_hosts(network, ips)
    front.ip("link set to-home mtu 1300")
    home.ip("link set to-front mtu 1300")
    with home:
        echo = udp.echo((ips.home, 9000))
    with front:
        relay = start_offloading(midlane, "-l", (ips.any, 9001), "-s", echo.address)
    with player:
        client = udp.client((ips.public, 9001), ips.player)
    offload(relay, client)
    exchange_all(client, [b"a" * 1400, b"b" * 9000, b"c" * 1200])
    totals = relay.totals()
    assert (totals["offloaded"], totals["forwarded"], totals["dropped"]) == (2, 8, 0)


def test_a_session_that_mixes_families_stays_in_user_space(midlane, udp):
    echo = udp.echo(9000)
    relay = start_offloading(midlane, "-l", "[::]:9001", "-s", echo.address)
    mixed = udp.client(("::1", 9001))
    exchange_all(mixed)
    offload(relay, udp.client(9001))
    exchange_all(mixed)
    assert relay.totals()["offloaded"] == 0


@pytest.mark.parametrize("side", ["public port", "server address", "source address"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_session_that_netfilter_translates_stays_in_user_space(midlane, network, udp, family,
                                                                 side):
    ips = FAMILIES[family]
    player, front, home = three_hosts(network, ips)
    hook, rule, public_port, server_port = {
        "public port": ("prerouting", "udp dport 7001 redirect to :9001", 7001, 9000),
        "server address": ("output", f"udp dport 7000 dnat to {format_address((ips.home, 9000))}",
                           9001, 7000),
        "source address": ("postrouting", "udp dport 9000 masquerade to :7002", 9001, 9000),
    }[side]
    table = f"{'ip' if family == 4 else 'ip6'} translate"
    front.run("nft", f"add table {table}; "
                     f"add chain {table} c {{ type nat hook {hook} priority -100; }}; "
                     f"add rule {table} c {rule}")
    with home:
        udp.echo((ips.home, 9000))
        udp.echo((ips.home, 9002))
    with front:
        relay = start_offloading(midlane, config=f"""
            listen = "{format_address((ips.any, 9001))}"
            server = "{format_address((ips.home, server_port))}"
            [[route]]
            name = "untouched"
            listen = "{format_address((ips.any, 9003))}"
            server = "{format_address((ips.home, 9002))}"
            """)
    with player:
        client, other = (udp.client((ips.public, port), ips.player) for port in (public_port, 9003))
    assert client.ask(b"hello") == b"hello"
    offload(relay, other)
    exchange_all(client)
    exchange_all(other)
    assert relay.totals()["offloaded"] == 2 * len(PAYLOADS)
    assert len(relay.log("not offloaded: netfilter")) == 1


def send_raw(source, destination, payload, checksum=0):
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 0, 0, 64, socket.IPPROTO_UDP, 0,
                         socket.inet_aton(source[0]), socket.inet_aton(destination[0]))
    datagram = struct.pack("!HHHH", source[1], destination[1], 8 + len(payload), checksum)
    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW) as raw:
        raw.sendto(header + datagram + payload, (destination[0], 0))


def test_what_the_socket_path_refuses_does_not_get_through(midlane, network, udp):
    ips = FAMILIES[4]
    player, front, home = three_hosts(network, ips)
    # With early demux, a connected socket skips the reverse-path check and takes the forgery too.
    front.sysctl("net.ipv4.udp_early_demux", 0)
    for device in "all", "to-player":
        front.sysctl(f"net.ipv4.conf.{device}.rp_filter", 1)
    player.ip(f"route add default via {ips.public}")
    with home:
        echo = udp.echo((ips.home, 9000))
    with front:
        relay = start_offloading(midlane, "-l", (ips.any, 9001), "-s", echo.address)
    with player:
        client = udp.client((ips.public, 9001), ips.player)
        offload(relay, client)
        source = echo.received[0][1]
        send_raw(echo.address, source, b"from the public side, in the server's name")
        send_raw(client.address, client.peer, b"with a wrong checksum", checksum=0x1234)
        send_raw(client.address, client.peer, b"with no checksum")
    assert client.receive() == b"with no checksum"
    with home:
        send_raw(echo.address, source, b"the same from the server's side")
    assert client.receive() == b"the same from the server's side"


def test_an_interface_that_comes_late_and_comes_again(midlane, network, udp):
    ips = FAMILIES[4]
    home = network.host("home")
    relay = start_offloading(midlane, "-l", "127.0.0.1:9001", "-s", (ips.home, 9000))
    with home:
        udp.echo(("0.0.0.0", 9000))
    client = udp.client(9001)
    for _ in range(2):
        mark = relay.mark()
        network.link(network.local, f"{ips.inner}/24", home, f"{ips.home}/24")
        assert client.ask(b"hello") == b"hello"
        relay.wait_log("session offloaded", after=mark)
        exchange_all(client)
        network.local.ip("link delete to-home")
        relay.wait_log("session back in user space", after=mark)
    assert relay.totals()["offloaded"] >= 4 * len(PAYLOADS)


def test_openarena_plays_through_the_wireguard_tunnel(midlane, openarena, network, spawn, cleanup):
    tunnel = Tunnel(network, spawn, cleanup)
    public = tunnel.PUBLIC, 27960
    with tunnel.home:
        server = openarena.server((tunnel.HOME, 27960))
    with tunnel.front:
        relay = start_offloading(midlane, "-l", "0.0.0.0:27960", "-s", server.address,
                                 "--source-pool", tunnel.POOL)
    with tunnel.player:
        alice = openarena.client(format_address(public), "alice", source=tunnel.PLAYER)
    relay.wait_log("session offloaded")
    relay.wait_log("offload attached", interface=tunnel.front_device)
    mark, before = relay.mark(), udp_counter(tunnel.player, "InDatagrams")
    alice.console("say through the kernel")
    server.wait_for("alice: through the kernel")
    server.console("say and back")
    alice.wait_for("and back")
    wait_until(lambda: udp_counter(tunnel.player, "InDatagrams") > before + 20, "snapshots")
    assert relay.log("packet", after=mark) == []
    assert udp_counter(tunnel.home, "InCsumErrors") == 0
