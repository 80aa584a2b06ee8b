"""midlane et's control API, and the subcommands that call it."""

import json
import re
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import format_address, wait_until
from harness.idtech3 import (CONTROL, OOB, TOKEN, EtServer, Master, call, fingerprint, join,
                             register, sequenced, start_et)

KEY, OTHER_KEY = "k" * 32, "another key, with spaces, 0123456789"
KEY_CALLS = [("GET", "/server"), ("DELETE", "/server"), ("GET", "/sessions"), ("GET", "/bans"),
             ("PUT", "/bans/192.0.2.1"), ("DELETE", "/bans/192.0.2.1")]


@pytest.fixture
def et(midlane, tmp_path):
    return lambda *flags, **options: start_et(midlane, tmp_path / "state", *flags,
                                              **{"control": CONTROL, **options})


@pytest.fixture
def server(udp):
    server = EtServer(udp)
    server.show(KEY)
    return server


@pytest.fixture
def other(udp):
    server = EtServer(udp)
    server.show(OTHER_KEY)
    return server


def banned(key=KEY):
    return [ban["ip"] for ban in call("GET", "/bans", key)[1]]


def test_whole_api_against_a_real_server(et, openarena, udp, tmp_path):
    public = ("127.0.0.1", 27965)
    server = openarena.server(28000)
    relay = et("--game", "openarena")
    start = int(time.time())
    assert register(server, 27965, KEY)[0] == 403
    server.console(f"sets etrelay_proof {fingerprint(KEY)}", "echo proof set")
    server.wait_for("proof set")
    status, registered = register(server, 27965, KEY)
    server.console('set etrelay_proof ""')
    assert status == 200 and start <= registered["since"] <= time.time()
    assert registered == {"port": 27965, "upstream": "127.0.0.1:28000", "name": "home",
                          "since": registered["since"], "alive": True}
    relay.wait_log("registered .* on port 27965")
    relay.wait_log("ET server 127.0.0.1:28000 is up")
    assert call("GET", "/server", KEY) == (200, registered)

    alice = openarena.client(public, "alice", source="127.1.0.1")
    (session,) = call("GET", "/sessions", KEY)[1]
    assert session["client"] == "127.1.0.1:29000" and start <= session["since"] <= time.time()
    assert session["source"].endswith(f":{session['port']}")
    server.console("dumpuser alice")
    server.wait_for(re.escape(session["source"].split(":")[0]))

    status, ban = call("PUT", "/bans/127.1.0.1", KEY, {"reason": "wallhack", "minutes": 10})
    assert status == 200 and abs(ban["until"] - ban["at"] - 600) <= 1
    assert call("GET", "/bans", KEY) == (200, [{**ban, "ip": "127.1.0.1", "reason": "wallhack"}])
    assert json.loads((tmp_path / "state/bans-27965.json").read_text()) == [ban]
    assert call("GET", "/sessions", KEY) == (200, [])
    mark = alice.mark()
    alice.console("reconnect")
    alice.wait_for("banned from this server for 10 minutes: wallhack", after=mark)
    assert call("DELETE", "/bans/127.1.0.1", KEY) == (204, None)
    assert call("DELETE", "/bans/127.1.0.1", KEY)[0] == 404
    alice.wait_for("entered the game", after=mark)

    assert call("PUT", "/bans/192.0.2.1", KEY, {"reason": ""})[1]["until"] is None
    assert call("DELETE", "/server", KEY) == (204, None)
    assert call("GET", "/server", KEY)[0] == 401
    assert not (tmp_path / "state/bans-27965.json").exists()
    udp.socket(public)
    assert KEY not in relay.stderr.text and TOKEN not in relay.stderr.text


def test_token_only_registers_and_keys_only_see_their_own(et, server, other):
    et()
    assert register(server, 27961, KEY)[0] == register(other, 27962, OTHER_KEY)[0] == 200
    for method, path in KEY_CALLS:
        for bearer in None, TOKEN, KEY[:-1], KEY + "k", fingerprint(KEY):
            assert call(method, path, bearer)[0] == 401
    for bearer in None, KEY, TOKEN[:-1]:
        assert call("PUT", "/server", bearer, {})[0] == 401
    call("PUT", "/bans/192.0.2.1", KEY)
    assert (banned(), banned(OTHER_KEY)) == (["192.0.2.1"], [])
    assert call("DELETE", "/bans/192.0.2.1", OTHER_KEY)[0] == 404


