"""`midlane inspect` on captures of the real games."""

import gzip
import json
import re
import struct

import pytest

import captures
from harness import DATA, ROOT

PLAY = DATA / "ddnet/play_19.pcap"
SECRETS = ["adminpw", b"adminpw".hex()]


def messages(midlane, path, *flags):
    done = midlane.run("inspect", path, "--json", *flags)
    assert done.returncode == 0, done.stderr.text
    return [json.loads(line) for line in done.stdout.lines]


def as_event(message):
    """The line of an .expect file that stands for this message, if any does."""
    side = "c2s" if message["direction"] == "client->server" else "s2c"
    name, *keys = {
        "map_change": ("map", "map", "crc", "size"),
        "cl_startinfo": ("startinfo", "name", "clan"),
        "cl_changeinfo": ("changeinfo", "name", "clan"),
        "cl_say": ("say", "team", "text"),
        "sv_chat": ("chat", "team", "id", "text"),
        "close": (f"close\t{side}", "reason"),
    }.get(message["message"], (None,))
    return name and "\t".join([name, *(str(message[key]) for key in keys)])


def events(found):
    """As the receiver takes them: a vital chunk counts when it is the next in sequence."""
    taken, last = [], {}
    for message in found:
        stream = message["server"], message["direction"]
        if "sequence" in message:
            if message["sequence"] != last.get(stream, message["sequence"] - 1) + 1:
                continue
            last[stream] = message["sequence"]
        taken.append(as_event(message))
    return [event for event in taken if event]


def expected(name):
    return (DATA / f"ddnet/{name}.expect").read_text().splitlines()


@pytest.mark.parametrize("name", ["play_16", "play_19", "redirect_19", "lossy_16", "play_07"])
def test_each_capture_gives_its_expected_events(midlane, name):
    assert events(messages(midlane, DATA / f"ddnet/{name}.pcap", "--secrets")) == expected(name)


def test_resends_are_marked(midlane):
    found = messages(midlane, DATA / "ddnet/lossy_16.pcap")
    assert sum(message.get("resent", False) for message in found) == 17
    seen = set()
    for message in (message for message in found if "sequence" in message):
        chunk = message["direction"], message["sequence"]
        assert message["repeat"] == (chunk in seen)
        seen.add(chunk)


@pytest.mark.parametrize("flags", [[], ["--port", "8303"]])
def test_all_of_a_07_connection_is_decoded(midlane, flags):
    found = [message["message"]
             for message in messages(midlane, DATA / "ddnet/sixup_19.pcap", *flags)]
    assert {"0.7", "cl_startinfo", "sv_clientinfo", "input"} <= set(found)
    assert "unreadable" not in found


def test_07_hides_its_passwords(midlane):
    shown = midlane.run("inspect", DATA / "ddnet/play_07.pcap", "--raw").stdout.text
    assert "CL_COMMAND" in shown and "RCON_AUTH " in shown
    assert not any(secret in shown for secret in SECRETS)


@pytest.mark.parametrize("name, request_", [
    ("0.7", b"\x04\0\0\xff\xff\xff\xff\x05" + bytes(512)), ("tokenless", b"\x10\0\0\x01")],
    ids=["0.7", "tokenless"])
def test_a_stray_handshake_does_not_end_the_decoding(midlane, tmp_path, name, request_):
    packets = captures.ip_packets(PLAY)
    connect = next(ip for _, ip in packets if ip[28:36] == b"\x10\0\0\x01TKEN")
    stray = (connect[:2] + struct.pack(">H", 28 + len(request_)) + connect[4:24]
             + struct.pack(">HH", 8 + len(request_), 0) + request_)
    packets.insert(40, (packets[40][0], stray))
    path = tmp_path / "stray.pcap"
    path.write_bytes(captures.pcap(packets, captures.RAW_IP))
    found = messages(midlane, path, "--secrets")
    assert [message["message"] for message in found].count(name) == 1
    assert events(found) == expected("play_19")


