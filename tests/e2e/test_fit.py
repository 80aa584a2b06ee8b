"""`midlane fit`: a player's ping or mtr log, as a link."""

import fcntl
import json
import os
import random
import re
import select
import struct
import time

import pytest

from harness import ROOT
from harness.paths import program, unavailable

MTR = ROOT / "tests/fuzz/corpus/ping_log/mtr"
PROBES = 1000
# No more datagrams than any socket holds.
BATCH = 100
# Round trips with a mean of 42 ms; None is lost, and 19 % in all is 10 % each way.
TRIPS = [None, *[40, 44, 42, 42, 42, 42, 42, 42, 42, None, 42, None, 42, 42, 42, 42, 42, 42, 42,
                 None] * 4, *[42, None] * 6, *[42] * 7]
WINDOWS = {
    "cp437": ("Pinging 192.0.2.1 with 32 bytes of data:",
              "Reply from 192.0.2.1: bytes=32 time={}ms TTL=57", "Request timed out."),
    "utf-16": ("Ping wird ausgeführt für 192.0.2.1 mit 32 Bytes Daten:",
               "Antwort von 192.0.2.1: Bytes=32 Zeit={}ms TTL=57",
               "Antwort von 192.168.0.1: Zielhost nicht erreichbar."),
    "cp866": ("Обмен пакетами с 192.0.2.1 по с 32 байтами данных:",
              "Ответ от 192.0.2.1: число байт=32 время={}мс TTL=57",
              "Превышен интервал ожидания для запроса."),
    "gbk": ("正在 Ping 192.0.2.1 具有 32 字节的数据:",
            "来自 192.0.2.1 的回复: 字节=32 时间={}ms TTL=57", "请求超时。"),
    "utf-8-sig": ("Envoi d’une requête 'Ping'  2001:db8::1 avec 32 octets de données :",
                  "Réponse de 2001:db8::1 : temps={} ms", "Délai d’attente de la demande dépassé."),
}


def linux(trips, time_word="time={} ms"):
    replies = [f"64 bytes from 192.0.2.1: icmp_seq={(i + 1) % 65536} ttl=57 {time_word.format(ms)}"
               for i, ms in enumerate(trips) if ms is not None]
    return "\n".join(["PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.", *replies, "",
                      f"{len(trips)} packets transmitted, {len(replies)} received, 1% packet loss,"
                      f" time {len(trips) - 1}000ms", ""]).encode()


def macos(trips):
    return "\n".join(f"Request timeout for icmp_seq {i}" if ms is None else
                     f"64 bytes from 192.0.2.1: icmp_seq={i} ttl=57 time={ms}.000 ms"
                     for i, ms in enumerate(trips)).encode()


def windows(trips, encoding):
    heading, reply, failure = WINDOWS[encoding]
    return "\r\n".join([r"C:\>ping -n 100 192.0.2.1", "", heading,
                        *(failure if ms is None else reply.format(ms) for ms in trips), "",
                        "Ping 192.0.2.1:", "    Sent = 100, Received = 81, Lost = 19 (19% loss),",
                        "    Minimum = 40ms, Maximum = 44ms, Average = 42ms", "Thanks.",
                        ""]).encode(encoding)


@pytest.fixture
def fit(midlane, tmp_path):
    def run(log, *flags):
        (tmp_path / "log").write_bytes(log)
        return midlane.run("fit", str(tmp_path / "log"), *flags)
    return run


def keys(text):
    return {key: value if key == "dist" else float(value.rstrip("ms%"))
            for key, value in (pair.split("=") for pair in text.strip().split(","))}


@pytest.mark.parametrize("log", [linux(TRIPS), linux(TRIPS, "время={},0 мс"), macos(TRIPS),
                                 b"\x1b[1m" + linux(TRIPS).replace(b"\n", b"\x1b[0m\n\x1b[32m"),
                                 *(windows(TRIPS, encoding) for encoding in WINDOWS)],
                         ids=["linux", "linux-ru", "macos", "coloured", *WINDOWS])
def test_every_ping_gives_the_same_link(fit, log):
    done = fit(log)
    link = keys(done.stdout.text)
    assert (link["delay"], link["loss"]) == (21, 10) and "burst" not in link
    assert done.stderr.find("100 probes, 19.0 % lost; round trips of 40.0 to 44.0 ms")


def test_numbers_wrap_and_runs_follow_each_other(fit):
    assert fit(linux([42] * 66000) + linux(TRIPS)).stderr.find("66100 probes, 0.0 % lost")


def test_mtr_counts_only_its_last_hop(fit):
    assert fit(MTR.read_bytes()).stdout.text == "delay=40ms,jitter=5.02ms,dist=normal,loss=2.02%\n"


@pytest.mark.parametrize("log, cause", [(b"", "cannot read it"), (b"\x89PNG\0", "cannot read it"),
                                        (windows([42] * 4, "cp437"), "too few samples: 4 of 4"),
                                        (macos([None] * 20), "too few samples: 0 of 20")])
