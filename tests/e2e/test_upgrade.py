"""Replacing the program: how it is asked for, which file it runs, and what if that is no good."""

import os
import signal
import socket
import sys

import pytest

from harness import MIDLANE, format_address, wait_until
from harness.admin import ADMIN, TOKEN, relay_with_admin, start_admin
from harness.background import repeating
from harness.upgrade import Installed, Steady, descriptors, upgrade

ENV = {"MIDLANE_ADMIN_TOKEN": TOKEN}


@pytest.fixture
def installed(tmp_path):
    return Installed(tmp_path)


def ctl_upgrade(midlane):
    return midlane.run("ctl", "upgrade", "--admin", ADMIN, env=ENV)


@pytest.mark.parametrize("flags", [[], ["--netem", "delay=20ms", "--workers", "2"]])
def test_no_datagram_session_or_descriptor_is_lost_or_doubled(midlane, udp, echo, flags):
    admin = relay_with_admin(midlane, echo.address, *flags)
    relay = admin.process
    clients = [udp.client(relay.address, source=f"127.1.0.{n}") for n in range(1, 4)]
    counts = []
    with Steady(clients) as steady:
        ids = [admin.session(client)["id"] for client in clients]
        for _ in range(5):
            upgrade(relay)
            admin.get("/healthz")
            counts.append(descriptors(relay))

    wait_until(lambda: descriptors(relay) <= counts[0], "as few descriptors as at first")
    assert [admin.session(client)["id"] for client in clients] == ids
    assert len({sender for _, sender in echo.received}) == 3
    assert admin.metrics()("upgrades_total") == 5
    totals = relay.totals()
    assert (totals["sessions"], totals["packets_up"]) == (3, 3 * steady.sent)


def test_ctl_returns_once_the_new_program_serves(midlane, admin):
    version = midlane.run("--version").stdout.text.split()[1]

    ctl = ctl_upgrade(midlane)

    assert ctl.returncode == 0
    assert ctl.stdout.text.startswith(f"upgraded from {version} to {version}, with a pause of ")
    answer = admin.post("/v1/upgrade")
    metrics = admin.metrics()
    assert metrics("upgrades_total") == 2
    assert metrics("upgrade_pause_seconds") == pytest.approx(answer["pause_ms"] / 1000, abs=1e-5)


def test_no_call_to_the_api_fails_meanwhile(admin):
    answers = []
    with repeating(lambda: answers.append(admin.fetch("GET", "/v1/routes")[0].status)):
        for _ in range(3):
            upgrade(admin.process)
    assert set(answers) == {200}


@pytest.mark.parametrize("way", ["absolute", "relative", "PATH"])
def test_it_runs_the_file_now_at_the_path_it_came_from(spawn, installed, echo, tmp_path, way):
    name = {"absolute": None, "relative": "./bin/midlane", "PATH": "midlane"}[way]
    admin = installed.start(spawn, echo.address, name=name, cwd=tmp_path,
                            env={"PATH": f"{installed.path.parent}:{os.environ['PATH']}"})
    for round_ in "12":
        installed.script(f'echo {round_} $$ >> {tmp_path}/ran; exec $MIDLANE "$@"')
        admin.post("/v1/upgrade")
        assert (tmp_path / "ran").read_text().splitlines()[-1] == f"{round_} {admin.process.pid}"


