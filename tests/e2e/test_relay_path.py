"""What works across a router without midlane works through it: sizes, marks, other senders."""

import socket
from types import SimpleNamespace

import pytest

from harness import wait_until
from harness.marks import receive_marked, send_marked, watch_marks
from harness.offload import start_offloading
from harness.reload import reload

IP_MTU_DISCOVER, IP_PMTUDISC_DONT = 10, 0
LARGE = bytes(range(200)) * 7
MARKS = [0xb8, 0, 0x01, 0x02, 0x2b, 0xff, 0]

families = pytest.mark.parametrize("family", [4, 6])


@pytest.fixture
def path(midlane, network, udp, family):
    """player - west - front - east - home, where west and east are routers."""
    names = "player", "west", "front", "east", "home"
    hosts = dict(zip(names, map(network.host, names)))
    bits = 24 if family == 4 else 64

    def ip(net, end):
        return f"10.0.{net}.{end}" if family == 4 else f"2001:db8:{net}::{end}"

    for net, (a, b) in enumerate(zip(names, names[1:]), 1):
        network.link(hosts[a], f"{ip(net, 1)}/{bits}", hosts[b], f"{ip(net, 2)}/{bits}")
    hosts["home"].add_address(f"{ip(4, 3)}/{bits}", "to-east")
    for name, target, via in [("player", "default", ip(1, 2)), ("west", "default", ip(2, 2)),
                              ("front", f"{ip(1, 0)}/{bits}", ip(2, 1)),
                              ("front", "default", ip(3, 2)), ("east", "default", ip(3, 1)),
                              ("home", "default", ip(4, 1))]:
        hosts[name].ip(f"-{family} route add {target} via {via}")
    for name in names[1:-1]:
        hosts[name].sysctl(f"net.ipv{family}.conf.all.forwarding", 1)
    with hosts["home"]:
        server = watch_marks(udp.socket((ip(4, 2), 9000)))

    def join(way, *flags, config=None):
        """A client that has exchanged a datagram with the server; sets `relay` and `source`."""
        target = server.address if way == "direct" else (ip(2, 2), 9001)
        arguments = "-l", ("::", 9001), "-s", server.address, *flags
        with hosts["front"]:
            if way == "offload":
                it.relay = start_offloading(midlane, *arguments, config=config)
            elif way != "direct":
                it.relay = midlane.start(*arguments, config=config)
        with hosts["player"]:
            client = watch_marks(udp.client(target, ip(1, 1)))
        client.send(b"hello")
        it.source = server.receive_from()[1]
        server.send(b"hello", it.source)
        assert client.receive() == b"hello"
        if way == "offload":
            it.relay.wait_log("session offloaded")
        return client

    it = SimpleNamespace(**hosts, ip=ip, server=server, join=join)
    return it


def narrow(path, family):
    """Each router's hop away from the front takes 1280 bytes. The ends still send 1400 whole."""
    bits = 32 if family == 4 else 128
    for router, end, device in (path.west, path.ip(1, 1), "player"), (path.east, path.ip(4, 2),
                                                                      "home"):
        router.ip(f"-{family} route add {end}/{bits} dev to-{device} mtu lock 1280")


def both_ways(path, client):
    return [(client, client.peer, path.server), (path.server, path.source, client)]


def passes(sender, to, receiver, data):
    sender.send(data, to)
    sender.send(b"end", to)
    return list(iter(receiver.receive, b"end")) == [data]


@pytest.mark.parametrize("way", ["direct", "relay", "offload"])
@families
def test_large_datagrams_cross_a_narrow_hop(path, family, way):
    client = path.join(way)
    narrow(path, family)
    # Down first: an error on the way up takes the session out of the kernel for a moment.
    for sender, to, receiver in reversed(both_ways(path, client)):
        if family == 4:
            sender.socket.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT)
            assert passes(sender, to, receiver, LARGE)
        else:
            wait_until(lambda: passes(sender, to, receiver, LARGE), "the path's size to be learnt")
    if way == "offload":
        assert path.relay.totals()["offloaded"] >= 4


@pytest.mark.parametrize("way", ["relay", "offload"])
@pytest.mark.parametrize("family", [4])
def test_a_sender_that_forbids_fragments_needs_no_icmp(path, way):
    client = path.join(way)
    narrow(path, 4)
    path.front.run("nft", "add table ip f; add chain ip f c { type filter hook input priority 0; };"
                   " add rule ip f c ip protocol icmp drop")
    for sender, to, receiver in both_ways(path, client) * 2:
        assert passes(sender, to, receiver, LARGE)


