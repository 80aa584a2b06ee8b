"""midlane et between clients and a server: the filter, queries, slots and the log."""

import csv
import itertools
import threading
import time

import pytest

from harness import DATA, format_address, wait_until
from harness.background import repeating
from harness.idtech3 import OOB, EtServer, capture, join, parse_info, sequenced, start_et
from harness.paths import program

PUBLIC = ("127.0.0.1", 27960)


def filter_cases():
    with open(DATA / "idtech3" / "connectionless_cases.tsv", newline="") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.fixture
def server(udp):
    return EtServer(udp)


@pytest.fixture
def et(midlane, tmp_path):
    return lambda server, *flags: start_et(midlane, tmp_path / "state", server.address, *flags)


def arrived(server, udp):
    """All that has reached the server, once a datagram sent last has."""
    udp.client(PUBLIC, source="127.9.0.1").send(OOB + b"getchallenge last")
    wait_until(lambda: any(data.endswith(b" last") for data, _ in server.received), "the last")
    return [data for data, _ in server.received]


@pytest.mark.parametrize("in_session", [False, True])
def test_filter_cases(et, server, udp, in_session):
    et(server, "--no-query-cache", "--source-pool", "off")
    cases = filter_cases()
    for number, case in enumerate(cases):
        client = udp.client(PUBLIC, source=f"127.1.0.{number + 1}")
        if in_session:
            client.ask(OOB + b"getchallenge first")
        client.send(bytes.fromhex(case["hex"]))
    passed = arrived(server, udp)
    assert len(cases) == 58
    assert [case for case in cases
            if (bytes.fromhex(case["hex"]) in passed) != (case["verdict"] == "pass")] == []


def test_filter_cases_with_the_cache(et, server, udp):
    et(server)
    others = []
    for number, case in enumerate(filter_cases()):
        client, data = udp.client(PUBLIC, f"127.1.0.{number + 1}"), bytes.fromhex(case["hex"])
        if case["verdict"] == "pass" and case["command"] in ("getinfo", "getstatus"):
            assert client.ask(data).startswith(OOB + case["command"][3:].encode() + b"Response\n")
        else:
            client.send(data)
            others.append((data, case["verdict"] == "pass"))
    passed = arrived(server, udp)
    assert [data for data, passes in others if (data in passed) != passes] == []


def test_rcon_reaches_a_real_server_only_from_the_allowed_range(et, openarena, udp):
    server = openarena.server(developer=1, rconPassword="secret")
    et(server, "--rcon-from", "127.2.0.0/24")
    for number, case in enumerate(filter_cases()):
        udp.client(PUBLIC, source=f"127.1.0.{number + 1}").send(bytes.fromhex(case["hex"]))
    admin = udp.client(PUBLIC, source="127.2.0.7")
    assert b"welcome" in admin.ask(OOB + b"rcon secret echo welcome")
    server.wait_for("Rcon from")
    assert len((server.stdout.text + server.stderr.text).lower().split("rcon from")) == 2


def test_no_punkbuster(et, server, udp):
    et(server, "--no-punkbuster")
    udp.client(PUBLIC).send(OOB + b"PB_Sxyz")
    assert OOB + b"PB_Sxyz" not in arrived(server, udp)


