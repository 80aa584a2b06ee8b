"""--allow-file, --deny-file, --exempt and --deny-reason."""

import json
import signal

import pytest

from harness import wait_until
from harness.admin import relay_with_admin, start_admin
from harness.ddnet_wire import CONNECT, INFO_QUERY
from harness.idtech3 import CONTROL, OOB, EtServer, register, start_et
from harness.offload import offload, start_offloading

PUBLISHED = ("\ufeff; Title: a blocklist\r\n\r\n127.2.0.0/16 ; SBL1\r\n  127.2.3.4\t# again\r\n"
             "127.3.0.10-127.3.0.77\r\n::1\r\n2001:db8::/32")
REASON = "No VPNs here, see example.org"


@pytest.fixture
def listed(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("")
    return path


@pytest.fixture
def serves(udp):
    def ask(admin, address, source=None):
        """Whether an echo server answers through the route, or the lists drop the datagram."""
        def dropped():
            return admin.metrics()("packets_dropped_total", reason="not_allowed")

        before = dropped()
        client = udp.client(address, source) if source else udp.client(address)
        client.send(b"hello")
        wait_until(lambda: client.drain(0.02) or dropped() > before, "an answer or a drop")
        return dropped() == before

    return ask


def test_a_published_list_shuts_out_all_but_the_exempt(midlane, echo, listed, serves):
    listed.write_bytes(PUBLISHED.encode())
    admin = start_admin(midlane, "--listen", "[::]:8303", "--server", echo.address,
                        "--deny-file", listed, "--deny", "127.4.0.0/16",
                        "--exempt", "127.2.0.9,127.4.0.1-127.4.0.3")
    expected = {"127.2.255.255": False, "127.2.0.9": True, "127.3.0.9": True, "127.3.0.10": False,
                "127.3.0.77": False, "127.3.0.78": True, "127.4.0.3": True, "127.4.0.4": False}
    assert {ip: serves(admin, 8303, ip) for ip in expected} == expected
    assert not serves(admin, ("::1", 8303))
    route = admin.get("/v1/routes/main")
    assert route["deny_file"] == [str(listed)]
    assert route["exempt"] == ["127.2.0.9", "127.4.0.1-127.4.0.3"]
    assert route["status"]["list_entries"] == {"allow": 0, "deny": 6, "exempt": 2}
    assert admin.metrics()("list_entries", route="main", list="deny") == 6


def test_an_empty_allow_file_serves_nobody_and_says_so(midlane, echo, listed, serves):
    listed.write_text("# members\n")
    admin = relay_with_admin(midlane, echo.address, "--allow-file", listed, "--exempt", "127.1.0.2")
    main = admin.process.address
    assert admin.process.wait_log("nobody is served", route="main").level == "WARN"
    assert not serves(admin, main, "127.1.0.1")
    listed.write_text("127.1.0.1\n")
    admin.post("/v1/reload", {})
    assert serves(admin, main, "127.1.0.1") and not serves(admin, main, "127.1.0.2")


def test_a_bad_file_leaves_the_old_list_and_is_never_quoted(midlane, echo, listed, serves):
    listed.write_text("127.1.0.1\n")
    admin = relay_with_admin(midlane, echo.address, "--deny-file", listed)
    listed.write_text("127.1.0.2\n\nhunter2\n")
    status, body = admin.call("POST", "/v1/reload", {})
    assert status == 400 and f"{listed}:3: " in body["error"] and "hunter2" not in str(body)
    listed.unlink()
    assert "cannot read" in admin.call("POST", "/v1/reload", {})[1]["error"]
    main = admin.process.address
    assert not serves(admin, main, "127.1.0.1") and serves(admin, main, "127.1.0.2")
    for key in "deny_file", "allow_file":
        status, body = admin.call("POST", "/v1/routes", {
            "name": "x", "listen": "127.0.0.1:0", "server": "127.0.0.1:9", key: str(listed)})
        assert (status, body["field"]) == (400, key) and "names a file" in body["error"]


def test_a_reload_reaches_routes_that_the_api_made(midlane, udp, echo, listed, serves):
    admin = relay_with_admin(midlane, echo.address, "--deny-file", listed)
    made = admin.add_route("made", echo.address)
    apart = admin.add_route("apart", echo.address, deny_file=[])
    stays, denied = udp.client(made, "127.1.0.1"), udp.client(made, "127.1.0.2")
    assert stays.ask(b"hi") == denied.ask(b"hi") == b"hi"
    session = admin.session(stays)["id"]
    listed.write_text("127.1.0.2\n")
    admin.post("/v1/reload", {})
    admin.process.wait_log("session closed", client=denied.address, reason="kicked")
    assert not serves(admin, made, "127.1.0.2") and serves(admin, apart, "127.1.0.2")
    assert admin.session(stays)["id"] == session
    assert admin.get("/v1/routes/made")["status"]["origin"] == "api"


def test_a_route_of_the_api_stays_closed_when_a_file_gives_way_to_an_inline_list(
        midlane, echo, listed, serves, tmp_path):
    config = tmp_path / "lists.toml"
    listed.write_text("127.1.0.1\n")
    config.write_text(f'allow_file = "{listed}"\n')
    admin = relay_with_admin(midlane, echo.address, "--config", config)
    made = admin.add_route("made", echo.address)
    config.write_text('allow = "127.1.0.2"\n')
    admin.post("/v1/reload", {})
    assert serves(admin, made, "127.1.0.2") and not serves(admin, made, "127.1.0.3")


def test_a_reload_reaches_a_registered_server(midlane, udp, listed, tmp_path):
    server = EtServer(udp)
    relay = start_et(midlane, tmp_path / "state", "--listen", "127.0.0.1:27960", "--deny-file",
                     listed, "--deny-reason", REASON, control=CONTROL)
    server.show("k" * 32)
    assert register(server, 27961, "k" * 32)[0] == 200
    listed.write_text("127.1.0.2\n")
    relay.send_signal(signal.SIGHUP)
    relay.wait_log("reloaded")
    answer = udp.client(27961, "127.1.0.2").ask(OOB + b"getchallenge")
    assert answer == OOB + f"print\n{REASON}\n".encode()


def test_a_newly_denied_client_is_taken_from_the_kernel(midlane, udp, echo, listed):
    relay = start_offloading(midlane, "--listen", "127.0.0.1:8303", "--server", echo.address,
                             "--deny-file", listed)
    stays, denied = udp.client(8303, "127.1.0.1"), udp.client(8303, "127.1.0.2")
    offload(relay, denied)
    listed.write_text("127.1.0.2\n")
    relay.send_signal(signal.SIGHUP)
    relay.wait_log("session closed", client=denied.address, reason="kicked")
    relay.wait_log("reloaded")
    denied.send(b"denied")
    assert stays.ask(b"after") == b"after"
    assert b"denied" not in [data for data, _ in echo.received]


def test_check_reads_each_file_once_from_beside_the_config(midlane, tmp_path):
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / "drop.txt").write_bytes(PUBLISHED.encode())
    many = [f"10.{i >> 8}.{i & 255}.1" for i in range(60_000)]
    (folder / "c.toml").write_text(
        f'server = "127.0.0.1:8310"\ndeny_file = "drop.txt"\ndeny = {json.dumps(many)}\n'
        '[[route]]\nname = "b"\nlisten = "127.0.0.1:8304"\nserver = "127.0.0.1:8311"\n'
        'deny_file = "./drop.txt"\n')
    check = midlane.run("check", "etc/c.toml")
    assert check.returncode == 0
    assert check.stdout.lines[3:] == ["  deny list etc/drop.txt: 5 entries"]
    (folder / "drop.txt").write_text("::1\n10.0.0.0/33\n")
    check = midlane.run("check", "etc/c.toml")
    assert check.returncode == 1
    assert "etc/c.toml:2:13: deny_file: etc/drop.txt:2: the line is not" in check.stderr.text


