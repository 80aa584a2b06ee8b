"""midlane et with --offload: play stays in the kernel, and every guard still holds."""

import csv
import time

import pytest

from harness import DATA, wait_until
from harness.admin import ADMIN, TOKEN, Admin
from harness.idtech3 import OOB, EtServer, join, sequenced
from harness.offload import kernel_count, start_offloading

PUBLIC = ("127.0.0.1", 27960)


@pytest.fixture
def server(udp):
    return EtServer(udp)


@pytest.fixture
def et(midlane, tmp_path):
    def start(server, *flags):
        relay = start_offloading(midlane, server.address, "--state-dir", tmp_path / "state",
                                 "--master", "none", "--admin", ADMIN, *flags, command=["et"],
                                 env={"MIDLANE_ADMIN_TOKEN": TOKEN})
        relay.wait_log("admin listening")
        relay.wait_log("ET server .* is up")
        return Admin(relay)

    return start


def play_in_kernel(admin, client, qport):
    def stays_down():
        before = kernel_count(admin)
        assert client.ask(sequenced(qport)) == sequenced(qport)
        return kernel_count(admin) == before + 2

    wait_until(stays_down, "the kernel to forward both ways")


def player(admin, udp, qport, source="127.1.0.1"):
    client = udp.client(PUBLIC, source)
    assert join(client, qport) == OOB + b"connectResponse"
    play_in_kernel(admin, client, qport)
    return client


def payloads(server):
    return [data for data, _ in server.received]


def filter_cases():
    with open(DATA / "idtech3" / "connectionless_cases.tsv", newline="") as table:
        return [(bytes.fromhex(case["hex"]), case["verdict"] == "pass")
                for case in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)]


def test_only_a_proven_player_is_handed_over(et, server, udp):
    admin = et(server)
    stranger = udp.client(PUBLIC, "127.1.0.2")
    stranger.ask(OOB + b"getchallenge")
    assert stranger.ask(sequenced(9)) == OOB + b"disconnect"
    alice = player(admin, udp, 7)
    assert admin.session(alice)["offloaded"]
    assert not admin.process.log("session offloaded", client=stranger.address)
    assert not admin.process.log("not offloaded")


# The last two qports spell the start of "rcon" and of "RCON", where a sequenced datagram has its.
@pytest.mark.parametrize("qport", [7, 0x6372, 0x4352])
def test_no_rcon_spelling_passes_from_a_player_in_the_kernel(et, server, udp, qport):
    admin = et(server)
    alice = player(admin, udp, qport)
    refused = [data for data, passes in filter_cases() if not passes]
    refused += [OOB + sequenced(qport)[4:] + b"on secret status", sequenced(qport)[:5]]
    before = kernel_count(admin)
    for data in refused:
        alice.send(data)
    alice.send(OOB + b"PB_last")
    wait_until(lambda: OOB + b"PB_last" in payloads(server), "the last datagram")
    assert len(refused) > 20 and not set(refused) & set(payloads(server))
    assert kernel_count(admin) == before
    assert admin.session(alice)["offloaded"]


def test_the_servers_connectionless_datagrams_come_up(et, server, udp):
    admin = et(server)
    alice = player(admin, udp, 7)
    before = kernel_count(admin)
    source = next(sender for data, sender in server.received if data == sequenced(7))
    server.socket.send(OOB + b"print\nhello", to=source)
    assert alice.receive() == OOB + b"print\nhello"
    admin.process.wait_log("connectionless packet", command="print", direction="down")
    assert kernel_count(admin) == before


def test_a_player_in_the_kernel_cannot_use_anothers_qport(et, server, udp):
    admin = et(server, "--source-pool", "off")
    player(admin, udp, 7)
    bob = player(admin, udp, 8, "127.1.0.2")
    bob.send(sequenced(7, b"forged"))
    admin.wait_dropped("slot_taken", 1)
    assert sequenced(7, b"forged") not in payloads(server)


def test_the_kernel_follows_a_new_port_and_a_new_qport(et, server, udp):
    admin = et(server)
    first = player(admin, udp, 7)
    second = udp.client(PUBLIC, "127.1.0.1")
    play_in_kernel(admin, second, 7)
    assert not admin.session(first)["offloaded"]
    play_in_kernel(admin, first, 7)
    assert not admin.session(second)["offloaded"]

    assert join(first, 8) == OOB + b"connectResponse"
    play_in_kernel(admin, first, 8)
    before = kernel_count(admin, direction="up")
    first.ask(sequenced(7))
    assert kernel_count(admin, direction="up") == before


def test_a_kick_holds_at_once(et, server, udp):
    admin = et(server)
    alice = player(admin, udp, 7)
    admin.post(f"/v1/sessions/{admin.session(alice)['id']}/kick")
    assert b"You were kicked" in alice.receive()
    alice.send(sequenced(7, b"kicked"))
    admin.wait_dropped("session_ended", 1)
    assert sequenced(7, b"kicked") not in payloads(server)


def test_play_outlasts_the_timeout_and_a_ban_knows_when_it_was_last_heard(et, server, udp):
    """A client ignores `disconnect` within 3 s of its server's last datagram."""
    admin = et(server, "--timeout", "3")
    silent = player(admin, udp, 8, "127.1.0.2")
    alice = player(admin, udp, 7)
    start = time.monotonic()

    def played_long():
        alice.ask(sequenced(7))
        return time.monotonic() > start + 4 and admin.process.log("session closed")

    wait_until(played_long, "the silent player's timeout")
    assert admin.process.log("session closed", client=silent.address, reason="timeout")
    last_play = time.monotonic()
    alice.ask(sequenced(7))
    admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.1"})
    assert b"You are banned" in alice.receive()
    wait_until(lambda: alice.send(sequenced(7, b"banned")) or OOB + b"disconnect" in alice.drain(),
               "the order to disconnect")
    assert time.monotonic() - last_play > 3
    assert sequenced(7, b"banned") not in payloads(server)


def test_openarena_plays_in_the_kernel_and_gets_onto_the_backup(et, openarena):
    first, backup = openarena.server(27961), openarena.server(27962)
    admin = et(first, "--game", "openarena", "--backup-server", backup.address)
    relay = admin.process
    alice = openarena.client(PUBLIC, "alice", source="127.1.0.1")
    relay.wait_log("session offloaded")
    session = admin.get("/v1/sessions")[0]

    def in_user_space():
        metrics = admin.metrics()
        return (metrics("packets_received_total") - metrics("packets_dropped_total")
                - metrics("packets_offloaded_total"))

    before, kernel_before = in_user_space(), kernel_count(admin)
    alice.console("say through the kernel")
    first.wait_for("alice: through the kernel")
    # A new map comes in fragments, which are sequenced too.
    mark = first.mark()
    first.console("map oa_dm2")
    first.wait_for("alice.* entered the game", after=mark)
    wait_until(lambda: kernel_count(admin) > kernel_before + 100, "play")
    assert in_user_space() - before < (kernel_count(admin) - kernel_before) / 10
    assert admin.get(f"/v1/sessions/{session['id']}")["offloaded"]

    relay.wait_log("server is up", server=backup.address)
    first.kill()
    alice.wait_for("The server is down. Join again")
    mark = relay.mark()
    alice.console("reconnect")
    backup.wait_for("alice.* entered the game")
    relay.wait_log("session offloaded", after=mark)
    alice.console("say on the backup")
    backup.wait_for("alice: on the backup")
