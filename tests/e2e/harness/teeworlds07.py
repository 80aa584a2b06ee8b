"""Teeworlds 0.7.5's own client and server."""

from .ddnet import Client, quote
from .net import format_address
from .paths import program
from .process import Game

SETTINGS = [
    "cl_show_welcome 0", "cl_show_menu_map 0", "snd_init 0", "gfx_fullscreen 0",
    "gfx_screen_width 320", "gfx_screen_height 240", "gfx_vsync 0", "gfx_limitfps 1",
    "gfx_maxfps 30", "cl_cpu_throttle 5", 'bind f5 "exec typed.cfg"',
]


class KeyClient(Client):
    """It reads no console, so a key runs a file. Only one of them can have the keyboard."""

    press = None
    _typed = 0

    def console(self, *commands):
        self._typed += 1
        done = f"typed {self._typed} done"
        (self.folder / "typed.cfg").write_text("\n".join([*commands, f"echo {done}", ""]))
        self.press("F5")
        self.wait_for(done)


class Teeworlds07:
    """The `teeworlds07` fixture."""

    def __init__(self, spawn, display):
        self._spawn = spawn
        self._display = display

    def _start(self, kind, binary, folder, arguments, env):
        (folder / "storage.cfg").write_text(
            f"add_path {folder}\nadd_path /usr/share/games/teeworlds/data\n")
        return self._spawn([program("stdbuf"), "-oL", program(binary), *arguments], kind=kind,
                           name=binary, cwd=folder,
                           env={"HOME": folder, "XDG_DATA_HOME": None, **env})

    def server(self, port):
        __tracebackhide__ = True
        server = self._start(Game, "teeworlds-server", self._spawn.new_folder("teeworlds-server"),
                             ["sv_register 0", f"sv_port {port}", "sv_map dm1",
                              "sv_spamprotection 0", "sv_rcon_password adminpw"], {})
        server.wait_for("server name is")
        return server

    def client(self, server, name):
        """Starts a client, and does not wait for it to join."""
        folder = self._spawn.new_folder("teeworlds-client")
        (folder / "settings07.cfg").write_text(
            "\n".join([*SETTINGS, f"player_name {quote(name)}", ""]))
        env = {"DISPLAY": self._display.name(), "WAYLAND_DISPLAY": None, "SDL_VIDEODRIVER": "x11",
               "SDL_AUDIODRIVER": "dummy", "LP_NUM_THREADS": 0}
        client = self._start(KeyClient, "teeworlds", folder,
                             [f"connect {format_address(server)}"], env)

        def press(*keys):
            assert self._spawn([program("xdotool"), "mousemove", "320", "240", "key", *keys],
                               env=env).wait() == 0

        client.press = press
        return client