def test_a_program_that_is_no_good_leaves_the_old_one_serving(midlane, spawn, installed, udp, echo):
    admin = installed.start(spawn, echo.address)
    relay = admin.process
    old_release = 'echo "midlane: unknown flag $1 (midlane --help lists them)" >&2; exit 2'
    faults = [
        (installed.path.unlink, "No such file"),
        (lambda: installed.write(MIDLANE.read_bytes()[:64]), "Exec format error"),
        (lambda: installed.write(b"", mode=0o644), "Permission denied"),
        (lambda: installed.script("exit 0"), "is no midlane that can take over"),
        (lambda: installed.script("kill -KILL $$"), "died in its check (Killed)"),
        (lambda: installed.script("seq 20000; echo no libfoo; exit 127"), "status 127: no libfoo"),
        (lambda: installed.script(old_release), "is a midlane from before upgrades"),
        (lambda: installed.script(f'touch -d @0 {installed.path}; exec $MIDLANE "$@"'),
         "the program changed while it was being checked"),
        (lambda: installed.script('echo junk > /dev/fd/$MIDLANE_UPGRADE_STATE; exec $MIDLANE "$@"'),
         "not the saved state of a midlane"),
    ]
    with Steady([udp.client(relay.address)]):
        for spoil, reason in faults:
            spoil()
            mark = relay.mark()
            status, answer = admin.call("POST", "/v1/upgrade")
            assert status == 500 and reason in answer["error"]
            assert relay.wait_log("upgrade failed", after=mark)["error"] == answer["error"]
        ctl = ctl_upgrade(midlane)
        assert ctl.returncode == 1 and faults[-1][1] in ctl.stderr.text
        installed.link(MIDLANE)
        admin.post("/v1/upgrade")
    assert admin.metrics()("upgrades_failed_total") == len(faults) + 1


def test_it_goes_on_if_exec_fails_after_the_check(spawn, installed, udp, echo):
    admin = installed.start(spawn, echo.address)
    installed.script(f'chmod a-x {installed.path}; exec $MIDLANE "$@"')

    with Steady([udp.client(admin.process.address)]):
        status, answer = admin.call("POST", "/v1/upgrade")
        assert status == 500 and "Permission denied" in answer["error"]
        admin.process.wait_log("upgrade failed")
        installed.link(MIDLANE)
        upgrade(admin.process)


def test_a_check_that_hangs_is_ended(spawn, installed, udp, echo, tmp_path):
    admin = installed.start(spawn, echo.address)
    installed.script(f"echo $$ > {tmp_path}/pid; exec sleep 600")

    admin.process.send_signal(signal.SIGUSR2)
    admin.process.wait_log("upgrading")

    assert admin.call("POST", "/v1/upgrade")[0] == 409
    assert udp.client(admin.process.address).ask(b"hello") == b"hello"
    assert "did not finish its check" in admin.process.wait_log("upgrade failed")["error"]
    assert not os.path.exists(f"/proc/{int((tmp_path / 'pid').read_text())}")


def test_a_config_that_could_not_start_is_refused(midlane, udp, echo):
    config = f'listen = "127.0.0.1:8303"\nserver = "{format_address(echo.address)}"\n'
    admin = start_admin(midlane, config=config)
    taken = format_address(udp.socket().address)

    for addition, reason in [
        ("wrokers = 2", "wrokers"),
        (f'[[route]]\nname = "b"\nlisten = "{taken}"\nserver = "127.0.0.1:9"', "in use"),
        ('state_dir = "/dev/null/state"', "state folder"),
    ]:
        admin.process.config_path.write_text(config + addition)
        status, answer = admin.call("POST", "/v1/upgrade")
        assert status == 500 and "the new midlane refuses" in answer["error"]
        assert reason in answer["error"]
    assert udp.client(admin.process.address).ask(b"hello") == b"hello"


def test_a_port_that_is_taken_after_the_check_costs_only_its_route(spawn, installed, udp, echo,
                                                                   tmp_path):
    config = tmp_path / "midlane.toml"
    config.write_text("")
    relay = installed.start(spawn, echo.address, "--config", config).process
    config.write_text('[[route]]\nname = "b"\nlisten = "127.0.0.1:8304"\nserver = "127.0.0.1:9"')
    installed.write(f"""#!{sys.executable}
import os, socket, sys
if "--check-upgrade" not in sys.argv:
    taken = socket.socket(type=socket.SOCK_DGRAM)
    taken.bind(("127.0.0.1", 8304))
    taken.set_inheritable(True)
os.execv("{MIDLANE}", sys.argv)
""".encode())

    with Steady([udp.client(relay.address)]):
        wait_until(lambda: echo.received, "a session")
        upgrade(relay)

    assert "in use" in relay.wait_log("route not started", route="b")["error"]
    assert relay.totals()["sessions"] == 1


