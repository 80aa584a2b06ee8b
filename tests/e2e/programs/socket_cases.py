"""Prints what the socket calls do, one line a case, so that two runs can be compared.

    socket_cases.py calls [LIBRARY]   sendto and recvfrom, or LIBRARY's send_proxy and rec_proxy
    socket_cases.py all               those and every other call that the preload shim covers
"""

import contextlib
import ctypes as c
import errno
import fcntl
import os
import platform
import re
import select
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
from socket import (AF_INET, AF_INET6, IPPROTO_IP, IPPROTO_IPV6, MSG_DONTWAIT, MSG_PEEK, MSG_TRUNC,
                    SOCK_DGRAM, SOL_SOCKET)

PATIENCE = 60
IP_PKTINFO = 8
SO_TIMESTAMP = 29
SIOCGIFADDR = 0x8915
MSG_WAITFORONE = 0x10000
SYSCALLS = {
    "x86_64": {"socket": 41, "sendto": 44, "recvfrom": 45, "sendmmsg": 307, "recvmmsg": 299},
    "aarch64": {"socket": 198, "sendto": 206, "recvfrom": 207, "sendmmsg": 269, "recvmmsg": 243},
}[platform.machine()]

libc = c.CDLL(None, use_errno=True)
CALLS = {"send": libc.sendto, "receive": libc.recvfrom}
CASES = {"calls": [], "all": []}
A, B, C = 41001, 41002, 41003
opened = contextlib.ExitStack()


def case(function):
    CASES["calls"].append(function)
    return shim_case(function)


def shim_case(function):
    CASES["all"].append(function)
    return function


