"""--offload: while a route is flooded, the kernel deals with those who have no session."""

import ipaddress
import random
import socket

import pytest

from harness import wait_until
from harness.crowd import Crowd
from harness.ddnet_master import Master
from harness.ddnet_wire import CONNECT, INFO_QUERY, TOKENLESS_CONNECT
from harness.idtech3 import OOB, EtServer, join, sequenced
from harness.idtech3 import Master as QuakeMaster
from harness.screening import (BURST, ask_until_answered, burst, flooding, screened_burst,
                               start_screening)
from harness.reload import reload

CONFIG = 'listen = "127.0.0.1:9001"\nserver = "127.0.0.1:9000"\n'
GARBAGE = b"\x55" * 64
IPV6_FREEBIND = 78


@pytest.fixture
def crowd(cleanup):
    crowd = Crowd()
    cleanup.callback(crowd.close)
    return crowd


def assert_screened(admin, client, data, reason):
    counts = screened_burst(admin, client, data)
    assert counts[reason] + counts["receive_overflow"] == BURST, counts


def assert_gets_in(connect):
    """From more ports than one address's budget would let past a kernel that refuses it."""
    clients = [connect() for _ in range(48)]
    for client in clients:
        client.send(b"hello")
    for client in clients:
        assert client.receive() == b"hello"
        client.close()


def flood_until_logged(admin, client, message):
    def is_logged():
        burst(admin, client, GARBAGE)
        return admin.process.log(message)
    return wait_until(is_logged, message)[0]


def test_ddnet_strangers_are_counted_by_the_reasons_of_user_space(midlane, udp):
    udp.socket(9000)
    admin = start_screening(midlane, "ddnet", "--deny", "127.2.0.0/16", config=CONFIG)
    admin.post("/v1/sanctions", {"ip": "127.3.0.0/16"})
    for source, data, reason in [("127.1.0.1", GARBAGE, "filtered"),
                                 ("127.1.0.2", b"", "filtered"),
                                 ("127.1.0.3", TOKENLESS_CONNECT, "unsupported"),
                                 ("127.2.0.1", CONNECT, "not_allowed"),
                                 ("127.2.0.2", GARBAGE, "not_allowed"),
                                 ("127.3.0.1", CONNECT, "banned"),
                                 ("127.3.0.2", INFO_QUERY, "banned"),
                                 ("127.3.0.3", GARBAGE, "filtered")]:
        assert_screened(admin, udp.client(9001, source), data, reason)
    admin.process.wait_log("strangers are screened in the kernel", route="main")
    admin.process.wait_log("strangers are back in user space", route="main")
    totals = admin.process.totals()
    assert totals["received"] + totals["made"] == totals["forwarded"] + totals["dropped"]
    assert 0 < totals["screened"] < totals["dropped"]


def test_idtech3_keeps_its_players_and_its_master(midlane, udp, crowd):
    server, master = EtServer(udp, 9000), QuakeMaster(udp)
    admin = start_screening(midlane, "idtech3", config=CONFIG + 'master = ["none"]')
    player = udp.client(9001, "127.1.0.9")
    assert join(player, 7).startswith(OOB + b"connectResponse")
    assert_screened(admin, udp.client(9001, "127.1.0.1"), b"abc", "malformed")
    assert_screened(admin, udp.client(9001, "127.1.0.2"), OOB + b"rcon x status", "filtered")
    assert burst(admin, player, b"abc")["screened"] == 0
    admin.post("/v1/sanctions", {"ip": master.address[0]})
    with flooding(lambda number: crowd.send_as(number, OOB + b"getinfo x", 9001)):
        reload(admin.process, CONFIG + 'master = ["127.0.0.1:27950"]\nheartbeat_interval = "1s"')
        before, checks = admin.metrics()("packets_screened_total"), master.checks_passed
        wait_until(lambda: admin.metrics()("packets_screened_total") > before, "screened queries")
        wait_until(lambda: master.checks_passed > checks + 1, "the master's checks")
        moved = udp.client(9001, "127.1.0.9")
        assert ask_until_answered(moved, sequenced(7)) == sequenced(7)
    assert server.received


