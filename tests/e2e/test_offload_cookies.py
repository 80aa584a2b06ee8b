"""--offload: the kernel answers DDNet's handshakes with the cookies of user space."""

import pytest

from harness import wait_until
from harness.crowd import Crowd
from harness.ddnet_wire import CONNECT, CONNECTACCEPT, INFO_QUERY, SIXUP_REQUEST, WirePlayer
from harness.offload import udp_counter
from harness.reload import reload
from harness.screening import BURST, burst, flooding, screened_burst, start_screening
from harness.tunnel import Tunnel

ALWAYS = ["--cookies", "always", "--allow-sixup", "-s", "127.0.0.1:9000"]
SIXUP_ANSWER = b"\x04\0\0abcd\x05"


def assert_kernel_answers(admin, connect):
    """A cookie changes every 30 s, so one burst may see two."""
    for request, start in [(CONNECT, CONNECTACCEPT), (CONNECT + b"odd", CONNECTACCEPT),
                           (SIXUP_REQUEST, SIXUP_ANSWER)]:
        screened_burst(admin, connect(), request)
        client = connect()
        before = admin.metrics()("packets_offloaded_total")
        counts = burst(admin, client, request)
        assert counts["answered"] + counts["receive_overflow"] == BURST
        assert admin.metrics()("packets_offloaded_total") - before == counts["screened"]
        metrics = admin.metrics()
        assert metrics("bytes_forwarded_total", direction="down") == 12 * metrics(
            "packets_forwarded_total", direction="down")
        answers = {client.receive_from() for _ in range(int(counts["answered"]))}
        assert len(answers) <= 2
        assert {(data[:-4], sender) for data, sender in answers} == {(start, client.peer)}


@pytest.mark.parametrize("hook, listen, public, source", [
    ("tcx", "127.0.0.1", "127.0.0.1", "127.1.2.3"),
    ("clsact", "::", "127.0.0.9", "127.1.2.3"),
    ("tcx", "::", "::1", "::1"),
])
def test_loopback(midlane, udp, hook, listen, public, source):
    server = udp.socket(9000)
    admin = start_screening(midlane, "ddnet", *ALWAYS, "-l", (listen, 9001), hook=hook)
    assert_kernel_answers(admin, lambda: udp.client((public, 9001), source))
    client = udp.client((public, 9001), source)
    client.send(b"\x10\0\0\x03" + client.ask(CONNECT)[-4:])
    wait_until(lambda: CONNECT in server.drain(), "the server to hear of a proven client")
    totals = admin.process.totals()
    assert totals["sessions"] == 1
    assert totals["received"] + totals["made"] == totals["forwarded"] + totals["dropped"]


@pytest.mark.parametrize("checksums", ["on", "off"])
@pytest.mark.parametrize("public, source, bits", [("198.51.100.1", "198.51.100.2", 24),
                                                  ("2001:db8::1", "2001:db8::2", 64)])
def test_ethernet(midlane, network, udp, checksums, public, source, bits):
    player, front = network.host("player"), network.local
    network.link(player, f"{source}/{bits}", front, f"{public}/{bits}")
    # Without these offloads, every answer's checksum is finished and then checked.
    front.run("ethtool", "-K", "to-player", "tx", "off", "rx", "off")
    player.run("ethtool", "-K", f"to-{front.name}", "tx", checksums, "rx", "off")
    admin = start_screening(midlane, "ddnet", *ALWAYS, "-l", "[::]:9001")

    def connect():
        with player:
            return udp.client((public, 9001), source)

    assert_kernel_answers(admin, connect)
    assert udp_counter(player, "InCsumErrors") == 0


def test_wireguard(midlane, network, spawn, cleanup, udp):
    tunnel = Tunnel(network, spawn, cleanup)
    with tunnel.front:
        admin = start_screening(midlane, "ddnet", *ALWAYS, "-l", "0.0.0.0:9001")
    with tunnel.home:
        client = udp.client((tunnel.FRONT, 9001), tunnel.HOME)
    with tunnel.front, flooding(lambda number: client.send(CONNECT)):
        wait_until(lambda: admin.metrics()("packets_offloaded_total"), "the kernel to answer")
        client.drain()
        assert {client.receive()[:-4] for _ in range(BURST)} == {CONNECTACCEPT}
    assert udp_counter(tunnel.home, "InCsumErrors") == 0


def test_real_clients_join_through_a_flood(midlane, ddnet, teeworlds07, udp, cleanup):
    config = 'listen = "127.0.0.1:9001"\nserver = "127.0.0.1:9000"\n'
    server = ddnet.server(9000, sixup=True)
    admin = start_screening(midlane, "auto", config=config)
    crowd = Crowd()
    cleanup.callback(crowd.close)
    mix = [CONNECT, SIXUP_REQUEST, CONNECT, INFO_QUERY, b"\x10\0\0\x03\0\0\0\0"]

    def answered():
        return admin.metrics()("packets_offloaded_total", direction="down")

    with flooding(lambda number: crowd.send_as(number, mix[number % len(mix)], 9001)):
        wait_until(lambda: answered() > BURST, "the kernel to answer")
        alice = ddnet.client(("127.0.0.1", 9001), "alice")
        server.wait_joined("alice")
        alice.kill()
        WirePlayer(udp.client(9001, "127.1.0.1")).join("bob").say("no wait")
        server.wait_for("bob: no wait")
    with flooding(lambda number: crowd.send_as(number, mix[number % len(mix)], 9001)):
        before = answered()
        wait_until(lambda: answered() > before + BURST, "the kernel to answer")
        teeworlds07.client(("127.0.0.1", 9001), "carol")
        server.wait_joined("carol")
    reload(admin.process, config + 'cookies = "off"')
    assert burst(admin, udp.client(9001, "127.1.0.2"), CONNECT)["answered"] == 0
