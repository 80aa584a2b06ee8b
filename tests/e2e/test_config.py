"""Flags, help and config files, as someone at a terminal meets them."""

import re

import pytest

from harness import DATA, ROOT

HUB = ROOT / "examples/hub.toml"


def only_error(process, status):
    assert process.returncode == status
    assert process.stdout.text == ""
    assert len(process.stderr.lines) == 1
    return process.stderr.lines[0]


@pytest.mark.parametrize("arguments, message", [
    ("--listen 127.0.0.1:0", "--server is required"),
    ("--sever a:1", 'unknown flag "--sever" (did you mean --server?)'),
    ("--max_sessions=1", "did you mean --max-sessions?"),
    ("-x", 'unknown flag "-x" (`midlane --help` lists them)'),
    ("--server --inspect", "--server needs a value"),
    ("-s a:1 extra", 'unexpected argument "extra"'),
    ("-s a", '--server: "a" has no port'),
    ("-s a:1 -t 5x", '--timeout: "5x" has an unknown unit'),
    ("-s a:1 --protocol tcp", '"tcp" is not known (use auto, raw, ddnet or idtech3)'),
    ("-s a:1 --netem-up loss=5", "--netem-up: "),
    ("-s a:1 --allow=", '--allow: "" has an empty item'),
    ("-s a:1 --inspect=maybe", '"maybe" is not true or false'),
    ("-s a:1 --inspect-hide snap,inptu", '--inspect-hide: "inptu"'),
    ("-s a:1 --control 127.0.0.1:1", "it is one of `midlane et`"),
    ("-s a:1 --game rtcw", '--game: only the protocol "idtech3"'),
    ("-s 127.0.0.1:8303", "points at itself"),
    ("et --master none", "give UPSTREAM as HOST:PORT, --control ADDR, or both"),
    ("et nowhere --master none", 'UPSTREAM: "nowhere" has no port'),
    ("lab soon", 'DELAY_MS: "soon" is not a number'),
    ("lab 100 101", 'LOSS_PERCENT: "101" is not a number from 0 to 100'),
    ("run --netem loss=1%", "an argument is missing"),
    ("check", "name one config file"),
])
def test_a_usage_error_is_one_line_and_exits_2(midlane, arguments, message):
    assert message in only_error(midlane.run(*arguments.split()), 2)


def test_a_value_cannot_forge_a_line(midlane):
    line = only_error(midlane.run("--server", "a\n\x1b[2Jb"), 2)
    assert r"a\n\x1b[2Jb" in line


def test_a_bad_level_in_the_environment_is_a_usage_error(midlane):
    process = midlane.run("-s", "127.0.0.1:1", env={"MIDLANE_LOG": "loud"})
    assert 'MIDLANE_LOG: "loud" is not known' in only_error(process, 2)


@pytest.mark.parametrize("arguments", [
    "--nats=ftp://me:hunter2@bus", "--nat=nats://me:hunter2@bus", "nats://me:hunter2@bus",
    "--nats-url nats://me:hunter2@bus",
])
def test_nats_credentials_are_never_echoed(midlane, arguments):
    process = midlane.run("-s", "127.0.0.1:1", *arguments.split())
    assert "hunter2" not in only_error(process, 2)


@pytest.mark.parametrize("flag", ["--config", "--scenario"])
def test_a_file_that_cannot_be_read_is_a_failure_to_start(midlane, flag):
    process = midlane.run("-s", "127.0.0.1:1", flag, "gone.toml")
    assert 'cannot read "gone.toml"' in only_error(process, 1)


def test_an_endless_file_is_refused_at_the_limit(midlane):
    assert "larger than the limit" in only_error(midlane.run("check", "/dev/zero"), 1)


@pytest.mark.parametrize("command", ["--config", "check"])
def test_a_start_and_a_check_name_the_same_fault(midlane, tmp_path, command):
    (tmp_path / "bad.toml").write_text('server = "127.0.0.1:1"\n\n  timeuot = 5\n')
    assert only_error(midlane.run(command, "bad.toml"), 1) == (
        'midlane: bad.toml:3:3: unknown key "timeuot" (did you mean "timeout"?)')


@pytest.mark.parametrize("command, has, lacks", [
    ([], r"-t, --timeout SECONDS[^\[]+\[default: 60\]", "--allow-to"),
    (["et"], r"-t, --timeout SECONDS[^\[]+\[default: 120\]", "--rcon-scope"),
    (["lab"], r"\[default: 127.0.0.1:8300\]", "--source-pool"),
    (["run"], "--netem-up SPEC", "--listen"),
    (["check"], "Usage: midlane check FILE", "--netem"),
])
def test_help_shows_a_commands_own_flags_and_defaults(midlane, command, has, lacks):
    process = midlane.run(*command, "-h")
    assert process.returncode == 0 and process.stderr.text == ""
    assert re.search(has, process.stdout.text)
    assert lacks not in process.stdout.text


@pytest.mark.parametrize("arguments", [["--version"], ["-V"], ["check", "-V"]])
def test_version(midlane, arguments):
    process = midlane.run(*arguments)
    assert process.returncode == 0
    assert re.fullmatch(r"midlane \d+\.\d+\.\d+", process.stdout.lines[0])


@pytest.mark.parametrize("start, newline", [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_check_lists_the_example_hub_however_it_was_saved(midlane, tmp_path, udp, start, newline):
    udp.socket("0.0.0.0:8303")  # A check must not need the port.
    (tmp_path / "hub.toml").write_bytes(start + HUB.read_bytes().replace(b"\n", newline))
    process = midlane.run("check", "hub.toml")
    assert process.returncode == 0
    assert process.stdout.lines == [
        "hub.toml: ok, 2 routes and 2 rules",
        "  main    0.0.0.0:8303 -> 127.0.0.1:8310  auto",
        "  novice  0.0.0.0:8304 -> 127.0.0.1:8311  auto  portal ground_control_speed=12.34",
    ]


def test_the_example_ships_the_map_that_the_tests_play_on():
    assert HUB.with_suffix(".map").read_bytes() == (DATA / "ddnet/hub.map").read_bytes()


def test_the_example_relays_both_routes_and_a_flag_overrides_it(midlane, udp):
    udp.server(lambda data, sender: b"hub", 8312)
    udp.server(lambda data, sender: b"novice", 8311)
    relay = midlane.start("-c", HUB, "--server=127.0.0.1:8312")
    relay.wait_log("listening", listen="0.0.0.0:8304")
    assert udp.client(8303).ask(b"who?") == b"hub"
    assert udp.client(8304).ask(b"who?") == b"novice"


def test_the_examples_rules_work_with_the_real_game(midlane, ddnet19):
    hub = ddnet19.server(8310)
    novice = ddnet19.server(8311)
    midlane.start("-c", HUB).wait_log("listening", route="novice")
    alice = ddnet19.client(("127.0.0.1", 8303), "alice")
    alice.wait_hears(alice)
    alice.say("HELP ME")
    hub.wait_for("alice: HELP ME")
    alice.wait_for(r"alice: could someone help\?")
    alice.say("!Novice")
    novice.wait_joined("alice")
