"""Several instances as one community, with real DDNet servers and clients."""

import json
import threading

import pytest

from harness import DATA, format_address, wait_until
from harness.ddnet import PASSWORDS
from harness.nats_client import NAMES, SANCTIONS

CONNECTED = "connected to NATS"
UNREACHABLE = "NATS is unreachable"


@pytest.fixture
def instance(midlane, ddnet, nats):
    """Starts an instance in front of a server of its own, which a restart keeps."""
    servers = {}

    def start(name, *flags):
        if name not in servers:
            servers[name] = ddnet.server(8310 + len(servers))
        proxy = midlane.relay(servers[name].address, "--nats", nats.url, "--instance", name,
                              *flags, name=f"midlane {name}")
        proxy.server = servers[name]
        return proxy

    return start


@pytest.fixture
def admin(teeworlds):
    def join(proxy, name="admin"):
        player = teeworlds.player(proxy.address, name, source="127.8.0.1")
        player.login(PASSWORDS["admin"])
        return player

    return join


def name_of(player):
    return player.players()[player.id]


def order(staff, proxy, command):
    """Types a command, and returns the record in which its instance logs it."""
    mark = proxy.mark()
    staff.rcon(command)
    return proxy.wait_log(command.split("_")[1] + "$", after=mark)


def wait_names(bus, *names):
    wait_until(lambda: sorted(entry["name"] for entry in bus.entries(NAMES).values())
               == sorted(names), f"the names {names}")


def test_ban_and_kick_reach_the_other_instance(instance, admin, teeworlds):
    one, two = instance("one"), instance("two")
    # A kick is not kept for an instance that connects later.
    for proxy in (one, two):
        proxy.wait_log(CONNECTED)
    staff = admin(one)
    banned = teeworlds.player(two.address, "banned", source="127.1.0.1")
    kicked = teeworlds.player(two.address, "kicked", source="127.1.0.2")
    order(staff, one, "proxy_ban_ip 127.1.0.1 10 spam")
    order(staff, one, "proxy_kick_ip 127.1.0.2 go away")
    assert "spam" in banned.wait_disconnect()
    assert "go away" in kicked.wait_disconnect()
    again = teeworlds.player(two.address, "banned", source="127.1.0.1", join=False)
    assert "spam" in again.wait_disconnect()
    order(staff, one, "proxy_unban_ip 127.1.0.1")
    two.wait_log("sanction lifted")
    teeworlds.player(two.address, "banned", source="127.1.0.1")


