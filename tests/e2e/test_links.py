"""The link keys beyond the basic eight, presets and --report, through real sockets."""

import itertools
import json
import signal
import time

import pytest

from harness import wait_until

PRESETS = ["lan", "wifi", "bad-wifi", "dsl", "4g", "3g", "satellite", "transatlantic"]


def send_numbers(client, count):
    for number in range(1, count + 1):
        client.send(b"%d" % number)


def receive_numbers(server, count):
    return [int(server.receive()) for _ in range(count)]


def survivors(midlane, udp, spec, count, seed):
    """Which of the datagrams 1 to `count` get through a link that loses but keeps order."""
    server = udp.socket()
    relay = midlane.relay(server.address, "--netem-up", spec, "--netem-seed", seed)
    client = udp.client(relay.address)
    send_numbers(client, count)
    arrived = []

    def end_arrived():
        client.send(b"0")
        arrived.extend(map(int, server.drain(0.02)))
        return 0 in arrived

    wait_until(end_arrived, "the datagram after the last")
    return arrived[:arrived.index(0)]


def test_drop_loses_exactly_those_packets_of_each_session(midlane, udp):
    server = udp.socket()
    relay = midlane.relay(server.address, "--netem", "drop=3+7")
    for _ in range(2):
        send_numbers(udp.client(relay.address), 9)
        assert receive_numbers(server, 7) == [1, 2, 4, 5, 6, 8, 9]


def test_mtu_drops_only_larger_datagrams(midlane, udp):
    relay = midlane.relay(udp.echo().address, "--netem", "mtu=1200")
    client = udp.client(relay.address)
    client.send(bytes(1201))
    assert client.ask(bytes(1200)) == bytes(1200)
    relay.stop()
    assert relay.log("totals", dropped_link_mtu=1)


def test_after_spares_the_start_of_each_session(midlane, udp):
    relay = midlane.relay(udp.echo().address, "--netem-up", "after=500ms,corrupt=100%")
    for _ in range(2):
        client = udp.client(relay.address)
        started = time.monotonic()
        assert client.ask(b"hello") == b"hello"
        wait_until(lambda: client.ask(b"hello") != b"hello", "the link to turn bad")
        assert time.monotonic() - started >= 0.5


def test_burst_loses_runs_and_a_seed_repeats_them(midlane, udp):
    def losses(spec, seed):
        arrived = set(survivors(midlane, udp, spec, 300, seed))
        return [number not in arrived for number in range(1, 301)]

    lost = losses("loss=30%,burst=8", seed=1)
    runs = [len(list(run)) for is_lost, run in itertools.groupby(lost) if is_lost]
    assert sum(runs) / len(runs) > 4, "independent losses would give runs of 1.4"
    assert losses("loss=30%,burst=8,delay=2ms,jitter=2ms,order=keep", seed=1) == lost
    assert losses("loss=30%,burst=8", seed=2) != lost


@pytest.mark.parametrize("dist", ["uniform", "normal", "pareto"])
def test_jitter_reorders_unless_order_is_kept(midlane, udp, dist):
    server = udp.socket()
    spec = f"delay=50ms,jitter=30ms,dist={dist}"
    relay = midlane.relay(server.address, "--netem-seed", 1, "--netem-up", spec,
                          "--netem-down", spec + ",order=keep")
    client = udp.client(relay.address)
    send_numbers(client, 100)
    first, session = server.receive_from()
    up = [int(first), *receive_numbers(server, 99)]
    assert up != sorted(up) == list(range(1, 101))
    server.peer = session
    send_numbers(server, 100)
    assert receive_numbers(client, 100) == list(range(1, 101))


def test_a_trace_paces_the_link_and_loops(midlane, udp, tmp_path):
    (tmp_path / "slow.trace").write_bytes(b"\xef\xbb\xbf50\r\n100\r\n")
    server = udp.socket()
    client = udp.client(midlane.relay(server.address, "--netem-up", "trace=slow.trace").address)
    started = time.monotonic()
    for number in range(1, 7):
        client.send(b"%1500d" % number)
    for number in range(1, 7):
        assert int(server.receive()) == number
        assert time.monotonic() - started >= number * 0.05


