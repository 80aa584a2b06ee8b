"""Upgrading a running midlane, and traffic that shows what that costs."""

import os
import re
import signal
import threading
from pathlib import Path

from .admin import ADMIN, TOKEN, Admin
from .midlane import Midlane
from .net import format_address
from .paths import MIDLANE
from .wait import wait_until


def upgrade(midlane):
    """Sends SIGUSR2, and waits until the new program serves."""
    __tracebackhide__ = True
    mark = midlane.mark()
    midlane.send_signal(signal.SIGUSR2)
    record = midlane.wait_log("upgraded|upgrade failed", after=mark)
    assert record.message == "upgraded", record
    return record


def descriptors(midlane):
    return len(os.listdir(f"/proc/{midlane.pid}/fd"))


def resident_kib(process):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


class Installed:
    """A path to start midlane from, whose file a test replaces. It begins as a link to MIDLANE."""

    def __init__(self, folder):
        self.path = folder / "bin" / "midlane"
        self.path.parent.mkdir()
        self.link(MIDLANE)

    def _replace(self, make):
        new = self.path.with_suffix(".new")
        make(new)
        new.replace(self.path)

    def link(self, target):
        self._replace(lambda new: new.symlink_to(target))

    def write(self, content, mode=0o755):
        self._replace(lambda new: (new.write_bytes(content), new.chmod(mode)))

    def script(self, text):
        """A shell script, in which $MIDLANE is the real one."""
        self.write(f"#!/bin/sh\nMIDLANE={MIDLANE}\n{text}\n".encode())

    def start(self, spawn, server, *flags, name=None, env=None, **options):
        """A relay with the admin API. `name` is what to type in place of the path."""
        process = spawn([name or self.path, "--listen", "127.0.0.1:0", "--server",
                         format_address(server), "--admin", format_address(ADMIN), *flags],
                        kind=Midlane, env={"MIDLANE_ADMIN_TOKEN": TOKEN, **(env or {})}, **options)
        process.wait_log("admin listening")
        return Admin(process)


class Steady:
    """Numbered datagrams from each client to an echo server, until the block ends.

    Then every one must have come back exactly once. At most a window of them is on its way, so that
    no socket's buffer overflows on a slow machine.
    """

    WINDOW = 32

    def __init__(self, clients):
        self.sent = 0
        self._received = {client: [] for client in clients}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def _collect(self):
        for client, received in self._received.items():
            received.extend(map(int, client.drain()))
        return min(map(len, self._received.values()))

    def _run(self):
        while not self._stop.wait(0.002):
            if self.sent - self._collect() < self.WINDOW:
                for client in self._received:
                    client.send(b"%d" % self.sent)
                self.sent += 1

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stop.set()
        self._thread.join()
        if failure:
            return
        wait_until(lambda: self._collect() >= self.sent, "every echo")
        assert self.sent > 0
        for received in self._received.values():
            assert sorted(received) == list(range(self.sent))
