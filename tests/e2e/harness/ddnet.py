"""The real DDNet server and client: Debian 12's 16.4, or a later one from the cache."""

import fcntl
import os
import re
import shutil
import struct
import sysconfig
import termios
from pathlib import Path

from .net import format_address
from .paths import DATA, program
from .process import Game
from .wait import wait_until

# Set by `make test-newest`: both fixtures are then Debian unstable's DDNet.
NEWEST = bool(os.environ.get("DDNET_NEWEST"))
PASSWORDS = {"admin": "adminpw", "moderator": "modpw", "helper": "helperpw"}
NOWHERE = "https://127.0.0.1:9"
# DDNet cuts a command in two if more than this waits on its console.
CONSOLE_READ_BYTES = 8000

SERVER_SETTINGS = [
    "sv_register 0", "sv_map hub", "sv_input_fifo console", "sv_test_cmds 1",
    f"sv_rcon_password {PASSWORDS['admin']}",
    f"sv_rcon_mod_password {PASSWORDS['moderator']}",
    f"sv_rcon_helper_password {PASSWORDS['helper']}",
    # Otherwise chat and renames in quick succession vanish.
    "sv_spamprotection 0", "sv_spam_mute_duration 0", "sv_info_change_delay 0",
]
CLIENT_SETTINGS = [
    "cl_input_fifo console", "cl_show_welcome 0", "cl_download_skins 0", 'cl_menu_map ""',
    f'cl_map_download_url "{NOWHERE}"', "snd_enable 0", "cl_refresh_rate 100",
    "gfx_backend OpenGL", "gfx_fullscreen 0", "gfx_screen_width 320", "gfx_screen_height 240",
    "gfx_vsync 0", "gfx_refresh_rate 1",
]


def quote(text):
    """Makes text one argument of a console command."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Peer(Game):
    def __init__(self, argv, cwd, **options):
        super().__init__(argv, cwd=cwd, **options)
        self.folder = cwd
        self._console = None

    def console(self, *commands):
        """Types commands on its local console."""
        if not self._console:
            path = self.folder / "console"
            wait_until(path.is_fifo, f"{self.name}'s console")
            # Read-write and kept open, so that what is typed waits for the program to open it.
            self._console = open(path, "r+b", buffering=0)
        for command in commands:
            line = command.encode() + b"\n"
            wait_until(lambda: self._unread() + len(line) <= CONSOLE_READ_BYTES,
                       f"{self.name} to read its console", interval=0.01)
            self._console.write(line)

    def _unread(self):
        return struct.unpack("i", fcntl.ioctl(self._console, termios.FIONREAD, bytes(4)))[0]

    def close(self):
        super().close()
        if self._console:
            self._console.close()


class Server(Peer):
    def wait_joined(self, name, **options):
        __tracebackhide__ = True
        self.wait_for(re.escape(f"'{name}' entered and joined the game"), **options)


class Client(Peer):
    def say(self, text):
        self.console(f"say {quote(text)}")

    def wait_joined(self, **options):
        """Waits for the server's announcement of a join, the first chat that a player gets."""
        __tracebackhide__ = True
        self.wait_for("entered and joined the game", **options)

    def wait_hears(self, speaker):
        """A client hides the chat of anyone whom no snapshot has shown it yet, even its own."""
        __tracebackhide__ = True
        call = f"(call {self.mark()})"
        wait_until(lambda: call in self.stdout.text or speaker.say(call),
                   f"{self.name} to show chat", interval=0.2)

    def wait_disconnect(self, **options):
        """The reason that the player was given."""
        __tracebackhide__ = True
        return self.wait_for(r"offline error='(.*)'", **options)[1]


class Display:
    """An X server, started when the first client needs it."""

    def __init__(self, spawn):
        self._spawn = spawn
        self._name = None

    def name(self):
        if not self._name:
            # Its socket belongs to the network namespace, but its keymap file is named after
            # the display, so tests that run at once need different numbers.
            self._name = f":{100 + os.getpid() % 50000}"
            server = self._spawn([program("Xvfb"), self._name, "-displayfd", "1", "-nolock",
                                  "-nolisten", "tcp", "-nolisten", "unix", "-noreset",
                                  "-screen", "0", "640x480x24"])
            server.stdout.wait_for(r"^\d+$")
        return self._name


class Ddnet:
    """The `ddnet` and `ddnet19` fixtures. `root` holds unpacked packages of another release."""

    def __init__(self, spawn, display, root=None):
        self._spawn = spawn
        self._display = display
        self._root = root

    def _start(self, kind, prefix, binary, folder, arguments, name, env):
        root = self._root or Path("/")
        (folder / "storage.cfg").write_text(
            f"add_path {folder}\nadd_path {root / 'usr/share/games/ddnet/data'}\n")
        env = {"HOME": folder, "XDG_DATA_HOME": None, "https_proxy": "http://127.0.0.1:9", **env}
        if self._root:
            libraries = root / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
            command = [next(libraries.glob("ld-linux*.so.*")), "--library-path",
                       f"{libraries}:{libraries}/pulseaudio", root / "usr/games" / binary]
            env["LIBGL_DRIVERS_PATH"] = libraries / "dri"
        else:
            command = [program(binary)]
        return self._spawn([*prefix, *command, *arguments], kind=kind, name=name, cwd=folder,
                           env=env)

    def server(self, port=8310, *settings, prefix=(), sixup=False):
        """Starts a server on hub.map. Settings are console commands, and override ours.

        With `sixup` it has the map for Teeworlds 0.7 too, without which it refuses that dialect.
        """
        __tracebackhide__ = True
        folder = self._spawn.new_folder("ddnet-server")
        for maps in ["maps", "maps7"] if sixup else ["maps"]:
            (folder / maps).mkdir()
            shutil.copy(DATA / "ddnet/hub.map", folder / maps)
        (folder / "autoexec_server.cfg").touch()
        server = self._start(Server, prefix, "DDNet-Server", folder,
                             [*SERVER_SETTINGS, f"sv_port {port}", *settings],
                             f"DDNet server {port}", {})
        server.address = ("127.0.0.1", port)
        server.console("echo console is ready")
        server.wait_for("console is ready")
        return server

    def client(self, server, name, *settings, join=True, prefix=(), list_url=f"{NOWHERE}/"):
        """Starts a client that connects to `server`, or to nothing if that is None."""
        __tracebackhide__ = True
        folder = self._spawn.new_folder("ddnet-client")
        (folder / "ddnet-serverlist-urls.cfg").write_text(f"{list_url}\n")
        (folder / "settings_ddnet.cfg").write_text(
            "\n".join([*CLIENT_SETTINGS, f"player_name {quote(name)}", *settings, ""]))
        env = {"DISPLAY": self._display.name(), "WAYLAND_DISPLAY": None, "SDL_VIDEODRIVER": "x11",
               "SDL_AUDIODRIVER": "dummy", "LP_NUM_THREADS": 0}
        arguments = [f"connect {format_address(server)}"] if server else []
        client = self._start(Client, prefix, "DDNet", folder, arguments,
                             f"DDNet client {name}", env)
        if server and join:
            client.wait_joined()
        return client
