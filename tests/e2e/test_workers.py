"""What spans routes works when they live on two workers, under ThreadSanitizer."""

import contextlib
import re
import signal
import threading
from pathlib import Path

import pytest

from harness import ROOT
from harness.admin import start_admin
from harness.ddnet import PASSWORDS
from harness.namespace import is_real_root
from harness.paths import program, unavailable
from harness.reload import reload
from harness.upgrade import Steady, upgrade

TSAN_BUILD = ROOT / "build/tsan/midlane"
HUB, NOVICE = ("127.0.0.1", 8303), ("127.0.0.1", 8304)
CONFIG = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"

[[route]]
name = "novice"
listen = "127.0.0.1:8304"
server = "127.0.0.1:8311"
portal = { tune = "ground_control_speed", value = 12.34 }
"""


@pytest.fixture
def two_workers(midlane, monkeypatch):
    if not TSAN_BUILD.exists():
        unavailable(f"{TSAN_BUILD} is missing; `make test` builds it")
    monkeypatch.setattr("harness.midlane.MIDLANE", TSAN_BUILD)

    def start(*flags, config=CONFIG):
        # This ThreadSanitizer cannot place its shadow memory under a newer kernel's randomisation.
        return start_admin(midlane, "--workers", 2, *flags, config=config,
                           prefix=[program("setarch"), "--addr-no-randomize"])

    return start


def is_epoll(descriptor):
    with contextlib.suppress(FileNotFoundError):
        return "eventpoll" in str(descriptor.readlink())


def sockets_by_worker(process):
    """How many UDP sockets each epoll set has, where it has any."""
    proc = Path(f"/proc/{process.pid}")
    udp = {line.split()[9] for line in (proc / "net/udp").read_text().splitlines()[1:]}
    counts = [sum(str(int(inode, 16)) in udp
                  for inode in re.findall(r"^tfd:.* ino:(\w+) sdev", info.read_text(), re.M))
              for info in (proc / "fdinfo").iterdir() if is_epoll(proc / "fd" / info.name)]
    return [count for count in counts if count]


def test_names_moves_and_bans_cross_workers(two_workers, ddnet19, teeworlds, nats, tmp_path):
    hub, novice = ddnet19.server(8310), ddnet19.server(8311)
    admin = two_workers("--nats", nats.url, "--state-dir", tmp_path / "state", "--inspect-only",
                        "cl_say")
    events = admin.events()
    boss = teeworlds.player(HUB, "alice", source="127.1.0.1")
    namesake = teeworlds.player(NOVICE, "alice", source="127.1.0.2")
    novice.wait_joined("(1)alice")

    ddnet19.client(HUB, "walker")
    hub.console("tune ground_control_speed 12.34")
    novice.wait_joined("walker")
    events.wait("redirect", destination="novice")

    boss.login(PASSWORDS["admin"])
    boss.rcon("proxy_status", reply="walker")
    boss.rcon("proxy_ban_ip 127.1.0.2 5 across workers", reply="127.1.0.2")
    assert "across workers" in namesake.wait_disconnect()
    assert [sanction["ip"] for sanction in admin.get("/v1/sanctions")] == ["127.1.0.2"]


def test_caps_and_the_api_under_traffic_on_both(two_workers, udp):
    config = 'protocol = "raw"\nmax_sessions = 6\n' + CONFIG.replace("portal", "# portal")
    udp.echo(8310), udp.echo(8311)
    admin = two_workers("--offload", "auto" if is_real_root() else "off", config=config)
    players = {route: [udp.client(route, f"127.1.0.{i}") for i in range(1, 7)]
               for route in (HUB, NOVICE)}
    for route, clients in players.items():
        assert [client.ask(b"in") for client in clients] == [b"in"] * 6
        udp.client(route, "127.1.0.99").send(b"one too many")
    assert sockets_by_worker(admin.process) == [8, 8]
    admin.wait_dropped("session_cap", 2)

    done, answered = threading.Event(), []

    def play(clients):
        while not done.is_set():
            answered.extend(client.ask(b"ping") == b"ping" for client in clients)

    threads = [threading.Thread(target=play, args=[clients[1:]]) for clients in players.values()]
    for thread in threads:
        thread.start()
    for number in range(8):
        admin.put("/v1/routes/novice/netem", {"up": f"delay={number}ms"})
        session = admin.session(players[HUB][1])["id"]
        admin.put(f"/v1/sessions/{session}/netem", {"down": "delay=1ms"})
        admin.delete(f"/v1/sessions/{session}/netem")
        assert udp.client(admin.add_route("extra", 8310)).ask(b"hi") == b"hi"
        admin.delete("/v1/routes/extra")
        reload(admin.process, f"timeout = {60 + number}\n" + config)
        admin.metrics()
    admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.1"})
    assert len(admin.get("/v1/sessions")) == 10
    done.set()
    for thread in threads:
        thread.join()
    assert answered and all(answered)
    totals = admin.process.totals()
    assert totals["received"] == totals["forwarded"] + 2


def test_upgrades_a_restart_and_a_crash_with_traffic_on_both(two_workers, udp):
    config = 'protocol = "raw"\n' + CONFIG.replace("portal", "# portal")
    flags = "--resume-dir", "resume", "--offload", "auto" if is_real_root() else "off"
    servers = udp.echo(8310), udp.echo(8311)
    clients = [udp.client(route, f"127.1.0.{i}") for route in (HUB, NOVICE) for i in (1, 2)]
    admin = two_workers(*flags, config=config)
    with Steady(clients):
        for client in clients:
            admin.session(client)
        for _ in range(2):
            upgrade(admin.process)
    for number in signal.SIGUSR1, signal.SIGKILL:
        admin.process.send_signal(number)
        assert admin.process.wait() == (-number if number == signal.SIGKILL else 0)
        admin = two_workers(*flags, config=config)
        assert admin.metrics()("resumed_sessions_total") == len(clients)
        assert all(client.ask(b"again") == b"again" for client in clients)
    assert [len({sender for _, sender in server.received}) for server in servers] == [2, 2]
