"""`midlane lab`, spoken to in the envelope that docs/internals/formats.md describes."""

import json
import os
import pty
import re
import socket
import struct
import time

import pytest

from harness import wait_until

TO, FROM = 1, 2


def envelope(kind, address, payload=b""):
    host, port = address
    ip = socket.inet_pton(socket.AF_INET6, host if ":" in host else f"::ffff:{host}")
    return struct.pack("!4sBBH16s", b"MLAB", 1, kind, port, ip) + payload


def assert_carried(sender, receiver, payload=b"hello"):
    """The payload must be the very next datagram that the receiver gets."""
    __tracebackhide__ = True
    sender.send(envelope(TO, receiver.address, payload))
    assert receiver.receive() == envelope(FROM, sender.address, payload)


def last_counts(lab):
    lab.stop()
    line = lab.stdout.find(r"^received=.*")[-1][0]
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", line)}


@pytest.fixture
def remote(network):
    """Another machine at 192.0.2.2; this one is 192.0.2.1."""
    host = network.host("remote")
    network.link(network.local, "192.0.2.1/24", host, "192.0.2.2/24")
    return host


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_default_lab_serves_both_loopbacks(midlane, udp, host):
    assert midlane.start("lab").address == ("127.0.0.1", 8300)
    one, other = udp.client((host, 8300)), udp.client((host, 8300))
    assert_carried(one, other)
    assert_carried(other, one, b"")
    assert_carried(one, one, bytes(65483))


def test_arguments_are_delay_and_loss_with_order_kept(midlane, udp):
    lab = midlane.start("lab", "100", "10", "--netem-seed", "1")
    one, other = udp.client(lab.address), udp.client(lab.address)
    start = time.monotonic()
    for number in range(200):
        one.send(envelope(TO, other.address, bytes([number])))
    numbers = [other.receive()[-1]]
    assert time.monotonic() - start >= 0.1
    forwarded = int(lab.stdout.wait_for(r"received=200 forwarded=(\d+) dropped=\d+ queued=0")[1])
    numbers += [other.receive()[-1] for _ in range(forwarded - 1)]
    assert numbers == sorted(set(numbers))
    assert 165 <= forwarded <= 195
    assert last_counts(lab)["link_loss"] == 200 - forwarded


def test_whoever_speaks_first_sends_up(midlane, udp, tmp_path):
    lab = midlane.start("lab", "--netem-down", "drop=1", "--report", "report.json")
    server, client = udp.client(lab.address), udp.client(lab.address)
    assert_carried(client, server)
    server.send(envelope(TO, client.address, b"lost"))
    assert_carried(server, client)
    assert last_counts(lab) == {"received": 3, "forwarded": 2, "dropped": 1, "queued": 0,
                                "sessions": 0, "link_loss": 1}
    assert "drop=1" in json.dumps(json.loads((tmp_path / "report.json").read_text()))


def test_corruption_spares_the_envelope(midlane, udp):
    lab = midlane.start("lab", "--netem", "corrupt=100%")
    one, other = udp.client(lab.address), udp.client(lab.address)
    for _ in range(20):
        one.send(envelope(TO, other.address, b"\0"))
        got = other.receive()
        assert got[:-1] == envelope(FROM, one.address) and got[-1].bit_count() == 1


def test_bad_envelopes_are_dropped_and_counted(midlane, udp):
    lab = midlane.start("lab")
    one, other = udp.client(lab.address), udp.client(lab.address)
    good = envelope(TO, other.address)
    bad = [b"", good[:-1], b"X" + good[1:], good[:4] + b"\2" + good[5:],
           envelope(FROM, other.address), envelope(TO, ("127.0.0.1", 0))]
    for datagram in bad:
        one.send(datagram)
    assert_carried(one, other)
    assert last_counts(lab)["bad_envelope"] == len(bad)


def test_datagram_for_the_lab_itself_does_not_circle(midlane, udp):
    lab = midlane.start("lab")
    one, other = udp.client(lab.address), udp.client(lab.address)
    one.send(envelope(TO, lab.address, envelope(TO, other.address, b"nested")))
    assert_carried(one, other)
    assert_carried(one, other)
    assert last_counts(lab)["dropped"] == 1


def test_only_loopback_is_served_by_default(midlane, udp, remote):
    lab = midlane.start("lab", "--listen", "0.0.0.0:8300")
    local = udp.client(lab.address)
    with remote:
        stranger = udp.client(("192.0.2.1", 8300), source="192.0.2.2")
    stranger.send(envelope(TO, stranger.address))
    stranger.send(envelope(TO, local.address))
    local.send(envelope(TO, stranger.address))
    lab.stdout.wait_for("received=3 forwarded=0 .* not_allowed=3")
    assert not stranger.poll() and not local.poll()


