"""--netem-precise. How late it is belongs to the benchmark; here it must never be early."""

import json
import sys
import time

import pytest

DELAY = 0.05
CLIENT = """
import socket, sys, time
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.connect(("127.0.0.1", int(sys.argv[1])))
times = []
for _ in range(100):
    start = time.monotonic()
    sock.send(b"ping")
    sock.recv(9)
    times.append(time.monotonic() - start)
print(min(times))
"""


@pytest.mark.parametrize("way", ["relay", "shim", "namespace"])
def test_no_packet_is_early(midlane, spawn, udp, way):
    server = udp.echo(7000)
    link = ("--netem", "delay=1ms", "--netem-precise")
    script = [sys.executable, "-S", "-c", CLIENT]
    client = (spawn([*script, str(midlane.relay(server.address, *link).address[1])])
              if way == "relay" else
              midlane.start("run", "--hold", way, *link, "--", *script, "7000", ready=None))
    assert client.wait() == 0
    assert float(client.stdout.text) >= 0.002


@pytest.mark.parametrize("direction", ["up", "down"])
def test_time_in_the_socket_counts_toward_the_delay(midlane, udp, tmp_path, direction):
    """The report measures from the arrival, so it shows a wait that outlasts the delay."""
    server = udp.socket()
    relay = midlane.relay(server.address, "--netem", "delay=1ms", "--netem-precise",
                          "--report", "report.json")
    client = udp.client(relay.address)
    client.send(b"open")
    source = server.receive_from()[1]
    relay.freeze()
    client.send(b"up") if direction == "up" else server.send(b"down", to=source)
    time.sleep(DELAY)
    relay.thaw()
    assert (server if direction == "up" else client).receive() == direction.encode()
    relay.stop()
    report = json.loads((tmp_path / "report.json").read_text())
    assert report[direction]["measured"]["delay_ms"]["max"] >= DELAY * 1000
