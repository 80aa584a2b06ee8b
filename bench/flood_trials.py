"""The trials with forged DDNet handshakes from ever new addresses."""

import math
from dataclasses import dataclass

from . import proxies
from .errors import Invalid
from .machine import idle_seconds
from .model import Figures
from .networks import CLIENT_PORT, PROXY_PORT, veth
from .play_trials import JOINING_AT_ONCE
from .proxies import DEFAULT_MAX_SESSIONS, Proxy
from .rig import LOSS_MAX, OPEN_PATIENCE_SECONDS, OVERRUN_MAX, Rig, Settings, rig_for
from .system import Process, wait_until
from .trials import IN_FLIGHT, TICK_RATE

FORGED = "10.0.0.0/8"  # As in peers/strangers.c.
OTHER_PORT = PROXY_PORT + 1
# Time for midlane to notice a flood, and for nginx to end sessions as fast as it opens them.
ONSET_SECONDS = 0.3
# With its usual timeout, nginx's table would be full in a moment, and it would serve nobody new.
NGINX_SESSIONS = 16_384
NGINX_CONNECT_TIMEOUT_MS, NGINX_FLOOD_TIMEOUT_MS = 100, 500

PLAYERS_A_ROUTE = 60
NEWCOMERS = 10
RATE_MIN, RATE_MAX = 1000, 3_200_000
REFINEMENTS = 2


def start_strangers(rig: Rig) -> Process:
    """Answers to forged addresses cross the link, and end there."""
    network = rig.network
    network.proxy.ip(f"route add {FORGED} via {network.gateway_ip}")
    network.clients.ip(f"route add blackhole {FORGED}")
    return rig.spawn([rig.built("bench/strangers"), f"{network.gateway_ip}:{CLIENT_PORT - 1}",
                      network.proxy_address, network.peers_device],
                     network.clients, {rig.load_core})


def connect_cost(rig: Rig) -> Figures:
    """The core's busy time, softirq included. With nginx it idles for part of each burst."""
    network, seconds = rig.network, rig.settings.seconds
    strangers = start_strangers(rig)
    command = "bursts" if rig.proxy else "blind"

    def counters() -> tuple[int, int, int, int]:
        return (rig.server.cpu_ns(), strangers.cpu_ns() + (rig.proxy.cpu_ns() if rig.proxy else 0),
                network.server.udp_datagrams_read(),
                network.clients.frames_received(network.peers_device))

    strangers.tell(command, IN_FLIGHT, ONSET_SECONDS)
    strangers.read_counts(ONSET_SECONDS)
    before, idle_before = counters(), idle_seconds(rig.load_core)
    strangers.tell(command, IN_FLIGHT, seconds)
    counts = strangers.read_counts(seconds)
    idle_ns = 1e9 * (idle_seconds(rig.load_core) - idle_before)
    server_ns, others_ns, heard, _ = (new - old for old, new in zip(before, counters()))
    sent, elapsed_ns = counts["handshakes"], counts["elapsed_ns"]
    # A CONNECT that is dropped costs less than one that is answered.
    if rig.proxy and not wait_until(lambda: counters()[3] - before[3] >= sent * (1 - LOSS_MAX), 1):
        raise Invalid(f"{sent} CONNECTs got {counters()[3] - before[3]} answers")
    return {"core_ns": (elapsed_ns - idle_ns - server_ns) / sent,
            "datagrams_per_s": sent * 1e9 / elapsed_ns,
            "own_percent": 100 * (server_ns + others_ns) / max(elapsed_ns - idle_ns, 1),
            "server_percent": 100 * heard / sent}


def connect_to_midlane(flags: tuple[str, ...], settings: Settings) -> Figures:
    with rig_for(settings, veth, "ddnet", one_core=True) as rig:
        proxies.start_midlane_if_able(rig, DEFAULT_MAX_SESSIONS, *flags, protocol="ddnet")
        return connect_cost(rig)


def connect_to_nginx(settings: Settings) -> Figures:
    with rig_for(settings, veth, "ddnet", one_core=True) as rig:
        proxies.nginx(rig, NGINX_SESSIONS, NGINX_CONNECT_TIMEOUT_MS)
        return connect_cost(rig)


def connect_discarded(settings: Settings) -> Figures:
    """What the sender costs: the kernel drops frames for another hardware address at once."""
    with rig_for(settings, veth, "ddnet", one_core=True) as rig:
        rig.network.proxy.ip("link set public address 02:00:00:00:00:02")
        return connect_cost(rig)


def midlane_on_two_routes(flags: tuple[str, ...], rig: Rig, sessions: int) -> None:
    (rig.folder / "routes.toml").write_text(
        f'[[route]]\nname = "other"\nlisten = "{rig.network.proxy_ip}:{OTHER_PORT}"\n'
        f'server = "{rig.network.server_address}"\n')
    proxies.start_midlane_if_able(rig, sessions, "--config", "routes.toml", "--allow-sixup", *flags,
                                  protocol="ddnet")


