"""A description of the machine, and what about it would distort the figures."""

import os
import platform
import re
import subprocess
import time
from pathlib import Path

from .errors import Unavailable
from .rig import Settings
from .system import program

SOCKET_BUFFER_BYTES = 4 << 20
DISTURBANCE_MAX = 0.1


def find(path: str, pattern: str) -> str | None:
    try:
        match = re.search(pattern, Path(path).read_text(), re.MULTILINE)
    except OSError:
        return None
    return match[1] if match else None


def version(name: str, flag: str) -> str:
    try:
        done = subprocess.run([program(name), flag], capture_output=True, text=True)
    except Unavailable:
        return "not installed"
    match = re.search(r"\d+(\.\d+)+", done.stdout + done.stderr)
    return match[0] if match else "unknown"


def describe(settings: Settings) -> dict[str, str]:
    virtual = ", virtual" if find("/proc/cpuinfo", r"^flags.*\b(hypervisor)\b") else ""
    memory_kb = int(find("/proc/meminfo", r"^MemTotal:\s*(\d+)") or 0)
    governor = f"/sys/devices/system/cpu/cpu{settings.cores[-1]}/cpufreq/scaling_governor"
    return {
        "processor": find("/proc/cpuinfo", r"^model name\s*: (.*)") or platform.machine(),
        "cores": f"{os.cpu_count()}{virtual}; load on {settings.cores[0]}, "
                 f"proxy on {settings.cores[-1]}",
        "governor": find(governor, r"(\S+)") or "none",
        "memory": f"{memory_kb / 2**20:.0f} GiB",
        "system": find("/etc/os-release", r'^PRETTY_NAME="?([^"\n]*)') or "unknown",
        "kernel": platform.release(),
        "midlane": version(str(settings.build / "midlane"), "--version"),
        "nginx": version("nginx", "-v"),
        "nftables": version("nft", "--version"),
        "nats-server": version("nats-server", "--version"),
    }


def idle_seconds(core: int) -> float:
    row = (find("/proc/stat", rf"^cpu{core} (.*)") or "").split()
    return sum(map(int, row[3:5])) / os.sysconf("SC_CLK_TCK")


class Disturbance:
    """Watches how much of the cores goes to other programs, or to other virtual machines."""

    def __init__(self, cores: list[int]) -> None:
        self._cores = cores
        self._began = time.monotonic()
        self._before = self._idle_or_ours()

    def _idle_or_ours(self) -> float:
        return sum(map(idle_seconds, self._cores)) + sum(os.times()[:4])

    def warnings(self, when: str) -> list[str]:
        available = (time.monotonic() - self._began) * len(self._cores)
        share = 1 - (self._idle_or_ours() - self._before) / available
        if share <= DISTURBANCE_MAX:
            return []
        return [f"other work took {share:.0%} of the cores {when}, which distorts every figure"]


def warnings(settings: Settings) -> list[str]:
    """Call it before leaving the machine's network, where older kernels hide these settings."""
    disturbance = Disturbance(settings.cores)
    time.sleep(0.5)
    found = disturbance.warnings("before the run")
    if len(settings.cores) < 2:
        found.append("there is only one core, so the proxy shares it with the load in every row")
    if find(str(settings.build / "CMakeCache.txt"), r"^MIDLANE_SANITIZE:STRING=(.+)"):
        found.append("this build has sanitizers, which make it several times slower")
    for name in "rmem_max", "wmem_max":
        limit = int(find(f"/proc/sys/net/core/{name}", r"(\d+)") or SOCKET_BUFFER_BYTES)
        if limit < SOCKET_BUFFER_BYTES:
            found.append(f"net.core.{name} is {limit}, so a proxy may lose datagrams for want of "
                         f"buffer; `sysctl net.core.{name}={SOCKET_BUFFER_BYTES}` raises it")
    return found