@pytest.mark.parametrize("way", ["relay", "offload"])
@families
def test_dont_fragment_lets_size_probes_fail(path, family, way):
    client = path.join(way, config="dont_fragment = true")
    narrow(path, family)
    for sender, to, receiver in both_ways(path, client) * 3:
        sender.socket.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT)
        assert not passes(sender, to, receiver, LARGE)
        # With nothing behind it, which could overtake it as the session returns to the kernel.
        sender.send(LARGE[:1200], to)
        assert receiver.receive() == LARGE[:1200]
    totals = path.relay.totals()
    assert totals["offloaded" if way == "offload" else "dropped_too_large"] > 0


def assert_marks(path, client, dscp=None):
    expected = [tos if dscp is None else dscp << 2 | tos & 3 for tos in MARKS]
    for sender, to, receiver in both_ways(path, client):
        for tos in MARKS:
            send_marked(sender, b"marked", to, tos)
        assert [receive_marked(receiver)[2] for _ in MARKS] == expected


@pytest.mark.parametrize("way, dscp", [("direct", None), ("relay", None), ("link", None),
                                       ("offload", None), ("link", 46), ("offload", 46)])
@families
def test_marks_cross_with_each_datagram(path, way, dscp):
    flags = ["--netem", "delay=30ms"] if way == "link" else []
    client = path.join(way, *flags, *(["--dscp", str(dscp)] if dscp else []))
    assert_marks(path, client, dscp)
    if way == "offload":
        assert path.relay.totals()["offloaded"] == 2 * len(MARKS)


@families
def test_a_reload_changes_the_class_of_a_running_session(path):
    client = path.join("relay", config="dscp = 10")
    assert_marks(path, client, 10)
    for config, dscp in ("dscp = 0", 0), ("dscp = 63", 63), ("", None):
        reload(path.relay, config)
        assert_marks(path, client, dscp)


def test_marks_cross_between_families_and_in_a_backlog(midlane, udp):
    server = watch_marks(udp.socket(("::1", 9000)))
    relay = midlane.relay(server.address)
    client = udp.client(relay.address)
    marks = [tos for tos in MARKS * 3 for _ in range(5)]
    relay.freeze()
    for tos in marks:
        send_marked(client, b"marked", relay.address, tos)
    relay.thaw()
    assert [receive_marked(server)[2] for _ in marks] == marks


def test_a_class_out_of_range_is_refused(midlane):
    result = midlane.run("-s", "127.0.0.1:9000", "--dscp", "64")
    assert result.returncode == 2 and "63" in result.stderr.text


@pytest.mark.parametrize("way", ["direct", "relay", "offload"])
@families
def test_replies_from_another_address_or_port(path, udp, way):
    client = path.join(way, "--replies-from", f"{path.ip(4, 2)},{path.ip(4, 3)}")
    with path.home:
        others = [udp.socket((path.ip(4, 3), 9000)), udp.socket((path.ip(4, 2), 9002))]
    if way != "direct":
        with path.east:
            stranger = udp.socket((path.ip(3, 2), 9000))
        stranger.send(b"stranger", path.source)
        path.relay.wait_log("reply dropped", **{"from": stranger.address})
    for other in others:
        send_marked(other, b"reply", path.source, 0xb9)
        assert receive_marked(client)[:3] == (
            b"reply", other.address if way == "direct" else client.peer, 0xb9)
    if way != "direct":
        assert path.relay.totals()["dropped_not_allowed"] == 1


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_warning_names_the_cause_and_a_reload_cures_it(midlane, udp, host):
    server, other = udp.socket((host, 9000)), udp.socket((host, 9002))
    relay = midlane.start("-l", (host, 9001), "-s", server.address, config="")
    client = udp.client(relay.address)
    client.send(b"hello")
    source = server.receive_from()[1]
    other.send(b"lost", source)
    assert "--replies-from" in relay.wait_log("the server has never answered")["cause"]
    reload(relay, f'replies_from = ["{host}"]')
    other.send(b"heard", source)
    assert client.receive() == b"heard"
    server.close()
    client.send(b"anyone?")
    relay.wait_log("session closed", reason="refused")
    assert len(relay.log("the server has never answered")) == 1


def test_a_probe_may_be_answered_from_another_port(midlane, udp):
    other = udp.socket(9002)
    server = udp.server(lambda data, sender: other.send(data, sender))
    relay = midlane.relay(server.address, "--protocol", "raw", "--probe", "01",
                          "--replies-from", "127.0.0.1")
    server.wait_received(2)
    assert not relay.log("server is down")
    assert udp.client(relay.address).ask(b"hello") == b"hello"
    assert relay.totals()["dropped_absorbed"] >= 1
