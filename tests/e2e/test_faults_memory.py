"""Each allocation of an operation fails in turn: alone, and with all that follow it.

The sanitizers judge crashes and leaks. FAULTS_EVERY=1 tries every allocation of the long
operations too, in place of a sample.
"""

import contextlib
import http.client
import itertools
import json
import os
import re
import select
import signal
import socket

import pytest

from harness import TIMEOUT, parse_address, wait_until
from harness.ddnet_wire import INFO_QUERY, WirePlayer
from harness.faults import FOREVER, Faults
from harness.idtech3 import CONTROL, OOB, TOKEN, EtServer, call, register, sequenced, start_et

ADMIN = ("127.0.0.1", 9100)
KEY = "k" * 32
EVERY = bool(os.environ.get("FAULTS_EVERY"))
CONFIG = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
admin = "127.0.0.1:9100"
state_dir = "state"
report = "report.json"
deny = ["192.0.2.0/24"]
max_sessions_per_ip = 100

[[route]]
name = "raw"
listen = "127.0.0.1:7000"
server = "127.0.0.1:7001"
protocol = "raw"
netem = "delay=1ms"

[[route]]
name = "arena"
listen = "127.0.0.1:27960"
server = "127.0.0.1:27961"
protocol = "idtech3"
master = "none"

[[rule]]
message = "cl_say"
matches = "^rude"
action = { replace = { text = "polite" } }
"""
EXTRA_ROUTE = '[[route]]\nname = "extra"\nlisten = "127.0.0.1:7002"\nserver = "127.0.0.1:7001"\n'

pytestmark = pytest.mark.parametrize("count", [1, FOREVER], ids=["once", "from then on"])


def sample(stride):
    return 1 if EVERY else stride


def source(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


def admin(method, path, body=None):
    return call(method, path, TOKEN, body, ADMIN)


@contextlib.contextmanager
def starved_call(faults, method, path, body=None, bearer=TOKEN, address=ADMIN, until=None):
    """Makes a call, ends the shortage, and gives the connection to read the answer from."""
    text = json.dumps(body) if body else ""
    with socket.create_connection(address, TIMEOUT) as connection:
        connection.sendall(f"{method} {path} HTTP/1.1\r\nAuthorization: Bearer {bearer}\r\n"
                           f"Content-Length: {len(text)}\r\n\r\n{text}".encode())
        wait_until(lambda: select.select([connection], [], [], 0.003)[0] or faults.struck,
                   "an answer", interval=0)
        wait_until(lambda: not until or faults.struck or until(), "its effect", interval=0.003)
        select.select([connection], [], [], 0.003)
        faults.recover()
        yield connection


def attempt(faults, *request, **options):
    """The status of a call, or None if its connection was closed."""
    with starved_call(faults, *request, **options) as connection:
        try:
            answer = connection.recv(65536)
        except ConnectionResetError:
            return None
    return int(answer.split()[1]) if answer else None


def outline(connection):
    """An answer's status and the names in its body, or None if it was seen to break off."""

    def names(value):
        if isinstance(value, dict):
            return {name: names(member) for name, member in value.items()}
        return [names(item) for item in value] if isinstance(value, list) else None

    with http.client.HTTPResponse(connection) as response:
        try:
            response.begin()
            kind = response.headers["Content-Type"] or ""
            text = response.readline() if "event-stream" in kind else response.read()
        except (ConnectionResetError, http.client.IncompleteRead):
            return None, None
    if "json" in kind:
        return response.status, names(json.loads(text))
    return response.status, {re.split(b"[{ ]", line)[0] for line in text.splitlines()}


def see_through(faults, relay, is_done):
    """Ends the shortage once midlane is done or gone."""
    wait_until(lambda: relay.returncode is not None or is_done(), interval=0.005)
    faults.recover()


def insist(faults, client, request, answer):
    """Asks until the answer comes. The shortage ends once it has struck."""

    def is_answered():
        if faults.struck:
            faults.recover()
        client.send(request)
        return any(answer in data for data in client.drain(0.01))

    wait_until(is_answered, answer, interval=0)


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path / "faults")


@pytest.fixture
def start(midlane, faults, cleanup):
    def start(*flags, **options):
        relay = midlane.start(*flags, config=CONFIG, **{"ready": "admin listening", **options},
                              env={**faults.env, "MIDLANE_ADMIN_TOKEN": TOKEN})
        cleanup.callback(faults.recover)
        return relay

    return start


def test_a_start_succeeds_or_says_why_not(start, faults, count):
    for _ in faults.sweep(count, sample(11)):
        relay = start(ready=None)
        see_through(faults, relay, lambda: relay.log("admin listening"))
        if relay.log("admin listening"):
            assert admin("GET", "/healthz")[0] == 200
            relay.stop()
        else:
            assert relay.wait() > 0
            assert re.match("midlane: .*(memory|cannot start .* thread)", relay.stderr.lines[-1])


