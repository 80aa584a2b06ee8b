"""`midlane run`: answers that come from another address than the question went to."""

import json
import sys

import pytest

from harness.paths import program
from harness.run import WAYS

ASK = """
import socket, sys
client = socket.socket(type=socket.SOCK_DGRAM)
client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
client.sendto(b"anyone?", (sys.argv[1], 7000))
"""
LISTEN = """
import socket, sys
server = answerer = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("0.0.0.0", 7000))
server.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                  socket.inet_aton("239.1.2.3") + bytes(4))
if sys.argv[2] == "other-port":
    answerer = socket.socket(type=socket.SOCK_DGRAM)
print("ready", flush=True)
"""
ANSWER = "answerer.sendto(*server.recvfrom(99))\n"
HEAR = "client.recv(99)\n"


@pytest.fixture
def lan(network):
    remote = network.host("remote")
    network.link(network.local, "192.0.2.1/24", remote, "192.0.2.2/24")
    network.local.ip("route add default dev to-remote")
    remote.ip(f"route add default dev to-{network.local.name}")
    return remote


@pytest.fixture(params=WAYS)
def crossings(request, midlane):
    def run_and_list(script, *arguments):
        """The direction of each datagram that crossed the link."""
        run = midlane.run("run", "--hold", request.param, "--netem", "delay=1ms", "--inspect-json",
                          "--", sys.executable, "-S", "-c", script, *arguments)
        assert run.returncode == 0
        lines = [json.loads(line) for line in run.stdout.lines if line.startswith("{")]
        return ["up" if line["direction"] == "client->server" else "down" for line in lines]
    return run_and_list


@pytest.mark.parametrize("both_held", [False, True], ids=["client", "both"])
@pytest.mark.parametrize("asked, answerer", [
    ("255.255.255.255", "same"), ("192.0.2.255", "same"), ("239.1.2.3", "same"),
    ("239.1.2.3", "other-port"), ("127.255.255.255", "same"), ("127.0.0.9", "same")])
def test_question_goes_up_and_its_answer_down(crossings, spawn, lan, asked, answerer, both_held):
    if not both_held:
        server = spawn([sys.executable, "-S", "-c", LISTEN + ANSWER, asked, answerer])
        server.stdout.wait_for("ready")
    script = LISTEN + ASK + ANSWER + HEAR if both_held else ASK + HEAR
    assert crossings(script, asked, answerer) == ["up", "down"]


def test_sockets_that_both_broadcast_still_meet_the_link(crossings, lan):
    script = """
import socket
a, b = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
for sock, port in (a, 7001), (b, 7002):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sock.bind(("0.0.0.0", port))
a.sendto(b"a", ("192.0.2.255", 7002))
b.sendto(b"b", ("192.0.2.255", 7001))
a.recv(9), b.recv(9)
a.sendto(b"hello", ("192.0.2.1", 7002))
b.sendto(*b.recvfrom(9))
a.recv(9)
"""
    assert crossings(script) == ["up", "up", "up", "down"]


def test_one_port_number_at_both_ends_costs_no_socket_for_each_datagram(midlane, udp, lan,
                                                                        tmp_path):
    with lan:
        udp.echo("192.0.2.2:27960")
    script = """
import socket
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.bind(("0.0.0.0", 27960))
for _ in range(50):
    sock.sendto(b"ping", ("192.0.2.2", 27960))
    sock.recv(9)
"""
    calls = tmp_path / "calls"
    # LeakSanitizer cannot work under a tracer.
    run = midlane.start("run", "--", sys.executable, "-S", "-c", script, ready=None,
                        prefix=[program("strace"), "-fe", "socket", "-o", calls,
                                "-E", "ASAN_OPTIONS=detect_leaks=0"])
    assert run.wait() == 0
    assert 1 <= calls.read_text().count("AF_NETLINK") <= 5
