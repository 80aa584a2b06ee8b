"""One midlane under everything at once. `make soak` runs this for ten minutes."""

import itertools
import os
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import wait_until
from harness.crowd import Crowd
from harness.ddnet_wire import CONNECT, INFO_QUERY, WirePlayer
from harness.idtech3 import OOB, TOKEN, EtServer, call, join, sequenced
from harness.reload import reload
from harness.udp import Socket
from harness.upgrade import descriptors, resident_kib

SECONDS = int(os.environ.get("SOAK_SECONDS", 20))
# Over ten minutes, that makes 240,000.
SOURCES_PER_S = 400
TICKS_PER_S = 50
# Tables that sources can fill take minutes to reach their bounds, so a short run may still grow.
GROWTH_KIB = 1024 if SECONDS >= 600 else 8192
ADMIN = ("127.0.0.1", 9100)
AUTO, DDNET, IDTECH3, RAW, LINKED, DDNET_RESTARTED, OPENARENA, COMES_AND_GOES = range(7000, 7008)

ROUTES = {
    DDNET: (8310, 'protocol = "ddnet"'),
    IDTECH3: (27961, 'protocol = "idtech3"\nmaster = "none"'),
    RAW: (7100, 'protocol = "raw"'),
    LINKED: (7100, 'protocol = "raw"\nnetem = "delay=2ms,jitter=1ms"'),
    DDNET_RESTARTED: (8311, 'protocol = "ddnet"'),
    OPENARENA: (27962, 'protocol = "idtech3"\nmaster = "none"\ngame = "openarena"'),
    COMES_AND_GOES: (7100, ""),
}
# What a flood sends to each route, beside garbage.
LIKELY = {
    AUTO: [CONNECT, INFO_QUERY],
    DDNET: [CONNECT, INFO_QUERY],
    IDTECH3: [OOB + b"getchallenge", OOB + b"getstatus x", OOB + b"connect x", OOB + b"rcon a b"],
    RAW: [],
}


def config(version):
    routes = "".join(f'[[route]]\nname = "r{port}"\nlisten = "127.0.0.1:{port}"\n'
                     f'server = "127.0.0.1:{server}"\n{more}\n'
                     for port, (server, more) in ROUTES.items()
                     if port != COMES_AND_GOES or version % 2)
    return (f'listen = "127.0.0.1:{AUTO}"\nserver = "127.0.0.1:8310"\nmax_sessions = 512\n{routes}'
            f'[[rule]]\nmessage = "cl_say"\nmatches = "^spam{version}"\naction = "drop"\n')


def admin(method, path, body=None):
    status, answer = call(method, path, TOKEN, body, ADMIN)
    assert status < 300, answer
    return answer


