"""Addresses, as the socket module and as midlane write them."""

import socket

Address = tuple[str, int]


def parse_address(address) -> Address:
    """Takes a port on 127.0.0.1, "host:port", "[host]:port" or a tuple."""
    if isinstance(address, int):
        return "127.0.0.1", address
    if isinstance(address, str):
        host, _, port = address.rpartition(":")
        return host.strip("[]"), int(port)
    return address[0], address[1]


def format_address(address) -> str:
    host, port = parse_address(address)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET
