"""Peers that Debian 12 does not package, fetched once into the user's cache."""

import fcntl
import functools
import math
import shutil
import subprocess
import time
from pathlib import Path

from .paths import CACHE, unavailable

NPM_PROJECT = Path(__file__).parent / "npm"
WEEK_S = 7 * 24 * 60 * 60


def _run(*argv):
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        raise OSError(f"{argv[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _debian_mirror():
    mirrors = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise OSError("apt knows no Debian mirror; run `apt-get update`")
    return mirrors[0]


def _unpack_ddnet(suite, folder):
    """Unpacks a Debian suite's DDNet and all that it needs, with an apt state of its own."""
    state = folder / "apt"
    for name in "lists/partial", "archives/partial", "none":
        (state / name).mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text(
        "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
        f"{_debian_mirror()} {suite} main\n")
    # The machine's apt settings say how to reach the mirror, but their hooks must not run.
    (state / "apt.conf").write_text(f"""
        #clear APT::Update;
        #clear DPkg;
        Dir::State "{state}";
        Dir::State::status "{state}/status";
        Dir::Cache "{state}";
        Dir::Etc::sourcelist "{state}/sources.list";
        Dir::Etc::sourceparts "{state}/none";
        Dir::Etc::preferencesparts "{state}/none";
        APT::Default-Release "";
        APT::Sandbox::User "root";
        Acquire::Languages "none";
        Acquire::Retries "3";
    """)
    apt = ["apt-get", "--quiet", "--config-file", state / "apt.conf"]
    _run(*apt, "update", "--error-on=any")
    _run(*apt, "install", "--yes", "--download-only", "--no-install-recommends",
         "ddnet", "ddnet-server", "libgl1-mesa-dri")
    for package in (state / "archives").glob("*.deb"):
        _run("dpkg-deb", "--extract", package, folder)
    shutil.rmtree(state)


def _install_teeworlds(folder):
    for name in "package.json", "package-lock.json":
        shutil.copy(NPM_PROJECT / name, folder)
    _run("npm", "ci", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")


class Download:
    """A folder in the cache. Its name must change when its contents should, unless they age."""

    def __init__(self, name, fill, max_age_s=math.inf):
        self._max_age_s = max_age_s
        self._folder = CACHE / name
        self._fill = fill
        self._failure = "the test does not name its fixture as an argument"

    def _is_fresh(self):
        return (self._folder.exists()
                and time.time() - self._folder.stat().st_mtime < self._max_age_s)

    def fetch(self):
        """Needs the real network, so it runs before any test. A failure waits for folder()."""
        partial = self._folder.with_name(self._folder.name + ".partial")
        try:
            CACHE.mkdir(parents=True, exist_ok=True)
            with open(f"{self._folder}.lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not self._is_fresh():
                    shutil.rmtree(self._folder, ignore_errors=True)
                    shutil.rmtree(partial, ignore_errors=True)
                    partial.mkdir()
                    self._fill(partial)
                    partial.rename(self._folder)
                    self._folder.touch()
        except OSError as error:
            self._failure = str(error)

    def folder(self):
        if not self._folder.exists():
            unavailable(f"{self._folder} could not be fetched: {self._failure}")
        return self._folder


DDNET19 = Download("ddnet-trixie", functools.partial(_unpack_ddnet, "trixie"))
DDNET_NEWEST = Download("ddnet-sid", functools.partial(_unpack_ddnet, "sid"), max_age_s=WEEK_S)
TEEWORLDS = Download("teeworlds-2.6.1", _install_teeworlds)