def test_bad_requests_name_their_fault(et, server):
    et()
    for field, value in [("port", "27961"), ("port", 65536 + 27961), ("key", "é" * 31),
                         ("key", TOKEN), ("key", KEY + "\n"), ("name", None), ("name", "n" * 256),
                         ("upstream_port", 0), ("upstream_ip", "home"), ("upstream_ip", 5),
                         ("upstream_ip", "0.0.0.0"), ("upstream_ip", "224.0.0.1")]:
        status, error = register(server, 27961, KEY, **{field: value})
        assert (status, error["field"]) == (400, field)
    for port in 27959, 27970:
        status, error = register(server, port, KEY)
        assert status == 400 and "27960-27969" in error["message"]
    for body in b"", b"[]", b"{", b"\xff":
        assert call("PUT", "/server", TOKEN, body)[0] == 400
    assert call("PUT", "/server", TOKEN, b" " * 1_000_000)[0] == 413
    assert server.received == []

    register(server, 27961, KEY)
    for body in {"minutes": 0}, {"minutes": -1}, {"minutes": "5"}, {"minutes": 1e30}, {"reason": 1}:
        assert call("PUT", "/bans/192.0.2.1", KEY, body)[0] == 400
    assert call("PUT", "/bans/192.0.2", KEY)[0] == 400
    assert call("POST", "/server", KEY)[0] == 405
    assert banned() == []


def test_only_the_cvar_from_the_server_itself_is_proof(et, server, udp):
    et()
    server.cvars = {"sv_hostname": fingerprint(KEY), "my_etrelay_proof": fingerprint(KEY)}
    server.players = b'0 0 "\\etrelay_proof\\%s\\"\n' % fingerprint(KEY).encode()
    assert register(server, 27961, KEY)[0] == 403
    server.cvars = {"etrelay_proof": fingerprint(KEY) + "0"}
    assert register(server, 27961, KEY)[0] == 403


def test_slow_proof_blocks_nothing(et, server, udp):
    et()
    silent, impostor = udp.socket(), udp.socket()
    shown = OOB + b"statusResponse\n\\etrelay_proof\\" + fingerprint(OTHER_KEY).encode()
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(register, silent, 27961, OTHER_KEY)
        _, asker = silent.receive_from()
        impostor.send(shown + b"\n", to=asker)
        silent.send(shown + b"\\challenge\\old\n", to=asker)
        assert register(server, 27961, KEY)[0] == 200
        assert not slow.done()
        status, error = slow.result()
    assert status == 403 and "does not answer" in error["message"]


def test_racing_registrations_have_one_winner(et, udp):
    et()
    racers = {key: udp.socket() for key in (KEY, OTHER_KEY)}
    with ThreadPoolExecutor() as pool:
        results = [pool.submit(register, racer, 27961, key) for key, racer in racers.items()]
        askers = {key: racer.receive_from()[1] for key, racer in racers.items()}
        for key, racer in racers.items():
            racer.send(OOB + b"statusResponse\n\\etrelay_proof\\%s\n" % fingerprint(key).encode(),
                       to=askers[key])
        statuses = [result.result()[0] for result in results]
    assert sorted(statuses) == [200, 409]
    assert [call("GET", "/server", key)[0] == 200 for key in racers] == [
        status == 200 for status in statuses]


def test_conflicts(et, server, other, udp):
    own = EtServer(udp)
    own.show(KEY)
    et(own.address)
    udp.socket(("0.0.0.0", 27963))
    assert register(own, 27961, KEY)[0] == 409
    assert register(server, 27960, KEY)[0] == 409
    assert register(server, 27961, KEY, upstream_port=27960)[0] == 409
    assert register(server, 27963, KEY)[0] == 409
    assert call("GET", "/server", KEY)[0] == 401
    assert register(server, 27961, KEY)[0] == 200
    assert register(other, 27961, OTHER_KEY)[0] == 409
    assert register(server, 27963, KEY)[0] == 409
    assert call("GET", "/server", KEY)[1]["port"] == 27961


def test_takeover_keeps_players_and_moving_frees_the_port(et, server, udp, tmp_path):
    master = Master(udp)
    et(master=master.address)
    register(server, 27961, KEY)
    master.wait_listed(("127.0.0.1", 27961))
    call("PUT", "/bans/192.0.2.1", KEY)
    join(udp.client(27961), 7)
    sessions = call("GET", "/sessions", KEY)

    server.show(OTHER_KEY)
    assert register(server, 27961, OTHER_KEY, name="new")[1]["name"] == "new"
    assert call("GET", "/server", KEY)[0] == 401
    assert call("GET", "/sessions", OTHER_KEY) == sessions and len(sessions[1]) == 1
    assert banned(OTHER_KEY) == ["192.0.2.1"]

    assert register(server, 27962, OTHER_KEY)[0] == 200
    master.wait_listed(("127.0.0.1", 27962))
    udp.socket(27961)
    assert banned(OTHER_KEY) == ["192.0.2.1"]
    assert sorted(path.name for path in (tmp_path / "state").iterdir()) == [
        "bans-27962.json", "history.journal", "servers.json"]
    call("DELETE", "/server", OTHER_KEY)
    master.catch_up(udp)
    assert master.flatlines() == [("127.0.0.1", 27961), ("127.0.0.1", 27962)]


