"""The relay when it is full, flooded or cannot write its log."""

import os
import re
import resource
from pathlib import Path

import pytest

from harness import wait_until
from harness.process import Output

RECEIVE_QUEUE = re.compile(r":(\w{4}) \S+ \w\w \w{8}:(\w{8})")


def wait_read(relay, address):
    """Waits until the relay has read all that was sent to its sockets at `address`."""
    sockets = Path(f"/proc/{relay.pid}/net/udp")
    wait_until(lambda: {unread for port, unread in RECEIVE_QUEUE.findall(sockets.read_text())
                        if int(port, 16) == address[1]} == {"00000000"},
               "an empty socket", interval=0.01)


def answer_players(data, sender):
    return data if data == b"play" else None


@pytest.fixture(params=["session_cap", "descriptors", "ports"])
def small_relay(request, midlane, udp, network):
    """A relay with room for fewer than 64 sessions, and 64 clients of it."""
    server = udp.server(answer_players, 8310)
    clients = [udp.client(8303) for _ in range(64)]
    flags, prefix = [], []
    if request.param == "session_cap":
        flags = ["--max-sessions", 8]
    elif request.param == "descriptors":
        prefix = ["prlimit", "--nofile=64:64"]
    else:
        network.local.sysctl("net.ipv4.ip_local_port_range", "20000 20007")
    return midlane.relay(server.address, *flags, listen=8303, prefix=prefix), clients


def test_a_full_relay_refuses_newcomers_and_its_players_notice_nothing(small_relay):
    relay, (player, *others) = small_relay
    for other in others * 3:
        other.send(b"play")
        assert player.ask(b"play") == b"play"
    totals = relay.totals()
    seated = len(relay.log("session opened"))
    assert 8 <= seated < 64
    assert {record["reason"] for record in relay.log("session closed")} == {"shutdown"}
    assert totals["dropped"] == 3 * (64 - seated)
    assert 1 <= len(relay.log("session refused")) < 64 - seated


def test_a_newcomer_replaces_a_session_that_the_server_leaves_unanswered(small_relay):
    relay, (player, newcomer, *ignored) = small_relay
    player.ask(b"play")
    # In one burst, or the last of them could be late enough to replace the first.
    relay.freeze()
    for client in ignored:
        client.send(b"junk")
    relay.thaw()
    relay.wait_log("session refused")

    def gets_in():
        newcomer.send(b"play")
        return newcomer.poll(0.1)

    wait_until(gets_in, "the newcomer to get in")
    assert player.ask(b"play") == b"play"
    relay.stop()
    (evicted,) = relay.log("session closed", reason="evicted")
    assert evicted["packets_down"] == "0" and int(evicted["seconds"]) >= 1


def test_the_descriptor_limit_is_raised_to_fit_the_cap(midlane, udp):
    relay = midlane.relay(udp.echo().address, "--max-sessions", 200,
                          prefix=["prlimit", "--nofile=64:1024"])
    assert resource.prlimit(relay.pid, resource.RLIMIT_NOFILE)[0] > 200
    for _ in range(200):
        assert udp.client(relay.address).ask(b"hello") == b"hello"
    assert not relay.stderr.find("WARN")


def test_a_descriptor_limit_that_cannot_be_raised_is_a_warning(midlane, udp):
    relay = midlane.relay(udp.echo().address, prefix=["prlimit", "--nofile=64:64"])
    relay.stderr.wait_for("WARN .*descriptor limit.*ulimit -n")
    assert udp.client(relay.address).ask(b"hello") == b"hello"


@pytest.mark.parametrize("flooded", ["listener", "upstream"])
def test_a_flooded_socket_does_not_starve_another(midlane, udp, flooded):
    # One socket is both the server and a client, so its queue shows the order of all sending.
    both = udp.socket()
    relay = midlane.relay(both.address)
    both.send(b"hello", relay.address)
    upstream = both.receive_from()[1]
    busy, quiet = (relay.address, upstream) if flooded == "listener" else (upstream, relay.address)
    relay.freeze()
    for _ in range(400):
        both.send(b"flood", busy)
    both.send(b"quiet", quiet)
    relay.thaw()
    assert [both.receive() for _ in range(401)].index(b"quiet") < 300


@pytest.mark.parametrize("direction", ["up", "down"])
def test_the_kernels_own_drops_are_counted(midlane, udp, direction):
    server = udp.socket()
    relay = midlane.relay(server.address)
    client = udp.client(relay.address)
    client.send(b"hello")
    upstream = server.receive_from()[1]
    server.send(b"hello", upstream)
    client.receive()
    sender, to = (client, relay.address) if direction == "up" else (server, upstream)
    relay.freeze()
    for _ in range(400):
        sender.send(bytes(60000), to)
    relay.thaw()
    wait_read(relay, to)
    totals = relay.totals()
    assert totals["dropped_receive_overflow"] > 0
    assert totals["dropped_receive_overflow"] + totals[f"packets_{direction}"] == 401


def test_held_bytes_have_a_cap(midlane, udp):
    relay = midlane.relay(udp.socket().address, "--netem-up", "delay=100s",
                          "--netem-max-bytes", "1MiB")
    client = udp.client(relay.address)
    for _ in range(30):
        client.send(bytes(60000))
        wait_read(relay, relay.address)
    assert relay.totals()["dropped_link_memory"] == 30 - (1 << 20) // 60000


@pytest.mark.parametrize("stream, flags", [
    ("stderr", ["--log-level", "debug", "--log-payload"]),
    ("stdout", ["--inspect", "--inspect-raw"]),
])
def test_output_that_nobody_reads_does_not_stall_packets(midlane, udp, stream, flags):
    reader, writer = os.pipe()
    relay = midlane.relay(udp.echo().address, *flags, listen=8303, ready=None, **{stream: writer})
    os.close(writer)
    probe, client = udp.client(8303), udp.client(8303)
    wait_until(lambda: probe.send(b"ready?") or probe.poll(0.05), "the relay to start")
    for number in range(2000):
        payload = number.to_bytes(1400, "big")
        assert client.ask(payload) == payload
    output = Output(stream, open(reader, "rb"))
    wait_until(lambda: len(output.text) > 65536, "more than the pipe holds")
    relay.stop()
    output.wait_end()
