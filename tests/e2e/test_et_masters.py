"""midlane et and a master."""

import pytest

from harness import wait_until
from harness.idtech3 import OOB, EtServer, Master, capture, start_et

PUBLIC = ("127.0.0.1", 27960)


@pytest.fixture
def server(udp):
    return EtServer(udp)


@pytest.fixture
def master(udp):
    return Master(udp)


@pytest.fixture
def et(midlane, tmp_path, master):
    return lambda server, *flags, master=master.address: start_et(
        midlane, tmp_path / "state", server.address, *flags, master=master)


def test_stand_ins_replay_the_capture(server, master):
    (heartbeat, check, _, info, _, getservers, listing, flatline, _, later_listing) = [
        data for _, _, data in capture("master_via_relay.pcap")]
    master.new_challenge = lambda: check.split()[1]
    assert master.answer(heartbeat, PUBLIC) == check
    assert server.answer(check, PUBLIC) == info
    master.answer(info, PUBLIC)
    assert master.answer(getservers, ("127.0.0.9", 1)) == listing
    assert master.answer(flatline, PUBLIC) is None
    assert master.answer(getservers, ("127.0.0.9", 1)) == later_listing


def test_master_lists_the_public_port_and_gets_one_flatline(et, server, master, udp):
    captured = [data for _, port, data in capture("master_via_relay.pcap") if port == 27950]
    relay = et(server)
    assert master.wait_listed(PUBLIC)["hostname"] == "ETLHost"
    relay.wait_log("master checked the server", master=master.address)
    assert udp.client(master.address).ask(OOB + b"getservers 84") == (
        OOB + b"getserversResponse\\\x7f\0\0\x01\x6d\x38\\EOT\0\0\0")
    relay.stop()
    master.catch_up(udp)
    assert [data for data, _ in master.socket.received if b"heartbeat" in data] == [
        captured[0], captured[3]]
    assert master.flatlines() == [PUBLIC]


def test_server_that_stops_answering_gets_one_flatline_and_comes_back(et, server, master, udp):
    relay = et(server, "--heartbeat-interval", "1")
    master.wait_listed(PUBLIC)
    server.silent = True
    relay.wait_log("ET server .* is down")
    server.silent = False
    relay.wait_log("ET server .* is up", count=2)
    wait_until(lambda: master.flatlines() and master.heartbeats[-1][0] == "EnemyTerritory-1",
               "a heartbeat after the flatline")
    assert master.flatlines() == [PUBLIC]


@pytest.mark.parametrize("flags", [[], ["--no-query-cache"]])
def test_forged_queries_in_the_masters_name_do_not_delist(et, server, master, flags):
    et(server, "--heartbeat-interval", "1", *flags)
    master.wait_listed(PUBLIC)
    passed = master.checks_passed

    def forge_until_checked_again():
        for _ in range(20):
            master.socket.send(OOB + b"getinfo forged", to=PUBLIC)
        return master.checks_passed > passed

    wait_until(forge_until_checked_again, "a check to pass", interval=0.02)


def test_masters_name_is_resolved_each_round(et, server, udp, dns):
    first, second = Master(udp, ("127.0.0.8", 27951)), Master(udp, ("127.0.0.9", 27951))
    dns.ttl = 0
    dns.records["master.test"] = "127.0.0.8"
    et(server, "--heartbeat-interval", "1", master="master.test:27951")
    first.wait_listed(PUBLIC)
    dns.records["master.test"] = "127.0.0.9"
    second.wait_listed(PUBLIC)


@pytest.mark.parametrize("listen, sources", [
    ("[::]", ["127.0.0.1", "::1"]), ("[::1]", ["::1"]), ("0.0.0.0", ["127.0.0.1"])])
def test_master_of_both_families_hears_in_each_that_the_listener_has(et, server, udp, dns, listen,
                                                                     sources):
    masters = {host: Master(udp, (host, 27951)) for host in ("127.0.0.1", "::1")}
    dns.records["master.test"] = list(masters)
    relay = et(server, "--listen", f"{listen}:27960", master="master.test:27951")
    for host in sources:
        masters[host].wait_listed((host, 27960))
    relay.wait_log("master checked the server", master="master.test:27951", count=len(sources))
    relay.stop()
    for host, master in masters.items():
        udp.client(master.address).ask(OOB + b"heartbeat QuakeArena-1\n")
        assert master.heartbeats[:-1] == [
            (tag, (host, 27960)) for tag in ("EnemyTerritory-1", "ETFlatline-1") if host in sources]
    assert not relay.log("a master has no address")


@pytest.mark.parametrize("listen, name", [("[::1]", "master.test"), ("0.0.0.0", "[::1]")])
def test_master_of_the_other_family_is_warned_of_once(et, server, dns, listen, name):
    dns.records["master.test"] = "127.0.0.1"
    relay = et(server, "--listen", f"{listen}:27960", "--heartbeat-interval", "1", "--debug",
               master=f"{name}:27951")
    relay.wait_log("a master has no address of the listener's family", master=f"{name}:27951")
    relay.wait_log("probe$", count=len(relay.log("probe$")) + 2)
    assert len(relay.log("a master has no address")) == 1 and not relay.log("heartbeat")


def test_real_openarena_server_is_listed(et, openarena, master):
    et(openarena.server(), "--game", "openarena")
    assert master.wait_listed(PUBLIC)["mapname"] == "oa_dm1"
    assert master.heartbeats == [("QuakeArena-1", PUBLIC)]
