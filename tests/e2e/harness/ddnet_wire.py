"""DDNet on the wire: a player cheap enough to join by the hundred.

It reads only packet headers and acknowledges nothing, so a server keeps it for some seconds.
"""

import time

from .wait import TIMEOUT

CONNECT = b"\x10\0\0\x01TKEN\xff\xff\xff\xff"
CONNECTACCEPT = b"\x10\0\0\x02TKEN"
TOKENLESS_CONNECT = b"\x10\0\0\x01"
SIXUP_REQUEST = b"\x04\0\0\xff\xff\xff\xff\x05abcd".ljust(520, b"\0")
INFO_QUERY = b"xe\0\0\0\0\xff\xff\xff\xffgie3\0"
ACCEPT, CLOSE = 3, 4
FLAG_CONTROL, FLAG_CONNLESS = 0x10, 0x20
# A whole chunk. The server answers it at once, and so acknowledges without waiting for a snapshot.
PING = b"\x02\x01\x01" + bytes.fromhex("bcb43bf5427c36d8b5b87975c8c06aa1") + bytes(16)
# The message in which a client says that it is DDNet 19.1, and so follows redirects.
VERSION = (b"\x01" + bytes.fromhex("8c00130484613e478787f672b3835bd4") + bytes(16)
           + b"\x82\xa9\x02DDNet 19.1\0")
RESEND_S = 0.1


def _system(kind, fields=b""):
    return bytes([kind << 1 | 1]) + fields


def _game(kind, fields):
    return bytes([kind << 1]) + fields


class WirePlayer:
    """Plays through `client`, a socket of the `udp` fixture. It repeats whatever is lost."""

    def __init__(self, client):
        self.client = client
        self.token = None
        self._messages = []
        self._acked = 0

    def _repeat(self, send, is_done, what):
        __tracebackhide__ = True
        deadline = time.monotonic() + TIMEOUT
        while (now := time.monotonic()) < deadline:
            send()
            while datagram := self.client.poll(max(now + RESEND_S - time.monotonic(), 0)):
                if is_done(datagram[0]):
                    return datagram[0]
        raise AssertionError(f"{self.client.address} waited {TIMEOUT:g} s for {what}")

    def _control(self, kind):
        self.client.send(bytes([FLAG_CONTROL, 0, 0, kind]) + self.token)

    def _flush(self):
        if self._acked == 0:
            self._control(ACCEPT)
        chunks = [bytes([0x40 | len(body) >> 4, len(body) & 15, number]) + body
                  for number, body in enumerate(self._messages, 1) if number > self._acked]
        self.client.send(bytes([0, 0, len(chunks) + 1]) + b"".join(chunks) + PING + self.token)

    def _is_acked(self, data):
        if not data[0] & FLAG_CONNLESS:
            assert not (data[0] & FLAG_CONTROL and data[3] == CLOSE), f"closed: {data[4:]!r}"
            self._acked = max(self._acked, data[1])
        return self._acked == len(self._messages)

    def _deliver(self, *messages):
        self._messages += messages
        self._repeat(self._flush, self._is_acked, "an acknowledgement")

    def join(self, name, says_version=False):
        __tracebackhide__ = True
        self.token = self._repeat(lambda: self.client.send(CONNECT),
                                  lambda data: data.startswith(CONNECTACCEPT), "a token")[-4:]
        if says_version:
            self._deliver(VERSION)
        self._deliver(_system(1, b"0.6 626fce9a778df4d4\0\0"))
        self._deliver(_system(14), _game(20, name.encode() + b"\0\0\0default\0\0\0\0"),
                      _system(15))
        return self

    def say(self, *texts):
        """They share a datagram."""
        self._deliver(*(_game(17, b"\0" + text.encode() + b"\0") for text in texts))

    def ping(self):
        """Sends one datagram that the server answers, and does not wait."""
        self._flush()

    def leave(self):
        self._control(CLOSE)