@pytest.mark.parametrize("listen, base", [("127.0.0.1", "127.64.0.0"), ("::1", "2001:db8::")])
def test_long_lists_refuse_whom_user_space_does(midlane, network, udp, tmp_path, listen, base):
    draw, base = random.Random(1), ipaddress.ip_address(base)
    # In IPv6 the spans cross the boundary between an address's two halves.
    step = 1 if base.version == 4 else 2 ** 59
    lists = {}
    for name, count, width in ("allow", 3000, 100), ("deny", 20000, 3), ("exempt", 50, 400):
        starts = sorted(draw.sample(range(8, 100000), count))
        lists[name] = [(first * step, (first + draw.randrange(width)) * step) for first in starts]
    flags = []
    for name, spans in lists.items():
        texts = [f"{base + first}-{base + last}" for first, last in spans]
        (tmp_path / name).write_text("\n".join(texts))
        flags += ["--exempt", ",".join(texts)] if name == "exempt" else [f"--{name}-file", name]

    def is_allowed(number):
        listed = {name: any(first <= number <= last for first, last in spans)
                  for name, spans in lists.items()}
        return listed["allow"] and (not listed["deny"] or listed["exempt"])

    def client_at(number):
        client = udp.socket((listen, 0))
        client.socket.close()
        client.socket = socket.socket(client.socket.family, socket.SOCK_DGRAM)
        if base.version == 6:
            client.socket.setsockopt(socket.IPPROTO_IPV6, IPV6_FREEBIND, 1)
        client.socket.bind((str(base + number), 0))
        client.peer = (listen, 9001)
        return client

    network.local.ip("-6 route add local 2001:db8::/32 dev lo")
    echo = udp.echo((listen, 9000))
    admin = start_screening(midlane, "raw", "-l", (listen, 9001), "-s", echo.address, *flags)
    edges = [edge for spans in lists.values() for first, last in
             [spans[0], spans[-1], *draw.sample(spans, 2)]
             for edge in (first - 1, first, last, last + 1)]
    flooder = client_at(1)
    assert 10 < sum(map(is_allowed, edges)) < len(edges) - 10
    for number in set(edges):
        if is_allowed(number):
            screened_burst(admin, flooder, b"x")
            assert_gets_in(lambda: client_at(number))
        else:
            assert_screened(admin, client_at(number), b"x", "not_allowed")


def test_a_lift_an_expiry_and_a_reload_take_effect_at_once(midlane, udp):
    udp.echo(9000)
    other = '[[route]]\nname = "other"\nlisten = "127.0.0.1:9002"\nserver = "127.0.0.1:9000"\n'
    admin = start_screening(midlane, "raw",
                            config=f'{CONFIG}deny = ["127.2.0.0/16", "127.9.0.1"]\n{other}')
    early = admin.post("/v1/sanctions", {"ip": "127.3.0.0/16", "route": "main"})
    admin.post("/v1/sanctions", {"ip": "::/1"})
    assert_screened(admin, udp.client(9001, "127.3.0.1"), b"x", "banned")
    assert_screened(admin, udp.client(9002, "127.9.0.1"), b"x", "not_allowed")
    assert_gets_in(lambda: udp.client(9002, "127.3.0.1"))
    admin.delete(f"/v1/sanctions/{early['id']}")
    assert_gets_in(lambda: udp.client(9001, "127.3.0.1"))

    admin.post("/v1/sanctions", {"ip": "127.4.0.1"})
    assert_screened(admin, udp.client(9001, "127.4.0.1"), b"x", "banned")
    admin.delete("/v1/sanctions?ip=127.4.0.1")
    admin.post("/v1/sanctions", {"ip": "127.4.0.1", "seconds": 1})
    wait_until(lambda: not admin.get("/v1/sanctions?ip=127.4.0.1"), "the ban to end")
    assert_gets_in(lambda: udp.client(9001, "127.4.0.1"))

    assert_screened(admin, udp.client(9001, "127.2.0.1"), b"x", "not_allowed")
    reload(admin.process, f'{CONFIG}deny = ["127.5.0.0/16", "127.9.0.1"]\n{other}')
    assert_gets_in(lambda: udp.client(9001, "127.2.0.1"))
    assert_screened(admin, udp.client(9001, "127.5.0.1"), b"x", "not_allowed")
    reload(admin.process, CONFIG)
    totals = admin.process.totals()
    assert totals["received"] == totals["forwarded"] + totals["dropped"]


def test_the_refused_are_told_why_although_another_of_them_floods(midlane, udp):
    udp.socket(9000)
    admin = start_screening(midlane, "ddnet", "--deny", "127.2.0.0/16", "--deny-reason", "No VPNs",
                            config=CONFIG)
    admin.post("/v1/sanctions", {"ip": "127.3.0.0/16", "reason": "cheating"})
    flooder = udp.client(9001, "127.3.0.1")
    screened_burst(admin, flooder, CONNECT)
    with flooding(lambda number: flooder.send(CONNECT)):
        assert b"No VPNs" in ask_until_answered(udp.client(9001, "127.2.0.2"), CONNECT)
        assert b"cheating" in ask_until_answered(udp.client(9001, "127.3.0.2"), CONNECT)


def test_a_denied_master_lists_a_flooded_server(midlane, ddnet, udp, crowd, cleanup):
    master = Master(cleanup)
    master.challenges = False
    ddnet.server(9000, sixup=True)
    admin = start_screening(midlane, "ddnet", "--register", "--register-url", master.url,
                            "--allow-sixup", "--deny", "127.0.0.1", config=CONFIG)
    forged = b"\xff" * 10 + b"chal" + b"0" * 36 + b":tw0.6/ipv4\0token\0"
    assert_screened(admin, udp.client(9001), forged, "bad_token")
    flooder = udp.client(9001)
    with flooding(lambda number: (flooder.send(forged), crowd.send_as(number, forged, 9001))):
        assert b"iext" in ask_until_answered(udp.client(9001, "127.1.0.1"), INFO_QUERY)
        master.challenges = True
        master.wait_listed(*(f"tw-0.{dialect}+udp://127.0.0.1:9001" for dialect in (6, 7)))


