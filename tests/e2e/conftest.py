"""The fixtures of the end-to-end tests. tests/README.md is the guide."""

import contextlib
import os

import pytest

from harness import downloads, namespace
from harness.admin import relay_with_admin
from harness.ddnet import NEWEST, Ddnet, Display
from harness.dns import Dns
from harness.midlane import Launcher
from harness.nats import Nats
from harness.nats_client import NatsClient
from harness.openarena import OpenArena
from harness.paths import unavailable
from harness.process import Spawner
from harness.release import VERSIONS, Release
from harness.teeworlds import Teeworlds
from harness.teeworlds07 import Teeworlds07
from harness.udp import Udp

DOWNLOADS = {"ddnet19": downloads.DDNET19, "teeworlds": downloads.TEEWORLDS}
if NEWEST:
    DOWNLOADS |= {"ddnet": downloads.DDNET_NEWEST, "ddnet19": downloads.DDNET_NEWEST}
SPAWNER = pytest.StashKey[Spawner]()


def pytest_configure():
    # Before xdist starts its threads and workers, which inherit the result. If the kernel
    # refuses, each test says so when it fails to isolate itself.
    with contextlib.suppress(OSError):
        namespace.gain_privileges()


def pytest_collection_finish(session):
    if session.config.option.collectonly:
        return
    for fixture, download in DOWNLOADS.items():
        if any(fixture in item.fixturenames for item in session.items):
            download.fetch()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and SPAWNER in item.stash:
        report.sections += [(process.name, process.report())
                            for process in item.stash[SPAWNER].processes]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """Gives every test a network of its own, and none of the user's settings."""
    try:
        namespace.isolate()
    except OSError as error:
        unavailable(f"cannot make a network namespace ({error}); "
                    "run as root or allow user namespaces")
    for name in list(os.environ):
        if (name.lower().endswith("_proxy") or name.startswith(("MIDLANE_", "ETRELAY_"))
                or name in ("RUST_LOG", "NO_COLOR", "RUNTIME_DIRECTORY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("UBSAN_OPTIONS", "print_stacktrace=1")


@pytest.fixture
def cleanup(isolated):
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def spawn(request, tmp_path, cleanup):
    request.node.stash[SPAWNER] = Spawner(tmp_path, cleanup)
    return request.node.stash[SPAWNER]


@pytest.fixture
def midlane(spawn):
    return Launcher(spawn)


@pytest.fixture
def udp(cleanup):
    return Udp(cleanup)


@pytest.fixture
def echo(udp):
    return udp.echo()


@pytest.fixture
def admin(midlane, echo):
    return relay_with_admin(midlane, echo.address)


@pytest.fixture
def network(cleanup):
    return namespace.Network(cleanup)


@pytest.fixture
def dns(udp, tmp_path, cleanup):
    return Dns(udp, tmp_path, cleanup)


@pytest.fixture
def display(spawn):
    return Display(spawn)


@pytest.fixture
def ddnet(spawn, display):
    return Ddnet(spawn, display, DOWNLOADS["ddnet"].folder() if NEWEST else None)


@pytest.fixture
def ddnet19(spawn, display):
    return Ddnet(spawn, display, DOWNLOADS["ddnet19"].folder())


@pytest.fixture
def teeworlds(spawn):
    return Teeworlds(spawn)


@pytest.fixture
def teeworlds07(spawn, display):
    return Teeworlds07(spawn, display)


@pytest.fixture
def openarena(spawn):
    return OpenArena(spawn)


@pytest.fixture
def nats(spawn):
    server = Nats(spawn)
    server.start()
    return server


@pytest.fixture
def bus(nats):
    return NatsClient(nats.address)


@pytest.fixture(params=VERSIONS)
def release(request):
    return Release(request.param)
