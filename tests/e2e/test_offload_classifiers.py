"""What a game's classifier can do in the kernel, shown with tests/games/pong under `auto`."""

import pytest
from test_offload_paths import FAMILIES, three_hosts

from harness import midlane as launcher
from harness.offload import start_offloading, udp_counter
from harness.paths import BUILD

AUTO = ["--protocol", "auto", "--max-pong-len", "200"]
# Around each length at which the kernel program reads or writes differently.
MOVES = [(b"abcdefghijklmnopqrstuvwxyz" * 8)[:size]
         for size in (1, 2, 3, 7, 8, 9, 15, 16, 17, 63, 64, 65, 200)]


@pytest.fixture(autouse=True)
def with_pong(monkeypatch):
    monkeypatch.setattr(launcher, "MIDLANE", BUILD / "tests/midlane_with_pong")


def enter(relay, client):
    assert client.ask(b"pong hello") == b"pong hello"
    relay.wait_log("session offloaded", client=client.address)


def test_what_the_classifier_picks_comes_up(midlane, udp):
    echo = udp.echo(9000)
    relay = start_offloading(midlane, *AUTO, "-l", "127.0.0.1:9001", "-s", echo.address)
    client = udp.client(9001)
    enter(relay, client)
    client.send(b"x" * 201)
    for move in MOVES:
        assert client.ask(move) == move
    for move in MOVES:
        assert client.ask(move[:-1] + b"\n").endswith(b"\n")
    totals = relay.totals()
    assert totals["dropped_filtered"] == 1
    assert len(relay.log("packet", direction="up")) == 2 + len(MOVES)
    assert totals["received"] == totals["forwarded"] + 1


@pytest.mark.parametrize("software_checksums", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_rewrite_keeps_the_checksum_and_one_direction_can_stay_up(midlane, network, udp, family,
                                                                    software_checksums):
    ips = FAMILIES[family]
    player, front, home = three_hosts(network, ips)
    for host, peer in (player, front), (front, player), (front, home), (home, front):
        if software_checksums:
            host.run("ethtool", "-K", f"to-{peer.name}", "tx", "off", "rx", "off")
    with home:
        echo = udp.echo((ips.home, 9000))
    with front:
        relay = start_offloading(midlane, *AUTO, "-l", (ips.any, 9001), "-s", echo.address)
    with player:
        client = udp.client((ips.public, 9001), ips.player)
    enter(relay, client)
    client.ask(b"shout\n")
    for move in MOVES:
        assert client.ask(move) == move[:8].upper() + move[8:]
    assert relay.totals()["offloaded"] == len(MOVES)
    assert len(relay.log("packet", direction="up")) == 2
    assert udp_counter(home, "InCsumErrors") == 0
