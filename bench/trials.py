"""The trials with opaque datagrams. Each sets up its own rig and returns its figures."""

import contextlib
import functools
import json
import random
import threading
from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Network

from . import proxies
from .errors import Broken, Invalid, Unavailable
from .model import Figures
from .networks import Network
from .proxies import Proxy
from .rig import Rig, Settings, Window, rig_for
from .system import wait_until

Wiring = Callable[[contextlib.ExitStack], Network]

TICK_RATE = 50
FULL_SERVER = 64
CROWD = 1000
IN_FLIGHT = 256
SESSIONS_BEFORE, SESSIONS_OPENED = 96, 4000
LATENESS_DELAY_US = 20_000
BANS = 100_000
UPGRADE_RATE, UPGRADE_SECONDS = 5000, 2
OFFLOAD_PATIENCE_SECONDS = 5
OFFLOAD_SHARE_MIN = 0.99


def lost(window: Window) -> Figures:
    return {"lost": window.counts["sent"] - window.counts["answered"]}


def cpu_figures(rig: Rig, window: Window) -> Figures:
    cost = {"cpu_ns": window.proxy_cpu_ns / window.datagrams,
            "busy_percent": 100 * window.proxy_cpu_ns / window.elapsed_ns}
    return (cost if rig.proxy else {}) | lost(window)


def round_trip_figures(window: Window) -> Figures:
    return {"round_trip_us": window.counts["round_trip_median_ns"] / 1000,
            "round_trip_p99_us": window.counts["round_trip_p99_ns"] / 1000} | lost(window)


def is_in_kernel(window: Window) -> bool:
    return window.through_sockets < window.datagrams * (1 - OFFLOAD_SHARE_MIN)


def steady(rig: Rig, proxy: Proxy, clients: int, measure: Callable[[], Window]) -> Window:
    """Measures a proxy once its sessions are open and warm."""
    proxy(rig, clients)
    rig.open(clients)
    rate = min(clients, CROWD) * TICK_RATE
    if proxy is not proxies.offloaded:
        rig.warm_up(rate)
        return measure()
    if not wait_until(lambda: is_in_kernel(rig.warm_up(rate)), OFFLOAD_PATIENCE_SECONDS):
        raise Unavailable("midlane started, but kept the sessions in user space")
    window = measure()
    if not is_in_kernel(window):
        raise Invalid(f"{window.through_sockets} datagrams went through user space")
    return window


def cpu(proxy: Proxy, wiring: Wiring, settings: Settings, clients: int = CROWD) -> Figures:
    with rig_for(settings, wiring) as rig:
        window = steady(rig, proxy, clients, lambda: rig.pace(CROWD * TICK_RATE, settings.seconds))
        if proxy is with_bans and rig.command("open", 1, 0.05).counts["answered"]:
            raise Broken("a banned client got through, so the bans were not loaded")
        return cpu_figures(rig, window)


def saturation(proxy: Proxy, wiring: Wiring, settings: Settings, dialect: str = "plain") -> Figures:
    with rig_for(settings, wiring, dialect, frames=True) as rig:
        window = steady(rig, proxy, FULL_SERVER, lambda: rig.flood(IN_FLIGHT, settings.seconds))
        return {"datagrams_per_s": window.datagrams * 1e9 / window.elapsed_ns,
                **cpu_figures(rig, window)}


def core_figures(window: Window) -> Figures:
    """The core never idles, so the time that passes is all the CPU spent, softirq included."""
    return {"core_ns": window.elapsed_ns / window.datagrams,
            "datagrams_per_s": window.datagrams * 1e9 / window.elapsed_ns,
            "own_percent": 100 * window.all_cpu_ns / window.elapsed_ns, **lost(window)}


def one_core(proxy: Proxy, wiring: Wiring, settings: Settings) -> Figures:
    with rig_for(settings, wiring, one_core=True) as rig:
        return core_figures(
            steady(rig, proxy, FULL_SERVER, lambda: rig.flood(IN_FLIGHT, settings.seconds)))


def round_trip(proxy: Proxy, wiring: Wiring, settings: Settings) -> Figures:
    with rig_for(settings, wiring) as rig:
        return round_trip_figures(steady(
            rig, proxy, FULL_SERVER, lambda: rig.pace(FULL_SERVER * TICK_RATE, settings.seconds)))


