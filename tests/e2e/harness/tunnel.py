"""Three hosts: a player, a front machine, and a home machine behind a real WireGuard tunnel.

    player 198.51.100.2 -- 198.51.100.1 front 192.0.2.1 -- 192.0.2.2 home
                                        10.66.0.1 ==== tunnel ==== 10.66.0.2
"""

import os
import secrets

from .paths import program, unavailable
from .wait import wait_until


class Tunnel:
    """Takes three fixtures; `with tunnel.front:` then runs things on that host.

    POOL is routed as the guide describes: local on the front, and through the tunnel from home.
    """

    PLAYER, PUBLIC = "198.51.100.2", "198.51.100.1"
    FRONT, HOME = "10.66.0.1", "10.66.0.2"
    POOL = "100.64.0.0/16"
    PORT = 51820

    def __init__(self, network, spawn, cleanup):
        if not os.access("/dev/net/tun", os.R_OK | os.W_OK) or not os.access("/var/run", os.W_OK):
            unavailable("wireguard-go needs /dev/net/tun and a writable /var/run")
        self._spawn, self._cleanup = spawn, cleanup
        self.player, self.front, self.home = map(network.host, ("player", "front", "home"))
        network.link(self.player, f"{self.PLAYER}/24", self.front, f"{self.PUBLIC}/24")
        network.link(self.front, "192.0.2.1/24", self.home, "192.0.2.2/24")
        # Control sockets share one folder across namespaces, so each device needs its own name.
        self.front_device, self.home_device = (f"wg{secrets.token_hex(5)}" for _ in range(2))
        front_key = self._start(self.front, self.front_device, self.FRONT)
        home_key = self._start(self.home, self.home_device, self.HOME)

        self.front.run("wg", "set", self.front_device, "listen-port", self.PORT,
                       "peer", home_key, "allowed-ips", f"{self.HOME}/32")
        self.front.ip(f"route add local {self.POOL} dev lo")
        self.home.run("wg", "set", self.home_device, "peer", front_key,
                      "endpoint", f"192.0.2.1:{self.PORT}", "persistent-keepalive", 25,
                      "allowed-ips", f"{self.FRONT}/32,{self.POOL}")
        self.home.ip(f"route add {self.POOL} dev {self.home_device}")
        wait_until(self._has_shaken_hands, "the WireGuard handshake")

    def _start(self, host, device, address):
        with host:
            daemon = self._spawn([program("wireguard-go"), "--foreground", device],
                                 name=f"wireguard-go on {host.name}", env={"LOG_LEVEL": "verbose"})
        # Killed, it would leave its control socket behind.
        self._cleanup.callback(daemon.stop)
        daemon.stdout.wait_for("UAPI listener started")
        key = host.run("wg", "genkey")
        host.run("wg", "set", device, "private-key", "/dev/stdin", input=key)
        host.add_address(f"{address}/24", device)
        host.ip(f"link set {device} up")
        return host.run("wg", "pubkey", input=key).strip()

    def _has_shaken_hands(self):
        _, latest = self.front.run("wg", "show", self.front_device, "latest-handshakes").split()
        return latest != "0"
