"""`midlane run --strict` and `--deadline`: no test passes on a link that was not there."""

import functools
import os
import signal
import socket
import sys

import pytest

from harness import ROOT
from harness.paths import program
from harness.run import PYTHON_CLIENT, WAYS, python, start_run

RING = [sys.executable, ROOT / "tests/e2e/programs/ring_socket.py"]
NAMED = "import ctypes, socket\nlibc = ctypes.CDLL(None)\nlibc.prctl(15, b'runaway')\n"


@pytest.fixture
def run(midlane):
    return functools.partial(start_run, midlane)


def beside_a_held_client(*command):
    """So that only the escape can fail the run."""
    return ["--strict", "--", "sh", "-c", '"$1" -c "$2" 7000; shift 2; "$@"', "sh", sys.executable,
            PYTHON_CLIENT, *command]


def assert_named(process, name, reason):
    assert process.wait() == 125
    assert process.stderr.find(rf'^midlane run: "{name}" \(pid \d+\) .*{reason}')


@pytest.fixture
def server(udp):
    return udp.echo(7000)


def test_programs_status_stands_when_all_was_held(run, server):
    assert run(*beside_a_held_client("sh", "-c", "exit 3")).wait() == 3


def test_datagram_that_the_link_lost_counts(run, server):
    assert run("--strict", "--netem", "loss=100%", *python(
        NAMED + "socket.socket(type=2).sendto(b'x', ('127.0.0.1', 7000))")).wait() == 0


def test_run_without_a_datagram_fails(run):
    process = run("--strict", "--", "true")
    assert process.wait() == 125 and process.stderr.find("no datagram crossed")


def test_io_uring_fails_it_only_for_udp(run, spawn, server):
    if spawn([*RING, "tcp"]).wait() != 0:
        pytest.skip("this kernel refuses io_uring")
    assert run(*beside_a_held_client(*RING, "tcp")).wait() == 0
    assert_named(run(*beside_a_held_client(*RING)), "ring-user", "through io_uring")
    assert b"past" in [data for data, _ in server.wait_received(3)]


def test_ring_that_polls_is_refused(run, server):
    process = run(*beside_a_held_client(*python(NAMED + """
print(libc.syscall(425, 1, ctypes.create_string_buffer(bytes(8) + b"\\2", 120)))""")[1:]))
    assert process.wait() == 0 and process.stdout.lines[-1] == "-1"
    assert process.log("refused an io_uring", process="runaway")


def test_own_network_namespace_is_kept_and_reported(run, server):
    process = run(*beside_a_held_client(program("unshare"), "--user", "--net", *python(NAMED + """
print(socket.socket(type=socket.SOCK_DGRAM).connect_ex(("127.0.0.1", 7000)))""")[1:]))
    assert_named(process, "runaway", "namespace of its own")
    assert process.stdout.lines[-1] != "0"


@pytest.mark.parametrize("arguments", ["2, 3, 17", "17, 2, 0"], ids=["raw", "packet"])
def test_raw_socket_fails_it(midlane, server, arguments):
    command = beside_a_held_client(*python(NAMED + f"socket.socket({arguments})")[1:])
    assert_named(midlane.start("run", *command, ready=None), "runaway", "raw, packet")


def test_process_that_cannot_be_inspected_fails_it(run, server):
    process = run(*beside_a_held_client(*python(NAMED + """
libc.prctl(4, 0)
socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 7001))""")[1:]))
    assert_named(process, "runaway", "cannot be inspected")


def test_socket_passed_in_from_outside_fails_it(run, server):
    ours, theirs = socket.socketpair()
    with ours, theirs, socket.socket(type=socket.SOCK_DGRAM) as gift:
        socket.send_fds(ours, [b"x"], [gift.fileno()])
        process = run(*beside_a_held_client(*python(NAMED + f"""
channel = socket.socket(fileno={theirs.fileno()})
sock = socket.socket(fileno=socket.recv_fds(channel, 1, 1)[1][0])
sock.sendto(b"past", ("127.0.0.1", 7000))
input()""")[1:]), pass_fds=[theirs.fileno()])
    process.wait_log("a process is not on the link")
    process.send("done")
    assert_named(process, "runaway", "did not make")


def test_process_left_running_fails_it(run, server):
    process = run(*beside_a_held_client("sh", "-c", "sleep 1000 >&- 2>&- & echo $!"))
    child = int(process.stdout.wait_for(r"^\d+$")[0])
    try:
        assert_named(process, "sleep", "left running")
    finally:
        os.kill(child, signal.SIGKILL)


def test_it_refuses_to_start_where_it_cannot_know(run):
    with socket.socket(type=socket.SOCK_DGRAM) as inherited:
        for process, reason in [
            (run("--strict", "--hold", "shim", "--", "echo", "ran"), "passes the shim by"),
            (run("--strict", "--", "echo", "ran", pass_fds=[inherited.fileno()]), "would inherit"),
        ]:
            assert process.wait() == 125 and process.stderr.find(reason)
            assert not process.stdout.lines


@pytest.mark.parametrize("way", WAYS)
def test_deadline_ends_the_program_and_all_its_children(run, way):
    process = run("--hold", way, "--deadline", "300ms", "--", "sh", "-c",
                  "trap '' TERM; (setsid sleep 1000 &); sleep 1000")
    assert process.wait() == 124
    # The output ends only when its last writer has.
    with pytest.raises(AssertionError, match="ended without"):
        process.stdout.wait_for("anything more")
    assert not process.stderr.find("left processes running")


def test_program_that_ends_in_time_keeps_its_status(run):
    assert run("--deadline", "1000", "--", "sh", "-c", "exit 3").wait() == 3


def test_seed_is_printed_before_the_program_starts(run):
    process = run("--netem-seed", "7", "--", "sh", "-c", "echo started >&2; read line")
    process.stderr.wait_for("started")
    assert process.stderr.lines[0] == "midlane run: seed 7, held by the shim"
    process.kill()
