"""Network namespaces and the processes in them. Neither outlives the benchmark."""

import contextlib
import ctypes
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .errors import Broken, Unavailable

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
PR_SET_PDEATHSIG = 1
PR_SET_SECUREBITS = 28
SECBIT_NOROOT = 1
PATIENCE_SECONDS = 30

_libc = ctypes.CDLL(None, use_errno=True)
_serials = itertools.count()


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc, name)(*arguments) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")


def isolate() -> None:
    """Leaves the machine's network for good. An ordinary user becomes root of what is left."""
    uid, gid = os.geteuid(), os.getegid()
    if uid != 0:
        _call("unshare", CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
        Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
    _call("unshare", CLONE_NEWNET)


def program(name: str) -> str:
    path = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    if not path:
        raise Unavailable(f"{name} is not installed")
    return path


def wait_until(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


class Host:
    """A new network namespace. It has no name, so it ends with its descriptor and its processes."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        with self._coming_back():
            _call("unshare", CLONE_NEWNET)
            self._descriptor = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        cleanup.callback(os.close, self._descriptor)
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"

    @staticmethod
    @contextlib.contextmanager
    def _coming_back() -> Iterator[None]:
        with open("/proc/thread-self/ns/net", "rb") as outer:
            try:
                yield
            finally:
                _call("setns", outer.fileno(), CLONE_NEWNET)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with self._coming_back():
            _call("setns", self._descriptor, CLONE_NEWNET)
            yield

    def run(self, name: str, *arguments: str, script: str = "") -> str:
        """Runs a tool that sets the network up. If it fails, the kernel lacks something."""
        with self.entered():
            done = subprocess.run([program(name), *arguments], input=script, text=True,
                                  capture_output=True, timeout=PATIENCE_SECONDS)
        if done.returncode != 0:
            raise Unavailable(f"{name}: {' '.join(done.stderr.splitlines()[:1])}")
        return done.stdout

    def ip(self, *commands: str) -> str:
        return self.run("ip", "-batch", "-", script="\n".join(commands) + "\n")

    def enable(self, *ipv4_settings: str) -> None:
        with self.entered():
            for setting in ipv4_settings:
                Path("/proc/sys/net/ipv4", setting).write_text("1")

    def _table(self, name: str) -> list[list[str]]:
        with self.entered():
            text = Path("/proc/thread-self/net", name).read_text()
        return [line.split() for line in text.splitlines()]

    def has_udp_port(self, port: int) -> bool:
        return any(row[1].endswith(f":{port:04X}") for row in self._table("udp"))

    def udp_datagrams_read(self) -> int:
        """How many datagrams programs here have taken from their sockets."""
        names, values = (row for row in self._table("snmp") if row[0] == "Udp:")
        return int(values[names.index("InDatagrams")])

    def frames_received(self, device: str) -> int:
        return next(int(row[2]) for row in self._table("dev") if row[0] == f"{device}:")

    def receive_on(self, device: str, core: int) -> None:
        """Has that core do the kernel's work on what arrives, as if it took a card's interrupts."""
        mask = f"{1 << core % 32:x}" + ",00000000" * (core // 32)
        self.run("unshare", "--mount", "sh", "-c", "mount -t sysfs sysfs /sys && "
                 f"echo {mask} >/sys/class/net/{device}/queues/rx-0/rps_cpus")


class Process:
    """A program with all its threads on the given cores, and its stderr in a file."""

    def __init__(self, argv: Sequence[str | Path], host: Host, cores: set[int], folder: Path,
                 cleanup: contextlib.ExitStack, privileged: bool = True) -> None:
        def prepare() -> None:
            _call("prctl", PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            os.sched_setaffinity(0, cores)
            if not privileged:
                _call("prctl", PR_SET_SECUREBITS, ctypes.c_ulong(SECBIT_NOROOT))

        self.argv = argv
        self.name = Path(argv[0]).name
        self._log = folder / f"{self.name}-{next(_serials)}.log"
        # The user's MIDLANE_LOG and the like must not change what is measured.
        environment = {"PATH": os.defpath, "HOME": str(folder)}
        with host.entered(), self._log.open("w") as log:
            self._child = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0,
                cwd=folder, env=environment, preexec_fn=prepare, start_new_session=True)
        cleanup.enter_context(self._child)
        cleanup.callback(self._child.kill)

    @property
    def status(self) -> int | None:
        return self._child.poll()

    def log(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines()

    def last_words(self) -> str:
        return "".join(self.log()[-1:]) or "it said nothing"

    def failure(self, what: str) -> Broken:
        return Broken(f"{self.name} {what}: {self.last_words()}")

    def tell(self, name: str, amount: int, seconds: float) -> None:
        """Gives one of the peers a command, whose answer is for read_counts()."""
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(f"{name} {amount} {max(round(seconds * 1000), 1)}\n".encode())

    def close_input(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()

    def read_counts(self, seconds: float) -> dict[str, int]:
        assert self._child.stdout
        ready, _, _ = select.select([self._child.stdout], [], [], seconds + PATIENCE_SECONDS)
        line = os.read(self._child.stdout.fileno(), select.PIPE_BUF) if ready else b""
        if not line:
            raise self.failure("gave no answer")
        counts: dict[str, int] = json.loads(line)
        return counts

    def freeze(self) -> None:
        self._child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def upgrade(self) -> None:
        self._child.send_signal(signal.SIGUSR2)

    def image(self) -> bytes:
        """Differs after each exec, since it holds addresses that are drawn afresh."""
        return Path(f"/proc/{self._child.pid}/auxv").read_bytes()

    def stop(self) -> None:
        """Asks it to end, and expects a clean exit."""
        self._child.terminate()
        if not wait_until(lambda: self.status is not None):
            raise self.failure("did not stop")
        if self.status != 0:
            raise self.failure(f"ended with status {self.status}")

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def _require_running(self) -> None:
        if self.status is not None:
            raise self.failure(f"ended with status {self.status}")

    def cpu_ns(self) -> int:
        """User and system time of all its threads, from the scheduler rather than from ticks."""
        self._require_running()
        clock = ctypes.c_int()
        _call("clock_getcpuclockid", self._child.pid, ctypes.byref(clock))
        return time.clock_gettime_ns(clock.value)

    def resident_bytes(self) -> int:
        self._require_running()
        words = Path(f"/proc/{self._child.pid}/smaps_rollup").read_text().split()
        return int(words[words.index("Rss:") + 1]) * 1024
