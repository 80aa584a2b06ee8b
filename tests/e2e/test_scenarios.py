"""Scenarios: a timeline of link changes. corrupt=100% shows which link a datagram took."""

import json
import signal
import time

import pytest

from harness import ROOT, format_address, wait_until
from harness.admin import ADMIN, TOKEN, relay_with_admin

EXAMPLES = sorted((ROOT / "examples/scenarios").glob("*.toml"))


def step(at, **keys):
    return "[[step]]\n" + "".join(f"{key} = {json.dumps(value)}\n"
                                  for key, value in {"at": at, **keys}.items())


@pytest.fixture
def play(midlane, tmp_path):
    def start(server, text, *flags):
        (tmp_path / "scenario.toml").write_text(text)
        return midlane.relay(server.address, "--scenario", "scenario.toml", *flags)

    return start


def is_clean(client):
    return client.ask(b"hello") == b"hello"


def test_steps_come_in_time_and_change_only_their_direction(play, udp):
    server = udp.echo()
    started = time.monotonic()
    relay = play(server, step("200ms", netem_down="off") + step("400ms", netem_up="dup=100%"),
                 "--netem", "loss=100%")
    relay.wait_log("scenario step", step=1, down="off")
    assert time.monotonic() - started >= 0.2
    relay.wait_log("scenario step", step=2, up="dup=100%")
    assert time.monotonic() - started >= 0.4
    client = udp.client(relay.address)
    assert [client.ask(b"twice"), client.receive()] == [b"twice", b"twice"]


def test_a_step_at_zero_holds_from_the_first_datagram(play, udp):
    assert not is_clean(udp.client(play(udp.echo(), step(0, netem_up="corrupt=100%")).address))


def test_a_last_step_that_ends_the_round_leads_into_the_next(play, udp):
    relay = play(udp.echo(), "repeat = true\n" + step("200ms", netem_up="off")
                 + step("400ms", netem_up="corrupt=100%"))
    client = udp.client(relay.address)
    wait_until(lambda: not is_clean(client) and not is_clean(client), "the last step's link")
    wait_until(lambda: is_clean(client), "the first step of the next round")


def test_each_round_starts_from_the_link_of_the_route(play, udp):
    relay = play(udp.echo(), 'repeat = "400ms"\n' + step("200ms", netem_up="corrupt=100%"))
    client = udp.client(relay.address)
    for _ in range(2):
        wait_until(lambda: not is_clean(client), "the bad part of a round")
        wait_until(lambda: is_clean(client), "the next round")


def test_changes_lose_nothing_that_is_queued(play, udp):
    server = udp.socket()
    relay = play(server, 'repeat = "150ms"\n' + step(0, netem="delay=200ms")
                 + step("50ms", netem="off") + step("100ms", netem="delay=20ms,rate=1mbit"))
    client = udp.client(relay.address)
    mark = relay.mark()
    sent = []
    while len(sent) < 100 or len(relay.log("scenario step", after=mark)) < 7:
        sent.append(b"%d" % len(sent))
        client.send(sent[-1])
        time.sleep(0.004)
    assert [server.receive() for _ in sent] == sent


def test_rebind_shows_the_server_another_port(play, udp):
    server = udp.server(lambda data, sender: b"%s:%d" % (sender[0].encode(), sender[1]))
    relay = play(server, 'repeat = "300ms"\n' + step("150ms", rebind=True))
    client = udp.client(relay.address)
    seen = set()

    def two_ports_seen():
        # A reply to the old port is lost, as it is behind a router, so nothing waits for one.
        client.send(b"who am I")
        seen.update(client.drain(0.02))
        return len(seen) >= 2

    wait_until(two_ports_seen, "a second source port")
    assert len({address.split(b":")[0] for address in seen}) == 1
    relay.stop()
    assert relay.log("totals", sessions=1)


