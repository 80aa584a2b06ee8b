"""PROXY headers: written only at first, and believed from the proxies in front."""

import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from harness import wait_until
from harness.admin import relay_with_admin, start_admin
from harness.idtech3 import OOB, EtServer, join, sequenced
from harness.offload import offload, start_offloading
from harness.paths import program
from harness.reload import reload

SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
LOCAL = SIGNATURE + b"\x20\0\0\0"
FRONT = "127.9.0.1"
TRUST = ("--proxy-protocol-from", FRONT)
ALICE, BOB, CAROL = ("192.0.2.1", 1001), ("192.0.2.2", 1002), ("2001:db8::3", 1003)
CONFIG = 'listen = "127.0.0.1:9001"\nserver = "127.0.0.1:9000"\n'
TRUSTING = CONFIG + f'proxy_protocol_from = ["{FRONT}"]\n'


def header(client, to=None, tlvs=b""):
    family, code = (socket.AF_INET6, 0x22) if ":" in client[0] else (socket.AF_INET, 0x12)
    to = to or ("2001:db8::ffff" if ":" in client[0] else "198.51.100.1", 7777)
    body = (socket.inet_pton(family, client[0]) + socket.inet_pton(family, to[0])
            + struct.pack("!HH", client[1], to[1]) + tlvs)
    return SIGNATURE + struct.pack("!BBH", 0x21, code, len(body)) + body


def clients_of(admin):
    return sorted(session["client"] for session in admin.get("/v1/sessions"))


def time_out(relay, **fields):
    """The timeout is short only for this, so that it cannot end a session before a slow answer."""
    mark = relay.mark()
    reload(relay, "timeout = 1")
    relay.wait_log("session closed", after=mark, reason="timeout", **fields)
    reload(relay, "")


def test_first_puts_the_header_on_until_the_server_answers(midlane, udp):
    server = udp.socket()
    relay = midlane.relay(server.address, "--proxy-protocol=first")
    client = udp.client(relay.address)
    own = header(client.address, relay.address)
    for payload in b"one", b"two":
        client.send(payload)
        data, sender = server.receive_from()
        assert data == own + payload
    server.send(b"answer", sender)
    assert client.receive() == b"answer"
    client.send(b"three")
    assert server.receive() == b"three"
    for forged in header(BOB), LOCAL, b"PROXY TCP4 192.0.2.2 192.0.2.9 1 2\r\n":
        client.send(forged)
        assert server.receive() == own + forged


def test_first_gives_a_returning_client_another_port(midlane, udp, echo):
    relay = midlane.relay(echo.address, "--protocol", "raw", "--proxy-protocol=first", config="")
    client = udp.client(relay.address)
    client.ask(b"one")
    time_out(relay)
    client.ask(b"two")
    assert echo.received[0][1] != echo.received[1][1]


def test_first_takes_a_probes_answer_from_another_port(midlane, udp):
    other = udp.socket(9002)
    server = udp.server(lambda data, sender: other.send(b"pong", sender))
    midlane.relay(server.address, "--protocol", "raw", "--proxy-protocol=first", "--probe", "01",
                  "--replies-from", "127.0.0.1")
    wait_until(lambda: b"\x01" in dict(server.received), "a probe without the header")
    assert server.received[0][0] == LOCAL + b"\x01"


def test_the_setting_is_a_boolean_or_a_word(midlane, echo):
    admin = start_admin(midlane, config=CONFIG + 'proxy_protocol = "first"')
    assert admin.get("/v1/routes/main")["proxy_protocol"] == "first"
    for number, (given, shown) in enumerate([(True, True), (False, False), ("every", True),
                                             ("First", "first")]):
        admin.add_route(f"r{number}", echo.address, proxy_protocol=given)
        assert admin.get(f"/v1/routes/r{number}")["proxy_protocol"] == shown
    refused = midlane.run("--server", "127.0.0.1:9", "--proxy-protocol=last")
    assert '"last" is not true, false, every or first' in refused.stderr.text


