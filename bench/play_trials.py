"""The trials of games in play, which the kernel may forward."""

from collections.abc import Callable
from dataclasses import dataclass

from . import proxies
from .errors import Broken, Invalid
from .game_trials import PLAYERS, start_with_rules
from .model import Figures
from .networks import veth
from .proxies import Proxy
from .rig import Rig, Settings, Window, rig_for
from .system import wait_until
from .trials import IN_FLIGHT, OFFLOAD_PATIENCE_SECONDS, core_figures, lost

# A real DDNet player sends and gets about this many packets a second.
PACKET_RATE = 25
# Many more at once would pass for a flood, and their tokens would be translated.
JOINING_AT_ONCE = 10
# The players cause 7 % or so. Far fewer mean that a stream is stuck, which would flatter the proxy.
VITAL_PERCENT_MIN = 5
# Longer than midlane takes to hand a session to the kernel.
HANDOVER_SECONDS = 0.3


@dataclass(frozen=True)
class Game:
    dialect: str
    start: Callable[[tuple[str, ...], Rig, int], None]  # Starts midlane with these flags.
    has_rules: bool


def start_idtech3(flags: tuple[str, ...], rig: Rig, players: int) -> None:
    proxies.start_midlane_if_able(rig, players, "--master", "none", *flags, protocol="idtech3")


def start_ddnet(flags: tuple[str, ...], rig: Rig, players: int) -> None:
    start_with_rules(rig, players, *flags)


IDTECH3 = Game("idtech3", start_idtech3, has_rules=False)
DDNET = Game("ddnet-lively", start_ddnet, has_rules=True)


def kernel_percent(window: Window) -> float:
    return 100 * (1 - window.through_sockets / window.datagrams)


def join(rig: Rig, game: Game) -> None:
    """Returns once the players are in, and as many of them in the kernel as will be."""
    rewritten = sum(rig.open(JOINING_AT_ONCE).counts["rewritten"]
                    for _ in range(PLAYERS // JOINING_AT_ONCE))
    if game.has_rules and rig.proxy and rig.proxy.name == "midlane" and rewritten != PLAYERS:
        raise Broken(f"the rules acted on {rewritten} of {PLAYERS} sessions")
    rig.turns(IN_FLIGHT, HANDOVER_SECONDS)
    if rig.proxy and "--offload" in rig.proxy.argv:
        # If it keeps them in user space, the figures say so.
        wait_until(lambda: kernel_percent(rig.turns(IN_FLIGHT, HANDOVER_SECONDS)) > 50,
                   OFFLOAD_PATIENCE_SECONDS)


def traffic_figures(game: Game, window: Window) -> Figures:
    counts = window.counts
    figures = {"kernel_percent": kernel_percent(window),
               "request_bytes": counts["bytes_sent"] / counts["sent"],
               "reply_bytes": counts["bytes_received"] / counts["answered"]}
    if game.has_rules:
        figures["vital_percent"] = 100 * counts["vital"] / counts["answered"]
        if figures["vital_percent"] < VITAL_PERCENT_MIN:
            raise Invalid(f"only {counts['vital']} of {counts['answered']} replies were vital")
    return figures


def one_core(game: Game, proxy: Proxy, settings: Settings) -> Figures:
    with rig_for(settings, veth, game.dialect, one_core=True) as rig:
        proxy(rig, PLAYERS)
        join(rig, game)
        window = rig.turns(IN_FLIGHT, settings.seconds)
        return core_figures(window) | traffic_figures(game, window)


def kernel_share(settings: Settings) -> Figures:
    with rig_for(settings, veth, DDNET.dialect) as rig:
        DDNET.start(proxies.OFFLOAD, rig, PLAYERS)
        join(rig, DDNET)
        window = rig.pace(PLAYERS * PACKET_RATE, settings.seconds)
        return traffic_figures(DDNET, window) | lost(window)
