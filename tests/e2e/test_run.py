"""`midlane run`: unmodified programs, as a user with no privileges, held both ways."""

import functools
import json
import os
import pty
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from captures import ip_packets
from harness import BUILD, MIDLANE, wait_until
from harness.midlane import Midlane
from harness.paths import program
from harness.run import (DELAY, PYTHON_CLIENT, PYTHON_SERVER, ROUND_TRIP, WAYS, python, start_run,
                         summary, unprivileged)
from harness.socket_cases import COMMAND, assert_same, transcript

TOKEN = "a-token-for-this-test-only"

NODE_CLIENT = """
const socket = require("dgram").createSocket("udp4");
const start = performance.now();
let replies = 0;
socket.on("message", (data) => {
    if (++replies < 3) return;
    console.log(`${data}`, (performance.now() - start) / 1000, socket.address().port);
    socket.close();
});
for (let i = 0; i < 3; i++) socket.send("ping", Number(process.argv[1]), "127.0.0.1");
"""


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def run(midlane, way):
    return functools.partial(start_run, midlane, "--hold", way)


only_the_shim = pytest.mark.parametrize("way", ["shim"])


@pytest.mark.parametrize("link", [(), ("--netem", "delay=1ms")], ids=["clean", "delayed"])
def test_every_case_matches_the_plain_calls(spawn, run, link):
    plain = transcript(spawn([*COMMAND, "all"]))
    wrapped = run(*link, "--", *COMMAND, "all")
    assert_same(transcript(wrapped), plain)
    assert summary(wrapped.stderr, "up")[1] > 150


@pytest.mark.parametrize("language", ["python", "node"])
def test_script_sees_the_delay_and_its_peer_sees_bare_datagrams(run, udp, language):
    server = udp.echo(7000)
    client = run(*DELAY, *(python(PYTHON_CLIENT, 7000) if language == "python"
                           else ["--", program("node"), "-e", NODE_CLIENT, "7000"]))
    assert client.wait() == 0
    reply, seconds, port = client.stdout.text.split()
    assert reply == "ping" and float(seconds) >= ROUND_TRIP
    assert set(server.received) == {(b"ping", ("127.0.0.1", int(port)))}
    count = len(server.received)
    assert summary(client.stderr, "up") == summary(client.stderr, "down") == (count, count, 0)


def test_server_answers_another_machine_from_its_own_port(run, udp, network):
    remote = network.host("remote")
    network.link(network.local, "192.0.2.1/24", remote, "192.0.2.2/24")
    server = run("--netem-up", "drop=1", "--netem-down", "delay=50ms", *python(PYTHON_SERVER))
    server.stdout.wait_for("ready")
    with remote:
        client = udp.client("192.0.2.1:7000", source="192.0.2.2")
    start = time.monotonic()
    client.send(b"lost")
    client.send(b"kept")
    assert client.receive_from() == (b"kept", ("192.0.2.1", 7000))
    assert time.monotonic() - start >= 0.05
    server.send_signal(signal.SIGTERM)
    assert server.wait() == 128 + signal.SIGTERM
    assert summary(server.stderr, "up") == (2, 1, 1)


def test_openarena_client_measures_the_delay(openarena, way):
    server = openarena.server()
    client = openarena.client(server.address, "alice", prefix=[
        *unprivileged(), MIDLANE, "run", "--hold", way, *DELAY, "--"])
    client.console("say through the lab")
    server.wait_for("alice.*through the lab")
    client.console("developer 1", f"ping 127.0.0.1:{server.address[1]}")
    assert int(client.wait_for(r"ping time (\d+)ms")[1]) >= ROUND_TRIP * 1000 - 1
    client.console("quit")
    server.wait_for("ClientDisconnect")
    assert client.wait() == 0
    assert summary(client.stdout, "down")[1] > 0


def test_ddnet_server_measures_the_delay(ddnet, teeworlds, way):
    server = ddnet.server(8310, prefix=[
        *unprivileged(), MIDLANE, "run", "--hold", way, *DELAY, "--"])
    alice = teeworlds.player(server.address, "alice")
    alice.say("through the lab")
    alice.wait_chat("through the lab")
    wait_until(lambda: alice.latency() >= ROUND_TRIP * 1000, "the server to report the ping")
    server.console("shutdown")
    assert "shutdown" in alice.wait_disconnect().lower()
    assert server.wait() == 0
    assert summary(server.stdout, "up")[1] > 0


