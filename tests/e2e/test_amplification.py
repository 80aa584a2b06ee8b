"""What an address that has proved nothing can be sent. `pytest -s` prints the figures."""

import time
from contextlib import closing
from dataclasses import dataclass

import pytest

from harness import wait_until
from harness.crowd import Crowd
from harness.ddnet_wire import CONNECT, INFO_QUERY, SIXUP_REQUEST, TOKENLESS_CONNECT, WirePlayer
from harness.idtech3 import OOB, TOKEN, EtServer, call, sequenced
from test_lab import TO, envelope

IP_AND_UDP_BYTES = 28
KIB = 1024
ADMIN = ("127.0.0.1", 9100)
IDTECH3 = ["--protocol", "idtech3", "--master", "none"]


@dataclass
class Harvest:
    requests: int
    request_bytes: int
    replies: list
    seconds: float

    @property
    def bytes(self):
        return sum(map(len, self.replies))

    @property
    def factor(self):
        """Bytes out for each byte in, with the IPv4 and UDP headers of both."""
        return ((self.bytes + IP_AND_UDP_BYTES * len(self.replies))
                / ((self.request_bytes + IP_AND_UDP_BYTES) * self.requests))

    def allowance(self, at_once, per_second):
        return at_once + per_second * self.seconds


@pytest.fixture
def forge(cleanup, request):
    """forge(port, datagram, sources, each) sends at 4000 a second and gathers what comes back."""
    used = 0

    def forge(to, data, sources=1, each=1, at_least=1):
        nonlocal used
        crowd = cleanup.enter_context(closing(Crowd()))
        start = time.monotonic()
        for number in range(sources * each):
            crowd.send_as(used + number % sources, data, to)
            if number % 20 == 19:
                time.sleep(0.005)
        used += sources
        replies = [crowd.receive() for _ in range(at_least)] + crowd.drain(0.2)
        harvest = Harvest(sources * each, len(data), replies, time.monotonic() - start)
        print(f"\n{request.node.name} {data[:20]!r}: {sources} x {each} x {len(data)} B drew"
              f" {len(replies)} datagrams, {harvest.bytes} B: factor {harvest.factor:.2f}", end="")
        return harvest

    return forge


@pytest.fixture
def full_server(ddnet, udp):
    """Without its own limit on long answers, which would hide a missing cap."""
    server = ddnet.server(8310, "sv_server_info_per_second 10000")
    players = [WirePlayer(udp.client(server.address, f"127.1.0.{n + 1}")) for n in range(60)]
    for number, player in enumerate(players):
        player.join(f"long name no {number}")
    return server


def test_ddnet_info_is_rationed_and_a_browser_gets_all_of_it(midlane, full_server, udp, forge):
    direct = udp.client(full_server.address)
    whole = [direct.ask(INFO_QUERY), *direct.drain(0.3)]
    for protocol in "auto", "ddnet":
        relay = midlane.relay(full_server.address, "--protocol", protocol)
        browser = udp.client(relay.address)
        browser.send(INFO_QUERY)
        assert [browser.receive()[10:14] for _ in whole] == [part[10:14] for part in whole]
        forge(relay.address, INFO_QUERY)

        one = forge(relay.address, INFO_QUERY, each=400)
        listing_players = [reply for reply in one.replies if len(reply) > 200]
        assert 0 < len(listing_players) <= one.allowance(16, 4)
        assert len(one.replies) <= one.allowance(16 + 256, 4 + 25)
        many = forge(relay.address, INFO_QUERY, sources=2000)
        assert 0 < many.bytes <= many.allowance(256 * KIB, 128 * KIB)
        WirePlayer(udp.client(relay.address, "127.1.1.1")).join("newcomer").leave()
        assert relay.totals()["dropped_reply_limit"] > 0


def test_short_ddnet_info_has_a_larger_ration(midlane, ddnet, forge):
    relay = midlane.relay(ddnet.server().address)
    assert forge(relay.address, INFO_QUERY).bytes <= 200
    one = forge(relay.address, INFO_QUERY, each=2000, at_least=17)
    assert 16 < len(one.replies) <= one.allowance(256, 25)


@pytest.mark.parametrize("protocol", ["auto", "ddnet"])
@pytest.mark.newest
def test_a_ddnet_handshake_gains_nothing(midlane, ddnet19, forge, protocol):
    relay = midlane.relay(ddnet19.server().address, "--protocol", protocol)
    assert 0 < forge(relay.address, CONNECT, sources=200).factor <= 1
    assert 0 < forge(relay.address, SIXUP_REQUEST, sources=20).factor <= 1


def test_only_a_ddnet_route_keeps_tokenless_handshakes_from_the_server(midlane, ddnet19, forge):
    server = ddnet19.server()
    lenient = midlane.relay(server.address)
    assert forge(lenient.address, TOKENLESS_CONNECT, at_least=2).factor > 2
    strict = midlane.relay(server.address, "--protocol", "ddnet")
    assert 0 < forge(strict.address, TOKENLESS_CONNECT).factor < 2
    many = forge(strict.address, TOKENLESS_CONNECT, sources=1000)
    assert 0 < len(many.replies) <= many.allowance(100, 50)