def test_a_stop_writes_the_report_or_says_why_not(start, faults, count):
    for _ in faults.sweep(count, sample(3)):
        with faults.postponed():
            relay = start()
            assert admin("POST", "/v1/sanctions", {"ip": "198.51.100.1"})[0] == 201
        relay.send_signal(signal.SIGTERM)
        see_through(faults, relay, lambda: False)
        if relay.wait() == 0:
            report = json.loads((relay.config_path.parent / "report.json").read_text())
            assert len(report["other_routes"]) == 2
        else:
            assert relay.returncode == 1
            assert re.match("midlane: .*memory", relay.stderr.lines[-1])
        assert any("198.51.100.1" in path.read_text()
                   for path in relay.config_path.parent.glob("state/sanctions.*"))


def test_without_memory_for_libevent_midlane_exits_and_says_so(start, faults, count):
    relay = start()
    faults.spare_no_hooks()
    faults.fail(0, count)
    with socket.create_connection(ADMIN, TIMEOUT):
        assert relay.wait() == 1
    assert relay.stderr.lines[-1] == "midlane: out of memory"


def test_without_memory_for_jansson_midlane_exits_and_says_so(start, faults, count):
    relay = start()
    faults.spare_no_hooks()
    faults.fail(1000, count)
    with pytest.raises(ConnectionError):
        admin("POST", "/v1/sanctions", {"ip": list(range(10000))})
    assert relay.wait() == 1
    assert relay.stderr.lines[-1] == "midlane: out of memory"


def test_raw_clients_get_through_afterwards(start, faults, udp, count):
    udp.echo(7001)
    relay = start()
    for number in faults.sweep(count):
        insist(faults, udp.client(7000, source(number)), b"hello", b"hello")
    relay.wait_log("session refused", cause="out of memory")
    assert relay.totals()["dropped_no_memory"] > 0


def test_idtech3_players_join_afterwards(start, faults, udp, count):
    EtServer(udp, 27961)
    start().wait_log("ET server .* is up")
    for number in faults.sweep(count):
        client = udp.client(27960, source(number))
        insist(faults, client, OOB + b"getinfo abc", b"infoResponse")
        insist(faults, client, OOB + b"getchallenge", b"challengeResponse")
        insist(faults, client, OOB + b'Connect "\\qport\\%d"' % number, b"connectResponse")
        insist(faults, client, sequenced(number), b"move")


class Starved:
    """A client whose first silence ends the shortage."""

    def __init__(self, client, faults):
        self.send, self.address = client.send, client.address
        self._client, self._faults = client, faults

    def poll(self, timeout):
        datagram = self._client.poll(timeout)
        if not datagram and self._faults.struck:
            self._faults.recover()
        return datagram


def test_ddnet_players_join_afterwards_and_no_rule_is_skipped(start, faults, udp, ddnet, count):
    server = ddnet.server(8310)
    start()
    for number in faults.sweep(count):
        client = udp.client(8303, source(number))
        player = WirePlayer(Starved(client, faults)).join(f"tee{number}")
        player.say("rude")
        said = server.wait_for(rf"chat.*tee{number}: (.*)")[1]
        insist(faults, client, INFO_QUERY, b"iext")
        player.leave()
        assert said == "polite"


def test_a_reload_is_all_or_nothing(start, faults, udp, count):
    udp.echo(7001)
    relay = start()
    player = udp.client(7000)
    player.ask(b"hello")
    for _ in faults.sweep(count, sample(5)):
        relay.config_path.write_text(CONFIG.replace("delay=1ms", "delay=2ms") + EXTRA_ROUTE)
        status = attempt(faults, "POST", "/v1/reload")
        routes = {route["name"]: route for route in admin("GET", "/v1/routes")[1]}
        assert ("extra" in routes) == ("2ms" in routes["raw"]["status"]["link"]["up"])
        assert "extra" in routes or status != 200
        assert player.ask(b"still here") == b"still here"
        relay.config_path.write_text(CONFIG)
        assert admin("POST", "/v1/reload")[0] == 200
    relay.stop()
    assert len(relay.log("session opened")) == 1


def test_every_acknowledged_ban_and_lift_is_stored(midlane, start, faults, count):
    relay = start()
    banned, lifted = set(), set()
    for number in faults.sweep(count):
        if attempt(faults, "POST", "/v1/sanctions", {"ip": f"10.0.0.{number}"}) == 201:
            banned.add(f"10.0.0.{number}")
    for number in faults.sweep(count):
        with faults.postponed():
            ban = admin("POST", "/v1/sanctions", {"ip": f"10.1.0.{number}"})[1]
        if attempt(faults, "DELETE", f"/v1/sanctions/{ban['id']}") == 204:
            lifted.add(ban["ip"])
    before = {ban["ip"] for ban in admin("GET", "/v1/sanctions")[1]}
    relay.kill()
    start("--state-dir", relay.config_path.parent / "state")
    assert {ban["ip"] for ban in admin("GET", "/v1/sanctions")[1]} == before
    assert banned and banned <= before
    assert lifted and not lifted & before


