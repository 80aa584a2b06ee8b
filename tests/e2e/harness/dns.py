"""A name server that a test controls."""

import socket
import struct
from pathlib import Path

from .namespace import file_replaced
from .net import family_of

ADDRESS = ("127.0.0.53", 53)
HEADER_BYTES = 12
RECORD_TYPES = {socket.AF_INET: 1, socket.AF_INET6: 28}
ANSWERED, NO_SUCH_NAME = 0x8180, 0x8183
NAME_IN_QUESTION = 0xC000 | HEADER_BYTES


class Dns:
    """The `dns` fixture: what /etc/resolv.conf names for processes started after it.

    `records` maps a name to an address or a list of them. While `down`, nothing is answered.
    `queries` lists the names asked for, and `ttl` is the answers' lifetime in seconds.
    """

    def __init__(self, udp, folder, cleanup):
        self.records = {}
        self.queries = []
        self.down = False
        self.ttl = 1
        settings = folder / "resolv.conf"
        settings.write_text(f"nameserver {ADDRESS[0]}\noptions timeout:1 attempts:2\n")
        cleanup.enter_context(file_replaced(Path("/etc/resolv.conf").resolve(), settings))
        udp.server(self._answer, ADDRESS)

    def _answer(self, query, sender):
        labels, at = [], HEADER_BYTES
        while length := query[at]:
            labels.append(query[at + 1:at + 1 + length].decode().lower())
            at += 1 + length
        name = ".".join(labels)
        (wanted,) = struct.unpack_from("!H", query, at + 1)
        question = query[HEADER_BYTES:at + 5]
        down, addresses = self.down, self.records.get(name)
        self.queries.append(name)
        if down:
            return None
        answers = []
        for address in [addresses] if isinstance(addresses, str) else addresses or []:
            if RECORD_TYPES[family_of(address)] == wanted:
                packed = socket.inet_pton(family_of(address), address)
                answers.append(struct.pack("!HHHIH", NAME_IN_QUESTION, wanted, 1, self.ttl,
                                           len(packed)) + packed)
        flags = NO_SUCH_NAME if addresses is None else ANSWERED
        header = query[:2] + struct.pack("!5H", flags, 1, len(answers), 0, 0)
        return header + question + b"".join(answers)
