"""The machine lets midlane down: no descriptors, a full disk, a clock that jumps, lost output."""

import os
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, namespace, wait_until
from harness.ddnet_wire import WirePlayer
from harness.faults import Disk, Faults
from harness.idtech3 import (CONTROL, OOB, TOKEN, EtServer, Master, call, join, register,
                             sequenced, start_et)

ADMIN = ("127.0.0.1", 9100)
KEY = "k" * 32
YEAR_S = 365 * 86400


def admin(method, path, body=None):
    return call(method, path, TOKEN, body, ADMIN)


def ban(ip, **fields):
    return admin("POST", "/v1/sanctions", {"ip": ip, **fields})


def banned():
    return {sanction["ip"] for sanction in admin("GET", "/v1/sanctions")[1]}


def descriptors_of(process):
    return {int(path.name) for path in Path(f"/proc/{process.pid}/fd").iterdir()}


@pytest.fixture
def echo(udp):
    return udp.echo()


@pytest.fixture
def start(midlane, echo):
    def start(*flags, env={}, ready="admin listening", **options):
        return midlane.relay(echo.address, "--admin", ADMIN, *flags, listen=8303, ready=ready,
                             env={"MIDLANE_ADMIN_TOKEN": TOKEN, **env}, **options)

    return start


@pytest.fixture
def disk(tmp_path, cleanup):
    (tmp_path / "disk").mkdir()
    cleanup.enter_context(namespace.tmpfs_mounted(tmp_path / "disk", 256 * 1024))
    return Disk(tmp_path / "disk")


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path / "faults")


def test_a_start_with_too_few_descriptors_says_so(start):
    # Below this, the loader and the sanitizers fail first.
    for limit in range(6, 64):
        relay = start("--state-dir", "state", "--report", "report.json", "--record", "game.pcap",
                      ready=None, prefix=["prlimit", f"--nofile={limit}"])
        wait_until(lambda: relay.returncode is not None or relay.log("admin listening"),
                   interval=0.005)
        if relay.returncode is None:
            return
        assert relay.wait() == 1
        assert relay.stderr.find("^midlane: .*Too many open files")
    pytest.fail("it never started")


def test_clients_cannot_use_up_the_descriptors_that_a_ban_needs(start, udp):
    relay = start("--state-dir", "state", prefix=["prlimit", "--nofile=128"])
    player = udp.client(8303)
    player.ask(b"hello")
    for _ in range(200):
        udp.client(8303, "127.1.0.1").send(b"crowd")
    relay.wait_log("session refused", reason="no_socket")
    assert ban("127.1.0.1")[0] == 201
    assert udp.client(8303, "127.1.0.2").ask(b"room again") == b"room again"
    assert player.ask(b"still here") == b"still here"


def test_with_no_descriptor_left_players_play_on_and_callers_wait(midlane, echo, udp, cleanup):
    config = f'listen = "127.0.0.1:8303"\nserver = "127.0.0.1:{echo.address[1]}"\n'
    relay = midlane.start("--admin", ADMIN, config=config, ready="admin listening")
    player, newcomer = udp.client(8303), udp.client(8303)
    player.ask(b"hello")
    limits = resource.prlimit(relay.pid, resource.RLIMIT_NOFILE)
    lowest_free = min(set(range(1024)) - descriptors_of(relay))
    resource.prlimit(relay.pid, resource.RLIMIT_NOFILE, (lowest_free, limits[1]))

    newcomer.send(b"refused")
    relay.wait_log("session refused", reason="no_socket")
    relay.send_signal(signal.SIGHUP)
    relay.stderr.wait_for("reload.*Too many open files")
    caller = cleanup.enter_context(socket.create_connection(ADMIN, TIMEOUT))
    caller.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
    relay.stderr.wait_for("accept.*Too many open files")
    assert player.ask(b"still here") == b"still here"

    resource.prlimit(relay.pid, resource.RLIMIT_NOFILE, limits)
    assert caller.recv(100).startswith(b"HTTP/1.1 200")
    assert newcomer.ask(b"welcome") == b"welcome"


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_full_disk_refuses_bans_and_keeps_those_it_took(disk, start, udp, ending):
    relay = start("--state-dir", disk.path / "state")
    first = ban("10.0.0.0")[1]
    taken = {first["ip"]}
    disk.fill()
    # The journal's last page still has some room.
    while (answer := ban(ip := f"10.0.0.{len(taken)}"))[0] == 201:
        taken.add(ip)
    assert answer[0] == 500 and "No space left" in answer[1]["message"]
    if admin("DELETE", f"/v1/sanctions/{first['id']}")[0] == 204:
        taken.remove(first["ip"])
    assert banned() == taken
    assert udp.client(8303).ask(b"hello") == b"hello"

    getattr(relay, ending)()
    relay = start("--state-dir", disk.path / "state")
    assert banned() == taken
    disk.make_room()
    assert ban("10.1.0.0")[0] == 201
    relay.kill()
    start("--state-dir", disk.path / "state")
    assert banned() == taken | {"10.1.0.0"}