def test_useless_log_is_refused_with_the_cause(fit, log, cause):
    done = fit(log)
    assert done.returncode == 1 and done.stdout.text == "" and done.stderr.find(cause)


@pytest.mark.parametrize("log", [random.Random(1).randbytes(1 << 20),
                                 b"12:00:01 frame: draw=4ms wait=12ms\n" * 20],
                         ids=["screenshot", "game log"])
def test_times_in_another_file_are_no_replies(fit, log):
    done = fit(log)
    assert done.returncode == 1 and done.stdout.text == "" and done.stderr.find("cannot read it")


def test_scenario_follows_a_spike_and_an_outage(fit, midlane, tmp_path):
    out = tmp_path / "line.toml"
    fit(linux([40] * 20 + [600] * 2 + [40] * 8 + [None] * 6 + [80] * 10), "--scenario", str(out))
    assert re.findall(r'at = "(\d+).000s"\nnetem = "(.*)"', out.read_text()) == [
        ("0", "delay=20ms"), ("20", "delay=300ms"), ("22", "delay=20ms"), ("30", "loss=100%"),
        ("36", "delay=40ms")]
    assert midlane.run("check", str(out)).returncode == 0
    assert fit(linux(TRIPS), "--scenario", str(tmp_path / "log")).returncode == 1


def drawn_trips(midlane, udp, spec):
    """The round trips that a link draws, in ms or None. No pause of the machine adds to them."""
    server = udp.socket()
    relay = midlane.relay(server.address, "--netem", spec, "--netem-seed", "1", "--inspect-json",
                          "--inspect-raw")

    def delays(numbers, sender, to):
        mark = relay.stdout.mark()
        for count, number in enumerate(numbers, 1):
            sender.send(number.to_bytes(2, "big"), to)
            if count % BATCH == 0 or count == len(numbers):
                relay.stdout.wait_for("", after=mark, count=count)
        return {int(seen["hex"], 16): seen["delay_ms"]
                for seen in map(json.loads, relay.stdout.lines[mark:]) if "drop" not in seen}

    up = delays(range(PROBES), udp.socket(), relay.address)
    down = delays(up, server, server.receive_from()[1])
    return [up[number] + down[number] if number in down else None for number in range(PROBES)]


def as_reply(request, trip_ms):
    """An echo request's reply, dated back by the trip. The IP header's checksum stays right."""
    sent = struct.pack("ll", *divmod(time.time_ns() // 1000 - round(trip_ms * 1000), 10**6))
    body = request[24:28] + sent + request[28 + len(sent):]
    checksum = -int.from_bytes(body, "big") % 0xffff
    return (request[:12] + request[16:20] + request[12:16] + b"\0\0" + checksum.to_bytes(2, "big")
            + body)


@pytest.fixture
def ping_through(midlane, udp, spawn, cleanup):
    """The real ping, which a TUN device answers with the losses and round trips of a link."""
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        unavailable("ping reaches the link through /dev/net/tun")
    tun = cleanup.enter_context(open("/dev/net/tun", "r+b", buffering=0))
    set_interface, tun_without_header = 0x400454ca, 0x1001
    fcntl.ioctl(tun, set_interface, struct.pack("16sH22x", b"line", tun_without_header))
    for command in "address add 10.9.0.1/24 dev line", f"link set line up qlen {2 * PROBES}":
        assert spawn([program("ip"), *command.split()]).wait() == 0

    def run(spec):
        trips = iter(drawn_trips(midlane, udp, spec))
        ping = spawn([program("ping"), "-n", "-c", PROBES, "-i", "0.003", "10.9.0.2"])
        while ping.returncode is None:
            if (select.select([tun], [], [], 0.05)[0] and (packet := tun.read(2000))[0] == 0x45
                    and (trip_ms := next(trips))):
                tun.write(as_reply(packet, trip_ms))
        ping.stdout.wait_for("packet loss")
        return ping.stdout.text.encode()
    return run


@pytest.mark.parametrize("dist", ["normal", "pareto"])
def test_known_link_comes_back(fit, ping_through, dist):
    link = keys(fit(ping_through(f"delay=400ms,jitter=80ms,dist={dist},loss=5%")).stdout.text)
    assert link["dist"] == dist or (dist, link["dist"]) == ("normal", "uniform")
    deviation = link["jitter"] / (3 ** 0.5 if link["dist"] == "uniform" else 1)
    assert link["delay"] == pytest.approx(400, rel=0.1)
    assert deviation == pytest.approx(80, rel=0.3)
    assert link["loss"] == pytest.approx(5, abs=2)


def test_known_bursts_come_back(fit, ping_through):
    link = keys(fit(ping_through("delay=300ms,loss=10%,burst=3")).stdout.text)
    assert link["loss"] == pytest.approx(10, abs=4) and link["burst"] == pytest.approx(3, abs=1)