def test_a_reload_starts_keeps_and_ends_scenarios(midlane, udp):
    server = udp.echo()

    def route(name, port, extra=""):
        return (f'[[route]]\nname = "{name}"\nlisten = "127.0.0.1:{port}"\n'
                f'server = "127.0.0.1:{server.address[1]}"\n{extra}\n')

    def reload(config):
        mark = relay.mark()
        relay.config_path.write_text(config)
        relay.send_signal(signal.SIGHUP)
        relay.wait_log("reloaded", after=mark)

    relay = midlane.start(config=route("old", 7001))
    (relay.config_path.parent / "bad.toml").write_text(step(0, netem_up="corrupt=100%"))
    bad = 'scenario = "bad.toml"'
    old, new = udp.client(7001), udp.client(7002)
    assert is_clean(old)

    reload(route("old", 7001, bad) + route("new", 7002, bad))
    assert not is_clean(old) and not is_clean(new)

    reload(route("old", 7001, bad + "\ntimeout = 30") + route("new", 7002))
    assert not is_clean(old) and is_clean(new)
    assert len(relay.log("scenario step", route="old")) == 1


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_play(midlane, udp, tmp_path, path):
    relay = midlane.relay(udp.echo().address, "--scenario", path, "--report", "report.json")
    first = relay.wait_log("scenario step", step=1)
    relay.stop()
    steps = json.loads((tmp_path / "report.json").read_text())["scenario"]["steps"]
    assert len(steps) == path.read_text().count("[[step]]")
    assert steps[0]["up"] == first["up"]


def who_am_i(data, sender):
    return b"%s:%d" % (sender[0].encode(), sender[1])


def test_a_scenario_can_wait_for_the_first_packet(play, udp):
    relay = play(udp.echo(), 'start = "first-packet"\n' + step(0, netem_up="corrupt=100%")
                 + step("200ms", netem_up="off"))
    time.sleep(0.3)  # A game that is slow to load.
    started = time.monotonic()
    assert not is_clean(udp.client(relay.address))
    relay.wait_log("scenario step", step=2)
    assert time.monotonic() - started >= 0.2


def test_steps_that_no_packet_met_are_named(play, udp):
    relay = play(udp.echo(), step(0, netem="loss=100%") + step("1ms", rebind=True)
                 + step("2ms", netem="off") + step("1h", netem="delay=1ms"))
    relay.wait_log("scenario step$", step=3)
    assert is_clean(udp.client(relay.address))
    relay.stop()
    assert sorted(record["step"] for record in relay.log("scenario step met no packet")) == [
        "1", "2", "4"]


@pytest.mark.parametrize("pool", ["auto", "off"])
def test_rebind_to_another_address_needs_a_pool(play, udp, pool):
    relay = play(udp.server(who_am_i), 'start = "first-packet"\n' + step("20ms", rebind="address"),
                 "--source-pool", pool)
    client = udp.client(relay.address, source="127.1.0.1")
    client.send(b"hello")
    before = relay.wait_log("session opened")["source"]
    relay.wait_log("scenario step$", rebind="address")
    client.drain(0.01)
    after = client.ask(b"hello").decode()
    assert after != before
    assert (after.split(":")[0] != before.split(":")[0]) == (pool == "auto")
    assert bool(relay.log("scenario step found no other address")) == (pool == "off")


@pytest.mark.parametrize("pool", ["auto", "off"])
def test_ctl_rebinds_one_session_at_once(midlane, udp, pool):
    admin = relay_with_admin(midlane, udp.server(who_am_i).address, "--source-pool", pool)
    client, other = (udp.client(admin.process.address, source="127.1.0.1") for _ in range(2))
    first, untouched = client.ask(b"?").split(b":"), other.ask(b"?")
    session = admin.session(client)["id"]

    assert admin.post(f"/v1/sessions/{session}/rebind", {}) == {"sessions": 1}
    second = client.ask(b"?").split(b":")
    assert second[0] == first[0] and second[1] != first[1]

    ctl = midlane.run("ctl", "rebind", session, "--address", "--admin", format_address(ADMIN),
                      env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    assert ctl.returncode == (0 if pool == "auto" else 1), ctl.stderr.text
    assert (client.ask(b"?").split(b":")[0] != first[0]) == (pool == "auto")
    assert other.ask(b"?") == untouched
    assert admin.call("POST", "/v1/sessions/99/rebind", {})[0] == 404
    assert admin.call("POST", f"/v1/sessions/{session}/rebind", {"address": "yes"})[0] == 400


def test_check_takes_a_scenario(midlane, tmp_path):
    (tmp_path / "s.toml").write_text("repeat = 30\n" + step(3, netem_up="loss=0.5", rebind=True))
    good = midlane.run("check", "s.toml")
    assert good.returncode == 0 and "loss=0.5 is 50%" in good.stderr.text
    assert good.stdout.lines == ["s.toml: ok, a scenario of 1 step, repeated every 30s",
                                 "  at 3s  up loss=50%  rebind port"]

    (tmp_path / "s.toml").write_text('start = "late"\n' + step(3))
    bad = midlane.run("check", "s.toml")
    assert bad.returncode == 1
    assert 's.toml:1:9: start: "late" is not known (use route or first-packet)' in bad.stderr.text