def test_name_is_unique_across_instances_until_its_player_leaves(instance, teeworlds, bus):
    one, two = instance("one"), instance("two")
    first = teeworlds.player(one.address, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    wait_names(bus, "ABCDEFGHIJKLMNO")
    second = teeworlds.player(two.address, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    wait_until(lambda: name_of(second) == "(1)ABCDEFGHIJKL", "a numbered name")
    first.disconnect()
    wait_names(bus, "(1)ABCDEFGHIJKL")
    assert name_of(teeworlds.player(one.address, "ABCDEFGHIJKLMNO")) == "ABCDEFGHIJKLMNO"
    two.stop()
    wait_names(bus, "ABCDEFGHIJKLMNO")


def test_names_across_instances_are_those_that_one_server_would_give(
        instance, ddnet, teeworlds, bus):
    one, alone = instance("one"), ddnet.server(8320)
    for server in (one, alone):
        teeworlds.player(server.address, "Tëst m猫0123456")
    wait_names(bus, "Tëst m猫01234")
    two = instance("two")
    two.wait_log(CONNECTED)
    shared, direct = (teeworlds.player(server.address, "start") for server in (two, alone))
    for wish in ["Testrn猫O|234", "\u3000 /x\u2800", "\u03a4est\u200bm猫0123", "", "Test m猫0123456",
                 "x猫猫猫猫猫"]:
        granted = []
        for player in (shared, direct):
            mark = player.mark()
            player.rename(wish)
            granted.append(player.wait_chat("changed name to", after=mark))
        assert granted[0] == granted[1]


def test_name_entry_of_release_1_is_heeded(instance, teeworlds, bus):
    one = instance("one")
    one.wait_log(CONNECTED)
    for subject, data in json.loads((DATA / "store/v1/nats.json").read_text()).items():
        if NAMES in subject:
            bus.request(subject, data.encode())
    two = instance("two")
    two.wait_log(CONNECTED)
    assert name_of(teeworlds.player(two.address, "alice")) == "(1)alice"


def test_later_of_two_grants_is_renamed_when_nats_comes_up(instance, teeworlds, nats):
    nats.stop()
    one, two = instance("one"), instance("two")
    earlier = teeworlds.player(one.address, "bill")
    later = teeworlds.player(two.address, "b1ll")
    assert name_of(later) == "b1ll"
    nats.start()
    wait_until(lambda: name_of(later) == "(1)b1ll", "the rename")
    assert name_of(earlier) == "bill"


def test_crashed_instance_frees_its_names_when_it_returns(instance, teeworlds, bus):
    one = instance("one")
    teeworlds.player(one.address, "alice")
    wait_names(bus, "alice")
    one.kill()
    instance("one")
    wait_names(bus)


def test_restart_does_not_extend_a_ban(instance, admin, bus, nats, tmp_path):
    flags = ("--state-dir", tmp_path / "state")
    one = instance("one", *flags)
    order(admin(one), one, "proxy_ban_ip 127.1.0.1 10 spam")
    before = wait_until(lambda: bus.entries(SANCTIONS), "the ban")
    one.kill()
    nats.wipe()
    instance("one", *flags)
    assert wait_until(lambda: bus.entries(SANCTIONS), "the ban again") == before
    (entry,) = before.values()
    assert entry["until_ms"] - entry["at_ms"] == 600_000


def test_instance_that_missed_a_lift_does_not_bring_the_ban_back(
        instance, admin, teeworlds, bus, nats, tmp_path):
    def start(name):
        return instance(name, "--state-dir", tmp_path / name)

    one, two = start("one"), start("two")
    staff = admin(one)
    order(staff, one, "proxy_ban_ip 127.1.0.1 0 spam")
    two.wait_log("sanction received")
    two.stop()
    order(staff, one, "proxy_unban_ip 127.1.0.1")
    one.stop()
    nats.wipe()
    two = start("two")
    wait_until(lambda: bus.entries(SANCTIONS), "the stale ban")
    one = start("one")
    two.wait_log("sanction lifted")
    for proxy in (one, two):
        teeworlds.player(proxy.address, "pardoned", source="127.1.0.1")


def test_inputs_are_recorded_as_played(instance, teeworlds, midlane, nats, bus):
    one = instance("one")
    alice = teeworlds.player(one.address, "alice", source="127.1.0.1")
    alice.move("left")
    subject = "ddnet.proxy.inputs.one.127_1_0_1_" + str(alice.address[1])
    wait_until(lambda: b'"input":[-1,' in bus.last("ddnet_proxy_inputs", subject), "an input")
    totals = one.totals()
    inputs = [json.loads(line) for line in midlane.run(
        "inputs", "--nats", nats.url, "--client", alice.address).stdout.lines]
    assert (totals["inputs_recorded"], totals["inputs_dropped"]) == (len(inputs), 0)
    last = inputs[-1]
    assert list(last) == ["instance", "server", "client", "acked", "tick", "input"]
    assert (last["server"], last["client"]) == (format_address(one.server.address),
                                                format_address(alice.address))
    assert len(last["input"]) == 10 and last["tick"] > 0 and last["acked"] > 0


class Pinger:
    """Sends numbered datagrams through a route and counts the replies, one at a time."""

    def __init__(self, client):
        self.answered = 0
        self.failure = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[client], daemon=True)
        self._thread.start()

    def _run(self, client):
        while not self._stop.wait(0.01):
            data = b"ping %d" % self.answered
            client.send(data)
            if client.poll(30) != (data, client.peer):
                self.failure = data
                return
            self.answered += 1

    def finish(self):
        self._stop.set()
        self._thread.join()
        assert self.failure is None and self.answered > 0


@pytest.mark.parametrize("fault, repair", [("freeze", "thaw"), ("stop", "start"),
                                           ("stop", "wipe")])
def test_players_notice_no_fault_of_nats(instance, admin, teeworlds, udp, nats, bus, tmp_path,
                                         fault, repair):
    config = tmp_path / "echo.toml"
    config.write_text(f'[[route]]\nname = "echo"\nlisten = "127.0.0.1:9000"\n'
                      f'server = "{format_address(udp.echo().address)}"\n')
    one, two = instance("one", "--config", config), instance("two")
    staff = admin(one)
    here = teeworlds.player(one.address, "here", source="127.1.0.1")
    there = teeworlds.player(two.address, "there", source="127.1.0.1")
    steady = teeworlds.player(two.address, "steady", source="127.1.0.3")
    order(staff, one, "proxy_ban_ip 127.1.0.2 0 old")
    two.wait_log("sanction received")
    pinger = Pinger(udp.client(("127.0.0.1", 9000)))

    getattr(nats, fault)()
    order(staff, one, "proxy_ban_ip 127.1.0.1 5 meanwhile")
    order(staff, one, "proxy_unban_ip 127.1.0.2")
    assert "meanwhile" in here.wait_disconnect()
    for proxy in (one, two):
        proxy.wait_log(UNREACHABLE)
    there.say("still here")
    steady.wait_chat("still here")
    getattr(nats, repair)()

    assert "meanwhile" in there.wait_disconnect()
    two.wait_log("sanction lifted", ip="127.1.0.2")
    wait_names(bus, "admin", "steady")
    assert bus.entries(SANCTIONS)["ban.127_1_0_2"]["lifted"]
    pinger.finish()
    assert not steady.events("disconnect") and not staff.events("disconnect")
    for proxy in (one, two):
        # The players go on sending while midlane says goodbye.
        expected = "dropped_banned", "dropped_draining", "dropped_session_ended"
        lost = {key: count for key, count in proxy.totals().items()
                if key.startswith("dropped_") and key not in expected}
        assert not lost


def test_purged_names_are_put_back(instance, teeworlds, bus):
    one = instance("one")
    teeworlds.player(one.address, "alice")
    wait_names(bus, "alice")
    with bus.serving(f"$JS.API.STREAM.INFO.KV_{NAMES}") as next_request:
        # By the second look at the bucket, the first has seen the name there.
        next_request()
        next_request()
    assert bus.request(f"$JS.API.STREAM.PURGE.KV_{NAMES}")["purged"] == 1
    wait_names(bus, "alice")