@pytest.mark.parametrize("mode", ["every", "first"])
def test_two_in_a_row_ban_the_real_player_and_nobody_else(midlane, ddnet, teeworlds, mode):
    server = ddnet.server(8310)
    back = relay_with_admin(midlane, server.address, "--proxy-protocol-from", "127.0.0.1")
    front = midlane.relay(back.process.address, "--protocol", "raw", "--source-pool", "off",
                          f"--proxy-protocol={mode}")
    alice = teeworlds.player(front.address, "alice", source="127.1.0.1")
    bob = teeworlds.player(front.address, "bob", source="127.1.0.2")
    assert back.session(alice)["source"].split(":")[0] != back.session(bob)["source"].split(":")[0]

    back.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.1", "reason": "cheating"})
    assert "cheating" in alice.wait_disconnect()
    again = teeworlds.player(front.address, "again", source="127.1.0.1", join=False)
    assert "cheating" in again.wait_disconnect()
    teeworlds.player(front.address, "carol", source="127.1.0.3")
    bob.say("still here")
    server.wait_for("bob: still here")


@pytest.mark.parametrize("mode", ["every", "first"])
def test_a_game_route_in_front_probes_and_joins_through_one_behind(midlane, udp, mode):
    game = ("--protocol", "idtech3", "--master", "none")
    back = relay_with_admin(midlane, EtServer(udp).address, *game,
                            "--proxy-protocol-from", "127.0.0.1")
    back.process.wait_log("ET server .* is up")
    front = midlane.relay(back.process.address, *game, "--source-pool", "off",
                          f"--proxy-protocol={mode}", ready="ET server .* is up")
    client = udp.client(front.address, "127.1.0.1")
    assert join(client, 7) == OOB + b"connectResponse"
    assert client.ask(sequenced(7)) == sequenced(7)
    assert back.session(client)


def test_one_socket_carries_many_clients(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, *TRUST, "--max-sessions-per-ip", 1,
                             "--deny", "203.0.113.0/24", "--inspect")
    front = udp.client(admin.process.address, FRONT)
    for client in [ALICE, BOB, CAROL] * 2:
        assert front.ask(header(client, tlvs=b"\x04\0\x03pad") + b"hi") == b"hi"
    front.send(header((ALICE[0], 9)) + b"one too many")
    front.send(header(("203.0.113.5", 9)) + b"denied")
    admin.wait_dropped("ip_cap", 1)
    admin.wait_dropped("not_allowed", 1)
    assert clients_of(admin) == ["192.0.2.1:1001", "192.0.2.2:1002", "[2001:db8::3]:1003"]
    admin.process.stdout.wait_for(r"192\.0\.2\.2:1002")


def test_a_client_keeps_its_session_through_another_socket(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, *TRUST)
    one, other = (udp.client(admin.process.address, FRONT) for _ in range(2))
    assert one.ask(header(ALICE) + b"a") == b"a"
    assert other.ask(header(ALICE) + b"b") == b"b"
    assert one.ask(b"c") == b"c"
    assert clients_of(admin) == ["192.0.2.1:1001"]


def test_a_strangers_header_is_payload_and_its_address_reaches_no_proxied_session(midlane, udp,
                                                                                  echo):
    admin = relay_with_admin(midlane, echo.address, *TRUST)
    stranger = udp.client(admin.process.address, "127.1.0.1")
    assert stranger.ask(header(ALICE) + b"hi") == header(ALICE) + b"hi"
    front = udp.client(admin.process.address, FRONT)
    assert front.ask(header(stranger.address, admin.process.address) + b"hi") == b"hi"
    assert clients_of(admin) == ["%s:%d" % stranger.address] * 2


def test_a_single_header_holds_without_a_session_and_after_one(midlane, udp):
    admin = relay_with_admin(midlane, EtServer(udp).address, *TRUST, "--protocol", "idtech3",
                             "--master", "none", "--log-level", "debug", config="")
    admin.process.wait_log("ET server .* is up")
    front = udp.client(admin.process.address, FRONT)
    assert b"infoResponse" in front.ask(header(ALICE) + OOB + b"getinfo x")
    assert clients_of(admin) == []
    for _ in range(2):
        assert join(front, 7) == OOB + b"connectResponse"
        time_out(admin.process, client=ALICE)


def test_a_header_that_names_no_client_leaves_the_sender_its_own(midlane, udp, echo):
    relay = midlane.relay(echo.address, *TRUST)
    for own in (LOCAL, SIGNATURE + b"\x20" + header(ALICE)[13:], SIGNATURE + b"\x21\0\0\1x",
                SIGNATURE + b"\x21\x32\0\xd8" + bytes(216), b"PROXY UNKNOWN\r\n"):
        front = udp.client(relay.address, FRONT)
        assert front.ask(own + b"hi") == b"hi"
        assert front.ask(b"more") == b"more"
        relay.wait_log("session opened", client=front.address)


