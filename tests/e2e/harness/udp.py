"""UDP sockets, clients and servers that end with the test."""

import select
import socket
import threading

from .net import family_of, parse_address
from .wait import TIMEOUT, wait_until

DATAGRAM_MAX = 65535
BUFFER_BYTES = 8 << 20
SO_RCVBUFFORCE = 33


class Socket:
    """A bound socket. It is never connected, so a test sees where each reply comes from."""

    def __init__(self, address, peer=None):
        address = parse_address(address)
        self.peer = peer
        self.socket = socket.socket(family_of(address[0]), socket.SOCK_DGRAM)
        try:
            self.socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        except PermissionError:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        self.socket.bind(address)
        self.address = self.socket.getsockname()[:2]

    def send(self, data, to=None):
        self.socket.sendto(data, parse_address(to or self.peer))

    def poll(self, timeout=0.0):
        """The next (data, sender), or None if nothing comes in time."""
        waiter = select.poll()
        waiter.register(self.socket, select.POLLIN)
        if not waiter.poll(timeout * 1000):
            return None
        data, sender = self.socket.recvfrom(DATAGRAM_MAX)
        return data, sender[:2]

    def receive_from(self, timeout=TIMEOUT):
        __tracebackhide__ = True
        datagram = self.poll(timeout)
        assert datagram, f"waited {timeout:g} s for a datagram on {self.address}"
        return datagram

    def receive(self, timeout=TIMEOUT):
        __tracebackhide__ = True
        return self.receive_from(timeout)[0]

    def ask(self, data, to=None):
        """Sends a datagram and returns the next one that arrives."""
        __tracebackhide__ = True
        self.send(data, to)
        return self.receive()

    def drain(self, quiet=0.0):
        """The payloads that arrive until there is silence for `quiet` seconds."""
        return [data for data, _ in iter(lambda: self.poll(quiet), None)]

    def close(self):
        self.socket.close()


class Server(Socket):
    """Replies with answer(data, sender) unless that is None, and keeps what it `received`."""

    def __init__(self, address, answer):
        super().__init__(address)
        self.received = []
        self._answer = answer
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not self._closing:
            if datagram := self.poll(0.02):
                self.received.append(datagram)
                if (reply := self._answer(*datagram)) is not None:
                    self.send(reply, datagram[1])

    def wait_received(self, count):
        """Waits for `count` datagrams in all, and returns every (data, sender) so far."""
        __tracebackhide__ = True
        wait_until(lambda: len(self.received) >= count, f"{count} datagrams on {self.address}",
                   interval=0.01)
        return list(self.received)

    def close(self):
        self._closing = True
        self._thread.join()
        super().close()


class Udp:
    """The `udp` fixture. Port 0 picks a free port."""

    def __init__(self, cleanup):
        self._cleanup = cleanup

    def _keep(self, endpoint):
        self._cleanup.callback(endpoint.close)
        return endpoint

    def socket(self, address=0):
        """A socket that the test reads and answers by hand."""
        return self._keep(Socket(address))

    def client(self, peer, source=None):
        """A socket that sends to `peer` from the IP address `source`, by default localhost."""
        peer = parse_address(peer)
        source = source or ("::1" if ":" in peer[0] else "127.0.0.1")
        return self._keep(Socket((source, 0), peer))

    def server(self, answer, address=0):
        return self._keep(Server(address, answer))

    def echo(self, address=0):
        return self.server(lambda data, sender: data, address)
