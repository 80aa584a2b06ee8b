"""--inspect and --record on running routes."""

import itertools
import json
import re
import stat
import subprocess

import captures
import pytest
from harness import wait_until
from harness.ddnet import PASSWORDS
from harness.ddnet_wire import INFO_QUERY
from harness.paths import program

RULES = """
[[rule]]
name = "polite"
direction = "client->server"
message = "cl_say"
contains = "rude"
action = { replace = { text = "kind" } }
"""


def test_a_real_game_is_shown_with_what_rules_did(midlane, ddnet, teeworlds):
    server = ddnet.server(8310)
    relay = midlane.start("-s", "127.0.0.1:8310", "--inspect-raw", "--inspect-hide", "snap*,input*",
                          config=RULES)
    alice = teeworlds.player(("127.0.0.1", 8303), "alice")
    alice.login(PASSWORDS["admin"])
    alice.say('a\x1b[2J\n"] forged')
    alice.say("rude")
    server.wait_for("alice: kind")
    relay.stdout.wait_for(r'CL_SAY team=0 text="rude".*\(rewritten\)$')
    relay.stdout.wait_for(re.escape(r'text="a\x1b[2J\n\"] forged"'))
    relay.stdout.wait_for('RCON_AUTH .*password="<hidden>" hex=<hidden>')
    assert "SNAP" not in relay.stdout.text and "\x1b" not in relay.stdout.text


def test_a_07_player_is_shown_with_what_rules_did(midlane, ddnet, teeworlds07, udp):
    server = ddnet.server(8310, sixup=True)
    # With a copy of the server's info, the player holds midlane's token and not the server's.
    relay = midlane.start("-s", "127.0.0.1:8310", "--protocol", "ddnet", "--allow-sixup",
                          "--inspect-raw", config=RULES)
    udp.client(relay.address).ask(INFO_QUERY)
    alice = teeworlds07.client(("127.0.0.1", 8303), "alice")
    server.wait_joined("alice")
    alice.wait_for("DDraceNetwork Mod")
    alice.console(f"rcon_auth {PASSWORDS['admin']}")
    alice.say("rude")
    for line in (r'CL_STARTINFO name="alice"', r'CL_SAY mode=1 .*text="rude".*\(rewritten\)$',
                 r'SV_CHAT mode=1 .*text="kind"', 'RCON_AUTH .*password="<hidden>" hex=<hidden>',
                 "RCON_AUTH_ON", "INPUT ", "SNAP"):
        relay.stdout.wait_for(line)
    assert PASSWORDS["admin"] not in relay.stdout.text
    assert PASSWORDS["admin"].encode().hex() not in relay.stdout.text.replace(" ", "")


def test_a_recording_decodes_as_the_live_traffic_did(midlane, ddnet, teeworlds, tmp_path):
    server = ddnet.server(8310)
    path = tmp_path / "game.pcap"
    relay = midlane.relay(server.address, "--inspect-json", "--record", path)
    teeworlds.player(relay.address, "alice").say("hello")
    relay.stdout.wait_for('"sv_chat".*"text":"hello"')
    relay.totals()

    def essence(lines):
        keys = ["client", "server", "direction", "message", "sequence", "text"]
        # From the goodbye on, the client's side and the server's no longer carry the same.
        found = itertools.takewhile(lambda message: message["message"] != "close",
                                    map(json.loads, lines))
        return [[message.get(key) for key in keys] for message in found]

    offline = midlane.run("inspect", path, "--json")
    assert essence(offline.stdout.lines) == essence(relay.stdout.lines)


def test_other_games_get_size_and_fate(midlane, udp):
    relay = midlane.relay(udp.echo(9000).address, "--inspect", "--netem-up", "drop=1,delay=20ms",
                          "--netem-down", "dup=100%")
    client = udp.client(relay.address)
    client.send(b"one")
    assert client.ask(b"second") == b"second"
    relay.stdout.wait_for(r"client->server datagram <3 bytes> \(lost\)$")
    relay.stdout.wait_for(r"client->server datagram <6 bytes> \(delayed 20\.0 ms\)$")
    relay.stdout.wait_for(r"server->client datagram <6 bytes> \(duplicated\)$")


def test_tcpdump_reads_a_recording_of_both_families(midlane, udp, tmp_path):
    path = tmp_path / "both.pcap"
    path.write_text("an older, readable file" * 1000)
    relay = midlane.relay(udp.echo(9000).address, "--record", path, listen="[::]:9001")
    for host in ["127.0.0.7", "::1"]:
        assert udp.client((host, 9001), source=host).ask(b"odd") == b"odd"
    relay.totals()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    text = subprocess.run([program("tcpdump"), "-nvvr", "-"], input=path.read_bytes(), check=True,
                          capture_output=True).stdout.decode()
    assert text.count("[udp sum ok] UDP, length 3") == 4 and "bad" not in text
    assert "> 127.0.0.7.9001:" in text and "> ::1.9001:" in text


def test_a_recording_stops_whole_at_its_cap_and_the_game_goes_on(midlane, udp, tmp_path):
    path = tmp_path / "small.pcap"
    relay = midlane.relay(udp.echo(9000).address, "--record", path, "--record-max-size", "64KiB")
    client = udp.client(relay.address)
    for _ in range(50):
        assert client.ask(bytes(1000)) == bytes(1000)
    relay.wait_log("recording stopped")
    relay.totals()
    assert 63 * 1024 - 100 < path.stat().st_size <= 64 * 1024
    assert {len(frame) for _, frame in captures.read_pcap(path)[1]} == {1028}


def test_a_start_that_fails_leaves_an_earlier_recording_alone(midlane, udp, tmp_path):
    path = tmp_path / "busy.pcap"
    relay = midlane.relay(udp.echo(9000).address, "--record", path, listen="127.0.0.1:9001")
    udp.client(relay.address).ask(b"kept")
    wait_until(lambda: path.read_bytes().count(b"kept") == 2, "both datagrams on disk")
    second = midlane.run("-l", "127.0.0.1:9001", "-s", "127.0.0.1:9000", "--record", path)
    assert second.returncode == 1 and path.read_bytes().count(b"kept") == 2


def test_a_path_that_cannot_be_written_fails_the_start(midlane, tmp_path):
    done = midlane.run("-s", "127.0.0.1:9000", "--record", tmp_path / "missing/x.pcap")
    assert done.returncode == 1 and "missing/x.pcap" in done.stderr.text


@pytest.mark.parametrize("header", [b"\xff\xff", b"\x21abcd"], ids=["0.6", "0.7"])
def test_a_masters_challenge_is_hidden_though_nothing_came_before_it(midlane, echo, udp, header):
    relay = midlane.relay(echo.address, "--inspect-raw")
    udp.client(relay.address).send(header + b"\xff" * 8 + b"chalsecret:tw0.7/ipv4\0token\0")
    relay.stdout.wait_for("client->server .* hex=")
    assert "hex=<hidden>" in relay.stdout.text and b"secret".hex() not in relay.stdout.text