@pytest.mark.parametrize("flag, value, status, error", [
    ("--deny-file", "missing", 1, 'cannot read "missing"'),
    ("--allow-file", ".", 1, "not a regular file"),
    ("--allow-file", "", 2, "empty item"),
    ("--deny-reason", "x" * 256, 2, "limit of 255 bytes"),
    ("--deny-reason", "a\nb", 2, "control character"),
], ids=["missing", "folder", "empty", "long", "lines"])
def test_bad_values_are_refused(midlane, flag, value, status, error):
    run = midlane.run("--server", "127.0.0.1:8310", flag, value)
    assert run.returncode == status and error in run.stderr.text


@pytest.mark.parametrize("protocol, query, handshake, burst", [
    ("ddnet", INFO_QUERY, CONNECT, 8), ("idtech3", OOB + b"getinfo x", OOB + b"getchallenge", 3),
], ids=["ddnet", "idtech3"])
def test_only_handshakes_get_the_reason_and_only_so_often(
        midlane, udp, protocol, query, handshake, burst):
    admin = start_admin(midlane, config=f"""
        listen = "127.0.0.1:8303"
        server = "127.0.0.1:8310"
        protocol = "{protocol}"
        {'master = "none"' if protocol == "idtech3" else ""}
        deny = "127.1.0.0/16"
        deny_reason = "{REASON}"
        [[route]]
        name = "silent"
        listen = "127.0.0.1:8304"
        server = "127.0.0.1:8310"
        deny_reason = ""
        """)
    asks, joins = udp.client(8303, "127.1.0.1"), udp.client(8303, "127.1.0.2")
    asks.send(query)
    asks.send(handshake, ("127.0.0.1", 8304))
    for _ in range(100):
        joins.send(handshake)
    admin.wait_dropped("not_allowed", 102)
    assert all(REASON.encode() in joins.receive() for _ in range(burst))
    assert len(joins.drain(0.05)) < 50 and not asks.drain(0.05)


@pytest.mark.newest
def test_ddnet_players_are_told_in_both_dialects(midlane, ddnet19, teeworlds, teeworlds07, listed):
    server = ddnet19.server(8310, sixup=True)
    relay = midlane.relay(server.address, "--deny-file", listed, "--deny-reason", REASON)
    alice = teeworlds.player(relay.address, "alice", source="127.1.0.1")
    listed.write_text("127.0.0.0/8\n")
    relay.send_signal(signal.SIGHUP)
    assert alice.wait_disconnect() == f"You were kicked: {REASON}"
    assert ddnet19.client(relay.address, "six", join=False).wait_disconnect() == REASON
    assert teeworlds07.client(relay.address, "seven").wait_disconnect() == REASON


def test_an_openarena_player_is_told(midlane, openarena):
    relay = midlane.relay(27961, "--protocol", "idtech3", "--master", "none",
                          "--deny", "127.0.0.0/8", "--deny-reason", REASON)
    openarena.client(relay.address, "alice", join=False).wait_for(REASON)
