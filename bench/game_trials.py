"""The trials with DDNet players."""

import random
import socket
import string

from . import nats, proxies
from .errors import Broken
from .model import Figures
from .rig import Rig, Settings, rig_for
from .system import wait_until
from .trials import TICK_RATE, cpu_figures, round_trip_figures

# Compressing for many more would overload a slow core, and the server would drop requests.
PLAYERS = 500
# Longer than other trials, so that no queue can hide a recorder that is too slow.
RECORDING_FACTOR = 3
STORING_PATIENCE_SECONDS = 2
WORDS = 10_000
DENIED_RANGES = 1_000_000

# peers/ddnet*.[ch] say the lines that these match. The first two act on every connection as it
# joins, so each is renumbered in both directions, which is the costlier path.
RULES = r"""
[[rule]]
name = "no advertising"
direction = "server->client"
message = "sv_chat"
contains = "visit our shop"
action = "drop"

[[rule]]
name = "no begging"
direction = "client->server"
message = "cl_say"
matches = "(?i)free\\s+(skins|ranks)"
action = "drop"

[[rule]]
name = "our own welcome"
direction = "server->client"
message = "sv_motd"
action = { replace = { text = "Rewritten by the proxy" } }

[[rule]]
name = "no shouting for help"
direction = "server->client"
message = "sv_chat"
contains = "HELP ME"
action = { replace = { text = "could someone help?" } }

[[rule]]
name = "point to the rules"
direction = "client->server"
message = "cl_say"
contains = "rules?"
action = { notice = { text = "The rules are on our web site." } }
"""

WORDS_RULE = """
[[rule]]
name = "no swearing"
message = "cl_say"
words = "words.txt"
action = "mask"
"""


def write_lists(rig: Rig) -> None:
    """The ranges do not touch, so that none are joined, and lie on both sides of the players."""
    chance = random.Random(1)
    words = ("".join(chance.choices(string.ascii_lowercase, k=8)) for _ in range(WORDS))
    (rig.folder / "words.txt").write_text("\n".join(words))
    slots = chance.sample(range(1 << 23), DENIED_RANGES + (1 << 15))
    starts = [slot << 9 for slot in slots if slot >> 15 != 127][:DENIED_RANGES]
    (rig.folder / "denied.txt").write_text(
        "".join(f"{socket.inet_ntoa(start.to_bytes(4, 'big'))}/24\n" for start in starts))


def start_with_rules(rig: Rig, players: int, *flags: str, rules: str = RULES) -> None:
    (rig.folder / "rules.toml").write_text(rules)
    proxies.start_midlane_if_able(rig, players, "--config", "rules.toml", *flags, protocol="auto")


def join_under_rules(rig: Rig, players: int) -> None:
    """Only a session that midlane took for DDNet can have had its join rewritten."""
    rewritten = rig.open(players).counts["rewritten"]
    if rewritten != players:
        raise Broken(f"the rules acted on {rewritten} of {players} sessions")


def play(rig: Rig) -> Figures:
    rig.warm_up(PLAYERS * TICK_RATE)
    window = rig.pace(PLAYERS * TICK_RATE, rig.settings.seconds)
    return {"request_bytes": window.counts["bytes_sent"] / window.counts["sent"],
            "reply_bytes": window.counts["bytes_received"] / window.counts["answered"],
            **cpu_figures(rig, window)}


def cpu_raw(settings: Settings) -> Figures:
    with rig_for(settings, dialect="ddnet") as rig:
        proxies.midlane(rig, PLAYERS)
        rig.open(PLAYERS)
        return play(rig)


def cpu_with_rules(settings: Settings) -> Figures:
    with rig_for(settings, dialect="ddnet") as rig:
        write_lists(rig)
        start_with_rules(rig, PLAYERS, "--deny-file", "denied.txt", rules=WORDS_RULE + RULES)
        join_under_rules(rig, PLAYERS)
        return play(rig)


def start_recording(rig: Rig) -> nats.Nats:
    bus = nats.Nats(rig)
    start_with_rules(rig, PLAYERS, "--nats", nats.URL)
    if not wait_until(lambda: bus.inputs_stored() is not None):
        raise Broken(f"midlane did not make the stream {nats.INPUT_STREAM}")
    join_under_rules(rig, PLAYERS)
    return bus


def recording(settings: Settings) -> Figures:
    with rig_for(settings, dialect="ddnet") as rig:
        bus = start_recording(rig)
        window = rig.pace(PLAYERS * TICK_RATE, RECORDING_FACTOR * settings.seconds)
        sent = window.counts["sent"]
        wait_until(lambda: (bus.inputs_stored() or 0) >= sent, STORING_PATIENCE_SECONDS)
        stored = bus.inputs_stored() or 0
        if stored > sent:
            raise Broken(f"{sent} inputs were stored as {stored} messages")
        return {"inputs": sent, "inputs_dropped": sent - stored, **cpu_figures(rig, window)}


def players_round_trip(rig: Rig) -> Figures:
    rig.warm_up(PLAYERS * TICK_RATE)
    return round_trip_figures(rig.pace(PLAYERS * TICK_RATE, rig.settings.seconds))


def round_trip_without_nats(settings: Settings) -> Figures:
    with rig_for(settings, dialect="ddnet") as rig:
        start_with_rules(rig, PLAYERS)
        join_under_rules(rig, PLAYERS)
        return players_round_trip(rig)


def round_trip_with_nats_frozen(settings: Settings) -> Figures:
    with rig_for(settings, dialect="ddnet") as rig:
        bus = start_recording(rig)
        bus.process.freeze()
        figures = players_round_trip(rig)
        # midlane would wait for a frozen server as it stops.
        bus.process.kill()
        return figures