def nginx_on_two_routes(rig: Rig, sessions: int) -> None:
    proxies.nginx(rig, NGINX_SESSIONS, NGINX_FLOOD_TIMEOUT_MS, (PROXY_PORT, OTHER_PORT))


@dataclass(frozen=True)
class Step:
    """What happened under one rate."""

    rate: int
    was_sent: bool
    players_lost: int
    newcomers_lost: int
    strangers_per_s: float

    @property
    def spares_players(self) -> bool:
        return self.players_lost == self.newcomers_lost == 0

    @property
    def holds(self) -> bool:
        return self.was_sent and self.spares_players


def spawn_group(rig: Rig, number: int, port: int) -> Process:
    """Clients with a block of addresses and a port that no other group has."""
    network = rig.network
    first_ip = ".".join([*network.first_client_ip.split(".")[:2], str(number), "1"])
    return rig.spawn_clients(f"{first_ip}:{CLIENT_PORT + number}", f"{network.proxy_ip}:{port}")


def seat_players(rig: Rig) -> list[Process]:
    wait_until(lambda: rig.network.proxy.has_udp_port(OTHER_PORT))
    groups = [spawn_group(rig, 0, PROXY_PORT), spawn_group(rig, 1, OTHER_PORT)]
    for _ in range(PLAYERS_A_ROUTE // JOINING_AT_ONCE):
        for group in groups:
            group.tell("open", JOINING_AT_ONCE, OPEN_PATIENCE_SECONDS)
            if group.read_counts(OPEN_PATIENCE_SECONDS)["answered"] != JOINING_AT_ONCE:
                raise Invalid("players could not join before the flood")
    return groups


def play(groups: list[Process], seconds: float) -> list[dict[str, int]]:
    for group in groups:
        group.tell("pace", PLAYERS_A_ROUTE * TICK_RATE, seconds)
    return [group.read_counts(seconds) for group in groups]


def unanswered(reports: list[dict[str, int]]) -> int:
    return sum(max(counts["sent"] - counts["answered"], 0) for counts in reports)


def try_rate(proxy: Proxy, settings: Settings, rate: int) -> Step:
    with rig_for(settings, veth, "ddnet") as rig:
        server, seconds = rig.network.server, settings.seconds
        rig.network.proxy.receive_on("public", rig.proxy_core)
        proxy(rig, DEFAULT_MAX_SESSIONS)
        strangers, newcomers = start_strangers(rig), spawn_group(rig, 2, PROXY_PORT)
        groups = seat_players(rig)
        if unanswered(play(groups, ONSET_SECONDS)):
            raise Invalid("players lost datagrams before the flood")

        strangers.tell("pace", rate, ONSET_SECONDS + seconds + OPEN_PATIENCE_SECONDS)
        reports = play(groups, ONSET_SECONDS)
        joins, heard = [], 0
        if not unanswered(reports):
            before = server.udp_datagrams_read()
            newcomers.tell("open", NEWCOMERS, max(seconds, 1))
            reports, joins = play(groups, seconds), [newcomers.read_counts(seconds)]
            heard = (server.udp_datagrams_read() - before
                     - sum(counts["datagrams_sent"] for counts in reports + joins))
        strangers.close_input()
        flood = strangers.read_counts(seconds)
        due = rate * flood["elapsed_ns"] / 1e9
        return Step(rate, flood["handshakes"] >= due * (1 - OVERRUN_MAX), unanswered(reports),
                    unanswered(joins), max(heard, 0) / seconds)


def limit(proxy: Proxy, first_rate: int, settings: Settings) -> Figures:
    """Doubles or halves the rate until the outcome changes, and then narrows the gap."""
    best: Step | None = None
    worst: Step | None = None
    rate, refinements = first_rate, 0
    while RATE_MIN <= rate <= RATE_MAX and refinements <= REFINEMENTS:
        step = try_rate(proxy, settings, rate)
        best, worst = (step, worst) if step.holds else (best, step)
        if best and worst:
            rate = round(math.sqrt(best.rate * worst.rate) / 100) * 100
            refinements += 1
        else:
            rate = rate * 2 if best else rate // 2
    if not best:
        raise Invalid(f"it held at no rate down to {RATE_MIN} handshakes a second")
    figures: Figures = {"holds_per_s": best.rate, "strangers_per_s": best.strangers_per_s}
    if worst and worst.spares_players:
        figures["too_fast_per_s"] = worst.rate
    elif worst:
        figures |= {"fails_per_s": worst.rate, "players_lost": worst.players_lost,
                    "newcomers_lost": worst.newcomers_lost}
    return figures
