"""A light DDNet player with no display: npm's `teeworlds`, an independent implementation."""

import json
import re

from .downloads import NPM_PROJECT, TEEWORLDS
from .net import parse_address
from .paths import program
from .process import Process
from .wait import TIMEOUT, wait_until


class Player(Process):
    """Events are dicts; npm/player.js lists them. `after` is a position from mark()."""

    def call(self, method, *arguments):
        """Calls a method of the package's client, such as "game.SetTeam"."""
        self.send(json.dumps([method, *arguments]))

    def mark(self):
        return self.stdout.mark()

    def events(self, kind, after=0):
        return [event for line in self.stdout.lines[after:] if (event := _event(line, kind))]

    def wait_event(self, kind, pattern="", **options):
        """Waits for an event whose text matches. Options: after, count, timeout."""
        __tracebackhide__ = True

        def judge(line):
            event = _event(line, kind)
            return event if event and re.search(pattern, event.get("text", "")) else None

        return self.stdout.wait_line(judge, f"{kind} {pattern!r}", **options)

    @property
    def address(self):
        bound = self.wait_event("bound")
        return bound["address"], bound["port"]

    def wait_joined(self):
        """Returns once the player is in a snapshot, and fails at once if turned away."""
        __tracebackhide__ = True

        def joined():
            assert not (refusals := self.events("disconnect")), f"{self.name}: {refusals[0]}"
            return self.id is not None

        wait_until(joined, f"{self.name} to join")

    def _snapshot(self):
        mark = self.mark()
        self.call("players")
        return self.wait_event("players", after=mark)

    @property
    def id(self):
        return self._snapshot().get("own")

    def players(self):
        """The names in the game by id, as this player sees them now."""
        return {int(id): name for id, name in self._snapshot()["names"].items()}

    def latency(self):
        """This player's ping in ms, as the server measures it; 0 for the first seconds."""
        # The server updates pings only for a player who looks at the scoreboard.
        self.call("movement.FlagScoreboard", True)
        snapshot = self._snapshot()
        return snapshot["latencies"][str(snapshot["own"])]

    def say(self, text, team=False):
        self.call("game.Say", text, team)

    def chat(self, after=0):
        return [event["text"] for event in self.events("chat", after)]

    def wait_chat(self, pattern, **options):
        __tracebackhide__ = True
        return self.wait_event("chat", pattern, **options)["text"]

    def rename(self, name, clan=""):
        self.call("game.ChangePlayerInfo", {
            "name": name, "clan": clan, "country": -1, "skin": "default",
            "use_custom_color": 0, "color_body": 0, "color_feet": 0})

    def move(self, direction):
        """Keeps walking "left" or "right", until "stop"."""
        self.call("movement.Run" + direction.capitalize())

    def login(self, password, user=None):
        """Logs in to rcon and waits for the server to confirm it."""
        __tracebackhide__ = True
        mark = self.mark()
        self.call("rcon.auth", *([user] if user else []), password)
        self.wait_rcon("authentication successful|Successfully authenticated", after=mark)

    def rcon(self, command, reply=None):
        """Sends a command. With `reply`, waits for a later rcon line that matches it."""
        __tracebackhide__ = True
        mark = self.mark()
        self.call("rcon.rcon", command)
        return self.wait_rcon(reply, after=mark) if reply else None

    def rcon_lines(self, after=0):
        return [event["text"] for event in self.events("rcon", after)]

    def wait_rcon(self, pattern, **options):
        __tracebackhide__ = True
        return self.wait_event("rcon", pattern, **options)["text"]

    def disconnect(self):
        self.call("Disconnect")

    def wait_disconnect(self, **options):
        """The reason that the player was given."""
        __tracebackhide__ = True
        return self.wait_event("disconnect", **options)["reason"]


def _event(line, kind):
    # The package prints remarks of its own on the same stream.
    return json.loads(line) if line.startswith(f'{{"event":"{kind}"') else None


class Teeworlds:
    """The `teeworlds` fixture."""

    def __init__(self, spawn):
        self._spawn = spawn
        self._modules = TEEWORLDS.folder() / "node_modules"

    def player(self, server, name, source="127.0.0.1", join=True, **options):
        """Connects from the IPv4 address `source`. Options are the package's, such as password."""
        __tracebackhide__ = True
        host, port = parse_address(server)
        settings = {"host": host, "port": port, "name": name, "source": source,
                    "options": {"timeout": TIMEOUT * 1000, **options}}
        player = self._spawn([program("node"), NPM_PROJECT / "player.js", json.dumps(settings)],
                             kind=Player, name=f"player {name}", env={"NODE_PATH": self._modules})
        if join:
            player.wait_joined()
        return player