def test_a_bad_or_missing_header_is_a_counted_drop(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, *TRUST)
    front = udp.client(admin.process.address, FRONT)
    good = header(ALICE)
    bad = [good[:end] for end in range(len(SIGNATURE), len(good))] + [
        *(SIGNATURE + start + good[14:]
          for start in (b"\x11\x12", b"\x22\x12", b"\x21\x42", b"\x21\x13", b"\x21\x22")),
        header((ALICE[0], 0)), header(("0.0.0.0", 1)), b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2",
        b"PROXY TCP4 192.0.2.1 192.0.2.2 65536 2\r\n", b"PROXY UNKNOWN" + bytes(99) + b"\r\n"]
    for datagram in [*bad, b"no header"]:
        front.send(datagram)
    admin.wait_dropped("bad_proxy_header", len(bad))
    admin.wait_dropped("no_proxy_header", 1)
    admin.process.wait_log("datagram from a proxy dropped", sender=front.address)
    assert clients_of(admin) == []


def test_the_client_and_what_it_wrote_to_are_passed_onward(midlane, udp):
    server = udp.socket()
    front = udp.client(midlane.relay(server.address, *TRUST, "--proxy-protocol").address, FRONT)
    for client in ALICE, CAROL:
        front.send(header(client) + b"hi")
        assert server.receive() == header(client) + b"hi"


def test_a_flood_of_clients_displaces_only_those_without_a_session(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, "--proxy-protocol-from", "127.9.0.0/16",
                             "--deny", "10.0.0.0/8")
    playing, idle, last = (udp.client(admin.process.address, FRONT) for _ in range(3))
    assert playing.ask(header(ALICE) + b"hi") == b"hi"
    idle.send(header(("10.0.0.1", 1)))
    for number in range(16500):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.bind((f"127.9.{1 + number // 250}.{1 + number % 250}", 999))
            sender.sendto(header(("10.0.0.2", 1 + number)), admin.process.address)
        if number % 100 == 0:
            assert last.ask(header(BOB) + b"caught up") == b"caught up"
    idle.send(b"forgotten")
    assert playing.ask(b"remembered") == b"remembered"
    admin.wait_dropped("no_proxy_header", 1)


def test_a_reload_keeps_what_senders_named_until_they_are_trusted_no_more(midlane, udp):
    server = udp.socket(9000)
    admin = start_admin(midlane, config=TRUSTING)
    front = udp.client(9001, FRONT)
    front.send(header(ALICE) + b"one")
    assert server.receive() == b"one"
    reload(admin.process, TRUSTING + 'protocol = "raw"')
    front.send(b"two")
    data, sender = server.receive_from()
    assert data == b"two" and clients_of(admin) == ["192.0.2.1:1001"]
    reload(admin.process, CONFIG + 'protocol = "raw"')
    server.send(b"late", sender)
    wait_until(lambda: admin.metrics()("packets_dropped_total", reason="unreachable"),
               "the reply to be dropped")
    front.send(header(ALICE) + b"three")
    assert server.receive() == header(ALICE) + b"three"


def test_a_sender_that_becomes_trusted_leaves_the_kernel(midlane, udp):
    udp.echo(9000)
    relay = start_offloading(midlane, config=CONFIG + 'protocol = "raw"')
    front = udp.client(9001, FRONT)
    offload(relay, front)
    reload(relay, TRUSTING + 'protocol = "raw"')
    assert front.ask(header(ALICE) + b"hi") == b"hi"
    assert "proxy_protocol_from" in relay.wait_log("not offloaded")["reason"]


def test_nginx_in_front(midlane, spawn, udp, echo, tmp_path):
    relay = midlane.relay(echo.address, *TRUST)
    built = subprocess.run([program("nginx"), "-V"], capture_output=True, text=True).stderr
    modules = Path(re.search(r"--modules-path=(\S+)", built)[1])
    (tmp_path / "nginx.conf").write_text(f"""
        load_module {modules}/ngx_stream_module.so;
        daemon off; master_process off; pid nginx.pid; error_log stderr notice;
        events {{}}
        stream {{ server {{
            listen 127.0.0.1:7777 udp; proxy_bind {FRONT}; proxy_protocol on;
            proxy_pass 127.0.0.1:{relay.address[1]};
        }} }}""")
    nginx = spawn([program("nginx"), "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"])
    nginx.stderr.wait_for("getrlimit")
    for source in "127.1.0.1", "127.1.0.2":
        client = udp.client(7777, source)
        for payload in b"one", b"two":
            assert client.ask(payload) == payload
        relay.wait_log("session opened", client=client.address)
