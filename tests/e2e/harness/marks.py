"""Sending and reading a datagram's TOS, which is IPv6's traffic class, and its TTL."""

import select
import socket
import sys
from socket import IPPROTO_IP, IPPROTO_IPV6

from .udp import DATAGRAM_MAX
from .wait import TIMEOUT

IP_RECVTTL = 12
TOS = {(IPPROTO_IP, socket.IP_TOS), (IPPROTO_IPV6, socket.IPV6_TCLASS)}
TTL = {(IPPROTO_IP, socket.IP_TTL), (IPPROTO_IPV6, socket.IPV6_HOPLIMIT)}


def watch_marks(endpoint):
    """Has a socket of the `udp` fixture report marks, and returns it."""
    options = [(IPPROTO_IP, socket.IP_RECVTOS), (IPPROTO_IP, IP_RECVTTL)]
    if endpoint.socket.family == socket.AF_INET6:
        options = [(IPPROTO_IPV6, socket.IPV6_RECVTCLASS), (IPPROTO_IPV6, socket.IPV6_RECVHOPLIMIT)]
    for option in options:
        endpoint.socket.setsockopt(*option, 1)
    return endpoint


def send_marked(endpoint, data, to, tos, ttl=64):
    items = [(*kind, value.to_bytes(4, sys.byteorder))
             for kinds, value in [(TOS, tos), (TTL, ttl)] for kind in kinds]
    endpoint.socket.sendmsg([data], items, 0, to)


def receive_marked(endpoint):
    """The next (data, sender, tos, ttl)."""
    assert select.select([endpoint.socket], [], [], TIMEOUT)[0], f"nothing on {endpoint.address}"
    data, items, _, sender = endpoint.socket.recvmsg(DATAGRAM_MAX, 256)
    tos, ttl = (next(int.from_bytes(item[2], sys.byteorder) for item in items if item[:2] in kinds)
                for kinds in (TOS, TTL))
    return data, sender[:2], tos, ttl
