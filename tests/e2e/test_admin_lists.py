"""Long lists are made while they are read, so a reader costs little however slow it is."""

import http.client
import json
import re
import resource
import socket
from pathlib import Path

import pytest

from harness import TIMEOUT, format_address
from harness.admin import ADMIN, TOKEN, Metrics, relay_with_admin, start_admin
from harness.crowd import Crowd
from harness.idtech3 import CONTROL, EtServer, call, register, start_et

# Each list here is many times what a socket holds.
BANS = [f"10.0.{number >> 8}.{number & 255}" for number in range(12000)]
KEY = "k" * 32


def begin_reading(path, address=ADMIN, token=TOKEN):
    """The response, of which only the headers have been read."""
    connection = http.client.HTTPConnection(*address, timeout=TIMEOUT)
    connection.sock = socket.socket()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    connection.sock.settimeout(TIMEOUT)
    connection.sock.connect(address)
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}",
                                             "Connection": "close"})
    response = connection.getresponse()
    assert response.status == 200
    return response


def status_kib(process, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


@pytest.fixture
def banning(midlane, tmp_path):
    (tmp_path / "state").mkdir()
    lines = [{"format": "midlane sanctions", "version": 1},
             *({"kind": "ban", "ip": ip, "changed_ms": 1} for ip in BANS)]
    (tmp_path / "state/sanctions.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))
    return start_admin(midlane, "--state-dir", "state")


def test_bans_change_under_readers_that_wait(banning):
    bans = json.load(begin_reading("/v1/sanctions"))
    assert [ban["ip"] for ban in bans] == BANS
    readers = [begin_reading("/v1/sanctions") for _ in range(4)]
    readers.pop().close()
    banning.get("/healthz")
    banning.delete(f"/v1/sanctions/{bans.pop()['id']}")
    bans.append(banning.post("/v1/sanctions", {"ip": "192.0.2.1"}))
    with readers.pop() as unread:
        for reader in readers:
            assert json.load(reader) == bans
        assert banning.get("/v1/sanctions?overlaps=10.0.40.0/31") == bans[10240:10242]
        assert banning.process.stop() == 0
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            unread.read()


def test_a_long_list_suits_every_kind_of_client(banning):
    connection = banning.send("HEAD", "/v1/sanctions")
    for method in "GET", "GET", "HEAD":
        response = connection.getresponse()
        assert response.status == 200 and response.read()[-2:] in (b"", b"]\n")
        connection.request(method, "/v1/sanctions", headers={"Authorization": f"Bearer {TOKEN}"})
    connection.close()
    with socket.create_connection(ADMIN, TIMEOUT) as old:
        old.sendall(f"GET /v1/sanctions HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n"
                    "Connection: keep-alive\r\n\r\n".encode())
        old.shutdown(socket.SHUT_WR)
        response = http.client.HTTPResponse(old)
        response.begin()
        assert len(json.load(response)) == len(BANS)


def test_unread_lists_give_way_to_newcomers(banning, cleanup):
    for _ in range(130):
        cleanup.enter_context(begin_reading("/v1/sanctions"))
    banning.get("/healthz")


def test_a_capped_address_space_is_enough_and_the_stack_never_grows(banning):
    process = banning.process
    stack = status_kib(process, "VmStk")
    assert stack >= 256
    limits = resource.prlimit(process.pid, resource.RLIMIT_AS)
    cap = (status_kib(process, "VmSize") + 1536) * 1024
    resource.prlimit(process.pid, resource.RLIMIT_AS, (cap, limits[1]))
    assert len(json.load(begin_reading("/v1/sanctions"))) == len(BANS)
    resource.prlimit(process.pid, resource.RLIMIT_AS, limits)
    events = banning.events()
    banning.add_route("late", ("127.0.0.1", 9), netem="preset=4g")
    banning.post("/v1/sanctions", {"ip": "192.0.2.1"})
    events.wait("sanction_made")
    assert status_kib(process, "VmStk") == stack


def test_sessions_come_oldest_first_while_routes_and_sessions_go(midlane, udp, cleanup):
    server, crowd = udp.socket(), Crowd()
    cleanup.callback(crowd.close)
    admin = relay_with_admin(midlane, server.address, "--timeout", "600", "--protocol", "raw")
    routes = [admin.process.address, *(admin.add_route(name, server.address) for name in "ab")]
    for number in range(1500):
        crowd.send_as(number, b"", routes[number % 3])
        server.receive()
    cleanup.enter_context(begin_reading("/v1/sessions"))
    reader = begin_reading("/v1/sessions")
    admin.delete("/v1/routes/a")
    admin.post("/v1/sanctions", {"ip": Crowd.RANGE, "route": "b"})
    sessions = json.load(reader)
    ids = [session["id"] for session in sessions]
    assert ids == sorted(set(ids))
    assert [s["id"] for s in sessions if s["route"] == "main"] == list(range(1, 1501, 3))
    assert {session["route"] for session in sessions[:3]} == {"main", "a", "b"}
    assert {session["route"] for session in sessions[-50:]} == {"main"}
    assert [session["id"] for session in admin.get("/v1/sessions?ip=127.64.5.2")] == [1282]


def test_many_routes_and_their_metrics(midlane):
    names = [f"r{number}" for number in range(400)]
    admin = start_admin(midlane, config="".join(
        f'[[route]]\nname = "{name}"\nlisten = "127.0.0.1:0"\n'
        f'server = "{format_address(("127.0.0.1", 9))}"\n' for name in names))
    routes, scrape = begin_reading("/v1/routes"), begin_reading("/metrics")
    admin.delete(f"/v1/routes/{names[-1]}")
    assert [route["name"] for route in json.load(routes)] == names[:-1]
    metrics = Metrics(scrape.read().decode())
    assert metrics("routes") == metrics("upstream_health") == len(names)
    described = re.findall(r"^# TYPE (\w+)", metrics.text, re.M)
    assert len(described) == len(set(described))


def test_an_et_servers_bans_end_with_the_server(midlane, udp, tmp_path):
    server = EtServer(udp, 28001)
    server.show(KEY)
    relay = start_et(midlane, tmp_path / "state", control=CONTROL)
    assert register(server, 27961, KEY)[0] == 200
    assert relay.stop() == 0
    (tmp_path / "state/bans-27961.json").write_text(json.dumps(
        [{"ip": ip, "reason": "spam", "at": 1, "until": None} for ip in BANS]))
    start_et(midlane, tmp_path / "state", control=CONTROL)
    assert [ban["ip"] for ban in call("GET", "/bans", KEY)[1]] == BANS
    with begin_reading("/bans", CONTROL, KEY) as reader:
        assert call("DELETE", "/server", KEY)[0] == 204
        with pytest.raises(http.client.IncompleteRead):
            reader.read()