def test_datagram_between_own_sockets_crosses_the_link_once(run):
    process = run(*python("""
import socket
server, client = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 7000))
for _ in range(3):
    client.sendto(b"ping", ("127.0.0.1", 7000))
    server.sendto(*server.recvfrom(9))
    client.recv(9)
client.sendto(b"bye", ("127.0.0.1", 7000))
client.close()
server.recv(9)
"""))
    assert process.wait() == 0
    assert summary(process.stderr, "up") == (4, 4, 0)
    assert summary(process.stderr, "down") == (3, 3, 0)
    assert process.stderr.find("1 session,")


def test_poll_is_silent_about_a_datagram_that_the_link_lost(run, udp):
    process = run("--netem", "drop=1", *python("""
import select, socket
sock = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
sock.bind(("127.0.0.1", 7000))
print("ready", flush=True)
select.select([sock], [], [])
print(sock.recv(9).decode())
"""))
    process.stdout.wait_for("ready")
    client = udp.client(7000)
    client.send(b"lost")
    client.send(b"kept")
    assert process.wait() == 0 and process.stdout.lines[-1] == "kept"


def test_burst_and_last_words_outlive_the_program(run, udp):
    server = udp.echo(7000)
    process = run(*DELAY, *python("""
import os, socket
sock = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
for number in range(900):
    sock.sendto(b"%d" % number, ("127.0.0.1", 7000))
os._exit(0)
"""))
    assert process.wait() == 0
    assert summary(process.stderr, "up") == (900, 900, 0)
    assert [int(data) for data, _ in server.wait_received(100)[:100]] == list(range(100))


def test_lab_stays_for_a_child_that_holds_a_socket(run, udp):
    process = run(*python("""
import os, socket
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.bind(("127.0.0.1", 7000))
reader, writer = os.pipe()
if os.fork():
    os._exit(3)
os.close(writer)
os.read(reader, 1)
print("orphaned", flush=True)
sock.sendto(*sock.recvfrom(9))
"""))
    process.stdout.wait_for("orphaned")
    assert udp.client(7000).ask(b"hello") == b"hello"
    assert process.wait() == 3


def test_lab_stays_for_a_game_that_a_launcher_leaves_behind(run, udp):
    udp.echo(7000)
    process = run(*DELAY, *python("""
import os, socket, sys, time
reader, writer = os.pipe()
if os.fork():
    os._exit(3)
os.close(writer)
os.read(reader, 1)
time.sleep(0.1)  # Loading.
""" + PYTHON_CLIENT, 7000))
    assert process.wait() == 3
    assert float(process.stdout.wait_for(r"^ping (\S+)")[1]) >= ROUND_TRIP
    assert summary(process.stderr, "up") == (1, 1, 0)
    assert not process.stderr.find("left processes running")


def test_child_that_opens_no_socket_is_given_up_and_reported(run):
    process = run("--", "sh", "-c", "sleep 1000 >&- 2>&- & echo $!")
    child = int(process.stdout.wait_for(r"^\d+$")[0])
    try:
        assert process.wait() == 0 and process.stderr.find("left processes running")
    finally:
        os.kill(child, signal.SIGKILL)


def test_child_of_the_calling_shell_is_not_taken_for_the_programs(midlane, way):
    shell = ["sh", "-c", 'sleep 1000 >&- 2>&- & echo $!; exec "$@"', "sh"]
    process = midlane.run("run", "--hold", way, "--", "true", prefix=shell)
    os.kill(int(process.stdout.text), signal.SIGKILL)
    assert process.stderr.find("saw no UDP") and not process.stderr.find("left processes running")


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_reply_from_the_unspecified_address_goes_down(run, udp, host):
    udp.echo(("::1" if ":" in host else "127.0.0.1", 7000))
    process = run(*python("""
import socket, sys
sock = socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET, socket.SOCK_DGRAM)
sock.sendto(b"ping", (sys.argv[1], 7000))
sock.recv(9)
""", host))
    assert process.wait() == 0
    assert summary(process.stderr, "up") == summary(process.stderr, "down") == (1, 1, 0)


def test_own_sockets_with_the_same_ports_each_cross_the_link_once(run):
    process = run(*python("""
import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 7000))
clients = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(20)]
for number, client in enumerate(clients):
    client.bind((f"127.1.0.{number + 1}", 7001))
for client in clients * 2:
    client.sendto(b"ping", ("127.0.0.1", 7000))
    server.sendto(*server.recvfrom(9))
    client.recv(9)
"""))
    assert process.wait() == 0
    assert summary(process.stderr, "up") == summary(process.stderr, "down") == (40, 40, 0)


