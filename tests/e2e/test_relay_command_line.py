"""The relay's flags, exit statuses and log."""

import os
import re
import signal
import socket

import pytest

from harness import format_address
from harness.process import Output

FLAGS = ["-l, --listen", "-s, --server", "-t, --timeout", "-m, --max-sessions", "--netem",
         "--netem-up", "--netem-down", "--netem-seed", "--log-payload", "--no-color", "--protocol",
         "--source-pool", "--workers", "--log-level", "--log-format", "--help", "--version"]
SERVER = ["--server", "127.0.0.1:8310"]


def only_line(process, status):
    assert process.returncode == status
    assert process.stdout.text == ""
    assert len(process.stderr.lines) == 1, process.stderr.text
    return process.stderr.lines[0]


def test_only_the_server_is_required(midlane, udp):
    udp.echo(8310)
    relay = midlane.start(*SERVER)
    assert relay.log("listening", listen="0.0.0.0:8303", server="127.0.0.1:8310")
    assert udp.client(8303).ask(b"hello") == b"hello"
    relay.stop()
    assert not relay.log("netem active")
    assert {record.level for record in relay.log()} == {"INFO"}
    assert relay.stdout.text == ""


@pytest.mark.parametrize("arguments", [
    "-l 127.0.0.1:9000 -s 127.0.0.1:8310 -t 1 -m 1",
    "--listen=127.0.0.1:9000 --server=127.0.0.1:8310 --timeout=1 --max-sessions=1",
])
def test_flags_may_be_short_or_joined_to_their_value(midlane, udp, arguments):
    udp.echo(8310)
    relay = midlane.start(*arguments.split())
    relay.freeze()
    udp.client(9000).send(b"first")
    udp.client(9000).send(b"second")
    relay.thaw()
    relay.wait_log("session refused", reason="session_cap")
    assert int(relay.wait_log("session closed", reason="timeout")["seconds"]) < 60


@pytest.mark.parametrize("flags", ["--protocol raw", "--protocol auto", "--workers 2",
                                   "--workers auto"])
def test_it_relays_from_a_port_that_it_picked(midlane, udp, flags):
    relay = midlane.relay(udp.echo().address, *flags.split(), listen="127.0.0.1:0")
    assert udp.client(relay.address).ask(b"hello") == b"hello"


def test_help_names_every_flag(midlane):
    done = midlane.run("--help")
    assert done.returncode == 0
    assert [flag for flag in FLAGS if not done.stdout.find(rf"{flag}(\s|$)")] == []


def test_version(midlane):
    done = midlane.run("--version")
    assert done.returncode == 0
    assert re.match(r"midlane \d+\.\d+\.\d+", done.stdout.text)


@pytest.mark.parametrize("flag, value, quoted, remedy", [
    ("--listen", "nowhere", "nowhere", "port"),
    ("--listen", "0.0.0.0:70000", "70000", "65535"),
    ("--server", "127.0.0.1", "127.0.0.1", "port"),
    ("--timeout", "soon", "soon", "ms"),
    ("--max-sessions", "0", "0", "1"),
    ("--netem", "lose=1%", "lose", "loss"),
    ("--netem", "loss=5", "5", "5%"),
    ("--netem", "loss=1%,loss=2%", "2%", "keep one"),
    ("--netem-up", "delay=5x", "5x", "ms"),
    ("--netem-down", "reorder=10%", "10%", "delay="),
    ("--netem-seed", "lucky", "lucky", "number"),
    ("--protocol", "quake", "quake", "raw"),
    ("--source-pool", "127.0.0.0/33", "127.0.0.0/33", "auto"),
    ("--workers", "many", "many", "auto"),
    ("--log-level", "loud", "loud", "debug"),
    ("--log-format", "xml", "xml", "json"),
    ("--lisen", "0.0.0.0:8303", "--lisen", "--listen"),
])
def test_a_usage_error_quotes_the_value_and_says_what_would_work(midlane, flag, value, quoted,
                                                                 remedy):
    line = only_line(midlane.run(*([] if flag == "--server" else SERVER), flag, value), 2)
    assert re.search(f'"[^"]*{re.escape(quoted)}[^"]*"', line)
    assert remedy in line


@pytest.mark.parametrize("arguments", [["--listen", "127.0.0.1:8303"], ["--server"]])
def test_a_missing_server_is_a_usage_error(midlane, arguments):
    assert "--server" in only_line(midlane.run(*arguments), 2)


def test_a_port_in_use_is_a_failure_to_start(midlane, udp):
    taken = format_address(udp.socket().address)
    line = only_line(midlane.run(*SERVER, "--listen", taken), 1)
    assert f'"{taken}"' in line and "in use" in line


def test_an_address_of_another_machine_is_a_failure_to_start(midlane):
    line = only_line(midlane.run(*SERVER, "--listen", "192.0.2.1:8303"), 1)
    assert '"192.0.2.1:8303"' in line and "0.0.0.0" in line


