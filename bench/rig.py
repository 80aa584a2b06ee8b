"""One trial's set-up: a network, a server, something in the middle, and the clients."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .errors import Broken, Invalid, Unavailable
from .networks import CLIENT_PORT, PROXY_PORT, SERVER_PORT, Network, loopback
from .system import Host, Process, wait_until

LOSS_MAX = 0.001
OVERRUN_MAX = 0.05
WARM_UP_SECONDS = 0.15
OPEN_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Settings:
    build: Path
    seconds: float
    cores: list[int]  # The load's, then the proxy's if there is a second.


@dataclass(frozen=True)
class Window:
    """What happened during one command to the clients."""

    counts: dict[str, int]  # As the load program reports them.
    proxy_cpu_ns: int
    all_cpu_ns: int
    through_sockets: int  # Datagrams that a program in the middle read.

    @property
    def datagrams(self) -> int:
        """A request and its reply are two."""
        return 2 * self.counts["answered"]

    @property
    def elapsed_ns(self) -> int:
        return self.counts["elapsed_ns"]


class Rig:
    def __init__(self, settings: Settings, network: Network, dialect: str, one_core: bool,
                 frames: bool, cleanup: contextlib.ExitStack) -> None:
        self.settings = settings
        self.network = network
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="midlane-")))
        self.load_core = settings.cores[0]
        self.proxy_core = self.load_core if one_core else settings.cores[-1]
        self.target = network.proxy_address
        self.proxy: Process | None = None
        self._dialect = dialect
        self._device = [network.peers_device] if frames else []
        self._cleanup = cleanup
        self._load: Process | None = None
        self.server = self.spawn(
            [self.built("bench/echo"), dialect, network.server_address, *self._device],
            network.server, {self.load_core})
        self._await_port(self.server, network.server, SERVER_PORT)

    def built(self, name: str) -> Path:
        path = self.settings.build / name
        if not path.exists():
            raise Unavailable(f"{path} is not built")
        return path

    def spawn(self, argv: list[str | Path], host: Host, cores: set[int],
              privileged: bool = True) -> Process:
        return Process(argv, host, cores, self.folder, self._cleanup, privileged)

    def spawn_clients(self, first: str, target: str) -> Process:
        return self.spawn([self.built("bench/load"), self._dialect, first, target, *self._device],
                          self.network.clients, {self.load_core})

    @staticmethod
    def _await_port(process: Process, host: Host, port: int) -> None:
        wait_until(lambda: process.status is not None or host.has_udp_port(port))
        if not host.has_udp_port(port):
            raise process.failure("did not start")

    def start_proxy(self, argv: list[str | Path], privileged: bool = True) -> None:
        self.proxy = self.spawn(argv, self.network.proxy, {self.proxy_core}, privileged)
        self._await_port(self.proxy, self.network.proxy, PROXY_PORT)

    def _counters(self, load: Process) -> tuple[int, int, int]:
        proxy_ns = self.proxy.cpu_ns() if self.proxy else 0
        all_ns = proxy_ns + load.cpu_ns() + self.server.cpu_ns()
        return proxy_ns, all_ns, self.network.proxy.udp_datagrams_read()

    def command(self, name: str, amount: int, seconds: float) -> Window:
        """Has the clients do something, and judges nothing."""
        if not self._load:
            self._load = self.spawn_clients(f"{self.network.first_client_ip}:{CLIENT_PORT}",
                                            self.target)
        before = self._counters(self._load)
        self._load.tell(name, amount, seconds)
        counts = self._load.read_counts(seconds)
        proxy_ns, all_ns, read = (new - old for old, new in zip(before, self._counters(self._load)))
        read_by_peers = 2 * counts["answered"] if self.network.is_loopback else 0
        return Window(counts, proxy_ns, all_ns, read - read_by_peers)

    def open(self, clients: int) -> Window:
        window = self.command("open", clients, OPEN_PATIENCE_SECONDS)
        if window.counts["answered"] == 0:
            raise Broken("no client got through")
        if window.counts["answered"] != clients:
            raise Invalid(f"{window.counts['answered']} of {clients} clients got through")
        return window

    def _checked(self, name: str, amount: int, seconds: float) -> Window:
        window = self.command(name, amount, seconds)
        sent, answered = window.counts["sent"], window.counts["answered"]
        if answered > sent or sent - answered > sent * LOSS_MAX:
            raise Invalid(f"{sent} requests got {answered} replies")
        return window

    def pace(self, rate: int, seconds: float) -> Window:
        window = self._checked("pace", rate, seconds)
        took = window.counts["sending_ns"] / 1e9
        if took > seconds * (1 + OVERRUN_MAX):
            raise Invalid(f"the clients took {took:.2f} s to send the load of {seconds:g} s")
        return window

    def flood(self, in_flight: int, seconds: float) -> Window:
        return self._checked("flood", in_flight, seconds)

    def turns(self, clients: int, seconds: float) -> Window:
        window = self._checked("turns", clients, seconds)
        if window.counts["answered"] < window.counts["sent"]:
            raise Invalid("a request got no reply, so the core stood idle")
        return window

    def warm_up(self, rate: int) -> Window:
        return self.command("pace", rate, min(WARM_UP_SECONDS, self.settings.seconds))


@contextlib.contextmanager
def rig_for(settings: Settings, wiring: Callable[[contextlib.ExitStack], Network] = loopback,
            dialect: str = "plain", one_core: bool = False, frames: bool = False) -> Iterator[Rig]:
    """Figures count only if the proxy then stops cleanly."""
    with contextlib.ExitStack() as cleanup:
        rig = Rig(settings, wiring(cleanup), dialect, one_core, frames, cleanup)
        yield rig
        if rig.proxy:
            rig.proxy.stop()
