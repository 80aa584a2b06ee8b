"""What midlane et keeps in its state folder, and what it does when that goes wrong."""

import http.client
import itertools
import json
import random
import re
import resource
import shutil
import threading

import pytest

from harness import DATA
from harness.admin import ADMIN, TOKEN, Admin
from harness.idtech3 import CONTROL, OOB, EtServer, call, fingerprint, join, register, start_et
from harness.idtech3 import TOKEN as CONTROL_TOKEN
from harness.paths import program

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
    relay = start_et(midlane, tmp_path / "file/state", control=CONTROL)
    assert "file/state" in relay.log("registrations and bans will fail")[0]["error"]
    status, error = register(server, 27961, KEY)
    assert status == 500 and "file/state" in error["message"]


@pytest.mark.parametrize("folder", ["lib", "lib/etrelay/state"])
@pytest.mark.parametrize("mode, status", [(0o555, 500), (0o755, 200)])
def test_folder_that_this_user_cannot_write_is_named_at_the_start(midlane, server, tmp_path, folder,
                                                                  mode, status):
    (tmp_path / "lib").mkdir(mode)
    relay = start_et(midlane, folder, control=CONTROL,
                     prefix=[program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"])
    assert [(record.level, f'"{folder}": permission denied' in record["error"].lower())
            for record in relay.log("registrations and bans will fail")] == (
        [("WARN", True)] if status == 500 else [])
    assert not list((tmp_path / "lib").iterdir())
    assert register(server, 27961, KEY)[0] == status


@pytest.mark.parametrize("name, port", [("bans-27961.json", 27961), ("bans.json", 27960)])
def test_bad_bans_are_named_and_kept_in_a_copy_and_the_rest_hold(et, released_state, server, udp,
                                                                 name, port):
    text = json.dumps([{"ip": "127.1.0.5", "reason": "first"}, {"ip": "127.1.0.300"},
                       {"ip": "127.1.0.6", "until": "soon"}, 7,
                       {"ip": "127.1.0.7", "reason": "last"}])
    (released_state / name).write_text(text)
    own = EtServer(udp)
    for named in (["ban 2: .*127.1.0.300", r"ban 3 \(127.1.0.6\): .*until", "ban 4: "], []):
        relay = et(own.address)
        warnings = relay.log("bad entry skipped", file=str(released_state / name))
        assert len(warnings) == len(named)
        assert all(re.match(pattern, record["why"]) for pattern, record in zip(named, warnings))
        for source, reply in [("127.1.0.5", b"first"), ("127.1.0.6", b"challengeResponse"),
                              ("127.1.0.7", b"last")]:
            assert reply in udp.client(port, source).ask(OOB + b"getchallenge")
        assert [path.read_text() for path in released_state.glob("*.old*")] == [text]
        relay.stop()


def test_bad_registration_is_named_and_the_rest_are_relayed(et, released_state, server):
    stored = json.loads((released_state / "servers.json").read_text())
    (good,) = stored["servers"]
    stored["servers"] = [{**good, "port": 27962, "upstream": "10.66.0:27960"}, good, good]
    (released_state / "servers.json").write_text(text := json.dumps(stored))
    relay = et()
    first, second = (record["why"] for record in relay.log("bad entry skipped"))
    assert re.match("server 1: .*10.66.0:27960", first) and second.startswith("server 3: ")
    assert banned() == ["127.1.0.1", "2001:db8::1"]
    assert (released_state / "servers.json.old").read_text() == text
    assert json.loads((released_state / "servers.json").read_text())["servers"] == [good]


def test_route_is_named_after_the_port_that_its_server_has_moved_to(et, server, udp):
    def start():
        return Admin(et("--admin", ADMIN, env={"ETRELAY_CONTROL_TOKEN": CONTROL_TOKEN,
                                               "MIDLANE_ADMIN_TOKEN": TOKEN}))

    other = EtServer(udp)
    other.show("o" * 32)
    admin = start()
    admin.process.wait_log("admin listening")
    register(server, 27961, KEY)
    call("PUT", "/bans/127.1.0.1", KEY)
    assert register(server, 27962, KEY)[0] == register(other, 27961, "o" * 32)[0] == 200
    admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.2", "route": "et-27961"})
    for restarted in False, True:
        if restarted:
            admin.process.stop()
            admin = start()
            admin.process.wait_log("admin listening")
        assert {route["name"]: route["listen"] for route in admin.get("/v1/routes")} == {
            "et-27961": "0.0.0.0:27961", "et-27962": "0.0.0.0:27962"}
        assert {ban["ip"]: ban["route"] for ban in admin.get("/v1/sanctions")} == {
            "127.1.0.1": "et-27962", "127.1.0.2": "et-27961"}
        assert [b"banned" in udp.client(port, source).ask(OOB + b"getchallenge")
                for port in (27961, 27962) for source in ("127.1.0.1", "127.1.0.2")] == [
            False, True, True, False]


def test_move_to_a_port_that_is_taken_changes_nothing(et, state, server, udp):
    et()
    register(server, 27961, KEY)
    call("PUT", "/bans/192.0.2.1", KEY)
    join(udp.client(27961), 7)
    holder = udp.socket(27962)
    assert register(server, 27962, KEY)[0] == 409
    assert banned() == ["192.0.2.1"] and len(call("GET", "/sessions", KEY)[1]) == 1
    assert not (state / "bans-27962.json").exists()
    holder.close()
    other = EtServer(udp)
    other.show("o" * 32)
    assert register(other, 27962, "o" * 32)[0] == 200
    assert call("GET", "/bans", "o" * 32) == (200, [])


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
