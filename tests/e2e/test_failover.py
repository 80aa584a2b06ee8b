"""Backup servers. The timing is tested on the engine, in tests/unit/engine/failover_test.c."""

import threading

import pytest

from harness import format_address, wait_until
from harness.admin import TOKEN, relay_with_admin
from harness.browser import Browser
from harness.idtech3 import OOB, EtServer, Master, join, parse_info, sequenced
from harness.offload import offload, start_offloading
from harness.reload import reload

FIRST, BACKUP = ("127.0.0.1", 8310), ("127.0.0.1", 8311)


def named(udp, name, address):
    return udp.server(lambda data, _: name, address)


def ask_until(client, answer, request=b"who?"):
    def answered():
        client.send(request)
        return answer in client.drain(0.05)

    wait_until(answered, f"{answer!r} to answer", interval=0.2)


def backends(admin):
    return [(backend["health"], backend["in_use"], backend["sessions"])
            for backend in admin.get("/v1/routes/main")["status"]["backends"]]


def test_a_closed_port_fails_over_and_the_api_the_metrics_and_the_page_show_it(
        midlane, udp, spawn, cleanup):
    first = named(udp, b"first", FIRST)
    named(udp, b"backup", BACKUP)
    admin = relay_with_admin(midlane, FIRST, "--protocol", "raw", "--backup-server", BACKUP,
                             "--probe", "70 69 6E 67")
    events = admin.events()
    early = udp.client(admin.process.address)
    assert early.ask(b"who?") == b"first"
    wait_until(lambda: b"ping" in dict(first.received), "a probe")
    first.close()
    ask_until(early, b"backup")
    events.wait("backend", route="main", server="127.0.0.1:8310", health="down")
    assert admin.process.wait_log("server is down", server=FIRST).level == "WARN"
    assert backends(admin) == [("down", False, 0), ("up", True, 1)]
    route = admin.get("/v1/routes/main")
    assert (route["backup_server"], route["probe"]) == (["127.0.0.1:8311"], "70696e67")
    assert route["status"]["upstream"] == "127.0.0.1:8311"
    metrics = admin.metrics()
    assert metrics("backend_health", server="127.0.0.1:8310", state="down") == 1
    assert metrics("backend_in_use", server="127.0.0.1:8311") == 1
    browser = Browser(spawn, cleanup)
    browser.open(f"http://{format_address(admin.address)}/#token={TOKEN}")
    browser.wait_text(".backends .hint", r"down 127\.0\.0\.1:8310")
    browser.wait_text(".backends .hint", r"up, in use 127\.0\.0\.1:8311")

    named(udp, b"first", FIRST)
    wait_until(lambda: backends(admin)[0][:2] == ("up", True), "the first server to be back")
    assert udp.client(admin.process.address).ask(b"who?") == b"first"
    early.drain()
    assert early.ask(b"who?") == b"backup"


@pytest.mark.parametrize("protocol", ["raw", "auto"])
def test_a_machine_that_falls_silent_fails_over_without_a_probe(midlane, udp, network, protocol):
    silent = threading.Event()
    home = network.host("home")
    network.link(network.local, "10.66.0.1/24", home, "10.66.0.2/24")
    with home:
        udp.server(lambda data, _: None if silent.is_set() else b"first", "10.66.0.2:8310")
    named(udp, b"backup", BACKUP)
    relay = midlane.relay("10.66.0.2:8310", "--protocol", protocol, "--backup-server", BACKUP)
    alice, bob = udp.client(relay.address), udp.client(relay.address)
    assert alice.ask(b"who?") == bob.ask(b"who?") == b"first"
    silent.set()

    def both_on_the_backup():
        alice.send(b"who?")
        bob.send(b"who?")
        return b"backup" in alice.drain(0.05) and b"backup" in bob.drain(0.05)

    wait_until(both_on_the_backup, "the backup to answer", interval=0.2)
    relay.wait_log("session closed", reason="server_down")
    silent.clear()
    wait_until(lambda: udp.client(relay.address).ask(b"who?") == b"first",
               "a newcomer to be tried on the first", interval=0.5)


def test_an_offloaded_session_fails_over(midlane, udp):
    first = udp.echo(FIRST)
    named(udp, b"backup", BACKUP)
    relay = start_offloading(midlane, "--listen", "127.0.0.1:0", "--server", FIRST,
                             "--backup-server", BACKUP)
    client = udp.client(relay.address)
    offload(relay, client)
    first.close()
    ask_until(client, b"backup")


def test_queries_and_heartbeats_follow_the_server_in_use(midlane, udp):
    first, backup, master = EtServer(udp, FIRST), EtServer(udp, BACKUP), Master(udp)
    backup.info["hostname"] = "the backup"
    relay = midlane.relay(FIRST, "--protocol", "idtech3", "--master", master.address,
                          "--backup-server", BACKUP)
    master.wait_listed(relay.address)
    relay.wait_log("server is up", server=BACKUP)
    heard = len(master.socket.received)
    first.silent = True
    relay.wait_log("new sessions go to another server", server=BACKUP)
    answer = udp.client(relay.address).ask(OOB + b"getinfo x")
    assert parse_info(answer)["hostname"] == "the backup"
    wait_until(lambda: any(b"the backup" in data for data, _ in master.socket.received[heard:]),
               "the master to check the backup")
    assert not master.flatlines()


