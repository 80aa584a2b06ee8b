"""Reads the captures in tests/data, and writes their packets again in other containers."""

import ipaddress
import struct

LOOPBACK, ETHERNET, RAW_IP, COOKED, APPLE_PKTAP, PKTAP, COOKED_2 = 0, 1, 101, 113, 149, 258, 276


def read_pcap(path):
    """Returns the link type and a list of (microseconds, frame)."""
    data = path.read_bytes()
    packets, at = [], 24
    while at < len(data):
        seconds, micros, size, _ = struct.unpack_from("<IIII", data, at)
        packets.append((seconds * 10**6 + micros, data[at + 16:at + 16 + size]))
        at += 16 + size
    return struct.unpack_from("<I", data, 20)[0], packets


def ip_packets(path):
    link_type, packets = read_pcap(path)
    return [(time, frame[14 if link_type == ETHERNET else 0:]) for time, frame in packets]


def as_ipv6(packet):
    """The same datagram between ::1 and ::1, behind one extension header."""
    udp = packet[(packet[0] & 15) * 4:]
    localhost = ipaddress.ip_address("::1").packed
    hop_by_hop = bytes([17, 0, 1, 4, 0, 0, 0, 0])
    return struct.pack(">IHBB", 6 << 28, len(udp) + 8, 0, 64) + localhost * 2 + hop_by_hop + udp


def ethernet(ethertype, payload, vlan=False):
    tag = b"\x81\x00\x00\x07" if vlan else b""
    return (bytes(12) + tag + struct.pack(">H", ethertype) + payload).ljust(60, b"\xaa")


def pppoe(protocol, payload, vlan=False):
    """`protocol` is PPP's, in one byte or two."""
    header = struct.pack(">BBHH", 0x11, 0, 7, len(protocol + payload))
    return ethernet(0x8864, header + protocol + payload, vlan)


def pktap(link_type, frame, header_bytes=108, record_type=1):
    header = struct.pack("<III3s", header_bytes, record_type, link_type, b"en0")
    return header.ljust(header_bytes, b"\0") + frame


def framed(packet, link_type, vlan=False):
    ethertype = 0x0800 if packet[0] >> 4 == 4 else 0x86dd
    if link_type == ETHERNET:
        return ethernet(ethertype, packet, vlan)
    field = struct.pack(">H", ethertype)
    return {LOOPBACK: b"\2\0\0\0", RAW_IP: b"", COOKED: bytes(14) + field,
            COOKED_2: field + bytes(18)}[link_type] + packet


def pcap(packets, link_type, order="<", nanoseconds=False, vlan=False, wrap=None):
    """`wrap` makes a frame of a packet, in place of framed()."""
    magic, scale = (0xa1b23c4d, 1000) if nanoseconds else (0xa1b2c3d4, 1)
    parts = [struct.pack(order + "IHHIIII", magic, 2, 4, 0, 0, 262144, link_type)]
    for time, packet in packets:
        frame = wrap(packet) if wrap else framed(packet, link_type, vlan)
        parts.append(struct.pack(order + "IIII", time // 10**6, time % 10**6 * scale, len(frame),
                                 len(frame)) + frame)
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def pcapng(packets, link_type, order="<", offset_s=0, old_blocks=False):
    """Interface 0 has a link type that nobody knows, and the packets are on interface 1."""
    options = struct.pack(order + "HHB3xHHqI", 9, 1, 9, 14, 8, offset_s, 0)
    blocks = [(0x0a0d0d0a, struct.pack(order + "IHHq", 0x1a2b3c4d, 1, 0, -1)),
              (1, struct.pack(order + "HHI", 147, 0, 0)),
              (1, struct.pack(order + "HHI", link_type, 0, 0) + options),
              (4, bytes(4))]
    kind, interface = ((2, struct.pack(order + "HH", 1, 5)) if old_blocks
                       else (6, struct.pack(order + "I", 1)))
    for time, packet in packets:
        frame = framed(packet, link_type)
        ticks = time * 1000 - offset_s * 10**9
        blocks.append((kind, interface + struct.pack(
            order + "IIII", ticks >> 32, ticks & 0xffffffff, len(frame), len(frame)) + frame))
    parts = [block(kind, body, order) for kind, body in blocks]
    return b"".join(parts)