@pytest.mark.parametrize("listen, server", [
    ("127.0.0.1:8303", "127.0.0.1:8303"), ("0.0.0.0:8303", "127.0.0.2:8303"),
    ("0.0.0.0:8303", "192.0.2.1:8303"), ("[::]:8303", "127.0.0.1:8303"),
    ("[::]:8303", "[::1]:8303"), ("0.0.0.0:8303", "game.test:8303"),
])
def test_a_route_that_points_at_itself_is_refused(midlane, network, dns, listen, server):
    network.local.add_address("192.0.2.1/32")
    dns.records["game.test"] = "127.0.0.1"
    done = midlane.run("--listen", listen, "--server", server)
    assert done.returncode in (1, 2)
    assert server in only_line(done, done.returncode)


@pytest.mark.parametrize("flag", ["--netem", "--netem-up", "--netem-down"])
def test_any_link_spec_is_announced(midlane, flag):
    record = midlane.relay(8310, flag, "delay=5ms", "--netem-seed", 42).wait_log("netem active")
    assert "delay=5ms" in record.fields.values() and record["seed"] == "42"


@pytest.mark.parametrize("flags, announced", [
    (["--netem", "loss=0"], True),
    (["--netem-down", "limit=5"], True),
    (["--netem-up", "delay=0", "--netem", "off"], True),
    (["--netem", "off"], False),
])
def test_a_spec_with_no_effect_is_announced_too(midlane, flags, announced):
    records = midlane.relay(8310, *flags).log("netem active")
    assert [(record["up"], record["down"]) for record in records] == [("off", "off")] * announced


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_totals_and_exits_cleanly(midlane, udp, number):
    relay = midlane.relay(udp.echo().address)
    client = udp.client(relay.address)
    for _ in range(3):
        client.ask(b"hello")
    assert relay.stop(number) == 0
    assert relay.log("totals", sessions=1, packets_up=3, packets_down=3, bytes_up=15, dropped=0)


@pytest.mark.parametrize("flags, env, levels", [
    ([], {}, {"INFO"}),
    ([], {"RUST_LOG": "debug"}, {"INFO", "DEBUG"}),
    ([], {"RUST_LOG": "ddnet_proxy=debug"}, {"INFO", "DEBUG"}),
    ([], {"RUST_LOG": "another_crate=debug"}, {"INFO"}),
    ([], {"MIDLANE_LOG": "debug"}, {"INFO", "DEBUG"}),
    ([], {"MIDLANE_LOG": "info", "RUST_LOG": "debug"}, {"INFO"}),
    (["--log-level", "info"], {"MIDLANE_LOG": "debug"}, {"INFO"}),
])
def test_the_log_level_comes_from_the_flag_and_then_the_environment(midlane, udp, flags, env,
                                                                    levels):
    relay = midlane.relay(udp.echo().address, *flags, env=env)
    udp.client(relay.address).ask(b"hello")
    relay.stop()
    assert {record.level for record in relay.log()} == levels
    assert relay.log("session opened")
    assert bool(relay.log("packet")) == ("DEBUG" in levels)


def test_a_json_log_is_json_throughout(midlane, udp):
    relay = midlane.relay(udp.echo().address, "--log-format", "json", "--log-level", "debug")
    client = udp.client(relay.address)
    client.ask(b"hello")
    relay.stop()
    assert all(line.startswith("{") for line in relay.stderr.lines)
    assert relay.log("packet", client=client.address)[0]["bytes"] == 5


@pytest.mark.parametrize("wanted", [False, True])
def test_payloads_are_logged_only_on_request_and_with_a_warning(midlane, udp, wanted):
    relay = midlane.relay(udp.echo().address, "--log-level", "debug", *["--log-payload"] * wanted)
    udp.client(relay.address).ask(b"password")
    relay.stop()
    assert (b"password".hex() in relay.stderr.text) == wanted
    assert bool(relay.stderr.find("WARN .*secret")) == wanted


@pytest.mark.parametrize("flags, env, coloured", [
    ([], {}, True), (["--no-color"], {}, False), ([], {"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_declined(midlane, flags, env, coloured):
    screen, terminal = os.openpty()
    midlane.start(*SERVER, *flags, env={"TERM": "xterm", **env}, stderr=terminal, ready=None)
    os.close(terminal)
    line = Output("the terminal", open(screen, "rb")).wait_for(".*listening.*")[0]
    assert ("\033[" in line) == coloured


def test_sighup_from_a_closed_terminal_stops_it_and_any_other_does_not(midlane):
    screen, terminal = os.openpty()
    # Under nohup it would inherit an ignored SIGHUP, and rightly outlive its terminal.
    relay = midlane.start(*SERVER, stderr=terminal, ready=None,
                          prefix=["env", "--default-signal=HUP"])
    os.close(terminal)
    with open(screen, "rb") as lines:
        next(line for line in lines if b"listening" in line)
        relay.send_signal(signal.SIGHUP)
        next(line for line in lines if b"no config file" in line)
    relay.send_signal(signal.SIGHUP)
    assert relay.wait() == 0


def test_an_ipv6_listener_on_one_address_leaves_ipv4_alone(midlane, udp):
    relay = midlane.relay(udp.echo().address, listen="[::1]:8303")
    assert udp.client(relay.address).ask(b"hello") == b"hello"
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind(("0.0.0.0", 8303))
