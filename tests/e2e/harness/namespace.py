"""Network namespaces: each test's own, and further hosts joined to it."""

import contextlib
import ctypes
import getpass
import os
import subprocess
from pathlib import Path

from .paths import program
from .wait import wait_until

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MNT_DETACH = 2

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name, *arguments):
    if getattr(_libc, name)(*arguments) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")


def _open_current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def gain_privileges():
    """Makes an ordinary user root in a user namespace. The process must have only one thread."""
    uid, gid = os.geteuid(), os.getegid()
    if uid == 0:
        return
    # pytest names its temporary folder after the user, and root's is not ours.
    os.environ["LOGNAME"] = getpass.getuser()
    _call("unshare", CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
    Path("/proc/self/gid_map").write_text(f"0 {gid} 1")


def is_real_root():
    """False in a user namespace, where the kernel still refuses some things, such as BPF."""
    return Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]


def isolate():
    """Moves this thread, and all that it starts from now on, to a new loopback-only network."""
    _call("unshare", CLONE_NEWNET)
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)


@contextlib.contextmanager
def _mounted(source, path, kind, flags, options):
    _call("unshare", CLONE_NEWNS)
    _call("mount", None, b"/", None, MS_REC | MS_PRIVATE, None)
    _call("mount", source, bytes(path), kind, flags, options)
    try:
        yield
    finally:
        _call("umount2", bytes(path), MNT_DETACH)


def file_replaced(path, replacement):
    """Shows `replacement` at `path`, only to this thread and what it starts."""
    return _mounted(bytes(replacement), path, None, MS_BIND, None)


def tmpfs_mounted(path, size):
    """Likewise for an empty file system of `size` bytes."""
    return _mounted(b"tmpfs", path, b"tmpfs", 0, b"size=%d" % size)


class Host:
    """One network namespace. Sockets and processes made inside `with host:` live there."""

    def __init__(self, name, descriptor):
        self.name = name
        self.descriptor = descriptor
        self._outer = []

    def __enter__(self):
        self._outer.append(_open_current())
        _call("setns", self.descriptor, CLONE_NEWNET)
        return self

    def __exit__(self, *exception):
        outer = self._outer.pop()
        _call("setns", outer, CLONE_NEWNET)
        os.close(outer)

    def run(self, name, *arguments, input=None):
        """Runs a short command here, expects success, and returns its output."""
        argv = [program(name), *map(str, arguments)]
        with self:
            done = subprocess.run(argv, input=input, capture_output=True, text=True)
        assert done.returncode == 0, f"{' '.join(argv)} on {self.name}: {done.stderr}"
        return done.stdout

    def ip(self, command):
        return self.run("ip", *command.split())

    def add_address(self, address, device="lo"):
        # Without nodad, an IPv6 address is unusable for its first seconds.
        self.ip(f"address add {address} dev {device}" + (" nodad" if ":" in address else ""))

    def sysctl(self, name, value):
        with self:
            Path("/proc/sys", *name.split(".")).write_text(f"{value}\n")


class Network:
    """The hosts of one test. `local` is the one that the test itself runs in."""

    def __init__(self, cleanup):
        self._cleanup = cleanup
        self.local = self._adopt("local")

    def _adopt(self, name):
        host = Host(name, _open_current())
        self._cleanup.callback(os.close, host.descriptor)
        return host

    def host(self, name):
        with self.local:
            isolate()
            return self._adopt(name)

    def link(self, one, one_address, other, other_address):
        """Joins two hosts by veth. Each one's device is named `to-` and the other's name."""
        one.ip(f"link add to-{other.name} type veth peer name to-{one.name} "
               f"netns /proc/{os.getpid()}/fd/{other.descriptor}")
        for host, address, peer in (one, one_address, other), (other, other_address, one):
            host.add_address(address, f"to-{peer.name}")
            host.ip(f"link set to-{peer.name} up")
        # The kernel starts a device's queue a moment later, and drops what is sent before.
        for host, peer in (one, other), (other, one):
            wait_until(lambda: "state UP" in host.ip(f"link show to-{peer.name}"), "the link")
