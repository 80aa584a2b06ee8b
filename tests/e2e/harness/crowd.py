"""Any number of loopback sources on one socket."""

import socket
import struct

from .net import parse_address
from .udp import Socket

IP_PKTINFO = 8


class Crowd(Socket):
    """Source number n is the nth address of RANGE. Replies to all of them arrive here."""

    RANGE = "127.64.0.0/10"

    def __init__(self):
        super().__init__(("0.0.0.0", 0))

    def send_as(self, number, data, to):
        source = struct.pack("=i", 0) + struct.pack(">II", 0x7f400001 + number, 0)
        self.socket.sendmsg([data], [(socket.IPPROTO_IP, IP_PKTINFO, source)], 0,
                            parse_address(to))
