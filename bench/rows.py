"""Every row of the benchmark: who contends, and the targets."""

from collections.abc import Callable
from functools import partial

from . import flood_trials, game_trials, play_trials, proxies, trials
from .model import Figures, Row, Target, Trial
from .networks import loopback, veth
from .proxies import OFFLOAD, Proxy
from .rig import Settings
from .trials import Wiring

NONE = "no-proxy"
RELAYS: dict[str, Proxy] = {"midlane": proxies.midlane, "nginx": proxies.nginx}
USER_SPACE: dict[str, Proxy] = {**RELAYS, NONE: proxies.no_proxy}
EVERYONE: dict[str, Proxy] = {**RELAYS, "offloaded": proxies.offloaded,
                              "nftables": proxies.nftables, NONE: proxies.no_proxy}


def placed(name: str, title: str, trial: Callable[[Proxy, Wiring, Settings], Figures],
           wiring: Wiring, field: dict[str, Proxy], targets: list[Target]) -> Row:
    suffix, place = ("", "on loopback") if wiring is loopback else ("-veth", "across veth")
    return Row(name + suffix, f"{title}, {place}",
               {who: partial(trial, proxy, wiring) for who, proxy in field.items()}, targets)


def cpu(wiring: Wiring, field: dict[str, Proxy]) -> Row:
    return placed("cpu", "1000 clients x 50/s", trials.cpu, wiring, field, [
        Target("CPU, midlane / nginx", "cpu_ns", "midlane", "nginx", "at most", limit)
        for limit in ((0.90, 0.85) if wiring is loopback else (0.85,))])


def saturation(wiring: Wiring) -> Row:
    targets = [
        Target("rate, midlane / nginx", "datagrams_per_s", "midlane", "nginx", "at least", limit)
        for limit in ((1.25, 1.35) if wiring is loopback else (1.35,))]
    return placed("saturation", "256 requests always in flight", trials.saturation, wiring,
                  USER_SPACE, targets)


def one_core(wiring: Wiring, offloaded_limit: float) -> Row:
    return placed("one-core", "saturation, all on one core", trials.one_core, wiring, EVERYONE, [
        Target("added CPU, midlane / nginx", "core_ns", "midlane", "nginx", "at most", 0.60, NONE),
        Target("added CPU, offloaded / nginx", "core_ns", "offloaded", "nginx", "at most",
               offloaded_limit, NONE),
        Target("all CPU, offloaded / nftables", "core_ns", "offloaded", "nftables", "below", 1),
        Target("rate, offloaded / nginx", "datagrams_per_s", "offloaded", "nginx", "at least", 2.5),
    ])


def round_trip(wiring: Wiring) -> Row:
    return placed("round-trip", "64 clients x 50/s", trials.round_trip, wiring, EVERYONE, [
        Target(f"added time, {who} / nginx", "round_trip_us", who, "nginx", "at most", limit, NONE)
        for who, limit in (("midlane", 1.0), ("offloaded", 0.15))])


def sessions(name: str, condition: str, proxy: Proxy) -> Row:
    contenders: dict[str, Trial] = {
        str(count): partial(trials.cpu, proxy, loopback, clients=count) for count in (10_000, 1000)}
    return Row(name, f"50,000 requests/s from 10,000 or 1000 clients{condition}", contenders,
               [Target("CPU, 10,000 / 1000", "cpu_ns", "10000", "1000", "at most", 1.3)])


def on_time(rate: int) -> Row:
    late = partial(trials.lateness, proxies.no_proxy, rate)
    return Row(f"on-time-{rate}", f"emulated delay at {rate:,} packets/s, beyond no proxy",
               {"precise": partial(late, ("--netem-precise",)), "midlane": partial(late, ()),
                "timerfd": partial(trials.timer_lateness, rate)},
               [Target("lateness, precise / midlane", "late_us", "precise", "midlane", "at most",
                       0.25)])


def in_play(name: str, title: str, game: play_trials.Game, limit: float) -> Row:
    field = {"offloaded": partial(game.start, OFFLOAD), "midlane": partial(game.start, ()),
             "nginx": proxies.nginx, NONE: proxies.no_proxy}
    return Row(name, f"{title}, all on one core, across veth",
               {who: partial(play_trials.one_core, game, proxy) for who, proxy in field.items()},
               [Target("added CPU, offloaded / nginx", "core_ns", "offloaded", "nginx", "at most",
                       limit, NONE)])