def test_a_ban_reaches_nats_afterwards(midlane, start, faults, nats, count):
    start("--nats", nats.url)
    other = midlane.start("--admin", "127.0.0.1:0", "--nats", nats.url, "--instance", "other",
                          ready="admin listening", env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    address = parse_address(other.wait_log("admin listening")["listen"])

    def has_arrived(ip):
        return call("GET", f"/v1/sanctions?ip={ip}", TOKEN, None, address)[1]

    for number in faults.sweep(count):
        ip = f"10.0.{number // 256}.{number % 256}"
        status = attempt(faults, "POST", "/v1/sanctions", {"ip": ip}, until=lambda: has_arrived(ip))
        if status == 201:
            wait_until(lambda: has_arrived(ip), f"the ban of {ip}")


def test_a_start_with_nats_connects_or_says_why_not(start, faults, nats, count):
    for _ in faults.sweep(count, sample(29)):
        relay = start("--nats", nats.url, ready=None)
        see_through(faults, relay, lambda: relay.log("admin listening"))
        if relay.log("admin listening"):
            relay.wait_log("connected to NATS")
            relay.stop()
        else:
            assert relay.wait() > 0
            assert re.match("(?i)midlane: .*(memory|cannot start .* thread)",
                            relay.stderr.lines[-1])


@pytest.mark.parametrize("method, path, body", [
    ("GET", "/metrics", None),
    ("GET", "/v1/stats?route=raw", None),
    ("GET", "/v1/sessions", None),
    ("GET", "/v1/events?session=1", None),
    ("PUT", "/v1/sessions/1/netem", {"up": "delay=2ms,loss=0%"}),
    ("POST", "/v1/routes", {"name": "new", "listen": "127.0.0.1:7003", "server": "127.0.0.1:7001",
                            "protocol": "ddnet", "netem": "delay=1ms"}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_admin_api_serves_on(start, faults, udp, count, method, path, body):
    udp.echo(7001)
    start()
    player = udp.client(7000)
    player.ask(b"hello")

    def undo():
        """Returns whether the call has had its effect."""
        delayed = "2ms" in json.dumps(admin("GET", "/v1/sessions/1")[1])
        assert admin("PUT", "/v1/sessions/1/netem", {"up": "delay=1ms"})[0] == 200
        return admin("DELETE", "/v1/routes/new")[0] == 204 or delayed

    answers = []
    for _ in faults.sweep(count):
        with starved_call(faults, method, path, body) as connection:
            status, content = outline(connection)
        answers.append((status, content))
        took_effect = undo()
        assert took_effect or method == "GET" or status not in (200, 201)
        assert player.ask(b"still here") == b"still here"
    # The last round met no fault. Each other gives as much, or owns up to having failed.
    *starved, whole = answers
    assert whole[0] in (200, 201)
    for status, content in starved:
        assert (status, content) == whole or status in (None, 500, 503)


def test_every_acknowledged_registration_is_stored(midlane, faults, udp, tmp_path, cleanup, count):
    server = EtServer(udp)
    server.show(KEY)
    relay = start_et(midlane, tmp_path / "state", control=CONTROL,
                     env={**faults.env, "ETRELAY_CONTROL_TOKEN": TOKEN})
    cleanup.callback(faults.recover)
    assert register(server, 27961, KEY)[0] == 200
    ports = itertools.cycle([27962, 27963, 27964])
    for _ in faults.sweep(count):
        body = {"name": "home", "port": next(ports), "upstream_port": server.address[1], "key": KEY}
        status = attempt(faults, "PUT", "/server", body, address=CONTROL)
        port = call("GET", "/server", KEY)[1]["port"]
        (stored,) = json.loads((tmp_path / "state/servers.json").read_text())["servers"]
        assert status != 200 or port == stored["port"] == body["port"]
    for number in faults.sweep(count):
        ip = f"10.0.{number // 256}.{number % 256}"
        status = attempt(faults, "PUT", f"/bans/{ip}", bearer=KEY, address=CONTROL)
        in_force = [ban["ip"] for ban in call("GET", "/bans", KEY)[1]]
        (path,) = [*tmp_path.glob("state/bans-*.json")] or [None]
        assert in_force == [ban["ip"] for ban in json.loads(path.read_text() if path else "[]")]
        assert status != 200 or ip in in_force
        call("DELETE", f"/bans/{ip}", KEY)
    assert relay.returncode is None
