"""--resume-dir: sessions that outlast a crash or a restart."""

import contextlib
import ctypes
import ctypes.util
import json
import signal
import struct
import time
from pathlib import Path

import pytest

from harness import DATA, format_address, parse_address, wait_until
from harness.admin import start_admin
from harness.ddnet import PASSWORDS
from harness.faults import Disk
from harness.idtech3 import CONTROL, EtServer, join, register, sequenced, start_et
from harness.namespace import tmpfs_mounted
from harness.offload import offload, start_offloading

FRONT, SERVER = ("127.0.0.1", 8303), ("127.0.0.1", 8310)
SESSIONS, STATE = "midlane.sessions", "midlane.state"
# The layout of engine/resume_table.h.
SLOT, BOOT_AT, RESUMING_AT, UNSTEADY_AT = 2048, 16, 56, 72


def crash(relay):
    assert relay.kill() == -signal.SIGKILL


def restart(relay):
    relay.stop(signal.SIGUSR1)


either_way = pytest.mark.parametrize("end", [crash, restart])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "resume"


@pytest.fixture
def server(udp):
    """Tells each client where it seems to come from, and does not answer "psst"."""
    return udp.server(
        lambda data, sender: None if data == b"psst" else format_address(sender).encode(), SERVER)


@pytest.fixture
def start(midlane, folder, server):
    def start(*flags, listen=FRONT, **options):
        return start_admin(midlane, "--listen", listen, "--server", SERVER, "--protocol", "raw",
                           "--resume-dir", folder, *flags, **options)

    return start


@pytest.fixture
def alice(udp):
    return udp.client(FRONT, source="127.1.0.1")


@pytest.fixture
def bob(udp):
    return udp.client(FRONT, source="127.1.0.2")


