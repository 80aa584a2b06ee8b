"""A backlog leaves in bundles, and arrives as it was sent over every kind of way."""

import random

import pytest

from harness.offload import udp_counter
from harness.tunnel import Tunnel

# A backlog in each direction, yet few enough in all for wireguard-go's socket.
CLIENTS, BURST = 3, 28
EACH_WAY = CLIENTS * BURST
FAMILIES = {4: ("192.0.2.1", "192.0.2.2", 24), 6: ("2001:db8::1", "2001:db8::2", 64)}


def pass_backlog(midlane, udp, front, far, near_ip, far_ip, size, listen="::"):
    """Clients and server are all on the far host. Returns how many sends the backlog took."""
    with far:
        server = udp.socket((far_ip, 9000))
        clients = [udp.client((near_ip, 9001), far_ip) for _ in range(CLIENTS)]
    with front:
        relay = midlane.relay(server.address, listen=(listen, 9001))
        witness = udp.socket((near_ip, 9002))
    chance = random.Random(size)
    bursts = []
    for client in clients:
        client.send(b"hello")
        payloads = [chance.randbytes(size - (number == 9)) for number in range(BURST)]
        bursts.append((client, server.receive_from()[1], payloads))

    relay.freeze()
    for client, source, payloads in bursts:
        for payload in payloads:
            client.send(payload)
            server.send(payload, source)
    server.send(b"all have arrived", witness.address)
    witness.receive()
    sends_before = udp_counter(front, "OutDatagrams")
    relay.thaw()

    for client, source, payloads in bursts:
        assert [server.receive_from() for _ in payloads] == [(p, source) for p in payloads]
        assert [client.receive_from() for _ in payloads] == [(p, client.peer) for p in payloads]
    totals = relay.totals()
    assert totals["received"] == totals["forwarded"] == CLIENTS + 2 * EACH_WAY
    return udp_counter(front, "OutDatagrams") - sends_before


@pytest.fixture(params=FAMILIES)
def wired(request, network):
    near_ip, far_ip, bits = FAMILIES[request.param]
    front, far = network.host("front"), network.host("far")
    network.link(front, f"{near_ip}/{bits}", far, f"{far_ip}/{bits}")
    return front, far, near_ip, far_ip


@pytest.mark.parametrize("cuts", ["on", "off"], ids=["cut by the device", "cut by the kernel"])
def test_ethernet(midlane, udp, wired, cuts):
    wired[0].run("ethtool", "-K", "to-far", "tx-udp-segmentation", cuts)
    assert pass_backlog(midlane, udp, *wired, size=100) < EACH_WAY


@pytest.mark.parametrize("wired, listen", [(4, "0.0.0.0"), (4, "192.0.2.1"), (6, "2001:db8::1")],
                         indirect=["wired"])
def test_other_kinds_of_listener(midlane, udp, wired, listen):
    assert pass_backlog(midlane, udp, *wired, size=100, listen=listen) < EACH_WAY


def test_a_device_that_computes_no_checksums(midlane, udp, wired):
    front, far, *_ = wired
    front.run("ethtool", "-K", "to-far", "tx", "off")
    far.run("ethtool", "-K", "to-front", "rx", "off")
    pass_backlog(midlane, udp, *wired, size=101)
    assert udp_counter(far, "InCsumErrors") == 0


def test_datagrams_that_need_fragments_go_singly(midlane, udp, wired):
    assert pass_backlog(midlane, udp, *wired, size=1500) == 2 * EACH_WAY


def test_wireguard(midlane, udp, network, spawn, cleanup):
    tunnel = Tunnel(network, spawn, cleanup)
    pass_backlog(midlane, udp, tunnel.front, tunnel.home, tunnel.FRONT, tunnel.HOME, size=100)