@pytest.mark.parametrize("flags, join, per_source, per_route, most", [
    (["--protocol", "auto"], CONNECT, (8, 1), (100, 50), 7.5),
    (IDTECH3, OOB + b"connect", (3, 0.5), (64, 32), 8.5),
], ids=["ddnet", "idtech3"])
def test_refusals_are_rationed(midlane, udp, forge, flags, join, per_source, per_route, most):
    relay = midlane.relay(udp.echo().address, *flags, "--admin", ADMIN, ready="admin listening",
                          env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    call("POST", "/v1/sanctions", TOKEN, {"ip": Crowd.RANGE, "reason": "x" * 255}, ADMIN)
    assert 0 < forge(relay.address, join).factor <= most
    one = forge(relay.address, join, each=200)
    assert 0 < len(one.replies) <= one.allowance(*per_source)
    many = forge(relay.address, join, sources=1000)
    assert 0 < len(many.replies) <= many.allowance(*per_route)
    for query in INFO_QUERY, OOB + b"getstatus":
        assert not forge(relay.address, query, at_least=0).replies


@pytest.mark.parametrize("flags", [[], ["--no-query-cache"]], ids=["cached", "forwarded"])
def test_idtech3_queries_are_rationed(midlane, openarena, forge, flags):
    relay = midlane.relay(openarena.server().address, *IDTECH3, "--game", "openarena", *flags,
                          ready="ET server .* is up")
    for query in OOB + b"getinfo", OOB + b"getstatus":
        forge(relay.address, query)
    one = forge(relay.address, OOB + b"getstatus", each=400)
    assert 0 < len(one.replies) <= one.allowance(5, 1)
    many = forge(relay.address, OOB + b"getstatus", sources=2000, at_least=0 if flags else 1)
    assert many.bytes <= many.allowance(256 * KIB, 128 * KIB)
    totals = relay.totals()
    assert totals["dropped_query_limit"] > 0 and (flags or totals["dropped_reply_limit"] > 0)


@pytest.mark.parametrize("game", ["openarena", "et"])
def test_no_other_idtech3_packet_draws_three_times_its_size(midlane, openarena, udp, forge, game):
    server = openarena.server() if game == "openarena" else EtServer(udp)
    relay = midlane.relay(server.address, *IDTECH3, "--game", game, ready="ET server .* is up")
    assert forge(relay.address, OOB + b"getchallenge").factor < 3
    for data in OOB + b"connect", sequenced(1, b""):
        assert forge(relay.address, data, at_least=0).factor < 3
    assert not forge(relay.address, OOB + b"rcon x status", at_least=0).replies


def test_the_cookies_of_a_handshake_flood_gain_little(midlane, openarena, forge):
    relay = midlane.relay(openarena.server().address, *IDTECH3, "--game", "openarena",
                          ready="ET server .* is up")

    def amid_a_flood():
        """A second's pause ends one, so only the replies tell whether it was still on."""
        harvest = forge(relay.address, OOB + b"getchallenge", sources=500, at_least=0)
        return harvest if harvest.replies and b"cookie" in harvest.replies[0] else None

    assert wait_until(amid_a_flood, "the flood to be noticed", interval=0).factor < 1.5
    relay.wait_log("handshake flood")


def test_a_raw_route_passes_what_the_server_sends_within_the_operators_caps(midlane, udp, forge):
    server = udp.server(lambda data, sender: bytes(1000))
    relay = midlane.relay(server.address, "--protocol", "raw")
    client = udp.client(relay.address)
    assert all(client.ask(b"?") == bytes(1000) for _ in range(200))

    capped = midlane.relay(server.address, "--protocol", "raw", "--max-sessions-per-ip", 2,
                           "--max-packet-rate", 10)
    start = time.monotonic()
    ports = [udp.client(capped.address, "127.1.0.1") for _ in range(20)]
    # Only sessions that the server has answered fill the cap.
    for port in ports[:2]:
        port.ask(b"?")
    for port in ports * 20:
        port.send(b"?")
    udp.client(capped.address).ask(b"after them")
    # A stranger's datagram may overtake a player's, which has a queue of its own.
    replies = [ports[0].receive(), *(data for port in ports for data in port.drain())]
    assert len(replies) <= 2 * 10 * (1 + time.monotonic() - start)


def test_the_lab_sends_a_stranger_nothing(midlane, network, udp):
    remote = network.host("remote")
    network.link(network.local, "192.0.2.1/24", remote, "192.0.2.2/24")
    lab = midlane.start("lab", "--listen", "0.0.0.0:8300")
    with remote:
        stranger = udp.client(("192.0.2.1", 8300), "192.0.2.2")
    local = udp.client(8300)
    for sender, to in (stranger, stranger), (local, stranger), (local, local):
        sender.send(envelope(TO, to.address, b"hello"))
    local.receive()
    lab.stop()
    assert not stranger.drain()
