"""The two networks that trials run on. Each trial gets a new one, with no way out."""

import contextlib
from dataclasses import dataclass

from .errors import Broken
from .system import Host, wait_until

PROXY_PORT = 8303
SERVER_PORT = 8310
CLIENT_PORT = 20000
# Both ends of a veth have this, so that a peer's ready-made frames need no look-up.
HARDWARE = "address 02:00:00:00:00:01"


@dataclass(frozen=True)
class Network:
    clients: Host
    proxy: Host
    server: Host
    first_client_ip: str
    proxy_ip: str
    server_ip: str
    peers_device: str
    gateway_ip: str  # Of the clients' host.

    @property
    def is_loopback(self) -> bool:
        return self.proxy is self.server

    @property
    def proxy_address(self) -> str:
        return f"{self.proxy_ip}:{PROXY_PORT}"

    @property
    def server_address(self) -> str:
        return f"{self.server_ip}:{SERVER_PORT}"


def loopback(cleanup: contextlib.ExitStack) -> Network:
    host = Host(cleanup)
    host.ip("link set lo up")
    # A ready-made frame is routed as if from outside, where these addresses would be refused.
    host.enable("conf/lo/route_localnet", "conf/lo/accept_local")
    return Network(host, host, host, "127.1.0.1", "127.0.0.1", "127.0.0.1", "lo", "127.0.0.1")


def veth(cleanup: contextlib.ExitStack) -> Network:
    """Clients, proxy and server in a row. The middle one routes, for the trials with no relay."""
    clients, proxy, server = Host(cleanup), Host(cleanup), Host(cleanup)
    proxy.ip("link set lo up",
             f"link add public {HARDWARE} type veth peer wire {HARDWARE} netns {clients.path}",
             f"link add private {HARDWARE} type veth peer wire {HARDWARE} netns {server.path}",
             "address add 198.18.1.1/24 dev public",
             "address add 198.18.2.1/24 dev private",
             "link set public up",
             "link set private up",
             "route add 198.19.0.0/16 via 198.18.1.2")
    proxy.enable("ip_forward")
    for host, subnet in (clients, "198.18.1"), (server, "198.18.2"):
        host.ip("link set lo up",
                f"address add {subnet}.2/24 dev wire",
                "link set wire up",
                f"route add default via {subnet}.1")
    clients.ip("route add local 198.19.0.0/16 dev lo")
    # The kernel starts a device's queue a moment later, and drops what is sent before.
    ends = (clients, "wire"), (proxy, "public"), (proxy, "private"), (server, "wire")
    if not wait_until(lambda: all("state UP" in host.ip(f"link show dev {device}")
                                  for host, device in ends)):
        raise Broken("the veth links did not come up")
    return Network(clients, proxy, server, "198.19.0.1", "198.18.1.1", "198.18.2.2", "wire",
                   "198.18.1.2")