def test_key_follows_its_server_to_another_address(et, server, udp):
    et()
    register(server, 27961, KEY)
    player = udp.client(27961)
    join(player, 7)
    moved = EtServer(udp, ("127.0.0.5", 27000))
    moved.show(KEY)
    assert register(moved, 27961, KEY, upstream_ip="127.0.0.5")[1]["upstream"] == "127.0.0.5:27000"
    join(player, 7)
    assert any(b"Connect" in data for data, _ in moved.received)


def test_ban_holds_on_one_server_until_it_expires(et, server, other, udp):
    et()
    register(server, 27961, KEY)
    register(other, 27962, OTHER_KEY)
    cheat = udp.client(27961, "127.1.0.1")
    join(cheat, 7)
    call("PUT", "/bans/127.1.0.1", KEY, {"reason": "aimbot"})
    assert b"aimbot" in cheat.receive()
    for datagram in sequenced(7, b"late"), OOB + b"PB_late", OOB + b"getchallenge late":
        cheat.send(datagram)
    wait_until(lambda: b"aimbot" in cheat.receive(), "the reason")
    join(udp.client(27961, "127.1.0.2"), 8)
    assert not any(b"late" in data for data, _ in server.received)
    assert join(udp.client(27962, "127.1.0.1"), 7) == OOB + b"connectResponse"

    call("PUT", "/bans/127.1.0.1", KEY, {"minutes": 0.001})
    wait_until(lambda: banned() == [], "the ban to expire")
    assert cheat.ask(sequenced(7)) == sequenced(7)


def test_control_address_may_come_later(et, server, network):
    relay = et(server.address, control="10.66.0.1:8960", ready="the control address does not exist")
    relay.wait_log("ET server .* is up")
    network.local.add_address("10.66.0.1/32")
    relay.wait_log("control API listening")
    assert call("GET", "/server", KEY, control=("10.66.0.1", 8960))[0] == 401


def test_stopping_answers_a_registration_under_way(et, udp):
    relay = et()
    silent = udp.socket()
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(register, silent, 27961, KEY)
        silent.receive()
        relay.stop()
        assert pending.result()[0] == 503


@pytest.mark.parametrize("arguments, token, complaint", [
    ([], TOKEN, "nothing to relay"),
    (["--control", "127.0.0.1:8960"], "t" * 31, "ETRELAY_CONTROL_TOKEN has 31 characters"),
    (["--control", "127.0.0.1:8960"], "", "ETRELAY_CONTROL_TOKEN"),
    (["stauts"], TOKEN, 'did you mean "status"'),
])
def test_refuses_to_start(midlane, arguments, token, complaint):
    run = midlane.run("et", *arguments, "--master", "none", env={"ETRELAY_CONTROL_TOKEN": token})
    assert run.returncode == 2 and complaint in run.stderr.text


def test_subcommands(et, midlane, udp, tmp_path):
    et()
    server = EtServer(udp)
    env = {"ETRELAY_CONTROL_TOKEN": TOKEN, "HOME": tmp_path, "XDG_STATE_HOME": ""}

    def run(*arguments, status=0):
        process = midlane.run("et", *arguments, env=env)
        assert process.returncode == status, process.report()
        return process.stderr.text if status else process.stdout.text

    assert "run midlane et register" in run("status", status=1)
    registering = midlane.start("et", "register", server.address[1], "--control", CONTROL,
                                "--port", 27961, "--name", "a\x1b[2Jb", ready=None, env=env)
    server.cvars["etrelay_proof"] = registering.stdout.wait_for(r"sets etrelay_proof (\w{32})")[1]
    assert registering.wait() == 0 and 'set etrelay_proof ""' in registering.stdout.text
    assert stat.S_IMODE((tmp_path / ".local/state/midlane/et-key.json").stat().st_mode) == 0o600

    assert re.search(r"name +a\\x1b\[2Jb\nport +27961\n(.*\n)*alive +yes", run("status"))
    assert "its own --key-file" in run("register", 1, "--port", 27962, status=1)
    run("register", server.address[1], "--port", 27961, "--control", "127.0.0.1:1", status=1)
    player = udp.client(27961, "127.1.0.1")
    join(player, 7)
    assert format_address(player.address) in run("sessions")
    assert "until lifted" in run("ban", "127.1.0.0/24", "team", "killing")
    run("ban", "2001:db8::1", "--minutes", 5)
    assert [(ban["ip"], ban["reason"], ban["until"] is None)
            for ban in json.loads(run("bans", "--json"))] == [
        ("127.1.0.0/24", "team killing", True), ("2001:db8::1", "", False)]
    run("unban", "127.1.0.0/24")
    assert "is not banned" in run("unban", "127.1.0.0/24", status=1)
    run("leave")
    assert "does not know the key" in run("status", status=1)