def test_real_client_plays_while_browsers_query(et, openarena, udp, spawn, cleanup):
    server = openarena.server(sv_hostname="athome")
    relay = et(server, "--game", "openarena", "--source-pool", "off")
    pollers = [udp.client(PUBLIC, source=f"127.2.0.{n}") for n in (1, 2, 3)]
    stop = threading.Event()
    polls = []

    def poll():
        for query in itertools.cycle([b"getstatus", b"getinfo xxx"]):
            polls.append([poller.send(OOB + query) for poller in pollers])
            if stop.wait(1):
                return

    def browse(network, query):
        browsers = [udp.client(PUBLIC, source=f"127.{network}.0.{n + 1}") for n in range(50)]
        for n, browser in enumerate(browsers):
            browser.send(OOB + b"%s b%d" % (query, n))
        answers = [browser.receive() for browser in browsers]
        assert [parse_info(answer)["challenge"] for answer in answers] == [
            f"b{n}" for n in range(50)]
        return answers

    thread = threading.Thread(target=poll)
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(stop.set)
    client = openarena.client(PUBLIC, "alice", source="127.1.0.1", join=False)
    browse(3, b"getinfo")
    client.wait_for("entered the game")
    browse(4, b"getstatus")
    client.console("say still here")
    server.wait_for("alice: still here")
    relay.wait_log(r"connect 127\.1\.0\.1:29000 as port \d+")

    source = (f"127.5.0.{n}" for n in itertools.count(1))
    wait_until(lambda: b'"alice"' in udp.client(PUBLIC, next(source)).ask(OOB + b"getstatus"),
               "the cache to show the player", interval=0.3)
    quakestat = spawn([program("quakestat"), "-openarenas", format_address(PUBLIC), "-P",
                       "-retry", "20"])
    assert quakestat.wait() == 0
    assert "athome" in quakestat.stdout.text and "alice" in quakestat.stdout.text
    stop.set()
    thread.join()
    for poller, _ in itertools.product(pollers, polls):
        assert b"Response\n" in poller.receive()
    assert not relay.log("connectionless|session opened")


def test_second_real_client_cannot_take_a_slot_by_qport(et, openarena):
    server = openarena.server()
    et(server, "--game", "openarena", "--source-pool", "off")
    alice = openarena.client(PUBLIC, "alice", source="127.1.0.1", net_qport=4660)
    bob = openarena.client(PUBLIC, "bob", source="127.1.0.2", net_qport=4660, join=False)
    bob.wait_for("Another player here has your qport")
    alice.console("say mine")
    server.wait_for("alice: mine")


def test_source_pool_gives_each_address_its_own(et, server, udp):
    et(server)
    for source in "127.1.0.1", "127.1.0.2":
        client = udp.client(PUBLIC, source)
        assert join(client, 7) == OOB + b"connectResponse"
        assert client.ask(sequenced(7)) == sequenced(7)
    assert len({sender[0] for data, sender in server.received if data == sequenced(7)}) == 2


def test_answers_are_held_for_the_round_trip(et, server, udp):
    server.delay = 0.2
    et(server)
    browser = udp.client(PUBLIC)
    for _ in range(2):
        start = time.monotonic()
        assert parse_info(browser.ask(OOB + b"getinfo xxx")) == {"challenge": "xxx", **server.info}
        assert time.monotonic() - start >= server.delay - 0.001
    assert not any(b"xxx" in data for data, _ in server.received)


def test_status_of_64_players_arrives_whole(et, server, udp):
    status = capture("status_etlegacy_64_players.pcap")[1][2]
    server.cvars, server.players = parse_info(status), status.split(b"\n", 2)[2]
    server.cvars.pop("challenge", None)
    et(server)
    answer = udp.client(PUBLIC).ask(OOB + b"getstatus")
    assert (parse_info(answer), answer.split(b"\n", 2)[2]) == (server.cvars, server.players)
    assert len(answer) > 3600


@pytest.mark.parametrize("flags", [[], ["--no-query-cache"]])
def test_queries_are_limited_for_each_source(et, server, udp, flags):
    relay = et(server, *flags)
    flooder, other = udp.client(PUBLIC, "127.1.0.1"), udp.client(PUBLIC, "127.1.0.2")
    start = time.monotonic()
    for _ in range(30):
        flooder.send(OOB + b"getinfo xxx")
    other.ask(OOB + b"getinfo xxx")
    answers = [flooder.receive() for _ in range(5)]
    allowed = 30 - relay.totals()["dropped_query_limit"]
    assert 5 <= allowed <= 5 + time.monotonic() - start
    assert len(answers + flooder.drain()) <= allowed