def test_a_real_ddnet_client_gets_onto_the_backup(midlane, ddnet):
    first, backup = ddnet.server(8310), ddnet.server(8311)
    relay = midlane.relay(first.address, "--backup-server", backup.address)
    client = ddnet.client(relay.address, "alice")
    first.wait_joined("alice")
    first.kill()
    client.wait_for("The server is down. Join again")
    client.console(f"connect {format_address(relay.address)}")
    backup.wait_joined("alice")


def test_a_real_openarena_client_gets_onto_the_backup(midlane, openarena):
    first, backup = openarena.server(27961), openarena.server(27962)
    relay = midlane.relay(first.address, "--protocol", "idtech3", "--game", "openarena",
                          "--master", "none", "--backup-server", backup.address)
    client = openarena.client(relay.address, "alice")
    relay.wait_log("server is up", server=backup.address)
    first.kill()
    client.wait_for("The server is down. Join again")
    client.console("reconnect")
    backup.wait_for("alice.* entered the game")


def test_a_closed_port_of_a_range_does_not_outweigh_the_probe(midlane, udp):
    first = udp.echo(FIRST)
    udp.echo(8320)
    relay = midlane.start("--listen", "127.0.0.1:9000-9001", "--server", "127.0.0.1:8310-8311",
                          "--backup-server", "127.0.0.1:8320-8321", "--protocol", "raw",
                          "--probe", "01")
    stray = udp.client(("127.0.0.1", 9001))

    def probed_thrice():
        stray.send(b"anyone?")
        return len(first.received) >= 3

    wait_until(probed_thrice, "three probes", interval=0.1)
    relay.wait_log("session closed", reason="refused")
    assert not relay.log("server is down")


def test_probes_leave_from_the_chosen_address(midlane, udp):
    server = udp.echo(FIRST)
    config = ('listen = "127.0.0.1:9000"\nserver = "127.0.0.1:8310"\nprotocol = "raw"\n'
              'probe = "01"\nsource_pool = "{}"\n')
    relay = midlane.start(config=config.format("127.0.0.7"))
    server.wait_received(1)
    assert server.received[0][1][0] == "127.0.0.7"
    reload(relay, config.format("127.0.0.8"))
    wait_until(lambda: server.received[-1][1][0] == "127.0.0.8", "a probe from the new address")


@pytest.mark.parametrize("flags", [("--source-pool", "127.0.0.7"),
                                   ("--backup-server", "192.0.2.9:8310")])
def test_qports_are_guarded_if_players_share_an_address_on_any_server(midlane, udp, flags):
    EtServer(udp, FIRST)
    admin = relay_with_admin(midlane, FIRST, "--protocol", "idtech3", "--master", "none", *flags)
    join(udp.client(admin.process.address, source="127.1.0.1"), 7)
    udp.client(admin.process.address, source="127.1.0.2").send(sequenced(7))
    admin.wait_dropped("slot_taken", 1)


def test_under_auto_other_servers_are_not_held_to_the_old_ones_probe(midlane, udp):
    udp.echo(FIRST)
    other = udp.server(lambda data, _: None, 8320)
    config = ('listen = "127.0.0.1:9000"\nserver = "127.0.0.1:{}"\n'
              'backup_server = ["127.0.0.1:{}"]\n')
    relay = midlane.start(config=config.format(8310, 8311))
    relay.wait_log("server is up", server=FIRST)
    reload(relay, config.format(8320, 8321))
    other.wait_received(4)
    udp.client(relay.address).send(b"who?")
    relay.wait_log("the server has never answered", server="127.0.0.1:8320")
    assert not relay.log("server is down", server="127.0.0.1:8320")


def test_a_backups_name_is_followed(midlane, udp, dns):
    dns.records["backup.test"] = "127.0.0.8"
    named(udp, b"moved", "127.0.0.9:8311")
    relay = midlane.relay(FIRST, "--protocol", "raw", "--probe", "00", "--backup-server",
                          "backup.test:8311")
    dns.records["backup.test"] = "127.0.0.9"
    ask_until(udp.client(relay.address), b"moved")


@pytest.mark.parametrize("flags, complaint", [
    (["--backup-server", "127.0.0.1:8310"], "is one of the route's servers already"),
    (["--backup-server", "127.0.0.1:8303"], "points at itself"),
    (["--backup-server", "127.0.0.1:9000-9001"], "the port ranges differ in length"),
    (["--backup-server", ",".join(f"10.0.0.{n}:1" for n in range(1, 9))], "the limit of 7"),
    (["--probe", "fff"], "bytes in hex"),
    (["--probe", "ping"], "bytes in hex"),
])
def test_bad_settings_are_refused(midlane, flags, complaint):
    refused = midlane.run("--server", FIRST, *flags)
    assert refused.returncode == 2 and complaint in refused.stderr.text
