"""--link and [[link]]: a link for each client."""

import json
import signal
import socket
import sys
import urllib.request

import pytest

from harness import TIMEOUT, wait_until
from harness.run import WAYS, start_run

SENDER = """
import socket, sys
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.bind(("127.0.0.1", 0))
for number in range(40):
    sock.sendto(f"{sys.argv[1]} {number}".encode(), ("127.0.0.1", 7000))
"""


def senders(*names):
    script = "; ".join(f'MIDLANE_LINK={name} "$0" -S -c "$1" "{name}"' for name in names)
    return ["--", "sh", "-c", script, sys.executable, SENDER]


def drain(sock):
    received = []
    try:
        while True:
            received.append(sock.recv(99, socket.MSG_DONTWAIT))
    except BlockingIOError:
        return sorted(received)


@pytest.fixture
def server():
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", 7000))
        yield sock


@pytest.mark.parametrize("way", WAYS)
def test_clients_keep_their_fates_in_any_order(midlane, server, tmp_path, way):
    arrived = []
    for order in ("alice", "bob", ""), ("", "bob", "alice"):
        run = start_run(midlane, "--hold", way, "--netem-seed", "1", "--netem", "loss=20%",
                        "--link", "alice:delay=5ms,loss=50%", "--link", "bob:drop=1-3",
                        "--report", str(tmp_path / "report.json"), *senders(*order))
        assert run.wait() == 0
        arrived.append(drain(server))
    assert arrived[0] == arrived[1]
    assert run.stderr.find(r"^  bob  up +received 40, forwarded 37, dropped 3 \(link_loss 3\)")
    alice = json.loads((tmp_path / "report.json").read_text())["links"][0]
    assert (alice["name"], alice["sessions"], alice["up"]["asked"]["loss"]) == ("alice", 1, 0.5)
    forwarded = sum(data.startswith(b"alice") for data in arrived[0])
    assert 8 < alice["up"]["measured"]["forwarded"] == forwarded < 32


@pytest.mark.parametrize("way", WAYS)
def test_unknown_name_fails_the_run(midlane, server, way):
    run = start_run(midlane, "--hold", way, "--link", "alice:off", *senders("alcie"))
    assert run.wait() == 2 and run.stderr.find("alcie.* is not a link .*alice")
    assert drain(server) == []


def api(path):
    request = urllib.request.Request(f"http://127.0.0.1:9000/v1/{path}",
                                     headers={"Authorization": "Bearer open-sesame"})
    with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
        return json.load(response)


def test_clients_of_a_config_follow_a_reload(midlane, udp, echo, tmp_path):
    config = tmp_path / "midlane.toml"

    def links(*tables):
        config.write_text("".join(f'[[link]]\nname = "{name}"\nclients = ["{clients}"]\n{keys}\n'
                                  for name, clients, keys in tables))

    def shown():
        [session] = api("sessions")
        return [session["link"].get(key) for key in ("name", "up", "down")]

    links(("far", "192.0.2.0/24", 'netem = "loss=100%"'),
          ("near", "127.0.0.0/8", 'netem_up = "delay=3ms"'))
    relay = midlane.relay(echo.address, "--config", str(config), "--netem", "delay=1ms", "--admin",
                          "127.0.0.1:9000", env={"MIDLANE_ADMIN_TOKEN": "open-sesame"})
    client = udp.client(relay.address)
    assert client.ask(b"hello") == b"hello"
    assert shown() == ["near", "delay=3ms", "delay=1ms"]
    route = api("routes/main")
    assert route["link"][1] == {"name": "near", "clients": ["127.0.0.0/8"],
                                "netem_up": "delay=3ms", "netem_down": None}
    assert [link["down"]["measured"]["forwarded"] for link in route["status"]["links"]] == [0, 1]

    for tables, wanted in [([("new", "127.0.0.1", 'netem = "off"')], ["new", "", ""]),
                           ([], [None, "delay=1ms", "delay=1ms"])]:
        links(*tables)
        relay.send_signal(signal.SIGHUP)
        wait_until(lambda: shown() == wanted, f"the link to be {wanted}")
        assert client.ask(b"again") == b"again"


@pytest.mark.parametrize("arguments, cause", [
    ("lab --link alice", "NAME:SPEC"), ("lab --link a:off --link a:off", "two links"),
    ("lab --link a:lose=1%", "lose"), ("lab --link a/b:off", "a/b"),
    ("--server 127.0.0.1:7000 --link a:off", "has no clients")])
def test_bad_link_is_a_usage_error(midlane, arguments, cause):
    done = midlane.run(*arguments.split())
    assert done.returncode == 2 and done.stderr.find(f"--link: .*{cause}")


def test_link_holds_under_offload(midlane, udp, echo, tmp_path):
    config = tmp_path / "midlane.toml"
    config.write_text('[[link]]\nname = "near"\nclients = "127.0.0.1"\nnetem = "off"\n')
    relay = midlane.relay(echo.address, "--config", str(config), "--protocol", "raw", "--offload",
                          "auto", "--link", "near:delay=1ms", "--admin", "127.0.0.1:9000",
                          env={"MIDLANE_ADMIN_TOKEN": "open-sesame"})
    client = udp.client(relay.address)
    for _ in range(20):
        assert client.ask(b"hello") == b"hello"
    assert api("routes/main")["status"]["links"][0]["down"]["measured"]["delay_ms"]["count"] == 20
    listed = midlane.run("ctl", "sessions", env={"MIDLANE_ADMIN": "127.0.0.1:9000",
                                                 "MIDLANE_ADMIN_TOKEN": "open-sesame"})
    assert "delay=1ms (near)" in listed.stdout.text
