"""`midlane run`: programs that the shim cannot enter, and what is special to the namespace way."""

import functools
import os
import platform
import select
import signal
import socket
import subprocess

import pytest

from harness import MIDLANE, ROOT, format_address, wait_until
from harness.paths import program
from harness.run import DELAY, PYTHON_CLIENT, ROUND_TRIP, python, start_run, summary

PROGRAMS = ROOT / "tests/e2e/programs"
C_CLIENT = b"""
#include <netinet/in.h>
#include <unistd.h>
int main(void)
{
    struct sockaddr_in to = { AF_INET, htons(7000), { htonl(INADDR_LOOPBACK) } };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    char reply[9];
    return connect(fd, (void *)&to, sizeof to) || write(fd, "ping", 4) != 4
        || read(fd, reply, sizeof reply) != 4;
}
"""
# By socketcall and without libc, which few machines have in 32 bits.
I386_CLIENT = b"""
static int call(int number, int a, void *b)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b) : "memory");
    return number;
}
void _start(void)
{
    unsigned short own[8] = { 2, 0x591b }, to[8] = { 2, 0x581b, 0x7f, 0x100 }, reply[4];
    int fd = call(102, 1, (int[]){ 2, 2, 0 });
    call(102, 2, (int[]){ fd, (int)own, 16 });
    call(102, 11, (int[]){ fd, (int)"ping", 4, 0, (int)to, 16 });
    call(1, call(102, 10, (int[]){ fd, (int)reply, 8, 0 }) != 4, 0);
}
"""
FORBID_NAMESPACES = ["sh", "-c", 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"', "sh"]


@pytest.fixture
def auto(midlane):
    return functools.partial(start_run, midlane)


@pytest.fixture
def run(auto):
    return functools.partial(auto, "--hold", "namespace")


@pytest.fixture(scope="module")
def go_echo(tmp_path_factory):
    path = tmp_path_factory.mktemp("go") / "go-echo"
    subprocess.run([program("go"), "build", "-o", path, PROGRAMS / "echo.go"], check=True,
                   env={**os.environ, "CGO_ENABLED": "0"})
    return path


@pytest.fixture
def remote(network):
    host = network.host("remote")
    network.link(network.local, "192.0.2.1/24", host, "192.0.2.2/24")
    network.local.add_address("2001:db8::1/64", "to-remote")
    host.add_address("2001:db8::2/64", f"to-{network.local.name}")
    return host


def assert_one_exchange(process):
    assert process.wait() == 0
    assert summary(process.stderr, "up") == summary(process.stderr, "down") == (1, 1, 0)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "192.0.2.1", "[2001:db8::1]"])
def test_go_client_and_server_each_get_their_link(auto, go_echo, remote, host):
    server = auto("--netem", "delay=20ms", "--", go_echo, "serve", ":7000", "1")
    server.stdout.wait_for("ready")
    client = auto(*DELAY, "--", go_echo, "ask", f"{host}:7000")
    assert_one_exchange(client)
    assert_one_exchange(server)
    assert float(client.stdout.text.split()[1]) >= ROUND_TRIP + 0.04
    assert client.stderr.find("held by the namespace")


@pytest.mark.parametrize("here, there",
                         [("192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2")])
def test_go_programs_talk_to_another_machine_from_their_true_address(auto, go_echo, udp, remote,
                                                                     here, there):
    with remote:
        echo, player = udp.echo((there, 7001)), udp.client((here, 7000), source=there)
    client = auto("--", go_echo, "ask", format_address((there, 7001)))
    assert_one_exchange(client)
    assert client.stdout.text.split()[2] == format_address(echo.received[0][1])
    server = auto("--", go_echo, "serve", ":7000", "1")
    server.stdout.wait_for("ready")
    assert player.ask(b"hello") == b"hello"
    assert_one_exchange(server)


def test_go_client_gets_no_echo_over_a_dead_link(auto, go_echo, udp):
    server = udp.echo(7000)
    client = auto("--netem", "loss=100%", "--deadline", "1", "--", go_echo, "ask", "127.0.0.1:7000")
    assert client.wait() == 124 and not client.stdout.lines and not server.received


def test_go_child_under_the_shim_is_named(auto, go_echo):
    process = auto("--", "sh", "-c", f"{go_echo} serve :7000 1; true")
    assert process.wait_log("a process is not on the link")["process"] == "go-echo"
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"bye", ("127.0.0.1", 7000))
    assert process.wait() == 0 and process.stderr.find('"go-echo".*--hold namespace')


