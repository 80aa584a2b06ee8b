"""What midlane et keeps in its state folder, and what it does when that goes wrong."""

import http.client
import itertools
import json
import random
import resource
import shutil
import threading

import pytest

from harness import DATA
from harness.idtech3 import CONTROL, OOB, EtServer, call, fingerprint, join, register, start_et

KEY = "k" * 32


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def released_state(state):
    return shutil.copytree(DATA / "idtech3" / "state-0.1", state)


@pytest.fixture
def et(midlane, state):
    return lambda *flags, **options: start_et(midlane, state, *flags,
                                              **{"control": CONTROL, **options})


@pytest.fixture
def server(udp):
    server = EtServer(udp, 28001)
    server.show(KEY)
    return server


def banned():
    return [ban["ip"] for ban in call("GET", "/bans", KEY)[1]]


def test_state_folder_of_release_0_1_opens(et, released_state, server, udp):
    relay = et(EtServer(udp).address)
    relay.wait_log("ET server 127.0.0.1:28001 is up")
    assert call("GET", "/server", KEY) == (200, {
        "port": 27961, "upstream": "127.0.0.1:28001", "name": "Fueldump 24/7",
        "since": 1790000000, "alive": True})
    assert banned() == ["127.1.0.1", "2001:db8::1"]
    for port, source, reply in [(27961, "127.1.0.1", b"wallhack"), (27960, "127.1.0.3", b"spam"),
                                (27961, "127.1.0.2", b"challengeResponse"),
                                (27961, "127.1.0.3", b"challengeResponse")]:
        assert reply in udp.client(port, source).ask(OOB + b"getchallenge")

    register(server, 27961, KEY, name="Fueldump 24/7")
    assert (state_text := (released_state / "servers.json").read_text()) == (
        DATA / "idtech3/state-0.1/servers.json").read_text()
    assert KEY not in state_text


def test_kill_at_random_moments_loses_nothing_acknowledged(et, openarena):
    server = openarena.server(28000)
    server.console(f"sets etrelay_proof {fingerprint(KEY)}", "echo proof set")
    server.wait_for("proof set")
    relay = et()
    assert register(server, 27960, KEY)[0] == 200
    relay.kill()
    survive_kills(et, server, rounds=3, moves_every=1000)


def test_kill_while_moving_loses_nothing_acknowledged(et, server):
    relay = et()
    assert register(server, 27960, KEY)[0] == 200
    relay.kill()
    survive_kills(et, server, rounds=12, moves_every=2)


def survive_kills(et, server, rounds, moves_every):
    chance = random.Random(5)
    addresses = (f"10.0.{n >> 8}.{n & 255}" for n in itertools.count())
    acknowledged, possible_ports = set(), {27960}
    for left in range(rounds, -1, -1):
        relay = et()
        port = call("GET", "/server", KEY)[1]["port"]
        assert port in possible_ports and acknowledged <= set(banned())
        if not left:
            break
        assert call("PUT", f"/bans/{(address := next(addresses))}", KEY)[0] == 200
        acknowledged.add(address)
        killer = threading.Timer(chance.uniform(0, 0.15), relay.kill)
        killer.start()
        try:
            for step in itertools.count():
                if step % moves_every == 0:
                    possible_ports = {port, (port := 27960 + (port + 1) % 10)}
                    assert register(server, port, KEY)[0] == 200
                    possible_ports = {port}
                assert call("PUT", f"/bans/{(address := next(addresses))}", KEY)[0] == 200
                acknowledged.add(address)
        except (OSError, http.client.HTTPException):
            pass
        finally:
            killer.join()


def test_full_disk_is_an_error_and_changes_nothing(et, server, udp):
    relay = et()
    register(server, 27961, KEY)
    call("PUT", "/bans/192.0.2.1", KEY)
    join(udp.client(27961), 7)
    other = EtServer(udp)
    other.show("o" * 32)
    resource.prlimit(relay.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert call("PUT", "/bans/192.0.2.2", KEY)[0] == 500
    assert call("DELETE", "/server", KEY)[0] == 500
    assert register(server, 27962, KEY)[0] == 500
    assert register(other, 27963, "o" * 32)[0] == 500
    assert len(call("GET", "/sessions", KEY)[1]) == 1
    for _ in range(2):
        assert (call("GET", "/server", KEY)[1]["port"], banned()) == (27961, ["192.0.2.1"])
        assert call("GET", "/server", "o" * 32)[0] == 401
        relay.stop()
        relay = et()


def test_missing_folder_matters_only_when_there_is_something_to_store(midlane, server, tmp_path):
    (tmp_path / "file").touch()
    start_et(midlane, tmp_path / "file/state", control=CONTROL)
    status, error = register(server, 27961, KEY)
    assert status == 500 and "file/state" in error["message"]


@pytest.mark.parametrize("name", ["servers.json", "bans-27961.json", "bans.json"])
def test_file_that_is_not_json_stops_the_start(et, released_state, server, name):
    (released_state / name).write_text("[\n  oops")
    relay = et("127.0.0.1:28002", ready=None)
    assert relay.wait() == 1 and f"{name}:2:" in relay.stderr.text
    assert (released_state / name).read_text() == "[\n  oops"


def test_unknown_shape_is_set_aside_and_bans_await_their_server(et, released_state, server):
    foreign = json.dumps([{"port": 27961, "key_hash": "ab"}])
    (released_state / "servers.json").write_text(foreign)
    relay = et()
    assert relay.log("state file of an unknown shape")[0].level == "WARN"
    assert (released_state / "servers.json.old").read_text() == foreign
    assert call("GET", "/server", KEY)[0] == 401
    register(server, 27961, KEY)
    assert banned() == ["127.1.0.1", "2001:db8::1"]


def test_bans_of_a_server_that_was_leaving_at_a_crash_are_not_inherited(et, released_state, server):
    (released_state / "servers.json").write_text(json.dumps(
        {"format": "midlane-et-servers", "version": 1, "servers": [], "stale_bans": 27961}))
    et()
    register(server, 27961, KEY)
    assert banned() == []


@pytest.mark.parametrize("moves", [False, True])
def test_ban_file_restored_for_a_freed_port_is_kept(et, state, server, moves):
    relay = et()
    register(server, 27961, KEY)
    call("PUT", "/bans/192.0.2.1", KEY)
    backup = (state / "bans-27961.json").read_text()
    assert (register(server, 27962, KEY) if moves else call("DELETE", "/server", KEY))[0] < 300
    relay.stop()
    assert not (state / "bans-27961.json").exists()
    (state / "bans-27961.json").write_text(backup)
    et()
    assert (state / "bans-27961.json").read_text() == backup


def test_move_onto_a_file_that_is_not_json_leaves_it_there(et, state, server):
    relay = et()
    register(server, 27961, KEY)
    (state / "bans-27962.json").write_text("oops")
    status, error = register(server, 27962, KEY)
    assert status == 500 and "bans-27962.json:1:" in error["message"]
    relay.stop()
    et()
    assert (state / "bans-27962.json").read_text() == "oops"


def test_registration_that_cannot_be_relayed_is_kept(et, released_state, server):
    relay = et("--ports", "27965-27969")
    assert "outside" in relay.wait_log("a registered server cannot be relayed")["error"]
    assert call("GET", "/server", KEY)[1]["alive"] is False
    assert register(server, 27965, KEY)[0] == 200
    assert banned() == ["127.1.0.1", "2001:db8::1"]