def test_allowed_remote_sender_still_never_reaches_loopback(midlane, udp, remote):
    lab = midlane.start("lab", "--listen", "[::]:8300", "--allow-from", "192.0.2.0/24",
                        "--allow-to", "0.0.0.0/0", "--allow-to", "::/0")
    near = udp.client(("192.0.2.1", 8300), source="192.0.2.1")
    private = udp.client(("127.0.0.1", 8300))
    with remote:
        far = udp.client(("192.0.2.1", 8300), source="192.0.2.2")
    assert_carried(private, far)
    for host in "127.0.0.1", "127.1.2.3", "0.0.0.0", "::1", "::":
        far.send(envelope(TO, (host, private.address[1])))
    assert_carried(far, near)
    assert_carried(near, far)
    assert not private.poll()
    assert last_counts(lab)["not_allowed"] == 5


def test_replies_come_from_the_address_that_was_written_to(midlane, udp):
    midlane.start("lab", "--listen", "0.0.0.0:8300")
    one, other = udp.client("127.0.0.5:8300"), udp.client("127.0.0.6:8300")
    assert_carried(one, other)
    other.send(envelope(TO, one.address))
    assert one.receive_from()[1] == one.peer


def test_session_cap_holds_and_idle_sessions_make_room(midlane, udp):
    lab = midlane.start("lab", "--max-sessions", "1", "--timeout", "1")
    one, other, third = (udp.client(lab.address) for _ in range(3))
    # So that both are read before the first has timed out.
    lab.freeze()
    one.send(envelope(TO, other.address))
    third.send(envelope(TO, other.address, b"no room"))
    lab.thaw()
    assert other.receive() == envelope(FROM, one.address)
    lab.stdout.wait_for("received=2 .* sessions=0 session_cap=1")
    assert_carried(third, other)


@pytest.mark.parametrize("flags, coloured", [([], True), (["--no-color"], False)])
def test_terminal_shows_each_flow_and_the_total(midlane, udp, flags, coloured):
    screen, terminal = pty.openpty()
    lab = midlane.start("lab", "--netem", "drop=1", *flags, stdout=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    one, other = udp.client(lab.address), udp.client(lab.address)
    one.send(envelope(TO, other.address))
    assert_carried(one, other)
    shown, plain = "", ""
    while not re.search(r"total +2 +1 +1 +0", plain):
        shown += os.read(screen, 65536).decode()
        plain = re.sub(r"\x1b\[[0-9?]*[A-Za-z]", "", shown)
    lab.stop()
    os.close(screen)
    assert re.search(r"received +forwarded +dropped +queued", plain)
    assert re.search(rf":{one.address[1]} > 127.0.0.1:{other.address[1]} +2 +1 +1 +0", plain)
    assert ("\x1b[31m" in shown) == coloured


def test_inspector_and_recording_see_payloads_without_envelopes(midlane, udp, tmp_path):
    lab = midlane.start("lab", "--inspect-raw", "--record", "lab.pcap")
    one, other = udp.client(lab.address), udp.client(lab.address)
    assert_carried(one, other, b"there")
    assert_carried(other, one, b"back")
    lab.stop()
    assert b"there".hex() in lab.stdout.text and b"back".hex() in lab.stdout.text
    assert not lab.stdout.find("^received=")
    recorded = (tmp_path / "lab.pcap").read_bytes()
    assert b"there" in recorded and b"back" in recorded and b"MLAB" not in recorded


def test_rebind_shows_the_server_a_new_port(midlane, udp, tmp_path):
    (tmp_path / "router.toml").write_text('repeat = "300ms"\n[[step]]\nat = "100ms"\nrebind = true')
    lab = midlane.start("lab", "--scenario", "router.toml")
    client, server = udp.client(lab.address), udp.client(lab.address)

    def port_seen():
        client.send(envelope(TO, server.address))
        return struct.unpack_from("!H", server.receive(), 6)[0]

    def answer():
        server.send(envelope(TO, ("127.0.0.1", port_seen()), b"new"))
        return client.poll(0.1)

    wait_until(lambda: port_seen() != client.address[1], "a new port")
    server.send(envelope(TO, client.address, b"old"))
    assert wait_until(answer, "a reply")[0] == envelope(FROM, server.address, b"new")
    assert last_counts(lab)["refused"] == 1


def test_taken_port_is_named(midlane, udp):
    udp.socket(8300)
    lab = midlane.run("lab")
    assert lab.returncode == 1 and "127.0.0.1:8300" in lab.stderr.text