@pytest.mark.parametrize("compiler, source", [
    (["cc", "-static"], C_CLIENT), (["musl-gcc"], C_CLIENT),
    pytest.param(["cc", "-m32", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector"],
                 I386_CLIENT, marks=pytest.mark.skipif(platform.machine() != "x86_64",
                                                       reason="i386 code")),
], ids=["static", "musl", "i386"])
def test_auto_holds_what_the_shim_cannot_enter(auto, udp, tmp_path, compiler, source):
    subprocess.run([program(compiler[0]), *compiler[1:], "-xc", "-", "-o", tmp_path / "client"],
                   input=source, check=True)
    (tmp_path / "script").write_text(f"#! {tmp_path}/client\n")
    (tmp_path / "script").chmod(0o755)
    udp.echo(7000)
    assert_one_exchange(auto("--", "client", env={"PATH": f"/usr/bin:{tmp_path}"}))
    assert_one_exchange(auto("--", "./script"))


def test_child_with_an_empty_environment_is_held(auto, udp):
    udp.echo(7000)
    process = auto("--strict", *DELAY, "--", "env", "-i", *python(PYTHON_CLIENT, 7000)[1:])
    assert_one_exchange(process)
    assert float(process.stdout.text.split()[1]) >= ROUND_TRIP


def test_enet_pair_measures_both_links(auto, tmp_path):
    subprocess.run([program("cc"), PROGRAMS / "enet_pair.c", "-lenet", "-o", tmp_path / "enet"],
                   check=True)
    server = auto("--strict", "--netem", "delay=20ms", "--", "./enet")
    server.stdout.wait_for("ready")
    client = auto("--strict", *DELAY, "--", "./enet", "127.0.0.1")
    assert int(client.stdout.wait_for(r"echo (\d+)")[1]) >= 139
    assert client.wait() == 0 and server.wait() == 0


def test_forbidden_namespace_is_explained(midlane, go_echo, udp):
    udp.echo(7000)
    prefix = [program("unshare"), "--map-root-user", *FORBID_NAMESPACES]
    for flags, status in (["--hold", "namespace"], 1), (["--strict"], 125), ([], 0):
        process = midlane.run("run", *flags, "--", go_echo, "ask", "127.0.0.1:7000", prefix=prefix)
        assert process.returncode == status and bool(process.stdout.lines) == (status == 0)
        assert process.stderr.find("cannot make a network namespace.*max_user_namespaces")


def test_bind_has_the_hosts_errors(run, udp):
    udp.socket(7000)
    process = run(*python("""
import errno, socket
sock = socket.socket(type=socket.SOCK_DGRAM)
for address in ("127.0.0.1", 7000), ("127.0.0.1", 80), ("192.0.2.9", 7001):
    try:
        sock.bind(address)
    except OSError as error:
        print(errno.errorcode[error.errno])
sock.sendto(b"still usable", ("127.0.0.1", 7000))
"""))
    assert process.wait() == 0 and summary(process.stderr, "up") == (1, 1, 0)
    assert process.stdout.lines == ["EADDRINUSE", "EACCES", "EADDRNOTAVAIL"]


def test_segments_ttl_tos_and_the_error_queue_work(run, udp):
    process = run(*python("""
import select, socket, struct
for family, host, level, ttl, tos, wanted, errors in [
        (socket.AF_INET, "127.0.0.1", 0, 2, 1, (12, 13), 11),
        (socket.AF_INET6, "::1", 41, 16, 67, (51, 66), 25)]:
    client, server = (socket.socket(family, socket.SOCK_DGRAM) for _ in range(2))
    server.bind((host, 7000))
    for name in wanted:
        server.setsockopt(level, name, 1)
    for name, value in (ttl, 9), (tos, 0x2a), (errors, 1):
        client.setsockopt(level, name, value)
    client.sendmsg([b"aabbc"], [(17, 103, struct.pack("H", 2))], 0, (host, 7000))
    got = [server.recvmsg(9, 99) for _ in range(3)]
    client.sendto(b"nobody", (host, 7001))
    select.select([client], [], [])
    quote, news, _, _ = client.recvmsg(9, 999, socket.MSG_ERRQUEUE)
    print(*(item[0] for item in got), [item[2][0] for item in got[0][1]], quote, news[0][2][0])
"""))
    assert process.wait() == 0
    assert process.stdout.lines == ["b'aa' b'bb' b'c' [9, 42] b'nobody' 111"] * 2


@pytest.mark.parametrize("group", ["239.1.2.3", "192.0.2.255", "ff12::1234"])
def test_group_datagram_reaches_each_socket_once(run, udp, remote, network, group):
    process = run(*python("""
import socket, struct, sys
group, index = sys.argv[1], socket.if_nametoindex("to-remote")
socks = [socket.socket(family, socket.SOCK_DGRAM) for family in (
    socket.AF_INET6, socket.AF_INET6, socket.AF_INET6 if ":" in group else socket.AF_INET)]
for sock in socks:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if ":" in group:
        sock.setsockopt(41, socket.IPV6_JOIN_GROUP,
                        socket.inet_pton(socket.AF_INET6, group) + struct.pack("I", index))
    elif group.startswith("239"):
        sock.setsockopt(0, socket.IP_ADD_MEMBERSHIP,
                        socket.inet_aton(group) + struct.pack("Ii", 0, index))
    sock.bind(("", 7000))
print("ready", flush=True)
print(*(sock.recv(9).decode() for sock in socks for _ in range(2)))
""", group))
    process.stdout.wait_for("ready")
    family = socket.AF_INET6 if ":" in group else socket.AF_INET
    with remote, socket.socket(family, socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE,
                          f"to-{network.local.name}".encode())
        for data in b"1", b"2":
            sender.sendto(data, (group, 7000))
    assert process.wait() == 0 and process.stdout.lines[-1] == "1 2 1 2 1 2"


def test_dont_fragment_meets_the_hosts_mtu(run, udp, remote):
    with remote:
        server = udp.echo("192.0.2.2:7000")
    process = run(*python("""
import socket
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.sendto(bytes(3000), ("192.0.2.2", 7000))
sock.recv(9)
sock.setsockopt(socket.IPPROTO_IP, 10, 2)
for size in 2000, 1000:
    sock.sendto(bytes(size), ("192.0.2.2", 7000))
sock.recv(9)
"""))
    assert process.wait() == 0 and process.stderr.find("too_large 1")
    assert [len(data) for data, _ in server.received] == [3000, 1000]


def test_new_interface_and_route_are_followed(run, udp, network):
    process = run(*python("""
import select, socket
sock = socket.socket(type=socket.SOCK_DGRAM)
print("ready", flush=True)
while not select.select([sock], [], [], 0.02)[0]:
    try:
        sock.sendto(b"ping", ("198.51.100.1", 7000))
    except OSError:
        pass
"""))
    process.stdout.wait_for("ready")
    far = network.host("far")
    network.link(network.local, "192.0.2.1/24", far, "192.0.2.2/24")
    far.add_address("198.51.100.1/32")
    with far:
        server = udp.echo("198.51.100.1:7000")
    network.local.ip("route add 198.51.100.0/24 via 192.0.2.2")
    assert process.wait() == 0 and server.received[0][1][0] == "192.0.2.1"


def test_overflow_is_counted(run, udp):
    udp.socket(7000)
    process = run(*python("""
import socket
sock = socket.socket(type=socket.SOCK_DGRAM)
print("ready", flush=True)
input()
for _ in range(17000):
    sock.sendto(b"x", ("127.0.0.1", 7000))
print("sent", flush=True)
"""))
    process.stdout.wait_for("ready")
    process.freeze()
    process.send("go")
    process.stdout.wait_for("sent")
    process.thaw()
    assert process.wait() == 0 and summary(process.stderr, "up") == (17000, 16384, 616)


def test_what_outlives_a_killed_lab_can_still_bind(run):
    process = run(*python("""
import os, socket
if os.fork():
    os.wait()
print("ready", flush=True)
input()
for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
    socket.socket(type=kind).bind(("127.0.0.1", 7000))
print("bound", flush=True)
"""), stdin=(pipe := os.pipe())[0])
    process.stdout.wait_for("ready")
    process.send_signal(signal.SIGKILL)
    process.popen.wait()
    os.write(pipe[1], b"go\n")
    process.stdout.wait_for("bound")
    process.wait()
    for end in pipe:
        os.close(end)


def test_keeper_ends_with_the_run(run):
    process = run("--", "sh", "-c", "echo ready; read line")
    process.stdout.wait_for("ready")
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        helper = os.pidfd_open(int(children.read().split()[0]))
    process.send("done")
    assert process.wait() == 0
    wait_until(lambda: select.select([helper], [], [], 0)[0], "the helper to end")
    os.close(helper)


def test_run_inside_a_run_adds_its_link_or_is_refused(auto, udp):
    udp.echo(7000)
    client = python(PYTHON_CLIENT, 7000)

    def nested(outer, inner):
        return auto("--hold", outer, *DELAY, "--", MIDLANE, "run", "--hold", inner, *DELAY, *client)

    both = nested("namespace", "shim")
    assert both.wait() == 0 and float(both.stdout.text.split()[1]) >= 2 * ROUND_TRIP
    for ways in ("shim", "shim"), ("shim", "namespace"), ("namespace", "namespace"):
        refused = nested(*ways)
        assert refused.wait() == 1 and not refused.stdout.lines
        assert refused.stderr.find("inside another `midlane run`")