def test_lines_read_as_documented(midlane):
    text = midlane.run("inspect", PLAY).stdout.text
    assert len(text.splitlines()) == 778
    assert re.search(r"server->client ctrl CONNECTACCEPT token=[0-9a-f]{8}\n", text)
    for part in ['[v2 capabilities@ddnet.tw <2 bytes>]', '[v9 SV_TUNEPARAMS 47 values]',
                 '[v4 MAP_CHANGE map="hub" crc=6d479340 size=597]',
                 'SV_TUNEPARAMS ground_control_speed 10.00->12.34]',
                 'ctrl CLOSE reason="Kicked (bye now)"']:
        assert part in text
    assert "\x1b" not in text


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_secrets_are_hidden_in_hex_too_unless_asked_for(midlane, form):
    code = next(line.split()[-1] for line in expected("play_19") if "/timeout" in line)
    secrets = SECRETS + [code, code.encode().hex()]
    hidden = midlane.run("inspect", PLAY, "--raw", *form).stdout.text
    shown = midlane.run("inspect", PLAY, "--raw", "--secrets", *form).stdout.text
    assert [secret for secret in secrets if secret in hidden] == []
    assert [secret for secret in secrets if secret in shown] == secrets
    assert b"hello world".hex() in hidden


def test_only_and_hide_choose_messages(midlane):
    def names(*flags):
        return {message["message"] for message in messages(midlane, PLAY, *flags)}

    assert names("--only", "SV_chat, close") == {"sv_chat", "close"}
    assert names() - names("--hide", "snap*,input") == {"snapempty", "snapsingle", "input"}
    refused = midlane.run("inspect", PLAY, "--only", "sv_caht")
    assert refused.returncode == 2 and "SV_CHAT" in refused.stderr.text