@pytest.mark.parametrize("pool", ["off", "auto"])
def test_forged_traffic_pushes_nobody_out_and_keeps_nobody_out(et, server, udp, pool):
    relay = et(server, "--max-sessions", "16", "--source-pool", pool, "--debug")
    forgers = (udp.client(PUBLIC, f"127.3.{n // 200}.{n % 200 + 1}") for n in itertools.count())
    alice, bob = udp.client(PUBLIC, "127.1.0.1"), udp.client(PUBLIC, "127.1.0.2")
    join(alice, 1)
    for number in range(40):
        next(forgers).ask(OOB + b"getchallenge")
        next(forgers).send(sequenced(100 + number))

    bob.ask(OOB + b"getchallenge")
    for number in range(40):
        next(forgers).send(sequenced(2 + number))
    assert bob.ask(OOB + b'Connect "\\qport\\2"') == OOB + b"connectResponse"
    assert alice.ask(sequenced(1)) == sequenced(1)
    assert bob.ask(sequenced(2)) == sequenced(2)
    relay.wait_log("session closed", reason="evicted")
    assert not relay.log("session closed", client=alice.address)
    assert not relay.log("session closed", client=bob.address)


def test_a_table_full_of_handshakes_still_takes_a_browser(et, server, udp):
    et(server, "--max-sessions", 32, "--no-query-cache")
    for number in range(1, 41):
        assert b"challengeResponse" in udp.client(PUBLIC, f"127.1.0.{number}").ask(
            OOB + b"getchallenge")
    assert b"infoResponse" in udp.client(PUBLIC, "127.2.0.1").ask(OOB + b"getinfo x")


def test_real_client_joins_during_a_flood_of_getchallenge(et, openarena, udp):
    server = openarena.server()
    relay = et(server, "--game", "openarena", "--source-pool", "off")
    forgers = [udp.client(PUBLIC, f"127.3.0.{n + 1}") for n in range(100)]
    turns = itertools.cycle(forgers)
    with repeating(lambda: next(turns).send(OOB + b"getchallenge"), pause=0.005):
        relay.wait_log("handshake flood")
        openarena.client(PUBLIC, "alice", source="127.1.0.1")


def test_session_outlives_a_server_restart(et, udp):
    server = EtServer(udp, 27961)
    relay = et(server, "--debug")
    player = udp.client(PUBLIC)
    join(player, 7)
    source = server.received[-1][1]
    server.socket.close()
    for _ in range(3):
        player.send(OOB + b"PB_refused")
    relay.wait_log("connectionless packet", command="PB_", count=3)
    again = EtServer(udp, 27961)
    wait_until(lambda: player.send(sequenced(7)) or again.received, "the new server to be reached")
    assert again.received[-1][1] == source


def test_player_plays_on_through_a_restart_of_midlane(et, server, udp):
    first = et(server)
    player = udp.client(PUBLIC, "127.1.0.1")
    join(player, 7)
    first.stop()
    et(server)
    assert player.ask(sequenced(7)) == sequenced(7)


def test_debug_log_shows_commands_but_no_userinfo(et, server, udp):
    relay = et(server, "--debug")
    player = udp.client(PUBLIC)
    player.send(OOB + b"rcon hunter2 status")
    join(player, 7)
    relay.stop()
    assert relay.log(f"registered {format_address(server.address)} on port 27960")
    assert relay.log(f"connect {format_address(player.address)} as port "
                     f"{server.received[-1][1][1]}$")
    assert relay.log("connectionless packet", command="rcon", size=23, fate="filtered")
    assert relay.log("probe") and relay.log("session closed", packets_up=2, packets_down=2)
    assert "hunter2" not in relay.stderr.text


def test_debug_log_has_each_probes_result_and_the_number_of_sessions(et, server, udp):
    relay = et(server, "--debug", "--heartbeat-interval", "1")
    relay.wait_log("probe result", server=server.address, result="answered")
    for qport in 1, 2:
        join(udp.client(PUBLIC), qport)
    server.silent = True
    relay.wait_log("probe result", server=server.address, result="silent")
    relay.stop()
    assert list({record["id"]: record["sessions"]
                 for record in relay.log("session opened")}.values()) == ["1", "2"]
    assert [record["sessions"] for record in relay.log("session closed")] == ["1", "0"]


def test_config_file_route_speaks_the_protocol(midlane, server, udp):
    relay = midlane.start("--master", "none", config=f"""
        [[route]]
        name = "et"
        protocol = "idtech3"
        listen = "127.0.0.1:27960"
        server = "{format_address(server.address)}"
    """)
    relay.wait_log("ET server .* is up")
    udp.client(PUBLIC).send(OOB + b"rcon a b")
    assert OOB + b"rcon a b" not in arrived(server, udp)