def test_a_full_disk_leaves_a_servers_ban_file_whole(disk, midlane, udp):
    server = EtServer(udp)
    server.show(KEY)
    relay = start_et(midlane, disk.path / "state", control=CONTROL)
    register(server, 27961, KEY)
    call("PUT", "/bans/192.0.2.1", KEY)
    disk.fill()
    for status, body in call("PUT", "/bans/192.0.2.2", KEY), register(server, 27962, KEY):
        assert status == 500 and "No space left" in body["message"]
    relay.kill()
    start_et(midlane, disk.path / "state", control=CONTROL)
    assert call("GET", "/server", KEY)[1]["port"] == 27961
    assert [entry["ip"] for entry in call("GET", "/bans", KEY)[1]] == ["192.0.2.1"]


def test_a_full_disk_stops_a_recording_and_not_the_game(disk, start, udp):
    relay = start("--record", disk.path / "game.pcap")
    disk.fill()
    player = udp.client(8303)
    wait_until(lambda: player.ask(bytes(1000)) and relay.log("recording stopped"), interval=0)
    assert relay.log("recording stopped", error="No space left on device")
    assert player.ask(b"still here") == b"still here"


def test_a_recording_whose_last_write_fails_says_so(disk, start, udp, echo):
    relay = start("--record", disk.path / "game.pcap", "--netem-down", "loss=100%")
    disk.fill()
    udp.client(8303).send(bytes(8000))
    echo.wait_received(1)
    relay.stop()
    assert relay.stderr.find("recording.*No space left on device")


def test_a_report_that_cannot_be_written_fails_the_run(disk, start):
    relay = start("--report", disk.path / "report.json")
    disk.fill()
    relay.send_signal(signal.SIGTERM)
    assert relay.wait() == 1
    assert relay.stderr.find("^midlane: .*report.json.*No space left on device")


