"""The package installer, with stand-ins for the system's tools so that nothing is installed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

INSTALLER = Path(__file__).resolve().parents[2] / "tools/install-packages"
STAND_INS = {
    "dpkg-query": 'case "$*" in *present) echo installed;; *removed) echo config-files;; esac',
    "apt-get": 'echo "apt-get $*" >&2; case "$1" in install) touch "$0.done";; esac',
    "sudo": 'exec "$@"',
    "systemctl": 'case "$*" in "cat nginx.service") ;; '
                 '"cat nats-server.service") test -e "${0%/*}/apt-get.done";; '
                 'cat*) exit 1;; *) echo "systemctl $*" >&2;; esac',
}


@pytest.fixture
def install(tmp_path):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "packages").mkdir()
    installer = shutil.copy(INSTALLER, tmp_path)

    def run(lists, system="debian"):
        """Installs the group `test`, and returns the lines that it printed."""
        for name, text in lists.items():
            (tmp_path / "packages" / name).write_text(text)
        (tmp_path / "os-release").write_text(f"ID={system}\n")
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "OS_RELEASE": tmp_path / "os-release"}
        return subprocess.run([installer, "test"], env=env, capture_output=True, text=True,
                              check=True).stderr.splitlines()

    return run


def test_it_names_what_is_missing_and_then_installs_only_that(install):
    lines = install({"test.txt": "# A remark.\npresent\nremoved", "test-more.txt": "absent\n\n",
                     "bench.txt": "unrelated\n"})
    assert lines[0] == "Installing with apt-get: absent removed"
    assert lines[2].startswith("apt-get install") and lines[2].endswith(" absent removed")


def test_it_is_silent_when_nothing_is_missing(install):
    assert install({"test.txt": "present\n"}) == []


def test_a_command_from_elsewhere_stands_in_for_its_package(install):
    lines = install({"test.txt": "dash sh\nabsent no-such-command\n"})
    assert lines[0] == "Installing with apt-get: absent"


def test_only_services_that_it_brought_are_turned_off(install):
    lines = install({"test.txt": "absent\n"})
    assert [line for line in lines if line.startswith("systemctl")] == [
        "systemctl disable --now nats-server.service"]


def test_other_systems_get_a_list(install):
    lines = install({"test.txt": "absent\npresent\n"}, system="fedora")
    assert "not Debian" in lines[0]
    assert lines[1:] == ["absent present"]