CONTAINERS = {
    "big-endian nanoseconds": lambda p: captures.pcap(p, captures.ETHERNET, ">", True),
    "vlan": lambda p: captures.pcap(p, captures.ETHERNET, vlan=True),
    "raw": lambda p: captures.pcap(p, captures.RAW_IP),
    "any": lambda p: captures.pcap(p, captures.COOKED),
    "any v2": lambda p: captures.pcap(p, captures.COOKED_2),
    "pcapng": lambda p: captures.pcapng(p, captures.ETHERNET),
    "big-endian pcapng": lambda p: captures.pcapng(p, captures.COOKED, ">"),
    "ipv6": lambda p: captures.pcapng([(t, captures.as_ipv6(ip)) for t, ip in p], captures.RAW_IP),
    "time offset": lambda p: captures.pcapng(p, captures.RAW_IP, offset_s=10**9),
    "negative time offset": lambda p: captures.pcapng(p, captures.RAW_IP, ">", offset_s=-3600),
    "old blocks": lambda p: captures.pcapng(p, captures.ETHERNET, old_blocks=True),
    "big-endian old blocks": lambda p: captures.pcapng(p, captures.RAW_IP, ">", old_blocks=True),
    "pppoe in a vlan": lambda p: captures.pcap(
        p, captures.ETHERNET, wrap=lambda ip: captures.pppoe(b"\0\x21", ip, vlan=True)),
    "ipv6 in short pppoe": lambda p: captures.pcap(
        p, captures.ETHERNET, wrap=lambda ip: captures.pppoe(b"\x57", captures.as_ipv6(ip))),
    "pktap": lambda p: captures.pcap(p, captures.PKTAP, ">", wrap=lambda ip: captures.pktap(
        captures.ETHERNET, captures.framed(ip, captures.ETHERNET))),
    "apple's pktap": lambda p: captures.pcap(
        p, captures.APPLE_PKTAP, wrap=lambda ip: captures.pktap(
            captures.LOOPBACK, captures.framed(ip, captures.LOOPBACK), header_bytes=156)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_reads_alike(midlane, tmp_path, container):
    packets = captures.ip_packets(PLAY)
    path = tmp_path / "other"
    path.write_bytes(CONTAINERS[container](packets))
    found = messages(midlane, path, "--secrets")
    assert events(found) == expected("play_19")
    assert round(found[0]["time"] * 10**6) == packets[0][0]


@pytest.mark.parametrize("name, time", [("tsoffset.pcapng", 1700000001.5),
                                        ("pppoe.pcap", 1700000000.000005),
                                        ("old-packet-block.pcapng", 1.5)])
def test_samples_read_as_tcpdump_reads_them(midlane, name, time):
    (found,) = messages(midlane, ROOT / "tests/fuzz/corpus/pcap" / name)
    assert (found["time"], found["message"], found["client"], found["server"]) == (
        time, "connect", "192.0.2.1:5000", "192.0.2.2:8303")


def skipped(midlane, path, content):
    """How many lines are shown, and what is named as skipped."""
    path.write_bytes(content)
    done = midlane.run("inspect", path)
    assert done.returncode == 0
    (line,) = done.stderr.lines
    return len(done.stdout.lines), line.removeprefix(
        "midlane: skipped what it cannot read as UDP: ")


def test_what_is_skipped_is_named(midlane, tmp_path):
    def of_frames(link_type, *frames):
        return skipped(midlane, tmp_path / "capture",
                       captures.pcap([(0, frame) for frame in frames], link_type, wrap=bytes))

    def ipv4(packet):
        return captures.ethernet(0x0800, packet)

    udp = captures.ip_packets(PLAY)[0][1]
    tcp = udp[:9] + b"\6" + udp[10:]
    assert of_frames(captures.ETHERNET, captures.ethernet(0x8847, udp)) == (
        0, "EtherType 0x8847 (1)")
    assert of_frames(
        captures.ETHERNET, ipv4(tcp), ipv4(udp), ipv4(tcp), ipv4(udp[:9] + b"\4" + udp[10:]),
        ipv4(udp[:6] + b"\0\1" + udp[8:]), ipv4(udp)[:36], captures.pppoe(b"\xc0\x21", udp)) == (
        1, "TCP (2), IP protocol 4 (1), later IP fragments (1), cut or damaged headers (1), "
           "PPP protocol 0xc021 (1)")
    assert of_frames(
        captures.PKTAP, captures.pktap(127, udp), captures.pktap(12, udp, record_type=0),
        captures.pktap(12, udp)[:50], captures.pktap(12, udp, header_bytes=0)) == (
        0, "link type 127 (1), packets that are not IP (1), cut or damaged headers (2)")
    many = (captures.ethernet(0x9000 + i, b"") for i in range(20))
    assert of_frames(captures.ETHERNET, *many)[1].endswith("0x900b (1), other kinds (8)")
    blocks = [captures.pcapng([(0, udp)], captures.RAW_IP), captures.block(6, bytes(20)),
              captures.block(5, bytes(12)), captures.block(0xbad, bytes(4))]
    assert skipped(midlane, tmp_path / "capture", b"".join(blocks)) == (
        1, "link type 147 (1), pcapng block type 0xbad (1)")


def test_a_connection_begun_midway_needs_its_port(midlane, tmp_path):
    path = tmp_path / "late.pcap"
    path.write_bytes(captures.pcap(captures.ip_packets(PLAY)[50:], captures.ETHERNET))
    without = midlane.run("inspect", path)
    assert without.stdout.text == "" and "--port" in without.stderr.text
    assert len(messages(midlane, path, "--protocol", "raw")) == len(captures.ip_packets(PLAY)) - 50
    found = events(messages(midlane, path, "--port", "8303", "--secrets"))
    assert len(found) > 5 and found == expected("play_19")[-len(found):]


@pytest.mark.parametrize("container", ["raw", "pcapng"])
def test_a_cut_off_file_prints_what_it_holds(midlane, tmp_path, container):
    path = tmp_path / "cut"
    path.write_bytes(CONTAINERS[container](captures.ip_packets(PLAY)[:100])[:-5])
    done = midlane.run("inspect", path)
    assert len(done.stdout.lines) == 99
    assert done.returncode == 1 and "cut off" in done.stderr.text


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (b"hello, world\n", "not a capture"),
    (gzip.compress(b"x"), "compressed"),
    (captures.pcap([], 147), "link type"),
    (captures.pcap([], captures.RAW_IP) + bytes(8) + b"\xff" * 8, "limit"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_other_files_are_refused_by_their_fault(midlane, tmp_path, content, cause):
    path = tmp_path / "file"
    path.write_bytes(content)
    done = midlane.run("inspect", path)
    assert done.returncode == 1 and cause in done.stderr.text and str(path) in done.stderr.text


def test_id_tech_3_shows_commands_and_sizes_only(midlane):
    text = midlane.run("inspect", DATA / "idtech3/join_openarena.pcap", "--raw").stdout.text
    for command in ["getchallenge", "challengeResponse", "connect", "rcon", "fragment"]:
        assert re.search(rf" {command} <\d+ bytes>", text)
    assert "secret" not in text and b"secret".hex() not in text