class Traffic:
    """The flood, and between its batches the steady players, who repeat nothing.

    Waiting for their echoes keeps the flood from outrunning a busy machine.
    """

    def __init__(self, udp, crowd):
        self.sources = self.echoes = 0
        self.stopping = threading.Event()
        self._crowd = crowd
        self._random = random.Random(9)
        self._players = [udp.client(port, "127.1.0.1") for port in (RAW, LINKED, IDTECH3)]
        assert b"connectResponse" in join(self._players[-1], 1)
        self._play()

    def _play(self):
        move = sequenced(1, b"%d" % self.echoes)
        for player in self._players:
            assert player.ask(move) == move
            self.echoes += 1

    def _flood(self):
        for port, likely in LIKELY.items():
            garbage = self._random.randbytes(self._random.choice([0, 3, 12, 60, 1400]))
            self._crowd.send_as(self.sources, self._random.choice([garbage, *likely]), port)
        self.sources += 1

    def run(self):
        start = time.monotonic()
        for tick in itertools.count(1):
            for _ in range(SOURCES_PER_S // TICKS_PER_S):
                self._flood()
            self._play()
            self._crowd.drain()
            if self.stopping.wait(start + tick / TICKS_PER_S - time.monotonic()):
                return


def ask_until(client, request, answer):
    """As an id Tech 3 client, which also sends back whatever it is told to echo."""

    def is_answered():
        client.send(request)
        reply = (client.poll(0.2) or [b""])[0]
        if echo := re.fullmatch(OOB + b'echo "(.*)"', reply):
            client.send(OOB + echo[1])
        return answer in reply

    wait_until(is_answered, answer, interval=0)


def visit(number):
    """A newcomer joins on every route that tells players from a flood, and on a quiet raw one."""
    address = f"127.{2 + number // 62500}.{number // 250 % 250}.{number % 250 + 1}", 0

    def client(port):
        return closing(Socket(address, ("127.0.0.1", port)))

    for port in AUTO, DDNET, DDNET_RESTARTED:
        with client(port) as socket:
            player = WirePlayer(socket).join(f"guest{number % 7}")
            player.say("hello")
            player.leave()
    with client(IDTECH3) as socket:
        qport = 2 + number % 60000
        ask_until(socket, OOB + b"getchallenge", b"challengeResponse")
        ask_until(socket, OOB + b'Connect "\\qport\\%d"' % qport, b"connectResponse")
        ask_until(socket, sequenced(qport), sequenced(qport))
    with client(OPENARENA) as socket:
        ask_until(socket, OOB + b"getchallenge", b"challengeResponse")
    with client(LINKED) as socket:
        assert socket.ask(b"hello") == b"hello"


class Upheavals:
    """Each method is one thing that an operator or the world does to a running midlane."""

    def __init__(self, relay, nats, ddnet, openarena):
        self.counts = Counter()
        self._relay, self._nats = relay, nats
        self._starters = [lambda: ddnet.server(8311), lambda: openarena.server(27962)]
        self._servers = [start() for start in self._starters]
        self._turns = itertools.cycle([self.reload, self.restart_servers, self.ban, self.reload,
                                       self.restart_nats, self.ban])

    def take_turn(self):
        upheaval = next(self._turns)
        self.counts[upheaval.__name__] += 1
        upheaval()

    def reload(self):
        reload(self._relay, config(self.counts["reload"]))

    def restart_servers(self):
        for server in self._servers:
            server.kill()
        self._servers = [start() for start in self._starters]

    def restart_nats(self):
        if self.counts["restart_nats"] % 2:
            self._nats.restart()
        else:
            self._nats.wipe()

    def ban(self):
        number = self.counts["ban"]
        admin("POST", "/v1/sanctions", {"ip": f"10.1.{number // 256}.{number % 256}"})
        admin("POST", "/v1/sanctions", {"ip": "10.2.0.0/16", "seconds": 1})


def steady_sessions():
    return admin("GET", "/v1/sessions?ip=127.1.0.0/24")


@pytest.mark.timeout(2 * SECONDS + 300)
def test_soak(midlane, udp, ddnet, teeworlds, openarena, nats, cleanup):
    ddnet.server(8310)
    udp.echo(7100)
    EtServer(udp, 27961)
    relay = midlane.start(
        "--admin", ADMIN, "--nats", nats.url, "--state-dir", "state", "--workers", 2,
        config=config(0), ready="admin listening",
        # Or freed memory would be held back, and look like growth.
        env={"MIDLANE_ADMIN_TOKEN": TOKEN, "ASAN_OPTIONS": "quarantine_size_mb=1"})
    upheavals = Upheavals(relay, nats, ddnet, openarena)
    tees = [teeworlds.player(port, f"steady{port}", source=f"127.1.0.{2 + port - AUTO}")
            for port in (AUTO, DDNET)]
    traffic = Traffic(udp, cleanup.enter_context(closing(Crowd())))
    # The first ban opens a file that then stays open.
    admin("POST", "/v1/sanctions", {"ip": "10.2.0.0/16", "seconds": 1})
    ids = [session["id"] for session in steady_sessions()]
    idle_descriptors = descriptors(relay)
    flood = cleanup.enter_context(ThreadPoolExecutor()).submit(traffic.run)
    cleanup.callback(traffic.stopping.set)

    start = time.monotonic()
    thirds = [[], [], []]
    rounds = 0
    while not flood.done() and (traffic.sources < SECONDS * SOURCES_PER_S
                                or len(upheavals.counts) < 4 or not thirds[2]):
        visit(rounds)
        upheavals.take_turn()
        mark = tees[1].mark()
        tees[0].say(f"line {rounds}")
        tees[1].wait_chat(f"^line {rounds}$", after=mark)
        # However slow a round is, no third goes without a sample.
        third = min(3 * traffic.sources // (SECONDS * SOURCES_PER_S), 2, sum(map(bool, thirds)))
        thirds[third].append((resident_kib(relay), descriptors(relay)))
        rounds += 1
        time.sleep(max(start + 2 * rounds - time.monotonic(), 0))
    traffic.stopping.set()
    flood.result()

    assert [(session["id"], session["drops"]) for session in steady_sessions()] == [
        (id, {"up": 0, "down": 0}) for id in ids]
    assert [line for line in tees[1].chat() if line.startswith("line")] == [
        f"line {number}" for number in range(rounds)]
    assert not any(tee.events("disconnect") for tee in tees)
    bans = [ban for ban in admin("GET", "/v1/sanctions") if ban["until"] is None]
    assert len(bans) == upheavals.counts["ban"]

    memory = [max(kib for kib, _ in third) for third in thirds]
    peaks = [max(count for _, count in third) for third in thirds]
    # Back to the routes that were counted, however many rounds there was time for.
    reload(relay, config(0))
    for passers_by in Crowd.RANGE, "127.2.0.0/15":
        admin("POST", "/v1/sanctions", {"ip": passers_by})
    print(f"\n{time.monotonic() - start:.0f} s, {traffic.sources} sources, {traffic.echoes} steady"
          f" echoes, {rounds} rounds of visitors, {dict(upheavals.counts)}\n"
          f"peak of each third: {memory} KiB, {peaks} descriptors\n"
          f"descriptors before the flood and after: {idle_descriptors}, {descriptors(relay)}")
    # Each of the three DDNet routes opens a socket of its own when it first probes its server.
    wait_until(lambda: descriptors(relay) <= idle_descriptors + 3, "the sockets to close")
    assert [session["id"] for session in steady_sessions()] == ids
    assert memory[2] - memory[1] <= GROWTH_KIB
    print(dict(relay.totals()))