def opening(proxy: Proxy, wiring: Wiring, settings: Settings) -> Figures:
    """The first few sessions touch the code and the buffers that any number of them share."""
    with rig_for(settings, wiring) as rig:
        proxy(rig, SESSIONS_BEFORE + SESSIONS_OPENED)
        rig.open(SESSIONS_BEFORE)
        before = rig.proxy.resident_bytes() if rig.proxy else 0
        figures = {"open_ms": rig.open(SESSIONS_OPENED).elapsed_ns / 1e6}
        if rig.proxy:
            figures["session_bytes"] = (rig.proxy.resident_bytes() - before) / SESSIONS_OPENED
        return figures


def upgrade_pause(clients: int, upgrades: bool, settings: Settings) -> Figures:
    with rig_for(settings) as rig:
        proxies.midlane(rig, clients)
        rig.open(clients)
        rig.warm_up(UPGRADE_RATE)
        assert rig.proxy
        before = rig.proxy.image()
        if upgrades:
            threading.Timer(0.2, rig.proxy.upgrade).start()
        window = rig.pace(UPGRADE_RATE, UPGRADE_SECONDS)
        if upgrades and rig.proxy.image() == before:
            raise rig.proxy.failure("did not upgrade")
        return {"pause_ms": window.counts["round_trip_max_ns"] / 1e6} | lost(window)


def resumable(rig: Rig, sessions: int) -> None:
    (rig.folder / "resume").mkdir(mode=0o700)
    proxies.start_midlane(rig, sessions, "--resume-dir", str(rig.folder / "resume"))


def one_way(settings: Settings, rate: int, proxy: Proxy) -> Window:
    with rig_for(settings, dialect="stamped") as rig:
        proxy(rig, 1)
        rig.open(1)
        rig.warm_up(rate)
        return rig.pace(rate, settings.seconds)


def late_figures(counts: dict[str, int], name: str, less_us: float = 0) -> Figures:
    return {figure: counts[f"{name}_{part}_ns"] / 1000 - less_us for figure, part in
            (("late_us", "median"), ("late_p90_us", "p90"), ("late_p99_us", "p99"))}


def lateness(baseline: Proxy, rate: int, flags: tuple[str, ...], settings: Settings) -> Figures:
    """How much longer the passage takes than the baseline's, beyond the delay."""
    # Each deadline falls midway between two arrivals, so only the timer can wake midlane for it.
    delay_us = LATENESS_DELAY_US + 500_000 // rate
    passage_us = one_way(settings, rate, baseline).counts["one_way_median_ns"] / 1000
    delayed = one_way(settings, rate, lambda rig, sessions: proxies.start_midlane(
        rig, sessions, "--netem-up", f"delay={delay_us}us", *flags))
    if delayed.counts["one_way_min_ns"] < delay_us * 1000:
        raise Broken(f"a datagram arrived early, after {delayed.counts['one_way_min_ns']} ns")
    return {**late_figures(delayed.counts, "one_way", delay_us + passage_us),
            "passage_us": passage_us,
            "busy_percent": 100 * delayed.proxy_cpu_ns / delayed.elapsed_ns}


def timer_lateness(rate: int, settings: Settings) -> Figures:
    with rig_for(settings) as rig:
        count = round(rate * settings.seconds)
        timer = rig.spawn([rig.built("bench/timer"), str(count), str(rate)], rig.network.proxy,
                          {rig.proxy_core})
        return late_figures(timer.read_counts(settings.seconds), "late")


def with_delay(rig: Rig, sessions: int) -> None:
    proxies.start_midlane(rig, sessions, "--netem", "delay=100ms")


@functools.cache
def strangers_banned() -> str:
    """Lines of a state file: scattered addresses, and one /24 in a hundred."""
    dice = random.Random(1)
    singles, blocks = IPv4Network("100.64.0.0/10"), IPv4Network("10.0.0.0/8")
    ranges = [f"{blocks[n << 8]}/24" for n in dice.sample(range(1 << 16), BANS // 100)]
    ranges += [str(singles[n])
               for n in dice.sample(range(singles.num_addresses), BANS - len(ranges) - 1)]
    return "".join(map(ban_line, ranges))


def ban_line(ip: str) -> str:
    return json.dumps({"kind": "ban", "ip": ip, "reason": "cheating", "by": "bench"}) + "\n"


def with_bans(rig: Rig, sessions: int) -> None:
    """The last ban is of the client after those that play, for cpu() to try."""
    header = json.dumps({"format": "midlane sanctions", "version": 1}) + "\n"
    outsider = IPv4Address(rig.network.first_client_ip) + sessions
    state = rig.folder / "state"
    state.mkdir(mode=0o700)
    (state / "sanctions.jsonl").write_text(header + strangers_banned() + ban_line(str(outsider)))
    proxies.start_midlane(rig, sessions + 1, "--state-dir", str(state))