def test_receive_buffer_is_as_large_as_the_program_asks(run):
    wanted = 4 << 20
    for name in "rmem_max", "wmem_max":
        limit = Path("/proc/sys/net/core", name)
        if not limit.exists() or int(limit.read_text()) < wanted:
            pytest.skip(f"net.core.{name} allows no buffer of {wanted} bytes")
    process = run(*python("""
import socket, sys
sender, sock = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, int(sys.argv[1]))
sock.bind(("127.0.0.1", 7000))
for _ in range(4000):
    sender.sendto(bytes(100), ("127.0.0.1", 7000))
    sock.getsockname()  # Waits for the lab, so that nothing piles up in the real socket.
sock.settimeout(30)
print(sum(len(sock.recv(999)) for _ in range(4000)))
""", wanted))
    assert process.wait() == 0 and process.stdout.lines == ["400000"]


def test_dns_and_tcp_are_left_alone(run, udp, dns):
    dns.records["game.test"] = "127.0.0.9"
    udp.echo("127.0.0.77:53")
    process = run("--netem", "loss=100%", *python("""
import socket
print(socket.gethostbyname("game.test"))
own_resolver = socket.socket(type=socket.SOCK_DGRAM)
own_resolver.connect(("127.0.0.77", 53))
own_resolver.send(b"query")
print(own_resolver.recv(9).decode())
listener = socket.create_server(("127.0.0.1", 0))
socket.create_connection(listener.getsockname()).send(b"stream")
print(listener.accept()[0].recv(9).decode())
"""))
    assert process.wait() == 0
    assert process.stdout.lines == ["127.0.0.9", "query", "stream"]
    assert process.stderr.find("saw no UDP")


def test_scenario_report_recording_and_inspector_work(run, udp, tmp_path):
    udp.echo(7000)
    (tmp_path / "slow.toml").write_text('[[step]]\nat = "0s"\nnetem = "delay=50ms"\n')
    client = run("--scenario", "slow.toml", "--report", "report.json", "--record", "run.pcap",
                 "--inspect", *python(PYTHON_CLIENT, 7000))
    assert client.wait() == 0
    seconds, port = client.stdout.wait_for(r"^ping (\S+) (\d+)$").groups()
    assert float(seconds) >= ROUND_TRIP
    assert len(client.stdout.find(f"127.0.0.1:{port}")) == 2
    assert json.loads((tmp_path / "report.json").read_text())["sessions"] == 1
    assert [(struct.unpack_from("!HH", packet, 20), packet[28:])
            for _, packet in ip_packets(tmp_path / "run.pcap")] == [
        ((int(port), 7000), b"ping"), ((7000, int(port)), b"ping")]


def test_admin_api_changes_one_session_while_the_program_runs(run, udp):
    server = run("--admin", "127.0.0.1:9000", *python(PYTHON_SERVER),
                 env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    server.stdout.wait_for("ready")
    client = udp.client(7000)
    assert client.ask(b"clean") == b"clean"
    urlopen(Request("http://127.0.0.1:9000/v1/sessions/1/netem", b'{"down": "delay=50ms"}',
                    {"Authorization": f"Bearer {TOKEN}"}, method="PUT")).close()
    start = time.monotonic()
    assert client.ask(b"slow") == b"slow" and time.monotonic() - start >= 0.05
    server.send_signal(signal.SIGTERM)
    server.wait()


@pytest.fixture
def rebinding(tmp_path):
    (tmp_path / "router.toml").write_text('repeat = "300ms"\n[[step]]\nat = "100ms"\nrebind = true')
    return "--scenario", "router.toml"


def test_rebind_moves_a_client_to_a_new_port(run, udp, rebinding):
    server = udp.socket(7000)
    client = run(*rebinding, *python("""
import select, socket
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.bind(("127.0.0.1", 7001))
sock.connect(("127.0.0.1", 7000))
while not select.select([sock], [], [], 0.01)[0]:
    sock.send(b"hello")
print(*sock.recvfrom(9), sock.getsockname())
"""))
    wait_until(lambda: server.receive_from()[1][1] != 7001, "a new port", interval=0)
    server.send(b"old", 7001)
    while client.returncode is None:
        if datagram := server.poll(0.01):
            server.send(b"new", datagram[1])
    assert client.wait() == 0
    assert client.stdout.lines == ["b'new' ('127.0.0.1', 7000) ('127.0.0.1', 7001)"]


def test_rebind_shows_a_server_its_client_at_a_new_port(run, udp, rebinding):
    server = run(*rebinding, *python("""
import socket
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.bind(("127.0.0.1", 7000))
print("ready", flush=True)
while (sender := sock.recvfrom(9)[1])[1] == 7001:
    pass
sock.sendto(b"old", ("127.0.0.1", 7001))
while (request := sock.recvfrom(9))[0] != b"bye":
    sock.sendto(b"%d" % request[1][1], request[1])
"""))
    server.stdout.wait_for("ready")
    client = udp.socket(7001)
    reply, _ = wait_until(lambda: client.send(b"hello", 7000) or client.poll(), "a reply")
    assert int(reply) >= 61000
    client.send(b"bye", 7000)
    assert server.wait() == 0 and server.stderr.find(r"^  down .*refused \d")


def test_program_on_libmidlane_is_told_to_use_the_plain_calls(run):
    process = run("--", "sh", "-c", "echo $MIDLANE_PROXY")
    assert process.wait() == 0 and process.stdout.lines == ["off"]


def test_stdio_and_status_pass_through(run):
    process = run("sh", "-c", 'read line; echo "out $line"; echo "err $line" >&2; exit 42')
    process.send("typed")
    assert process.wait() == 42
    assert process.stdout.lines == ["out typed"] and "err typed" in process.stderr.lines


def test_program_inherits_nothing_of_the_relay(midlane, spawn, way):
    look = ["sh", "-c", "ulimit -n; ls /proc/self/fd; exec grep '^Sig[BI]' /proc/self/status"]
    limited = [program("prlimit"), "--nofile=512:"]
    plain = spawn([*limited, *look])
    assert plain.wait() == 0
    held = midlane.run("run", "--hold", way, "--", *look, prefix=limited)
    assert held.stdout.lines == plain.stdout.lines


def test_signals_are_passed_on(run):
    numbers = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGTERM]
    process = run(*python("""
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGTERM:
    print(int(number), flush=True)
"""))
    process.stdout.wait_for("ready")
    for number in numbers[:-1]:
        process.send_signal(number)
        process.stdout.wait_for(f"^{int(number)}$")
    process.stop()


