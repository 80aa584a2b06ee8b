"""What `make install` and `make deb` deliver, made from the build under test."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, MIDLANE, ROOT
from harness.midlane import Midlane
from harness.paths import program

GAME = r"""
#include <midlane.h>
#include <netinet/in.h>

int main(void)
{
    struct sockaddr_in to = { AF_INET, htons(7000), { htonl(INADDR_LOOPBACK) } };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    return send_proxy(fd, "hi", 2, 0, (struct sockaddr *)&to, sizeof to) != 2;
}
"""
# What is typed before Tab, and the line after it.
COMPLETIONS = {
    "pres": "presets",
    "--source-pool-k": "--source-pool-key",
    "--protocol idt": "--protocol idtech3",
    "--log-format=j": "--log-format=json",
    "--netem preset=sat": "--netem preset=satellite",
    "--config hu": "--config hub.toml",
    "check hu": "check hub.toml",
    "et regi": "et register",
    "et --game urb": "et --game urbanterror",
    "et ban --minu": "et ban --minutes",
    "ctl --json unmu": "ctl --json unmute",
    "run -- sha256s": "run -- sha256sum",
}


def output(name, *arguments, **options):
    done = subprocess.run([program(name), *map(str, arguments)], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def make(target, **variables):
    """Runs a target on the build under test, under a strict umask, and builds nothing."""
    settings = [f"{name}={value}" for name, value in {"BUILD": BUILD, **variables}.items()]
    return output("make", "--assume-old=all", "--assume-old=packages", target, *settings,
                  cwd=ROOT, umask=0o077, env={**os.environ, "MAKEFLAGS": ""})


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    make("install", DESTDIR=folder, PREFIX="/opt/games")
    return folder


@pytest.fixture
def prefix(stage):
    return stage / "opt/games"


def test_uninstall_undoes_install_and_neither_touches_an_old_program(tmp_path):
    where = {"DESTDIR": tmp_path / "a stage", "PREFIX": "/usr"}
    old = tmp_path / "a stage/usr/bin/etrelay"
    old.parent.mkdir(parents=True)
    old.write_text("the only copy")

    assert f"Keeping {old}" in " ".join(make("install", **where).split())
    installed = files_in(tmp_path / "a stage/usr")
    assert installed >= {"bin/midlane", "bin/ddnet-proxy", "bin/treasure-hunt",
                         "share/doc/midlane/LICENSE-UNICODE",
                         "share/doc/midlane/examples/hub.map",
                         "share/doc/midlane/docs/reference/install.md"}
    assert all(path.stat().st_mode & 0o004 for path in tmp_path.rglob("*"))

    make("uninstall", **where)
    assert files_in(tmp_path) == {"a stage/usr/bin/etrelay"}
    assert old.read_text() == "the only copy"


@pytest.mark.parametrize("linking", ["-Wl,-Bdynamic", "-Wl,-Bstatic"])
def test_a_program_builds_with_pkg_config(stage, prefix, udp, tmp_path, linking):
    server = udp.socket(7000)
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
                   "PKG_CONFIG_SYSROOT_DIR": str(stage), "MIDLANE_PROXY": "off"}
    flags = output("pkg-config", "--cflags", "--libs", "midlane", env=environment).split()
    if "libasan" in output("ldd", prefix / "lib/libmidlane.so"):
        flags.append("-fsanitize=address,undefined")
    (tmp_path / "game.c").write_text(GAME)
    output("cc", "game.c", linking, *flags, "-Wl,-Bdynamic", f"-Wl,-rpath,{prefix}/lib",
           cwd=tmp_path)

    output(str(tmp_path / "a.out"), env=environment)
    assert server.receive() == b"hi"


def test_the_manuals_lines_work_with_a_prefix_in_the_home_folder(udp, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    make("install", PREFIX="~/opt")
    server = udp.socket(7000)
    [lines] = re.findall(r"```sh\nmake install PREFIX=~/opt\n(.*?)```",
                         (ROOT / "docs/reference/install.md").read_text(), re.DOTALL)
    if "libasan" in output("ldd", tmp_path / "opt/lib/libmidlane.so"):
        lines = lines.replace("cc ", "cc -fsanitize=address,undefined ")
    (tmp_path / "game.c").write_text(GAME)
    output("sh", "-ec", lines + "MIDLANE_PROXY=off ./a.out", cwd=tmp_path)
    assert server.receive() == b"hi"


def test_the_installed_run_finds_its_shim(prefix, udp, spawn):
    server = udp.socket(7000)
    send = "import socket; socket.socket(type=2).sendto(b'hi', ('127.0.0.1', 7000))"
    run = spawn([prefix / "bin/midlane", "run", "--netem", "dup=100%", "--",
                 sys.executable, "-c", f"{send}; print(open('/proc/self/maps').read()); input()"])
    assert [server.receive(), server.receive()] == [b"hi", b"hi"]
    run.send("")
    assert run.wait() == 0
    assert f"{prefix}/lib/midlane/libmidlane-preload.so" in run.stdout.text


def test_the_old_names_start_the_right_relay(prefix, udp, spawn):
    udp.echo(7000)
    proxy = spawn([prefix / "bin/ddnet-proxy", "-l", "127.0.0.1:0", "-s", "127.0.0.1:7000"],
                  kind=Midlane)
    assert udp.client(proxy.address).ask(b"hello") == b"hello"

    relay = spawn([prefix / "bin/etrelay", "127.0.0.1:7000", "--master", "none",
                   "--state-dir", "state"], kind=Midlane)
    assert relay.address[1] == 27960
    challenge = b"\xff\xff\xff\xffgetchallenge"
    assert udp.client(relay.address).ask(challenge) == challenge


def test_the_man_page_has_every_command_and_flag(prefix):
    page = prefix / "share/man/man1/midlane.1"
    assert output("mandoc", "-T", "lint", "-W", "warning", page) == ""
    text = re.sub(".\b", "", output("mandoc", "-T", "ascii", "-O", "width=1000", page))
    sections = dict(re.findall(r"^   (midlane .*)\n((?: {7}.*\n|\n)*)", text, re.MULTILINE))
    assert {"midlane run", "midlane et ban", "midlane ctl"} <= sections.keys()

    assert "kick ID [REASON]" in sections["midlane ctl"]
    del sections["midlane help"]

    for command, section in {"midlane": text.partition("\nCOMMANDS")[0], **sections}.items():
        usage = output(str(MIDLANE), *command.split()[1:], "--help")
        flags = set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", usage, re.MULTILINE))
        assert "--help" in flags
        assert flags <= {"--help", "--version", *re.findall(r"--[\w-]+", section)}, command


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes(prefix, spawn, cleanup, tmp_path, shell):
    (tmp_path / "hub.toml").touch()
    flags, setup = {
        "bash": (["--norc"], ". /usr/share/bash-completion/bash_completion; "
                             f". {prefix}/share/bash-completion/completions/midlane"),
        "zsh": (["--no-rcs"], f"fpath+=({prefix}/share/zsh/site-functions); "
                              "autoload compinit; compinit -u -D"),
    }[shell]
    keyboard, terminal = pty.openpty()
    cleanup.callback(os.close, keyboard)
    cleanup.callback(os.close, terminal)
    process = spawn([program(shell), *flags, "-i"], stdin=terminal,
                    env={"HOME": tmp_path, "TERM": "vt100", "HISTFILE": ""})
    os.set_blocking(keyboard, False)
    os.write(keyboard, f'{setup}; midlane() {{ echo "line: $*"; }}\n'.encode())

    for count, (typed, completed) in enumerate(COMPLETIONS.items(), 1):
        os.write(keyboard, f"midlane {typed}\t\n".encode())
        assert process.stdout.wait_for("line: (.*)", count=count)[1] == completed
        # A terminal that nobody reads fills up.
        with contextlib.suppress(BlockingIOError):
            os.read(keyboard, 65536)
    process.kill()


def test_fish_completes(prefix, tmp_path):
    (tmp_path / "hub.toml").touch()
    script = [f"source {prefix}/share/fish/vendor_completions.d/midlane.fish"]
    script += [f"complete -C 'midlane {typed}' | head -n 1 | cut -f 1" for typed in COMPLETIONS]
    offered = output("fish", "--no-config", "-c", "\n".join(script), cwd=tmp_path,
                     env={"HOME": str(tmp_path), "PATH": f"{prefix}/bin:{os.defpath}"})
    assert offered.split() == [line.split()[-1] for line in COMPLETIONS.values()]


@pytest.mark.parametrize("template, upstream, flags", [
    ("lib/systemd/system/midlane.service", "", ""),
    ("share/midlane/midlane-et.service.in", "", "--control 10.66.0.1:8960"),
    ("share/midlane/midlane-et.service.in", "10.66.0.2:27960", ""),
])
def test_systemd_accepts_the_units_and_finds_them_hardened(prefix, tmp_path, template, upstream,
                                                           flags):
    text = (prefix / template).read_text()
    assert "\nExecStart=/opt/games/bin/midlane " in text
    text = text.replace("@UPSTREAM@", upstream).replace("@ARGS@", flags)
    assert not re.search("@[A-Z]+@", text)
    unit = tmp_path / "tried.service"
    unit.write_text(text.replace("/opt/games", str(prefix)))
    (tmp_path / "tried.service.d").mkdir()

    for _ in "as it is", "with offload":
        assert unit.name not in output("systemd-analyze", "verify", "--man=no", unit)
        output("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
        shutil.copy(prefix / "share/midlane/offload.conf", tmp_path / "tried.service.d")


@pytest.mark.parametrize("folder", ["packaging/systemd", "dist"])
def test_the_manuals_sed_makes_a_whole_unit_of_a_clones_or_a_releases_template(prefix, tmp_path,
                                                                               folder):
    shutil.copytree(ROOT / "packaging/systemd", tmp_path / "packaging/systemd")
    make("build", DIST=tmp_path / "dist")
    output("sh", "-c", "sha256sum --check *.sha256", cwd=tmp_path / "dist")
    page = (ROOT / "docs/reference/install.md").read_text()
    sed = re.search(r"^(sed .*) \\$", page, re.MULTILINE)[1]

    def filled(template):
        return output("sh", "-c", f'{sed} "$0"', template).replace("/opt/games/", "/usr/local/")

    unit = filled(tmp_path / folder / "midlane-et.service.in")
    assert "\nExecStart=/usr/local/bin/midlane et " in unit and not re.search("@[A-Z]+@", unit)
    assert unit == filled(prefix / "share/midlane/midlane-et.service.in")
    assert (tmp_path / folder / "midlane.service").read_text() == filled(
        prefix / "lib/systemd/system/midlane.service")
    assert (tmp_path / folder / "offload.conf").exists()


def test_both_units_have_the_same_sandbox():
    first, second = ((ROOT / "packaging/systemd" / name).read_text().split("\nRestart=")[1]
                     for name in ("midlane.service", "midlane-et.service.in"))
    assert first == second


def test_the_package_has_everything_and_names_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("DPKG_DEB_COMPRESSOR_TYPE", "none")
    make("deb", DIST=tmp_path)
    (package,) = tmp_path.glob("midlane_*.deb")
    root = tmp_path / "root"
    output("dpkg-deb", "--raw-extract", package, root)

    assert files_in(root) >= {
        "usr/bin/midlane", "usr/bin/etrelay", "usr/bin/ddnet-proxy", "usr/include/midlane.h",
        "usr/lib/midlane/libmidlane-preload.so", "usr/share/man/man1/etrelay.1.gz",
        "usr/share/zsh/vendor-completions/_midlane", "lib/systemd/system/midlane.service"}
    assert all(path.exists() for path in root.rglob("*")), "a link leads nowhere"
    assert "UNICODE" in (root / "usr/share/doc/midlane/copyright").read_text()
    output("md5sum", "--check", "DEBIAN/md5sums", cwd=root)
    (settings,) = root.rglob("midlane.pc")
    libdir = output("pkg-config", "--variable=libdir", settings).strip()
    assert (root / libdir.lstrip("/") / "libmidlane.so").exists()

    version = output("dpkg-deb", "--field", package, "Version").strip()
    assert output(str(root / "usr/bin/midlane"), "--version").split()[1] == version
    assert {"libc6", "libsodium23"} <= set(output("dpkg-deb", "--field", package,
                                                  "Depends").split())
    listing = output("dpkg-deb", "--contents", package).splitlines()
    assert {tuple(line.split()[:2]) for line in listing} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")}