@pytest.mark.parametrize("jump_s", [YEAR_S, -YEAR_S], ids=["forward", "back"])
class TestTheWallClockJumps:
    def test_sessions_and_links_keep_their_time(self, start, faults, udp, jump_s):
        relay = start("--netem", "delay=100ms", "--report", "report.json", env=faults.env)
        player = udp.client(8303)
        player.ask(b"hello")
        before = admin("GET", "/v1/stats")[1]["time"]
        player.send(b"in flight")
        faults.set_clock(jump_s)
        assert player.receive() == b"in flight"
        assert player.ask(b"afterwards") == b"afterwards"
        stats = admin("GET", "/v1/stats")[1]
        assert abs(stats["time"] - before - jump_s) < 1000 > stats["uptime_s"] > 0
        assert 100 <= stats["up"]["delay_ms"]["min"] <= stats["up"]["delay_ms"]["max"] < 1e6
        totals = relay.totals()
        assert (totals["sessions"], totals["dropped"]) == (1, 0)

    def test_a_silent_session_still_ends(self, start, faults, udp, jump_s):
        relay = start("--timeout", "500ms", env=faults.env)
        udp.client(8303).send(b"hello")
        relay.wait_log("session opened")
        faults.set_clock(jump_s)
        assert int(relay.wait_log("session closed", reason="timeout")["seconds"]) < 1000

    def test_heartbeats_and_idtech3_players_go_on(self, midlane, faults, udp, tmp_path, jump_s):
        master = Master(udp)
        start_et(midlane, tmp_path / "state", EtServer(udp).address, "--heartbeat-interval", 1,
                 master="127.0.0.1:27950", env=faults.env)
        player = udp.client(27960)
        join(player, 7)
        faults.set_clock(jump_s)
        checks = master.checks_passed
        wait_until(lambda: master.checks_passed >= checks + 2, "two more heartbeats")
        assert not master.flatlines()
        assert player.ask(sequenced(7)) == sequenced(7)
        assert b"infoResponse" in udp.client(27960).ask(OOB + b"getinfo abc")

    def test_ddnet_players_go_on(self, midlane, faults, udp, ddnet, nats, jump_s):
        server = ddnet.server()
        relay = midlane.relay(server.address, "--nats", nats.url, env=faults.env)
        alice = WirePlayer(udp.client(relay.address, "127.1.0.1")).join("alice")
        faults.set_clock(jump_s)
        alice.say("what time is it")
        server.wait_for("alice: what time is it")
        WirePlayer(udp.client(relay.address, "127.1.0.2")).join("alice")
        server.wait_joined("(1)alice")

    def test_the_last_ruling_wins_whatever_its_date(self, start, faults, nats, jump_s):
        flags = ["--state-dir", "state", "--nats", nats.url]
        relay = start(*flags, env=faults.env)
        faults.set_clock(jump_s)
        lifted, renewed = ban("10.0.0.1")[1], ban("10.0.0.2")[1]
        admin("DELETE", f"/v1/sanctions/{renewed['id']}")
        faults.set_clock(0)
        admin("DELETE", f"/v1/sanctions/{lifted['id']}")
        ban("10.0.0.2")
        assert banned() == {"10.0.0.2"}
        relay.stop()
        start(*flags)
        assert banned() == {"10.0.0.2"}


@pytest.fixture(params=["closed", "reader gone", "full"])
def lose(request, cleanup):
    """lose(stream) gives the options under which a program's stream leads nowhere."""

    def lose(stream):
        if request.param == "closed":
            number = {"stdout": 1, "stderr": 2}[stream]
            return {"prefix": ["sh", "-c", f'exec "$@" {number}>&-', "sh"],
                    stream: subprocess.DEVNULL}
        if request.param == "full":
            return {stream: cleanup.enter_context(open("/dev/full", "wb"))}
        reader, writer = os.pipe()
        os.close(reader)
        cleanup.callback(os.close, writer)
        return {stream: writer}

    lose.kind = request.param
    return lose


def test_relaying_outlives_stdout(start, lose, udp):
    relay = start("--inspect", **lose("stdout"))
    player = udp.client(8303)
    wait_until(lambda: player.ask(b"hello") and relay.stderr.find("WARN.*(stdout|standard out)"),
               "a warning")
    assert player.ask(b"still here") == b"still here"


def test_relaying_outlives_stderr(start, lose, udp, echo):
    start("--debug", ready=None, **lose("stderr"))
    player = udp.client(8303)
    wait_until(lambda: player.send(b"hello") or player.poll(0.05), "an echo")
    assert ban("10.0.0.1")[0] == 201
    assert {data for data, _ in echo.received} == {b"hello"}


@pytest.mark.parametrize("command", ["--help", "--version", "presets", "lab --help",
                                     "check {root}/examples/hub.toml",
                                     "inspect {root}/tests/data/ddnet/play_16.pcap"])
def test_a_command_whose_output_is_lost_fails(midlane, lose, pytestconfig, command):
    done = midlane.run(*command.format(root=pytestconfig.rootpath).split(), **lose("stdout"))
    assert done.returncode != 0
    # As for any filter, a reader that has had enough needs no telling.
    assert lose.kind == "reader gone" or done.stderr.find("^midlane: cannot write")
