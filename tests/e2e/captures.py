"""Reads the captures in tests/data, and writes their packets again in other containers."""

import ipaddress
import struct

ETHERNET, RAW_IP, COOKED, COOKED_2 = 1, 101, 113, 276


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


def framed(packet, link_type, vlan=False):
    ethertype = struct.pack(">H", 0x0800 if packet[0] >> 4 == 4 else 0x86dd)
    if link_type == ETHERNET:
        tag = b"\x81\x00\x00\x07" if vlan else b""
        return (bytes(12) + tag + ethertype + packet).ljust(60, b"\xaa")
    return {RAW_IP: b"", COOKED: bytes(14) + ethertype, COOKED_2: ethertype + bytes(18)}[
        link_type] + packet


def pcap(packets, link_type, order="<", nanoseconds=False, vlan=False):
    magic, scale = (0xa1b23c4d, 1000) if nanoseconds else (0xa1b2c3d4, 1)
    parts = [struct.pack(order + "IHHIIII", magic, 2, 4, 0, 0, 262144, link_type)]
    for time, packet in packets:
        frame = framed(packet, link_type, vlan)
        parts.append(struct.pack(order + "IIII", time // 10**6, time % 10**6 * scale, len(frame),
                                 len(frame)) + frame)
    return b"".join(parts)


def pcapng(packets, link_type, order="<"):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        length = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + length + body + length

    in_nanoseconds = struct.pack(order + "HHB3xI", 9, 1, 9, 0)
    parts = [block(0x0a0d0d0a, struct.pack(order + "IHHq", 0x1a2b3c4d, 1, 0, -1)),
             block(1, struct.pack(order + "HHI", 147, 0, 0)),
             block(1, struct.pack(order + "HHI", link_type, 0, 0) + in_nanoseconds),
             block(4, bytes(4))]
    for time, packet in packets:
        frame = framed(packet, link_type)
        ticks = time * 1000
        parts.append(block(6, struct.pack(order + "IIIII", 1, ticks >> 32, ticks & 0xffffffff,
                                          len(frame), len(frame)) + frame))
    return b"".join(parts)