@pytest.mark.parametrize("spec, complaint", [
    ("trace=bad.trace", 'bad.trace:2: "soon" is not a timestamp'),
    ("trace=missing.trace", '"missing.trace": No such file'),
    ("preset=5g", '"5g" is not known (use lan, wifi'),
    ("burst=3", "needs a loss"),
])
def test_a_bad_spec_is_refused_in_one_line(midlane, tmp_path, spec, complaint):
    (tmp_path / "bad.trace").write_text("1\nsoon\n")
    result = midlane.run("--server", "127.0.0.1:9", "--netem", spec)
    assert result.returncode == (1 if "missing" in spec else 2)
    [line] = result.stderr.lines
    assert complaint in line


def test_presets_prints_what_each_name_stands_for(midlane, udp, tmp_path):
    specs = dict(line.split() for line in midlane.run("presets").stdout.lines)
    assert list(specs) == PRESETS
    assert midlane.run("presets", "3G").stdout.lines == [specs["3g"]]
    assert midlane.run("presets", "5g").returncode == 2

    midlane.relay(udp.echo().address, "--report", "report.json",
                  "--netem-up", "preset=3g", "--netem-down", specs["3g"]).stop()
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["up"]["asked"] == {**report["down"]["asked"], "spec": "preset=3g"}


def test_the_report_has_the_seed_and_both_directions(midlane, udp, tmp_path):
    path = tmp_path / "report.json"
    path.write_text("an earlier and longer report " * 1000)
    relay = midlane.relay(udp.echo().address, "--report", path, "--netem-seed", 42,
                          "--netem-up", "delay=30ms,drop=2+4", "--netem-down", "dup=100%")
    client = udp.client(relay.address)
    send_numbers(client, 10)
    receive_numbers(client, 16)
    relay.stop()

    report = json.loads(path.read_text())
    up, down = report["up"], report["down"]
    assert (report["seed"], report["sessions"], report["other_routes"]) == (42, 1, [])
    assert (up["asked"]["spec"], up["asked"]["delay_ms"]) == ("delay=30ms,drop=2+4", 30)
    assert down["asked"]["dup"] == 1
    counts = ["received", "forwarded", "dropped", "duplicated", "loss"]
    assert [up["measured"][name] for name in counts] == [10, 8, 2, 0, 0.2]
    assert [down["measured"][name] for name in counts] == [8, 16, 0, 8, 0]
    assert up["measured"]["drops"]["link_loss"] == 2
    delays = [up["measured"]["delay_ms"][name] for name in ("min", "p50", "p90", "p99", "max")]
    assert delays == sorted(delays) and delays[0] >= 30


def test_the_reported_seed_repeats_the_run(midlane, udp, tmp_path):
    def damage(*flags):
        relay = midlane.relay(udp.echo().address, "--netem", "corrupt=100%", *flags)
        client = udp.client(relay.address)
        replies = [client.ask(bytes(100)) for _ in range(5)]
        relay.stop()
        return replies

    first = damage("--report", "report.json")
    seed = json.loads((tmp_path / "report.json").read_text())["seed"]
    assert damage("--netem-seed", seed) == first


def test_the_report_covers_every_route(midlane, tmp_path):
    config = "".join(f'[[route]]\nname = "{name}"\nlisten = "127.0.0.1:{port}"\n'
                     f'server = "127.0.0.1:9"\nnetem = "delay={port}us"\n'
                     for name, port in [("first", 7001), ("second", 7002), ("third", 7003)])
    relay = midlane.start("--report", "report.json", config=config)
    relay.config_path.write_text(config[:config.rindex("[[route]]")])
    relay.send_signal(signal.SIGHUP)
    relay.wait_log("reloaded")
    relay.stop()
    report = json.loads((tmp_path / "report.json").read_text())
    assert [(route["route"], route["up"]["asked"]["delay_ms"])
            for route in [report, *report["other_routes"]]] == [
        ("first", 7.001), ("second", 7.002), ("third", 7.003)]


def test_an_unwritable_report_fails_at_start(midlane):
    result = midlane.run("--server", "127.0.0.1:9", "--report", "no/such/report.json")
    assert result.returncode == 1
    assert '"no/such/report.json": No such file' in result.stderr.text
    assert not result.log("listening")


def test_a_failed_start_leaves_reports_alone(midlane, udp, tmp_path):
    (tmp_path / "old.json").write_text("{}")
    for name in "old.json", "new.json":
        assert midlane.run("--listen", udp.socket().address, "--server", "127.0.0.1:9",
                           "--report", name).returncode == 1
    assert (tmp_path / "old.json").read_text() == "{}"
    assert not (tmp_path / "new.json").exists()