def test_ctrl_c_arrives_once(midlane, way):
    keyboard, terminal = pty.openpty()
    process = midlane.start("run", "--hold", way, *python("""
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
for _ in range(2):
    print(signal.sigwait(signal.valid_signals()).name, flush=True)
"""), ready=None, stdin=terminal, prefix=["sh", "-c", ': <"$(tty)"; exec "$@"', "sh"])
    process.stdout.wait_for("ready")
    process.freeze()  # So that a second copy could not merge with the first.
    os.write(keyboard, b"\x03")
    process.stdout.wait_for("SIGINT")
    process.thaw()
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0
    assert process.stdout.lines == ["ready", "SIGINT", "SIGTERM"]
    os.close(keyboard)
    os.close(terminal)


def test_program_dies_with_a_killed_lab(run):
    process = run("--", "sh", "-c", "echo ready; exec sleep 1000")
    process.stdout.wait_for("ready")
    process.send_signal(signal.SIGKILL)
    process.wait()
    with pytest.raises(AssertionError, match="ended without"):
        process.stdout.wait_for("anything more")


@pytest.mark.parametrize("name, status", [("no-such-game", 127), ("/etc/passwd", 126)])
def test_program_that_cannot_run_is_named(run, name, status):
    process = run("--", name)
    assert process.wait() == status
    assert process.stderr.find(f'^midlane: cannot run "{name}"')


@only_the_shim
def test_static_binary_is_reported(run, tmp_path):
    subprocess.run([program("cc"), "-static", "-xc", "-", "-o", tmp_path / "static"],
                   input=b"int main(void) { return 5; }", check=True)
    process = run("--", "./static")
    assert process.wait() == 5
    assert process.stderr.find("could not take hold") and process.stderr.find("--server")


def test_fortified_overflow_still_aborts(run):
    process = run(*python("import ctypes; ctypes.CDLL(None)['__read_chk'](0, b'', 9, 1)"))
    assert process.wait() == 128 + signal.SIGABRT
    assert process.stderr.find("buffer overflow detected")
    assert process.stderr.find("was ended by signal 6")


@only_the_shim
def test_socket_with_the_wrong_key_is_refused(run):
    process = run("--", "sh", "-c", 'MIDLANE_RUN="${MIDLANE_RUN%?}x" exec "$@"', "sh",
                  *python("import socket; socket.socket(type=socket.SOCK_DGRAM)")[1:])
    assert process.wait() == 1 and process.stderr.find("PermissionError")


def test_installed_copy_finds_its_shim(spawn, udp, tmp_path):
    prefix = tmp_path / "my games"
    for folder in "bin", "lib/midlane":
        (prefix / folder).mkdir(parents=True)
    command = [shutil.copy(MIDLANE, prefix / "bin"), "run", *python(PYTHON_CLIENT, 7000)]
    lacking = spawn(command, kind=Midlane)
    assert lacking.wait() == 1 and lacking.stderr.find("cannot find libmidlane-preload.so")
    shutil.copy(BUILD / "libmidlane-preload.so", prefix / "lib/midlane")
    udp.echo(7000)
    process = spawn(command, kind=Midlane)
    assert process.wait() == 0 and summary(process.stderr, "up") == (1, 1, 0)