@pytest.mark.parametrize("hook", ["tcx", "clsact"])
def test_nothing_stays_blocked_after_kill_9(midlane, udp, hook):
    admin = start_screening(midlane, "ddnet", config=CONFIG, hook=hook)
    client = udp.client(9001)
    screened_burst(admin, client, GARBAGE)
    admin.process.kill()
    successor = udp.socket(9001)

    def all_arrive():
        for _ in range(BURST):
            client.send(GARBAGE)
        return len(successor.drain(0.05)) == BURST

    wait_until(all_arrive, "the lease to run out")


@pytest.mark.parametrize("flags, reason", [(["--inspect"], "inspects"),
                                           (["--proxy-protocol-from", "127.7.0.1"], "proxy_")])
def test_a_watched_or_fronted_route_is_not_screened(midlane, udp, flags, reason):
    admin = start_screening(midlane, "ddnet", *flags, config=CONFIG)
    client = udp.client(9001)
    assert reason in flood_until_logged(admin, client, "not screened")["reason"]
    burst(admin, client, GARBAGE)
    assert admin.process.totals()["screened"] == 0


def test_a_recording_that_begins_in_a_flood_misses_nothing(midlane, udp, tmp_path):
    admin = start_screening(midlane, "ddnet", config=CONFIG)
    client, path = udp.client(9001), tmp_path / "flood.pcap"
    screened_burst(admin, client, b"before")
    reload(admin.process, f'{CONFIG}record = "{path}"')
    counts = burst(admin, client, GARBAGE)
    admin.process.stop()
    assert path.read_bytes().count(GARBAGE) == BURST - counts["receive_overflow"]


@pytest.mark.parametrize("rule, port", [
    ("udp dport 7001 redirect to :9001", 7001),
    ("ip saddr 198.51.100.3 udp dport 9001 redirect to :9005", 9001),
])
def test_a_port_that_netfilter_translates_is_left_alone(midlane, network, udp, rule, port):
    player = network.host("player")
    network.link(player, "198.51.100.2/24", network.local, "198.51.100.1/24")
    player.add_address("198.51.100.3/24", f"to-{network.local.name}")
    network.local.run("nft", "add table ip t; "
                             "add chain ip t c { type nat hook prerouting priority -100; }; "
                             f"add rule ip t c {rule}")
    udp.echo(("0.0.0.0", 9005))
    admin = start_screening(midlane, "ddnet", "-l", "0.0.0.0:9001", "-s", "127.0.0.1:9000")
    with player:
        flooder = udp.client(("198.51.100.1", port), "198.51.100.2")
        udp.client(("198.51.100.1", 9001), "198.51.100.3").send(b"for another program")
    flood_until_logged(admin, flooder, "not screened: netfilter")
    burst(admin, flooder, GARBAGE)
    assert admin.process.totals()["screened"] == 0


def test_a_flood_on_another_interface_is_not_said_to_be_screened(midlane, network, udp):
    player, front = network.host("player"), network.local
    network.link(player, "198.51.100.2/24", front, "198.51.100.1/24")
    network.link(network.host("uplink"), "192.0.2.2/24", front, "192.0.2.1/24")
    player.add_address("203.0.113.2/32", f"to-{front.name}")
    front.ip("route add default via 192.0.2.2")
    for interface in "all", "to-player":
        front.sysctl(f"net.ipv4.conf.{interface}.rp_filter", 0)
    admin = start_screening(midlane, "ddnet", "-l", "0.0.0.0:9001", "-s", "127.0.0.1:9000")
    with player:
        client = udp.client(("198.51.100.1", 9001), "203.0.113.2")
    with flooding(lambda number: client.send(GARBAGE)):
        assert "another interface" in admin.process.wait_log("not screened")["reason"]
        assert admin.metrics()("packets_screened_total") == 0
        assert not admin.process.log("strangers are screened")
        front.ip("route add 203.0.113.2 via 198.51.100.2")
        admin.process.wait_log("strangers are screened in the kernel")
        assert admin.metrics()("packets_screened_total") > 0


def test_traffic_through_the_host_and_to_other_ports_is_left_alone(midlane, network, udp):
    player, home = network.host("player"), network.host("home")
    network.link(player, "198.51.100.2/24", network.local, "198.51.100.1/24")
    network.link(network.local, "192.0.2.1/24", home, "192.0.2.2/24")
    network.local.sysctl("net.ipv4.ip_forward", 1)
    player.ip("route add default via 198.51.100.1")
    home.ip("route add default via 192.0.2.1")
    admin = start_screening(midlane, "ddnet", "-l", "0.0.0.0:9001", "-s", "127.0.0.1:9000")
    beside = udp.echo(("198.51.100.1", 9002))
    with home:
        behind = udp.echo(("192.0.2.2", 9001))
    with player:
        client = udp.client(("198.51.100.1", 9001), "198.51.100.2")
    for server in beside, behind:
        assert client.ask(GARBAGE, server.address) == GARBAGE
        screened_burst(admin, client, GARBAGE)
        for _ in range(200):
            client.send(GARBAGE, server.address)
        server.wait_received(201)
        client.drain(0.05)
