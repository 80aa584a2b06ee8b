"""`midlane run`: a datagram that waits in the link keeps its own TOS and TTL."""

import sys

import pytest

from harness import MIDLANE
from harness.marks import receive_marked, send_marked, watch_marks
from harness.run import WAYS

PROGRAM = """
import sys
from socket import *
bind, host, port = sys.argv[1:]
sock = socket(AF_INET6 if ":" in bind else AF_INET, SOCK_DGRAM)
sock.bind((bind, 0))
to = host, int(port)
level, tos, ttl, asks = ((IPPROTO_IP, IP_TOS, IP_TTL, (IP_RECVTOS, 12)) if "." in host else
    (IPPROTO_IPV6, IPV6_TCLASS, IPV6_UNICAST_HOPS, (IPV6_RECVTCLASS, IPV6_RECVHOPLIMIT)))
for option in asks:
    sock.setsockopt(level, option, 1)
number = lambda value: value.to_bytes(4, sys.byteorder)
sock.sendto(b"plain", to)
sock.setsockopt(level, tos, 0xb8)
sock.setsockopt(level, ttl, 3)
sock.sendto(b"by the socket", to)
sock.sendmsg([b"its own"], [(level, tos, number(2)),
                            (level, IP_TTL if "." in host else IPV6_HOPLIMIT, number(9))], 0, to)
sock.setsockopt(level, ttl, 200)
sock.sendto(b"last", to)
for _ in range(3):
    items = sock.recvmsg(99, 256)[1]
    print(*(int.from_bytes(item[2], sys.byteorder)
            for item in sorted(items, key=lambda item: item[1] != tos)))
"""


@pytest.mark.parametrize("prefix", [
    [], *([MIDLANE, "run", "--hold", way, "--netem", "delay=100ms", "--"] for way in WAYS),
], ids=["direct", *WAYS])
@pytest.mark.parametrize("bind, host, server", [("0.0.0.0", "127.0.0.1", "127.0.0.1"),
                                                ("::", "::ffff:127.0.0.1", "127.0.0.1"),
                                                ("::", "::1", "::1")])
def test_each_datagram_keeps_its_marks(spawn, udp, prefix, bind, host, server):
    peer = watch_marks(udp.socket((server, 7000)))
    program = spawn([*prefix, sys.executable, "-S", "-c", PROGRAM, bind, host, "7000"])
    got = [receive_marked(peer) for _ in range(4)]
    assert [each[2:] for each in got] == [(0, 64), (0xb8, 3), (2, 9), (0xb8, 200)]
    for tos, ttl in (1, 5), (0, 64), (0xbb, 255):
        send_marked(peer, b"answer", got[0][1], tos, ttl)
    assert program.wait() == 0
    assert program.stdout.lines == ["1 5", "0 64", "187 255"]
