"""The real OpenArena server and client, as the id Tech 3 peers."""

from .net import format_address, parse_address
from .paths import program
from .process import Game

NO_MASTERS = {f"sv_master{number}": "" for number in range(1, 6)}
SERVER_CVARS = {
    "dedicated": 1, "net_enabled": 1, "sv_pure": 0, "bot_enable": 0, **NO_MASTERS,
    # Otherwise chat within a second of another command vanishes.
    "sv_floodProtect": 0,
}
CLIENT_CVARS = {
    "net_enabled": 1, "cl_motd": 0, "s_initsound": 0, "cl_renderer": "opengl1",
    "r_fullscreen": 0, "r_mode": 0, "r_norefresh": 1, "com_maxfps": 20, **NO_MASTERS,
}


class Peer(Game):
    def console(self, *commands):
        for command in commands:
            self.send(command)


class OpenArena:
    """The `openarena` fixture. Keyword arguments are cvars, and override ours."""

    def __init__(self, spawn):
        self._spawn = spawn

    def _start(self, name, prefix, binary, cvars, *commands):
        argv = [*prefix, program(binary)]
        for cvar, value in cvars.items():
            argv += ["+set", cvar, '""' if value == "" else value]
        env = {"HOME": self._spawn.new_folder(binary), "SDL_VIDEODRIVER": "offscreen",
               "LP_NUM_THREADS": 0}
        return self._spawn([*argv, *commands], kind=Peer, name=name, env=env)

    def server(self, address=27961, prefix=(), **cvars):
        """Starts a server on oa_dm1 and waits until it runs the game."""
        __tracebackhide__ = True
        host, port = parse_address(address)
        server = self._start(f"OpenArena server {port}", prefix, "openarena-server",
                             {**SERVER_CVARS, "net_ip": host, "net_port": port, **cvars},
                             "+map", "oa_dm1")
        server.address = (host, port)
        server.wait_for("InitGame")
        server.console("echo console is ready")
        server.wait_for("console is ready")
        return server

    def client(self, server, name, source="127.0.0.1", join=True, prefix=(), **cvars):
        """Connects from the IPv4 address `source`, and waits until the player is in the game."""
        __tracebackhide__ = True
        # Left alone, the client takes 27960, which a test may want for a server.
        client = self._start(
            f"OpenArena client {name}", prefix, "openarena",
            {**CLIENT_CVARS, "name": name, "net_ip": source, "net_port": 29000, **cvars},
            "+connect", format_address(server))
        if join:
            client.wait_for("entered the game")
        return client