def test_settings_that_need_a_restart_take_effect(midlane, udp, echo):
    config = f'listen = "127.0.0.1:8303"\nserver = "{format_address(echo.address)}"\n'
    relay = midlane.start(config=config + 'workers = 1\nadmin = "127.0.0.1:8990"')

    def workers():
        tasks = f"/proc/{relay.pid}/task"
        return sum(open(f"{tasks}/{task}/comm").read().startswith("worker")
                   for task in os.listdir(tasks))

    with Steady([udp.client(relay.address)]):
        assert workers() == 1
        relay.config_path.write_text(config + 'workers = 3\nadmin = "0.0.0.0:8990"')
        upgrade(relay)
        assert workers() == 3
    socket.create_connection(("127.0.0.9", 8990)).close()


@pytest.mark.parametrize("name, message", [("HUP", "reload failed"), ("USR2", "upgraded"),
                                           ("TERM", "totals")])
def test_a_signal_in_the_pause_reaches_the_new_program(spawn, installed, echo, tmp_path, name,
                                                       message):
    relay = installed.start(spawn, echo.address).process
    # Not a shell, which would unblock the signals.
    installed.write(f"""#!{sys.executable}
import os, signal, sys
if "--check-upgrade" not in sys.argv:
    os.unlink(sys.argv[0])
    os.symlink("{MIDLANE}", sys.argv[0])
    os.kill(os.getpid(), signal.SIG{name})
os.execv("{MIDLANE}", sys.argv)
""".encode())

    upgrade(relay)

    relay.wait_log(message, count=2 if name == "USR2" else 1)
    # The signals of the test's end must not meet a process that is exiting.
    assert name != "TERM" or relay.wait() == 0


def test_a_stop_ends_the_check_and_answers_the_caller(spawn, installed, echo):
    admin = installed.start(spawn, echo.address)
    installed.script("exec sleep 600")
    connection = admin.send("POST", "/v1/upgrade")
    admin.process.wait_log("upgrading")

    admin.process.stop()

    assert b"midlane is stopping" in connection.getresponse().read()
    connection.close()


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2])
def test_a_signal_that_follows_a_stop_changes_nothing(midlane, dns, number):
    config = 'listen = "127.0.0.1:8303"\nserver = "{}:8310"\nresume_dir = "resume"'
    relay = midlane.start(config=config.format("127.0.0.1"))
    # To end a lookup, a midlane that stops turns its loop once more.
    dns.down = True
    relay.config_path.write_text(config.format("game.test"))
    relay.send_signal(signal.SIGHUP)
    wait_until(lambda: "game.test" in dns.queries, "the lookup")

    relay.freeze()
    relay.send_signal(signal.SIGINT)
    relay.send_signal(number)
    relay.thaw()

    assert relay.wait() == 0 and relay.log("totals")


def test_systemd_is_told(midlane, echo, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0upgrade")
        systemd.settimeout(60)
        upgrade(midlane.relay(echo.address, env={"NOTIFY_SOCKET": "@upgrade"}))

        assert [systemd.recv(99).split()[0] for _ in range(3)] == [
            b"READY=1", b"RELOADING=1", b"READY=1"]


def test_the_demo_does_not_upgrade(midlane):
    admin = start_admin(midlane, "demo", "--log-level", "info")

    admin.process.send_signal(signal.SIGUSR2)

    assert "demo does not upgrade" in admin.process.wait_log("not upgrading")["reason"]
    assert admin.call("POST", "/v1/upgrade")[0] == 409


def test_run_does_not_upgrade_and_passes_the_signal_on(midlane):
    admin = start_admin(midlane, "run", "--log-level", "info", "--admin", ADMIN, "--", "sh", "-c",
                        "trap 'exit 7' USR2; echo ready; while sleep 0.05; do :; done")
    admin.process.stdout.wait_for("ready")

    status, answer = admin.call("POST", "/v1/upgrade")
    admin.process.send_signal(signal.SIGUSR2)

    assert status == 409 and "run does not upgrade" in answer["error"]
    assert admin.process.wait() == 7
