"""What stands between clients and server. Each function sets one up for so many sessions."""

import re
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path

from .errors import Broken, Unavailable
from .networks import PROXY_PORT
from .rig import Rig
from .system import program

Proxy = Callable[[Rig, int], None]

DEFAULT_MAX_SESSIONS = 4096
SPARE_DESCRIPTORS = 64
OFFLOAD = ("--offload", "on")

NGINX_CONFIG = """\
{load_module}
daemon off;
master_process off;
pid nginx.pid;
error_log stderr warn;
events {{
    worker_connections {connections};
    multi_accept on;
}}
stream {{
    server {{
        {listen}
        proxy_pass {server};
        proxy_buffer_size 2k;
        preread_buffer_size 2k;
        proxy_timeout {timeout_ms}ms;
    }}
}}
"""

NFTABLES_RULES = """\
table ip bench {{
    chain forward_port {{
        type nat hook {hook} priority -100;
        ip daddr {ip} udp dport {port} dnat to {server}
    }}
}}
"""


def require_descriptors(sessions: int) -> None:
    needed = sessions + SPARE_DESCRIPTORS
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < needed:
        raise Unavailable(f"it needs {needed} descriptors, and `ulimit -Hn` is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def no_proxy(rig: Rig, sessions: int) -> None:
    rig.target = rig.network.server_address


def nftables(rig: Rig, sessions: int) -> None:
    network = rig.network
    network.proxy.run("nft", "-f", "-", script=NFTABLES_RULES.format(
        hook="output" if network.is_loopback else "prerouting", ip=network.proxy_ip,
        port=PROXY_PORT, server=network.server_address))


def nginx_stream_module() -> str:
    """The line that loads `stream`, where it is not built in."""
    options = subprocess.run([program("nginx"), "-V"], capture_output=True, text=True).stderr
    if re.search(r"--with-stream(\s|$)", options):
        return ""
    folder = re.search(r"--modules-path=(\S+)", options)
    module = Path(folder[1] if folder else "/usr/lib/nginx/modules", "ngx_stream_module.so")
    if not module.exists():
        raise Unavailable(f"nginx has no stream module ({module})")
    return f"load_module {module};"


def nginx(rig: Rig, sessions: int, timeout_ms: int = 60_000,
          ports: tuple[int, ...] = (PROXY_PORT,)) -> None:
    require_descriptors(sessions)
    # A session takes two connections, and nginx begins to recycle them when 1/16 are left.
    connections = 3 * max(sessions, DEFAULT_MAX_SESSIONS)
    listen = " ".join(f"listen {rig.network.proxy_ip}:{port} udp rcvbuf=4m sndbuf=4m;"
                      for port in ports)
    (rig.folder / "nginx.conf").write_text(NGINX_CONFIG.format(
        load_module=nginx_stream_module(), connections=connections,
        listen=listen, server=rig.network.server_address, timeout_ms=timeout_ms))
    rig.start_proxy([program("nginx"), "-e", "stderr", "-p", rig.folder, "-c", "nginx.conf"])


def start_midlane(rig: Rig, sessions: int, *flags: str, protocol: str = "raw") -> None:
    """It has no capabilities unless it is to offload."""
    require_descriptors(sessions)
    rig.start_proxy([rig.built("midlane"), "--listen", rig.network.proxy_address,
                     "--server", rig.network.server_address, "--protocol", protocol,
                     "--max-sessions", str(max(sessions, DEFAULT_MAX_SESSIONS)),
                     "--log-level", "warn", *flags], privileged="--offload" in flags)


def start_midlane_if_able(rig: Rig, sessions: int, *flags: str, protocol: str = "raw") -> None:
    """For what a build or a kernel may lack: midlane then refuses to start, and says why."""
    try:
        start_midlane(rig, sessions, *flags, protocol=protocol)
    except Broken:
        if rig.proxy and rig.proxy.status in (1, 2):
            raise Unavailable(rig.proxy.last_words()) from None
        raise


def midlane(rig: Rig, sessions: int) -> None:
    start_midlane(rig, sessions)


def offloaded(rig: Rig, sessions: int) -> None:
    start_midlane_if_able(rig, sessions, *OFFLOAD)