def patch(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def heard(folder):
    """When each recorded session was last heard, by its slot's offset."""
    data = (folder / SESSIONS).read_bytes()
    slots = {at: struct.unpack_from("=QQ", data, at) for at in range(SLOT, len(data), SLOT)}
    return {at: heard_ns for at, (heard_ns, current) in slots.items() if heard_ns and current}


def unsteady_starts(folder):
    return struct.unpack_from("=Q", (folder / SESSIONS).read_bytes(), UNSTEADY_AT)[0]


def forge_state(folder, old, new):
    """Changes these bytes wherever they are in the saved state, and mends its checksum."""
    state = (folder / STATE).read_bytes()[:-8]
    assert old in state
    state = state.replace(old, new)
    checksum = ctypes.create_string_buffer(8)
    ctypes.CDLL(ctypes.util.find_library("sodium")).crypto_shorthash(
        checksum, state, ctypes.c_ulonglong(len(state)), bytes(16))
    (folder / STATE).write_bytes(state + checksum.raw)


def assert_dropped(admin, reason):
    admin.process.wait_log("resume records dropped", reason=reason)
    metrics = admin.metrics()
    assert metrics("resume_dropped_total", reason=reason) == metrics("resume_dropped_total") == 1


@either_way
@pytest.mark.parametrize("pool", ["off", "auto"])
def test_sessions_go_on_at_their_sources(start, end, pool, alice, bob, udp, server):
    admin = start("--source-pool", pool)
    sources = [alice.ask(b"hi"), bob.ask(b"hi")]
    ids = [admin.session(alice)["id"], admin.session(bob)["id"]]
    for _ in range(2):
        end(admin.process)
        admin = start("--source-pool", pool)
        # The server speaks first, which only a session that was taken up can hear.
        server.send(b"still there?", to=parse_address(sources[0].decode()))
        assert alice.receive() == b"still there?"
        assert [alice.ask(b"hi"), bob.ask(b"hi")] == sources
        assert [admin.session(alice)["id"], admin.session(bob)["id"]] == ids
        metrics = admin.metrics()
        assert metrics("resumed_sessions_total") == metrics("resume_sessions") == 2
    carol = udp.client(FRONT)
    carol.ask(b"hi")
    assert admin.session(carol)["id"] > max(ids)


def test_strangers_and_those_who_left_have_no_record(start, folder, alice, bob, udp):
    admin = start()
    stranger = udp.client(FRONT)
    bob.ask(b"hi")
    alice.ask(b"hi")
    stranger.send(b"psst")
    last_id = admin.session(stranger)["id"]
    admin.post(f"/v1/sessions/{admin.session(bob)['id']}/kick")
    assert len(heard(folder)) == 1
    assert (folder / SESSIONS).stat().st_mode & 0o777 == 0o600
    crash(admin.process)
    admin = start()
    assert [session["client"] for session in admin.get("/v1/sessions")] == [
        format_address(alice.address)]
    stranger.send(b"psst")
    assert admin.session(stranger)["id"] > last_id


def test_a_rebound_session_resumes_at_its_new_source(start, alice):
    admin = start()
    before = alice.ask(b"hi")
    admin.post(f"/v1/sessions/{admin.session(alice)['id']}/rebind")
    after = admin.session(alice)["source"].encode()
    crash(admin.process)
    start()
    assert alice.ask(b"hi") == after != before


@either_way
def test_a_first_proxy_header_is_not_sent_again(start, end, alice, server):
    admin = start("--proxy-protocol=first")
    alice.ask(b"hi")
    end(admin.process)
    start("--proxy-protocol=first")
    alice.ask(b"again")
    assert server.received[-1][0] == b"again"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_leaves_nothing(start, folder, alice, number):
    admin = start()
    alice.ask(b"hi")
    restart(admin.process)
    start().process.stop(number)
    assert not list(folder.iterdir())


@either_way
def test_a_start_that_fails_loses_nothing(start, end, midlane, folder, alice, udp):
    admin = start()
    source = alice.ask(b"hi")
    end(admin.process)
    squatter = udp.socket(FRONT)
    assert midlane.run("--listen", FRONT, "--server", SERVER, "--protocol", "raw", "--resume-dir",
                       folder).returncode == 1
    squatter.close()
    assert start().metrics()("resumed_sessions_total") == 1
    assert alice.ask(b"hi") == source


@either_way
def test_the_present_deny_list_applies(start, end, alice, bob):
    admin = start()
    alice.ask(b"hi")
    bob.ask(b"hi")
    end(admin.process)
    admin = start("--deny", "127.1.0.1")
    assert_dropped(admin, "closed")
    alice.send(b"hi")
    admin.wait_dropped("not_allowed", 1)
    assert admin.metrics()("resumed_sessions_total") == 1


@either_way
def test_sanctions_need_no_state_folder(start, end, alice, folder):
    admin = start()
    lifted = admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.9"})
    admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.1", "reason": "spam"})
    admin.post("/v1/sanctions", {"kind": "mute", "ip": "127.1.0.2"})
    admin.delete(f"/v1/sanctions/{lifted['id']}")
    before = admin.get("/v1/sanctions")
    for _ in range(2):
        end(admin.process)
        admin = start()
        assert admin.get("/v1/sanctions") == before
    alice.send(b"hi")
    admin.wait_dropped("banned", 1)
    admin.process.stop()
    assert start().get("/v1/sanctions") == []


@either_way
def test_old_records_are_dropped(start, end, alice):
    admin = start()
    alice.ask(b"hi")
    end(admin.process)
    admin = start("--timeout", "0.001")
    assert_dropped(admin, "expired")


@either_way
def test_records_of_a_route_that_is_gone_are_dropped(start, end, udp):
    further = '[[route]]\nname = "more"\nlisten = "127.0.0.1:8304"\nserver = "127.0.0.1:8310"\n'
    admin = start(config=further)
    udp.client(8304).ask(b"hi")
    end(admin.process)
    assert_dropped(start(), "route_gone")


def test_records_of_a_route_that_moved_are_dropped(start, alice):
    admin = start()
    alice.ask(b"hi")
    crash(admin.process)
    assert_dropped(start(listen=("127.0.0.1", 8304)), "route_changed")


@either_way
def test_a_session_whose_port_is_taken_is_closed(start, end, alice, udp):
    admin = start()
    source = alice.ask(b"hi")
    end(admin.process)
    udp.socket(parse_address(source.decode()))
    assert_dropped(start(), "closed")
    assert alice.ask(b"hi") != source


@either_way
@pytest.mark.parametrize("reason, offset", [
    ("other_boot", BOOT_AT), ("resume_crashed", RESUMING_AT), ("damaged", 0)])
def test_a_folder_that_cannot_be_trusted_is_emptied(start, end, folder, alice, reason, offset):
    admin = start()
    alice.ask(b"hi")
    end(admin.process)
    patch(folder / SESSIONS, offset, b"!")
    admin = start()
    assert_dropped(admin, reason)
    assert admin.get("/v1/sessions") == []
    alice.ask(b"hi")
    crash(admin.process)
    assert start().metrics()("resumed_sessions_total") == 1


def test_sessions_are_given_up_when_two_starts_in_a_row_die_soon(start, folder, alice):
    admin = start()
    source = alice.ask(b"hi")
    crashes = 0
    # On a slow machine, a start may last long enough not to count.
    while unsteady_starts(folder) < 2:
        admin = start() if crashes else admin
        assert alice.ask(b"hi") == source
        crash(admin.process)
        crashes += 1
        assert crashes < 10
    assert crashes >= 3
    admin = start()
    assert_dropped(admin, "resume_crashed")
    source = alice.ask(b"hi")
    crash(admin.process)
    start()
    assert alice.ask(b"hi") == source


@pytest.mark.parametrize("how", ["time", "restart", "upgrade", "failed start"])
def test_a_start_that_does_not_die_soon_clears_the_count(start, midlane, folder, alice, udp, how):
    admin = start()
    source = alice.ask(b"hi")
    crash(admin.process)
    patch(folder / SESSIONS, UNSTEADY_AT, struct.pack("=Q", 1))
    if how == "failed start":
        with contextlib.closing(udp.socket(FRONT)):
            assert midlane.run("--listen", FRONT, "--server", SERVER, "--resume-dir",
                               folder).returncode == 1
    elif how == "restart":
        restart(start().process)
    else:
        admin = start()
        if how == "upgrade":
            admin.post("/v1/upgrade")
        else:
            wait_until(lambda: alice.ask(b"hi") and unsteady_starts(folder) == 0, "10 s to pass",
                       interval=0.5)
        crash(admin.process)
    start()
    assert alice.ask(b"hi") == source


def test_a_damaged_record_costs_only_its_session(start, folder, alice, bob):
    admin = start()
    alice.ask(b"hi")
    (slot,) = heard(folder)
    source = bob.ask(b"hi")
    crash(admin.process)
    patch(folder / SESSIONS, slot + 16, b"\xff" * (SLOT - 16))
    admin = start()
    assert_dropped(admin, "damaged")
    assert admin.session(bob)["source"].encode() == source


def test_a_damaged_state_falls_back_on_the_records(start, folder, alice):
    admin = start()
    source = alice.ask(b"hi")
    restart(admin.process)
    assert (folder / STATE).stat().st_mode & 0o777 == 0o600
    patch(folder / STATE, (folder / STATE).stat().st_size // 2, b"\xde\xad\xbe\xef")
    admin = start()
    admin.process.wait_log("the saved state is dropped")
    admin.process.wait_log("sessions resumed", route="main")
    assert alice.ask(b"hi") == source


@pytest.mark.parametrize("old, new, message", [
    (b"midlane state", b"midlane stale", "the saved state is dropped"),
    (b"raw", b"war", "saved route dropped")])
def test_a_whole_state_that_is_wrong_falls_back_on_the_records(start, folder, alice, old, new,
                                                               message):
    admin = start()
    source = alice.ask(b"hi")
    restart(admin.process)
    forge_state(folder, old, new)
    admin = start()
    admin.process.wait_log(message)
    assert admin.metrics()("resumed_sessions_total") == 1
    assert alice.ask(b"hi") == source
    assert not (folder / STATE).exists()


@pytest.mark.parametrize("text", [b"main", b"forgery"], ids=["relay", "store"])
def test_a_part_that_cannot_be_restored_fails_one_start_only(start, midlane, folder, alice, text):
    admin = start()
    source = alice.ask(b"hi")
    admin.post("/v1/sanctions", {"ip": "192.0.2.1", "reason": "forgery"})
    restart(admin.process)
    forge_state(folder, text, bytes(len(text)))
    failed = midlane.run("--listen", FRONT, "--server", SERVER, "--protocol", "raw", "--resume-dir",
                         folder)
    assert failed.returncode == 1 and "cannot restore the saved state" in failed.stderr.text
    admin = start()
    assert alice.ask(b"hi") == source
    assert len(admin.get("/v1/sanctions")) == 1


@either_way
def test_a_start_that_fails_on_one_route_keeps_the_players_of_another(start, end, midlane, folder,
                                                                      alice, udp):
    further = '[[route]]\nname = "more"\nlisten = "127.0.0.1:8304"\nserver = "127.0.0.1:8310"\n'
    admin = start(config=further)
    source = alice.ask(b"hi")
    end(admin.process)
    with contextlib.closing(udp.socket(8304)):
        assert midlane.run("--listen", FRONT, "--server", SERVER, "--protocol", "raw",
                           "--resume-dir", folder, config=further).returncode == 1
    assert start(config=further).metrics()("resumed_sessions_total") == 1
    assert alice.ask(b"hi") == source


def test_a_restart_keeps_what_the_api_made(start, udp):
    admin = start()
    client = udp.client(admin.add_route("made", SERVER, protocol="raw"))
    source = client.ask(b"hi")
    restart(admin.process)
    admin = start()
    assert client.ask(b"hi") == source
    assert admin.metrics()("packets_received_total", route="made", direction="up") == 2


@either_way
def test_a_route_that_waits_resumes_when_it_starts(start, end, dns, alice):
    flags = "--server", "game.test:8310", "--wait-for-network"
    dns.records["game.test"] = "127.0.0.1"
    admin = start(*flags)
    source = alice.ask(b"hi")
    end(admin.process)
    del dns.records["game.test"]
    admin = start(*flags)
    dns.records["game.test"] = "127.0.0.1"
    admin.process.wait_log("sessions resumed")
    assert alice.ask(b"hi") == source


@either_way
def test_a_route_waits_for_its_pool_with_its_sessions(start, end, network, alice):
    flags = "--source-pool", "100.64.0.0/16", "--wait-for-network"
    network.local.ip("route add local 100.64.0.0/16 dev lo")
    admin = start(*flags)
    source = alice.ask(b"hi")
    end(admin.process)
    network.local.ip("route del local 100.64.0.0/16 dev lo")
    admin = start(*flags)
    assert "cannot be bound" in admin.process.wait_log("route waiting")["error"]
    network.local.ip("route add local 100.64.0.0/16 dev lo")
    admin.process.wait_log("sessions resumed")
    assert alice.ask(b"hi") == source


@either_way
def test_a_registered_et_server_keeps_its_players(midlane, end, udp, folder, tmp_path):
    def start():
        return start_et(midlane, tmp_path / "state", "--resume-dir", folder, control=CONTROL)

    server = EtServer(udp, 28001)
    server.show("k" * 32)
    relay = start()
    assert register(server, 27961, "k" * 32)[0] < 300
    player = udp.client(27961)
    join(player, 7)
    answer = player.ask(sequenced(7))
    end(relay)
    start().wait_log("sessions resumed")
    assert player.ask(sequenced(7)) == answer


@either_way
def test_ddnet_players_play_on_and_the_muted_stay_muted(midlane, end, folder, ddnet, teeworlds):
    def start():
        return start_admin(midlane, "--listen", FRONT, "--server", SERVER, "--resume-dir", folder)

    server = ddnet.server(SERVER[1])
    admin = start()
    alice = teeworlds.player(FRONT, "alice", source="127.1.0.1")
    bob = teeworlds.player(FRONT, "bob", source="127.1.0.2")
    admin.post("/v1/sanctions", {"kind": "mute", "ip": "127.1.0.2"})
    bob.wait_chat("muted")
    # This carries bob's acknowledgement of that notice, which is midlane's own message.
    bob.call("rcon.auth", "wrong")
    bob.wait_rcon("Wrong password")
    end(admin.process)
    admin = start()
    assert admin.metrics()("resumed_sessions_total") == 2
    assert not admin.process.log("player told to connect again")
    bob.say("unheard")
    bob.login(PASSWORDS["admin"])
    alice.say("heard")
    bob.wait_chat("heard")
    assert not server.stdout.find("unheard|leave player")


def test_a_file_of_the_first_format_is_read(midlane, folder, udp):
    data = bytearray((DATA / "resume/v1.sessions").read_bytes().ljust(512 * SLOT, b"\0"))
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    data[BOOT_AT:BOOT_AT + len(boot)] = boot
    folder.mkdir()
    (folder / SESSIONS).write_bytes(data)
    for slot in heard(folder):
        patch(folder / SESSIONS, slot, struct.pack("=Q", time.monotonic_ns()))
    for port in 8310, 8311, 8312:
        udp.socket(port)
    admin = start_admin(midlane, "--config", DATA / "resume/v1.toml", "--resume-dir", folder)
    expected = json.loads((DATA / "resume/v1.json").read_text())
    assert [{key: session[key] for key in expected[0]}
            for session in admin.get("/v1/sessions")] == expected


def test_records_outlast_an_upgrade(start, alice):
    admin = start()
    source = alice.ask(b"hi")
    admin.post("/v1/upgrade")
    assert admin.metrics()("resume_sessions") == 1
    assert not admin.process.log("resume records dropped")
    crash(admin.process)
    assert start().metrics()("resumed_sessions_total") == 1
    assert alice.ask(b"hi") == source


def test_the_time_of_an_offloaded_session_stays_fresh(midlane, echo, folder, alice):
    flags = "--listen", FRONT, "--server", echo.address, "--resume-dir", folder
    relay = start_offloading(midlane, *flags)
    offload(relay, alice)
    (first_ns,) = heard(folder).values()
    wait_until(lambda: alice.ask(b"hi") and max(heard(folder).values()) > first_ns + 10**9,
               "a later time in the record")
    crash(relay)
    relay = start_offloading(midlane, *flags)
    relay.wait_log("sessions resumed")
    assert alice.ask(b"hi") == b"hi"
    relay.wait_log("session offloaded")


def test_the_file_grows_and_a_full_disk_stops_only_that(start, folder, udp, alice):
    folder.mkdir()
    with tmpfs_mounted(folder, 8 << 20):
        disk = Disk(folder)
        admin = start()
        disk.fill()
        clients = [udp.client(FRONT) for _ in range(600)]
        sources = [client.ask(b"hi") for client in clients]
        admin.process.wait_log("the resume file is full")
        assert admin.metrics()("resume_sessions_unrecorded") == 90
        admin.process.send_signal(signal.SIGUSR1)
        assert "No space left" in admin.process.wait_log("cannot restart")["error"]
        disk.make_room()
        wait_until(lambda: all(client.ask(b"hi") for client in clients)
                   and admin.metrics()("resume_sessions") == 600, "a record for each")
        crash(admin.process)
        admin = start()
        assert admin.metrics()("resumed_sessions_total") == 600
        assert [client.ask(b"hi") for client in clients] == sources
        admin.process.stop()


def test_two_cannot_share_a_folder(start, midlane, folder):
    start()
    second = midlane.run("--listen", "127.0.0.1:0", "--server", SERVER, "--resume-dir", folder)
    assert second.returncode == 1
    assert "in use by another midlane" in second.stderr.text


def test_it_may_be_the_state_folder(start, folder, alice):
    admin = start("--state-dir", folder)
    alice.ask(b"hi")
    crash(admin.process)
    assert start("--state-dir", folder).metrics()("resumed_sessions_total") == 1


def test_runtime_directory_is_the_default_and_never_an_obstacle(midlane, server, folder, alice):
    def start(listen, *flags, directory=f"{folder}:/nowhere"):
        return midlane.relay(SERVER, *flags, listen=listen, env={"RUNTIME_DIRECTORY": directory})

    start(0).wait_log("no resume folder")
    folder.mkdir()
    start(0, "--resume-dir", "off")
    assert midlane.run("run", "--", "true", env={"RUNTIME_DIRECTORY": folder}).returncode == 0
    assert not list(folder.iterdir())
    relay = start(FRONT)
    alice.ask(b"hi")
    second = start(0)
    assert "in use" in second.wait_log("no resume folder")["error"]
    second.stop()
    crash(relay)
    start(FRONT).wait_log("sessions resumed")


def test_sigusr1_without_a_folder_says_why_and_carries_on(midlane, server, alice):
    relay = midlane.relay(SERVER, listen=FRONT)
    source = alice.ask(b"hi")
    relay.send_signal(signal.SIGUSR1)
    assert "--resume-dir" in relay.wait_log("cannot restart")["error"]
    assert alice.ask(b"hi") == source


def test_a_session_that_was_dialled_again_resumes_at_its_new_source(midlane, udp, network, folder):
    home = network.host("home")
    network.link(network.local, "10.66.0.1/24", home, "10.66.0.2/24")
    with home:
        server = udp.echo("10.66.0.2:8310")
    flags = "--protocol", "raw", "--resume-dir", folder
    relay = midlane.relay(server.address, *flags, listen=FRONT)
    client = udp.client(FRONT)
    assert client.ask(b"before") == b"before"
    network.local.ip("address delete 10.66.0.1/24 dev to-home")
    network.local.add_address("10.66.0.9/24", "to-home")
    source = parse_address(relay.wait_log("session rebound")["source"])
    # Another client's datagram shows that the worker has finished, and is no event of the first's.
    assert udp.client(FRONT).ask(b"sync") == b"sync"
    crash(relay)

    midlane.relay(server.address, *flags, listen=FRONT)
    assert client.ask(b"after") == b"after"
    assert server.received[-1][1] == source
