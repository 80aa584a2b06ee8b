"""DDNet with --offload: play stays in the kernel, and rules, mutes and the console still hold."""

import re

import pytest

from harness import wait_until
from harness.admin import ADMIN, TOKEN, Admin
from harness.ddnet import PASSWORDS
from harness.ddnet_huffman import compress
from harness.ddnet_wire import CONNECT, CONNECTACCEPT, SIXUP_REQUEST
from harness.offload import kernel_count, start_offloading
from harness.reload import reload

MAIN = ("127.0.0.1", 8303)
CONFIG = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
rule = [{ message = "cl_say", contains = "darn", action = "drop" }]
"""


def start(midlane, *flags, protocol="auto"):
    relay = start_offloading(midlane, "--protocol", protocol, "--admin", ADMIN, *flags,
                             config=CONFIG, env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    relay.wait_log("admin listening")
    return Admin(relay)


def wait_in_kernel(admin, *directions, count=20):
    goals = {way: kernel_count(admin, direction=way) + count for way in directions}
    wait_until(lambda: all(kernel_count(admin, direction=way) >= goals[way] for way in goals),
               f"the kernel to forward {directions}")


@pytest.mark.newest
@pytest.mark.parametrize("cookies", ["off", "always"])
@pytest.mark.parametrize("scheme", ["", "tw-0.7+udp://"], ids=["0.6", "0.7"])
def test_a_real_client_plays_through_the_kernel(midlane, ddnet19, scheme, cookies):
    server = ddnet19.server(8310, sixup=True)
    admin = start(midlane, "--cookies", cookies, "--allow-sixup", protocol="ddnet")
    alice = ddnet19.client(None, "alice")
    alice.console(f"connect {scheme}127.0.0.1:8303")
    server.wait_joined("alice")
    alice.wait_hears(alice)
    is_spliced = cookies == "always" and not scheme

    # A dropped line renumbers what goes up, and a mute's notice what comes down.
    for line in "one", "darn", "two":
        alice.say(line)
    alice.wait_for("alice: two")
    mute = admin.post("/v1/sanctions", {"kind": "mute", "ip": "127.0.0.1", "reason": "hush"})
    alice.wait_for("hush")
    if not is_spliced:
        wait_in_kernel(admin, "up", "down")
    alice.say("three")
    alice.console(f"rcon_auth {PASSWORDS['admin']}")
    server.wait_for("authed")
    admin.delete(f"/v1/sanctions/{mute['id']}")
    alice.wait_for("no longer muted")
    alice.say("four")
    alice.wait_for("alice: four")

    assert re.findall(r"alice: (\w+)", server.stdout.text) == ["one", "two", "four"]
    assert (admin.process.totals().get("offloaded", 0) == 0) == is_spliced


def test_auto_says_that_another_game_stays_in_user_space(midlane, udp):
    udp.echo(8310)
    relay = start(midlane).process
    assert udp.client(MAIN).ask(b"hello") == b"hello"
    assert "--protocol raw" in relay.wait_log("not offloaded")["reason"]


def test_a_new_rule_takes_its_direction_back(midlane, ddnet):
    server = ddnet.server(8310)
    admin = start(midlane)
    ddnet.client(MAIN, "alice")
    server.wait_joined("alice")
    wait_in_kernel(admin, "up", "down")
    reload(admin.process, CONFIG.replace("[{", '[{ message = "input", action = "log" }, {'))
    wait_in_kernel(admin, "down")
    before, hits = kernel_count(admin, direction="up"), admin.get("/v1/rules")[0]["hits"]
    wait_in_kernel(admin, "down")
    wait_until(lambda: admin.get("/v1/rules")[0]["hits"] > hits, "the rule to meet an input")
    assert kernel_count(admin, direction="up") == before > 0


class Scripted:
    """A 0.6 player who acknowledges nothing, so that every packet has the pinned ack."""

    COMPRESSED, CONTROL, SIZE_BITS = 0x80, 0x10, 4
    INPUT, SAY, SAY_HEAD = 16, 17, b"\0"
    ENTRY = [b"\x030.6 626fce9a778df4d4\0\0", b"\x1d", b"\x28%s\0\0\0default\0\0\0\0", b"\x1f"]

    def __init__(self, client, name):
        self.client = client
        self.sequence = 0
        self.shake_hands()
        for message in self.ENTRY:
            self.deliver(message.replace(b"%s", name.encode()))

    def shake_hands(self):
        answer = self.client.ask(CONNECT)
        assert answer.startswith(CONNECTACCEPT)
        self.token = answer[-4:]
        self.client.send(b"\x10\0\0\x03" + self.token)

    def packet(self, *chunks, flags=0, count=None, gap=b""):
        payload = b"".join(chunks) + self.token
        return (bytes([flags, 0, len(chunks) if count is None else count]) + gap
                + (compress(payload) if flags & self.COMPRESSED else payload))

    def chunk(self, body, vital=True):
        size = bytes([0x40 * vital | len(body) >> self.SIZE_BITS, len(body) % 2**self.SIZE_BITS])
        return size + bytes([self.sequence + 1]) * vital + body

    def input(self):
        return self.chunk(bytes([self.INPUT << 1 | 1]) + bytes(3), vital=False)

    def say_body(self, text, long_id=False):
        kind = bytes([self.SAY << 1 | 0x80, 0] if long_id else [self.SAY << 1])
        return kind + self.SAY_HEAD + text.encode() + b"\0"

    def deliver(self, body):
        def is_acked():
            self.client.send(self.packet(self.chunk(body)))
            return any(data[1] == self.sequence + 1 for data in self.client.drain(0.01))

        wait_until(is_acked, "an acknowledgement")
        self.sequence += 1

    def disguises(self):
        """Each form in which some server shows a chat line, and two in which none should."""
        def say(text, **options):
            return self.chunk(self.say_body(text, **options))

        zipped = self.COMPRESSED
        forms = {
            "plain": lambda text: self.packet(say(text)),
            "compressed": lambda text: self.packet(say(text), flags=zipped),
            "second": lambda text: self.packet(self.input(), say(text)),
            "packed": lambda text: self.packet(self.input(), say(text), flags=zipped),
            "fifth": lambda text: self.packet(*[self.input()] * 4, say(text), flags=zipped),
            "long": lambda text: self.packet(say(text, long_id=True)),
            "control": lambda text: self.packet(say(text), flags=self.CONTROL),
            "unreliable": lambda text: self.packet(self.chunk(self.say_body(text), vital=False)),
            "uncounted": lambda text: self.packet(self.input(), say(text), count=1),
        }
        if self.SIZE_BITS == 4:
            forms["moved"] = lambda text: self.packet(say(text), flags=0x04,
                                                      gap=self.input()[:4])
            forms["flagged"] = lambda text: self.packet(self.input(), say(text), flags=0x08)
        return forms

    def try_to_say(self, datagram):
        self.client.send(datagram)
        # Under the same number, whether or not that was taken.
        self.deliver(b"\x01" + bytes(16))


class ScriptedSixup(Scripted):
    COMPRESSED, CONTROL, SIZE_BITS = 0x10, 0x04, 6
    INPUT, SAY, SAY_HEAD = 20, 24, b"\x01\x40"
    ENTRY = [b"\x030.7 802f1be60a05665f\0\0\x85\x1c", b"\x25", b"\x36%s\0\0\0" + bytes(18), b"\x27"]

    def shake_hands(self):
        self.token = self.client.ask(SIXUP_REQUEST)[8:12]
        connect = (b"\x04\0\0" + self.token + b"\x01abcd").ljust(520, b"\0")
        assert self.client.ask(connect)[7] == 2

    def packet(self, *chunks, flags=0, count=None):
        payload = b"".join(chunks)
        return (bytes([flags, 0, len(chunks) if count is None else count]) + self.token
                + (compress(payload) if flags & self.COMPRESSED else payload))


@pytest.mark.parametrize("guard", ["rule", "mute"])
@pytest.mark.parametrize("kind", [Scripted, ScriptedSixup])
def test_no_disguised_line_passes(midlane, ddnet19, udp, kind, guard):
    server = ddnet19.server(8310, sixup=True)
    admin = start(midlane)
    direct = kind(udp.client(server.address, "127.1.0.2"), "direct")
    for name, form in direct.disguises().items():
        direct.try_to_say(form(f"form {name}"))
    direct.deliver(direct.say_body("done"))
    server.wait_for("direct: done")
    shown = set(re.findall(r"direct: form (\w+)", server.stdout.text))
    assert shown >= set(direct.disguises()) - {"unreliable", "uncounted", "control"}

    alice = kind(udp.client(MAIN, "127.1.0.1"), "alice")
    alice.deliver(alice.say_body("hello"))
    if guard == "mute":
        admin.post("/v1/sanctions", {"kind": "mute", "ip": "127.1.0.1", "seconds": 600})

    def input_stays_in_kernel():
        before = kernel_count(admin, direction="up")
        alice.client.send(alice.packet(alice.input(), flags=alice.COMPRESSED))
        return kernel_count(admin, direction="up") > before

    for name, form in alice.disguises().items():
        wait_until(input_stays_in_kernel, "the kernel to forward an input")
        alice.try_to_say(form(f"darn {name}" if guard == "rule" else name))
    # The server takes vital messages in order, so it has seen all the others before this one.
    alice.deliver(bytes([(22 if kind is Scripted else 28) << 1]))
    direct.deliver(direct.say_body("the end"))
    server.wait_for("direct: the end")
    assert re.findall(r"alice: (.*)", server.stdout.text) == ["hello"]