def flood(rate: int) -> Row:
    flags = {"midlane": (), "offloaded": OFFLOAD}
    contenders: dict[str, Trial] = {
        who: partial(flood_trials.limit, partial(flood_trials.midlane_on_two_routes, own), rate)
        for who, own in flags.items()}
    # A step that fails takes seconds, so nginx starts nearer to its limit.
    contenders["nginx"] = partial(flood_trials.limit, flood_trials.nginx_on_two_routes, rate // 4)
    targets = [target for who in flags for target in (
        Target(f"handshakes/s, {who}", "holds_per_s", who, None, "at least", rate),
        Target(f"strangers/s at the server, {who}", "strangers_per_s", who, None, "below", 100),
        Target(f"rate, {who} / nginx", "holds_per_s", who, "nginx", "at least", 1))]
    return Row("flood", "the most handshakes a second that cost players nothing, across veth",
               contenders, targets, rounds_max=3)


ROWS = [
    Row("connect", "forged CONNECTs from ever new addresses, all on one core, across veth",
        {"midlane": partial(flood_trials.connect_to_midlane, ()),
         "offloaded": partial(flood_trials.connect_to_midlane, OFFLOAD),
         "nginx": flood_trials.connect_to_nginx, "discarded": flood_trials.connect_discarded},
        [Target(f"CPU, {who} / nginx", "core_ns", who, "nginx", "at most", limit, "discarded")
         for who, limit in (("midlane", 0.25), ("offloaded", 0.06))]),
    in_play("play-idtech3", "500 id Tech 3 players", play_trials.IDTECH3, 0.15),
    in_play("play-ddnet", "500 DDNet players under rules", play_trials.DDNET, 0.25),
    Row("kernel-share", "500 DDNet players x 25/s under rules, across veth",
        {"offloaded": play_trials.kernel_share},
        [Target("packets kept in the kernel, %", "kernel_percent", "offloaded", None, "at least",
                85)]),
    flood(50_000),
    cpu(loopback, USER_SPACE),
    cpu(veth, RELAYS),
    saturation(loopback),
    saturation(veth),
    placed("saturation-mixed", "256 requests of mixed lengths always in flight",
           partial(trials.saturation, dialect="mixed"), loopback, USER_SPACE,
           [Target("rate, midlane / nginx", "datagrams_per_s", "midlane", "nginx", "at least", 1)]),
    one_core(loopback, 0.10),
    one_core(veth, 0.15),
    round_trip(loopback),
    round_trip(veth),
    placed("open", "4000 new sessions", trials.opening, loopback, USER_SPACE, [
        Target("memory, midlane / nginx", "session_bytes", "midlane", "nginx", "at most", 0.1),
        Target("time, midlane / nginx", "open_ms", "midlane", "nginx", "at most", 0.7)]),
    Row("lateness", "emulated delay at 1000 packets/s",
        {"midlane": partial(trials.lateness, proxies.midlane, 1000, ()),
         "timerfd": partial(trials.timer_lateness, 1000)},
        [Target("lateness, midlane / timerfd", "late_us", "midlane", "timerfd", "at most", 2)]),
    on_time(1000),
    on_time(10_000),
    sessions("sessions", "", proxies.midlane),
    sessions("sessions-delay", ", with 100 ms of delay each way", trials.with_delay),
    sessions("sessions-bans", ", with 100,000 bans", trials.with_bans),
    Row("ddnet", "500 DDNet players x 50/s, with 10,000 words and a million denied ranges",
        {"rules": game_trials.cpu_with_rules, "raw": game_trials.cpu_raw},
        [Target("CPU, rules / raw", "cpu_ns", "rules", "raw", "at most", 1.25)]),
    Row("upgrade", "an upgrade amid 5000 requests/s from 1000 or 10,000 clients",
        {"1000": partial(trials.upgrade_pause, 1000, True),
         "10000": partial(trials.upgrade_pause, 10_000, True),
         "no-upgrade": partial(trials.upgrade_pause, 1000, False)},
        [Target(f"pause with {who} sessions, ms", "pause_ms", who, None, "at most", limit)
         for who, limit in (("1000", 20), ("10000", 100))]),
    Row("resume-dir", "1000 clients x 50/s, with --resume-dir and without",
        {"with": partial(trials.cpu, trials.resumable, loopback),
         "without": partial(trials.cpu, proxies.midlane, loopback)},
        [Target("CPU, with / without", "cpu_ns", "with", "without", "at most", 1.02)]),
    Row("nats-inputs", "500 DDNet players x 50/s, their inputs recorded",
        {"midlane": game_trials.recording},
        [Target("inputs not stored", "inputs_dropped", "midlane", None, "at most", 0)]),
    Row("nats-frozen", "500 DDNet players x 50/s, with NATS frozen or without it",
        {"frozen": game_trials.round_trip_with_nats_frozen,
         "without": game_trials.round_trip_without_nats},
        [Target("round trip, frozen / without", "round_trip_us", "frozen", "without", "at most",
                1.1)]),
]
