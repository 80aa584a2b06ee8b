"""id Tech 3 on the wire: a stand-in for ET's server, a master, and the control API's client.

Debian packages neither ET nor dpmaster. test_et_masters.py checks the stand-ins against captures.
"""

import hashlib
import http.client
import json
import random
import re
import socket
import struct
import time

from .net import format_address, parse_address
from .paths import DATA
from .wait import TIMEOUT, wait_until

OOB = b"\xff" * 4
TOKEN = "token-0123456789abcdef0123456789abcdef"
CONTROL = ("127.0.0.1", 8960)


def capture(name):
    """The (source port, destination port, payload) of each datagram in an IPv4 capture."""
    data = (DATA / "idtech3" / name).read_bytes()
    datagrams, offset = [], 24
    while offset < len(data):
        (length,) = struct.unpack_from("<I", data, offset + 8)
        packet = data[offset + 16 + 14:offset + 16 + length]
        udp = packet[(packet[0] & 15) * 4:]
        datagrams.append((*struct.unpack_from(">HH", udp), udp[8:]))
        offset += 16 + length
    return datagrams


def parse_info(answer):
    """The infostring of an infoResponse or statusResponse."""
    fields = answer.split(b"\n")[1].decode("latin-1").split("\\")[1:]
    return dict(zip(fields[::2], fields[1::2]))


def sequenced(qport, payload=b"move"):
    return struct.pack("<IH", 1, qport) + payload


def join(client, qport):
    """The handshake, in the plain-text spelling that real servers accept too."""
    challenge = client.ask(OOB + b"getchallenge").split()[1]
    return client.ask(OOB + b'Connect "\\challenge\\%s\\qport\\%d\\password\\hunter2"'
                      % (challenge, qport))


class EtServer:
    """Answers as the captured ET: Legacy server did, and finds players by address and qport."""

    def __init__(self, udp, address=0):
        captured = [data for port, _, data in capture("master_via_relay.pcap") if port == 27961]
        self.info = parse_info(captured[0])
        del self.info["challenge"]
        self.cvars = {"sv_hostname": "ETLHost"}
        self.players = b""
        self.silent = False
        self.delay = 0
        self._slots = set()
        self.socket = udp.server(self.answer, address)
        self.address = self.socket.address
        self.received = self.socket.received

    def answer(self, data, sender):
        if self.silent:
            return None
        time.sleep(self.delay)
        if not data.startswith(OOB):
            known = (sender[0], data[4:6]) in self._slots
            return data if known else OOB + b"disconnect"
        command, *arguments = data[4:].rstrip(b"\0").decode("latin-1").split() or [""]
        echo = {"challenge": arguments[0]} if arguments else {}
        if command.lower() == "getinfo":
            return OOB + b"infoResponse\n" + _infostring({**echo, **self.info})
        if command.lower() == "getstatus":
            return (OOB + b"statusResponse\n" + _infostring({**self.cvars, **echo}) + b"\n"
                    + self.players)
        if command == "getchallenge":
            return OOB + b"challengeResponse 1234"
        if command == "Connect" and (qport := re.search(rb"\\qport\\(\d+)", data)):
            self._slots.add((sender[0], struct.pack("<H", int(qport[1]))))
            return OOB + b"connectResponse"
        return None

    def show(self, key):
        self.cvars["etrelay_proof"] = fingerprint(key)


def _infostring(pairs):
    return "".join(f"\\{key}\\{value}" for key, value in pairs.items()).encode("latin-1")


class Master:
    """dpmaster 2.2: one check for each heartbeat, never repeated, to be answered within 2 s."""

    GAMES = {"EnemyTerritory-1": "et", "QuakeArena-1": "Quake3Arena"}
    CHALLENGE_BYTES = bytes(set(range(0x21, 0x7f)) - set(b'\\;"%/'))

    def __init__(self, udp, address=27950):
        self.heartbeats = []
        self.listed = {}
        self.checks_passed = 0
        self._checks = {}
        self._random = random.Random(1)
        self.socket = udp.server(self.answer, address)
        self.address = self.socket.address

    def new_challenge(self):
        return bytes(self._random.choices(self.CHALLENGE_BYTES, k=self._random.randint(8, 11)))

    def answer(self, data, sender):
        if heartbeat := re.fullmatch(OOB + rb"heartbeat (\S+)\n", data):
            tag = heartbeat[1].decode()
            self.heartbeats.append((tag, sender))
            if tag in self.GAMES:
                challenge = self.new_challenge()
                self._checks[sender] = challenge.decode(), self.GAMES[tag], time.monotonic() + 2
                return OOB + b"getinfo " + challenge
        elif data.startswith(OOB + b"infoResponse\n") and sender in self._checks:
            challenge, game, deadline = self._checks[sender]
            info = parse_info(data)
            if ((info.get("challenge"), info.get("gamename")) == (challenge, game)
                    and time.monotonic() < deadline and int(info.get("sv_maxclients", 0))
                    and "protocol" in info and "clients" in info):
                self.listed[sender] = info
                self.checks_passed += 1
        elif data.startswith(OOB + b"getservers "):
            entries = [b"\\" + socket.inet_aton(host) + struct.pack(">H", port)
                       for host, port in self.listed]
            return OOB + b"getserversResponse" + b"".join(entries) + b"\\EOT\0\0\0"
        return None

    def wait_listed(self, address):
        wait_until(lambda: address in self.listed, f"the master to list {address}")
        return self.listed[address]

    def flatlines(self):
        return [sender for tag, sender in self.heartbeats if tag == "ETFlatline-1"]

    def catch_up(self, udp):
        """Returns once all that was sent to it before has been read."""
        udp.client(self.address).ask(OOB + b"getservers 84")


def fingerprint(key):
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def call(method, path, bearer=None, body=None, control=CONTROL):
    """One call to the control API. Returns the status and the decoded body."""
    connection = http.client.HTTPConnection(*control, timeout=TIMEOUT)
    try:
        connection.request(method, path, body if body is None or isinstance(body, bytes)
                           else json.dumps(body),
                           {"Authorization": f"Bearer {bearer}"} if bearer else {})
        response = connection.getresponse()
        text = response.read()
    finally:
        connection.close()
    if response.status == 413:
        return 413, text
    decoded = json.loads(text) if text else None
    assert response.status < 400 or decoded["message"]
    return response.status, decoded


def register(server, port, key, /, **fields):
    body = {"name": "home", "port": port, "upstream_port": server.address[1], "key": key, **fields}
    return call("PUT", "/server", TOKEN, body)


def store_et_server(state_dir, port, upstream):
    """Leaves one registered server in a state folder, as an earlier run would."""
    server = {"name": "Stored", "port": port, "upstream": upstream, "key_sha256": "ab" * 32,
              "since": 1798370025}
    (state_dir / "servers.json").write_text(
        json.dumps({"format": "midlane-et-servers", "version": 1, "servers": [server]}))


def start_et(midlane, state_dir, *arguments, master="none", control=None, **options):
    """Starts `midlane et`, never with the public masters, and waits until it is ready."""
    flags = ["--state-dir", state_dir, "--master", master]
    if control:
        flags += ["--control", format_address(parse_address(control))]
    options = {"ready": "control API listening" if control else "ET server .* is up",
               "env": {"ETRELAY_CONTROL_TOKEN": TOKEN}, **options}
    return midlane.start("et", *arguments, *flags, **options)
