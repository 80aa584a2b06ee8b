"""The static binary, as it is released, with nothing around it."""

import shutil
import signal
import subprocess

import pytest

from harness import ROOT
from harness.ddnet_master import Master, make_certificate
from harness.midlane import Midlane
from harness.paths import program, unavailable
from harness.upgrade import upgrade

BUILD = ROOT / "build/static"


@pytest.fixture
def released(tmp_path):
    if not (BUILD / "midlane").exists():
        unavailable(f"{BUILD}/midlane is missing; `make test` builds it")
    subprocess.run([ROOT / "packaging/publish", BUILD, tmp_path / "dist", "-static"], check=True)
    (path,) = (tmp_path / "dist").glob("midlane-v*-unknown-linux-gnu-static")
    return path


@pytest.fixture
def root(released, tmp_path):
    (tmp_path / "root").mkdir()
    shutil.copy(released, tmp_path / "root/midlane")
    return tmp_path / "root"


@pytest.fixture
def jailed(root, spawn):
    return lambda *arguments: spawn([program("chroot"), root, "/midlane", *arguments],
                                    kind=Midlane, name="midlane")


def test_the_checksum_and_the_name_are_right(released):
    subprocess.run(["sha256sum", "--check", f"{released.name}.sha256"], cwd=released.parent,
                   check=True)
    version = subprocess.check_output([released, "--version"], text=True).split()[1]
    assert released.name.startswith(f"midlane-v{version}-")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_it_relays_in_an_empty_root(jailed, udp, host):
    udp.echo(7000)
    udp.echo("[::1]:7000")
    relay = jailed("--listen", "127.0.0.1:0", "--server", f"{host}:7000")
    assert udp.client(relay.address).ask(b"hello") == b"hello"


def test_it_upgrades_and_resumes_in_an_empty_root(jailed, udp):
    echo = udp.echo(7000)
    flags = "--listen", "127.0.0.1:8303", "--server", "127.0.0.1:7000", "--resume-dir", "/resume"
    client = udp.client(8303)
    for number in signal.SIGUSR1, signal.SIGKILL, signal.SIGTERM:
        relay = jailed(*flags)
        relay.wait_log("listening")
        assert client.ask(b"before") == b"before"
        upgrade(relay)
        assert client.ask(b"after") == b"after"
        relay.send_signal(number)
        assert relay.wait() == (-number if number == signal.SIGKILL else 0)
    assert len({sender for _, sender in echo.received}) == 1


def test_it_resolves_a_name_with_only_resolv_conf(jailed, root, udp, dns):
    dns.records["game.test"] = "127.0.0.9"
    udp.echo("127.0.0.9:7000")
    (root / "etc").mkdir()
    shutil.copy("/etc/resolv.conf", root / "etc")
    relay = jailed("--listen", "127.0.0.1:0", "--server", "game.test:7000")
    assert udp.client(relay.address).ask(b"hello") == b"hello"
    assert "game.test" in dns.queries


def test_its_api_and_its_client_work_in_an_empty_root(jailed, monkeypatch):
    monkeypatch.setenv("MIDLANE_ADMIN_TOKEN", "t" * 32)
    relay = jailed("--server", "127.0.0.1:7000", "--admin", "127.0.0.1:8380")
    relay.wait_log("listening")
    ctl = jailed("ctl", "routes", "--admin", "127.0.0.1:8380")
    assert ctl.wait() == 0
    assert "127.0.0.1:7000" in ctl.stdout.text


@pytest.mark.parametrize("trusted", [True, False])
def test_it_verifies_the_masters_certificate(jailed, root, cleanup, ddnet, monkeypatch, trusted):
    master = Master(cleanup, make_certificate(root, "IP:127.0.0.1"))
    monkeypatch.setenv("SSL_CERT_FILE", "/certificate.pem" if trusted else "/missing.pem")
    ddnet.server(8310)
    relay = jailed("--listen", "127.0.0.1:8303", "--server", "127.0.0.1:8310",
                   "--register", "--register-url", master.url)
    if trusted:
        master.wait_listed("tw-0.6+udp://127.0.0.1:8303")
    else:
        assert "is not trusted" in relay.wait_log("not listed")["reason"]


def test_run_finds_the_shim_beside_it(released, spawn):
    run = spawn([released, "run", "--", "cat", "/proc/self/maps"])
    assert run.wait() == 0
    assert f"{released.parent}/libmidlane-preload.so" in run.stdout.text


def test_the_version_names_what_is_left_out(jailed):
    version = jailed("--version")
    assert version.wait() == 0
    assert version.stdout.lines[1].startswith("built without: NATS")


@pytest.mark.parametrize("command", [["--server", "127.0.0.1:7000"], ["inputs"]])
def test_asking_for_nats_is_a_clear_error(jailed, command):
    refused = jailed(*command, "--nats", "nats://127.0.0.1:4222")
    assert refused.wait() != 0
    assert "this build of midlane has no NATS" in refused.stderr.text
