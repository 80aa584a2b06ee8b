"""What the tests of `midlane run` share."""

import sys

from .paths import program

WAYS = ["shim", "namespace"]
DELAY = ("--netem", "delay=50ms")
ROUND_TRIP = 0.1

PYTHON_CLIENT = """
import socket, sys, time
sock = socket.socket(type=socket.SOCK_DGRAM)
start = time.monotonic()
sock.sendto(b"ping", ("127.0.0.1", int(sys.argv[1])))
print(sock.recv(99).decode(), time.monotonic() - start, sock.getsockname()[1])
"""
PYTHON_SERVER = """
import socket
sock = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
sock.bind(("::", 7000))
print("ready", flush=True)
while True:
    sock.sendto(*sock.recvfrom(99))
"""


def python(script, *arguments):
    return ["--", sys.executable, "-S", "-c", script, *map(str, arguments)]


def unprivileged():
    """A command prefix: user 65534, with no capability over the test's network."""
    return [program("unshare"), "--map-user=65534", "--map-group=65534"]


def summary(output, direction):
    """Received, forwarded and dropped."""
    line = output.wait_for(rf"^  {direction} +received (\d+), forwarded (\d+), dropped (\d+)")
    return tuple(map(int, line.groups()))


def start_run(midlane, *arguments, **options):
    return midlane.start("run", *arguments, ready=None, prefix=unprivileged(), **options)