def call(function, *arguments):
    """The result, or the error's name. A call that succeeds must leave errno alone."""
    function.restype = c.c_ssize_t
    c.set_errno(errno.EDOM)
    result = function(*(c.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result == -1 or c.get_errno() != errno.EDOM:
        return errno.errorcode[c.get_errno()]
    return result


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


def pack(host, port, family=None):
    if ":" in host:
        return (struct.pack("=H", AF_INET6 if family is None else family)
                + struct.pack("!HI16sI", port, 0, socket.inet_pton(AF_INET6, host), 0))
    return (struct.pack("=H", AF_INET if family is None else family)
            + struct.pack("!H4s8x", port, socket.inet_aton(host)))


def udp(host="127.0.0.1", port=None, v6only=None):
    sock = opened.enter_context(socket.socket(AF_INET6 if ":" in host else AF_INET, SOCK_DGRAM))
    if v6only is not None:
        sock.setsockopt(IPPROTO_IPV6, socket.IPV6_V6ONLY, v6only)
    if port is not None:
        sock.bind((host, port))
    return sock


def pair(host="127.0.0.1"):
    return udp(host, A), udp(host, B), pack(host, B)


def ready(sock):
    assert select.select([sock], [], [], PATIENCE)[0], "nothing arrived"
    return sock


def send(sock, data, to, flags=0, to_len=None):
    to_len = len(to or b"") if to_len is None else to_len
    return call(CALLS["send"], sock.fileno(), data, len(data), flags, to, to_len)


def receive(sock, size=100, flags=0, name_size=28, wait=True):
    """The result and both buffers whole, so that a stray write shows too."""
    data = c.create_string_buffer(b"." * (size + 30))
    name = c.create_string_buffer(b"." * 40)
    name_len = c.c_int(name_size)
    result = call(CALLS["receive"], (ready(sock) if wait else sock).fileno(), data, size, flags,
                  name, c.byref(name_len))
    return result, data.raw, name.raw, name_len.value


def there_and_back(client, server, to):
    sent = send(client, b"ping", to)
    request = receive(server)
    return sent, request, send(server, b"pong", request[2][:request[3]]), receive(client)


@case
def ipv4():
    return there_and_back(*pair())


@case
def ipv6_bound_to_loopback():
    return there_and_back(*pair("::1"))


@case
def ipv6_only():
    return there_and_back(udp("::", A, 1), udp("::", B, 1), pack("::1", B))


@case
def wildcard_sockets():
    return there_and_back(udp("0.0.0.0", A), udp("0.0.0.0", B), pack("127.0.0.1", B))


@case
def other_loopback_addresses():
    return there_and_back(udp("127.0.0.7", A), udp("127.0.0.9", B), pack("127.0.0.9", B))


@case
def dual_stack_server():
    return there_and_back(udp(port=A), udp("::", B, 0), pack("127.0.0.1", B))


@case
def dual_stack_client():
    client, server = udp("::", A, 0), udp(port=B)
    return [there_and_back(client, server, pack(host, B))
            for host in ("::ffff:127.0.0.1", "127.0.0.1")]


@case
def unspecified_destination():
    client, server, _ = pair()
    return [(send(client, b"x", to), receive(server))
            for to in (pack("0.0.0.0", B), pack("127.0.0.1", B, socket.AF_UNSPEC))]


@case
def sending_binds_a_port():
    client, server = udp(), udp(port=B)
    send(client, b"x", pack("127.0.0.1", B))
    port = client.getsockname()[1]
    return port != 0, receive(server)[2][:16] == pack("127.0.0.1", port)


@case
def to_itself():
    sock = udp(port=A)
    return send(sock, b"me", pack("127.0.0.1", A)), receive(sock)


@case
def sizes():
    client, server, to = pair()
    results = []
    for size in 0, 1, 23, 24, 25, 1472, 65483:
        data = (bytes(range(251)) * 261)[:size]
        sent, got = send(client, data, to), receive(server, 70000)
        results.append((sent, got[0], got[1] == data.ljust(70030, b".") + b"\0"))
    return results, send(client, bytes(65508), to), send(client, bytes(70000), to)


@case
def short_buffers():
    client, server, to = pair()
    return [(send(client, b"0123456789" * 4, to), receive(server, size, flags))
            for flags in (0, MSG_TRUNC) for size in (0, 1, 24, 39, 40, 41)]


@case
def peeking():
    client, server, to = pair()
    send(client, b"first", to)
    send(client, b"second", to)
    return [receive(server, size, flags) for size, flags in [
        (2, MSG_PEEK), (0, MSG_PEEK | MSG_TRUNC), (9, MSG_PEEK), (2, 0), (9, socket.MSG_WAITALL)]]


@case
def nothing_to_read():
    sock, timed = udp(port=A), udp(port=B)
    results = [receive(sock, flags=MSG_DONTWAIT, wait=False),
               receive(sock, flags=socket.MSG_ERRQUEUE, wait=False)]
    sock.setblocking(False)
    timed.setsockopt(SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 10000))
    return results, receive(sock, wait=False), receive(timed, wait=False)


@case
def interrupted():
    sock = udp(port=A)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    result = receive(sock, wait=False)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return result


@case
def address_buffers():
    client, server, to = pair()
    return [(send(client, b"x", to), receive(server, name_size=size))
            for size in (0, 4, 16, 40, -1)]


@case
def null_pointers():
    client, server, to = pair()
    data, name, size = c.create_string_buffer(8), c.create_string_buffer(28), c.c_int(7)
    results = [call(CALLS["send"], client.fileno(), None, 5, 0, to, len(to))]
    for arguments in [(data, 8, 0, None, None), (data, 8, 0, None, c.byref(size)),
                      (data, 8, 0, name, None), (None, 0, 0, None, None), (None, 8, 0, None, None)]:
        send(client, b"abc", to)
        results.append(call(CALLS["receive"], ready(server).fileno(), *arguments))
    return results, size.value, receive(server, flags=MSG_DONTWAIT, wait=False)


@case
def bad_destinations():
    sock, only_ipv6 = udp(), udp("::", v6only=1)
    good = pack("127.0.0.1", B)
    return [send(sock, b"x", None), send(sock, b"x", good, to_len=0),
            send(sock, b"x", good, to_len=15), send(sock, b"x", good + bytes(200)),
            send(sock, b"x", pack("127.0.0.1", 0)), send(sock, b"x", pack("::1", B)),
            send(sock, b"x", pack("127.255.255.255", B)), send(sock, b"x", good, socket.MSG_OOB),
            send(only_ipv6, b"x", good), send(only_ipv6, b"x", pack("::ffff:127.0.0.1", B)),
            send(only_ipv6, b"x", pack("::1", B), to_len=20), send(only_ipv6, b"x", None)]


@case
def not_a_socket():
    with open(os.devnull) as file:
        return [(call(CALLS["send"], fd, b"x", 1, 0, None, 0),
                 call(CALLS["receive"], fd, None, 0, 0, None, None))
                for fd in (-1, 999, file.fileno())]


@case
def tcp_and_unix():
    listener = opened.enter_context(socket.create_server(("127.0.0.1", 0)))
    stream = opened.enter_context(socket.create_connection(listener.getsockname()))
    ends = [(stream, listener.accept()[0]), socket.socketpair(type=SOCK_DGRAM)]
    return [(send(one, b"plain", None), other.recv(99), other.send(b"too"), receive(one))
            for one, other in ends]


@case
def connected():
    results = []
    for host in "127.0.0.1", "::1":
        client, server, _ = pair(host)
        stranger = udp(host, C)
        client.connect((host, B))
        results += [there_and_back(client, server, None)]
        send(stranger, b"not the peer", pack(host, A))
        send(server, b"the peer", pack(host, A))
        results += [receive(opened.enter_context(client.dup()))]
        client.connect((host, C))
        results += [there_and_back(client, stranger, None)]
        libc.connect(client.fileno(), pack(host, 0, socket.AF_UNSPEC), 16)
        results += [send(client, b"x", None), there_and_back(client, server, pack(host, B))]
    return results


@case
def bare_datagrams_from_a_stranger():
    client, server, _ = pair()
    forged = b"MLAB\1\2\0\7" + socket.inet_pton(AF_INET6, "::ffff:127.0.0.99") + b"forged"
    return [(client.sendto(data, ("127.0.0.1", B)), receive(server, size, flags))
            for data in (b"", b"short", forged) for size in (3, 26, 99) for flags in (0, MSG_TRUNC)]


@case
def threads():
    client, server, to = pair()
    got = []

    def work(number):
        for turn in range(25):
            send(client, bytes([number, turn]) * 20, to)
            got.append(receive(server, 40, wait=False)[:3])

    workers = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return len(got), sorted(got)


@case
def shutdown_wakes_a_reader():
    sock = udp(port=A)
    return attempt(sock.shutdown, socket.SHUT_RD), receive(sock, wait=False)


@shim_case
def names_and_options():
    sock, other = udp("::", v6only=0), udp(port=A)
    results = [sock.getsockname(), attempt(sock.getpeername), attempt(sock.bind, ("::", A)),
               attempt(sock.bind, ("2001:db8::1", B)), sock.bind(("::", B)),
               attempt(sock.bind, ("::", C)), sock.connect(("::1", C)), sock.getsockname(),
               sock.getpeername(), attempt(sock.setsockopt, IPPROTO_IP, 9999, 1)]
    for option in [(SOL_SOCKET, socket.SO_RCVBUF), (SOL_SOCKET, socket.SO_BROADCAST),
                   (IPPROTO_IP, socket.IP_TOS)]:
        other.setsockopt(*option, 32)
        results.append(other.getsockopt(*option))
    return results, [other.getsockopt(SOL_SOCKET, name) for name in (
        socket.SO_TYPE, socket.SO_DOMAIN, socket.SO_PROTOCOL, socket.SO_ERROR)]


@shim_case
def descriptor_flags():
    sockets = [libc.socket(AF_INET, SOCK_DGRAM | flags, 0)
               for flags in (0, socket.SOCK_NONBLOCK, socket.SOCK_CLOEXEC)]
    for fd in sockets:
        opened.callback(os.close, fd)
    return [(fd, os.get_blocking(fd), os.get_inheritable(fd)) for fd in sockets]


@shim_case
def broadcast():
    client, server = udp(port=A), udp("0.0.0.0", B)
    client.setsockopt(SOL_SOCKET, socket.SO_BROADCAST, 1)
    return send(client, b"anyone?", pack("127.255.255.255", B)), receive(server)


@shim_case
def largest_datagrams():
    results = []
    for host, size in ("127.0.0.1", 65507), ("::1", 65527):
        client, server, to = pair(host)
        results += [send(client, bytes(size + 1), to), send(client, bytes(size), to),
                    receive(server, 0, MSG_TRUNC)]
    return results


@shim_case
def read_and_write():
    client, server, _ = pair()
    client.connect(("127.0.0.1", B))
    server.connect(("127.0.0.1", A))
    one, other, parts = client.fileno(), server.fileno(), [bytearray(1) for _ in range(40)]
    return [client.send(b"send"), server.recv(99), os.write(one, b"write"), os.read(other, 0),
            os.read(other, 3), os.writev(one, [b"ab"] * 30), os.readv(other, parts), parts]


@shim_case
def stdio_writes():
    client, server = udp(port=A), udp(port=B)
    client.connect(("127.0.0.1", B))
    libc.dprintf(client.fileno(), b"past the shim")
    return receive(server)


@shim_case
def fortified():
    client, server, to = pair()
    data, results = c.create_string_buffer(9), []
    for name, rest in ("__read_chk", ()), ("__recv_chk", (0,)), ("__recvfrom_chk", (0, None, None)):
        send(client, name.encode(), to)
        results.append((call(libc[name], server.fileno(), data, 8, 9, *rest), data.raw))
    return results


@shim_case
def ancillary_data():
    client, server = udp(port=A), udp("0.0.0.0", B)
    server.setsockopt(IPPROTO_IP, IP_PKTINFO, 1)
    server.setsockopt(IPPROTO_IP, socket.IP_RECVTOS, 1)
    tos = (IPPROTO_IP, socket.IP_TOS, struct.pack("i", 16))
    client.sendmsg([b"scat", b"tered"], [tos], 0, ("127.0.0.5", B))
    results = [server.recvmsg(4, 0, MSG_PEEK), server.recvmsg(99, 99)]
    server.sendmsg([b"from .5"], [(IPPROTO_IP, IP_PKTINFO, struct.pack(
        "i4s4x", 0, socket.inet_aton("127.0.0.5")))], 0, ("127.0.0.1", A))
    client.setsockopt(SOL_SOCKET, SO_TIMESTAMP, 1)
    data, control, flags, sender = client.recvmsg(99, 99)
    return results, data, [item[:2] for item in control], flags, sender


class Part(c.Structure):
    _fields_ = [("base", c.c_void_p), ("len", c.c_size_t)]


class Header(c.Structure):
    _fields_ = [("name", c.c_void_p), ("name_len", c.c_uint), ("parts", c.POINTER(Part)),
                ("count", c.c_size_t), ("control", c.c_void_p), ("control_len", c.c_size_t),
                ("flags", c.c_int)]


class Message(c.Structure):
    _fields_ = [("header", Header), ("len", c.c_uint)]


def batch(payloads, name):
    buffers = [[c.create_string_buffer(data, len(data)) for data in (payload, name)]
               for payload in payloads]
    messages = (Message * len(payloads))(*(
        Message(Header(c.addressof(name), len(name),
                       c.pointer(Part(c.addressof(data), len(data))), 1))
        for data, name in buffers))
    return messages, buffers


def batches(send_many, receive_many):
    client, server, to = pair()
    outgoing, _ = batch([b"one", b"", b"three"], to)
    results = [send_many(client.fileno(), outgoing, 3, 0), [message.len for message in outgoing]]
    for count, flags in (2, 0), (4, MSG_WAITFORONE):
        incoming, buffers = batch([b"...."] * count, bytes(28))
        results += [receive_many(server.fileno(), incoming, count, flags, None),
                    [(m.len, m.header.flags, m.header.name_len) for m in incoming],
                    [(data.raw, name.raw) for data, name in buffers]]
    return results


@shim_case
def mmsg():
    return batches(libc.sendmmsg, libc.recvmmsg)


def by_number(name):
    return lambda *arguments: call(libc.syscall, SYSCALLS[name], *arguments)


@shim_case
def mmsg_through_syscall():
    return batches(by_number("sendmmsg"), by_number("recvmmsg"))


@shim_case
def socket_through_syscall():
    sock = opened.enter_context(socket.socket(fileno=by_number("socket")(AF_INET, SOCK_DGRAM, 0)))
    sock.bind(("127.0.0.1", A))
    data = c.create_string_buffer(8)
    return [by_number("sendto")(sock.fileno(), b"raw", 3, 0, pack("127.0.0.1", A), 16),
            by_number("recvfrom")(sock.fileno(), data, 8, 0, None, None), data.raw]


@shim_case
def readiness():
    client, server = udp(port=A), udp()

    def state():
        return ([events for _, events in poller.poll(0)],
                fcntl.ioctl(server, termios.FIONREAD, bytes(4)))

    with select.epoll() as poller:
        poller.register(server, select.EPOLLIN | select.EPOLLOUT)
        server.bind(("127.0.0.1", B))
        before = state()
        send(client, b"12345", pack("127.0.0.1", B))
        return before, ready(server) and state(), receive(server), state()


@shim_case
def interface_query():
    return fcntl.ioctl(udp(), SIOCGIFADDR, b"lo".ljust(40, b"\0"))


@shim_case
def refused_port():
    sock = udp()
    sock.connect(("127.0.0.1", C))
    return [sock.send(b"x"), attempt(sock.recv, 9), attempt(sock.recv, 9, MSG_DONTWAIT),
            sock.send(b"x"), ready(sock).getsockopt(SOL_SOCKET, socket.SO_ERROR)]


@shim_case
def inherited_by_another_program():
    client, server, to = pair()
    script = ("import socket, sys; s = socket.socket(fileno=int(sys.argv[1]));"
              "data, sender = s.recvfrom(99); s.sendto(data + repr(s.family).encode(), sender)")
    with subprocess.Popen([sys.executable, "-S", "-c", script, str(server.fileno())],
                          pass_fds=[server.fileno()]):
        server.close()
        return send(client, b"child ", to), receive(client)


@shim_case
def last_words_then_the_same_port():
    server, results = udp(port=B), []
    for turn in range(5):
        with udp(port=A) as client:
            results.append(send(client, b"bye %d" % turn, pack("127.0.0.1", B)))
    return results, [receive(server) for _ in results]


@shim_case
def descriptor_reused_for_a_file():
    sock = udp(port=A)
    reader, writer = os.pipe()
    os.dup2(writer, sock.fileno())
    return os.write(sock.fileno(), b"plain"), os.read(reader, 99), udp(port=A).getsockname()


if __name__ == "__main__":
    if len(sys.argv) > 2:
        library = c.CDLL(sys.argv[2], use_errno=True)
        CALLS.update(send=library.send_proxy, receive=library.rec_proxy)
    for function in CASES[sys.argv[1]]:
        with opened:
            seen = re.sub(r"\.{9,}", lambda dots: f"<{len(dots[0])} dots>", repr(function()))
            print(function.__name__, seen, flush=True)
