"""Reading the config again, by SIGHUP and through the API."""

import os
import signal
import struct
import threading
import time
from collections import defaultdict

import pytest

from harness import format_address, wait_until
from harness.admin import start_admin

MAIN, SIDE = ("127.0.0.1", 8303), ("127.0.0.1", 8304)


def main(server, extra=""):
    return f'listen = "{format_address(MAIN)}"\nserver = "{format_address(server)}"\n{extra}\n'


def route(name, listen, server):
    return (f'[[route]]\nname = "{name}"\nlisten = "{format_address(listen)}"\n'
            f'server = "{format_address(server)}"\n')


def write(admin, text):
    draft = admin.process.config_path.with_suffix(".new")
    draft.write_text(text)
    draft.replace(admin.process.config_path)


def reload(admin, text):
    write(admin, text)
    return admin.post("/v1/reload")["routes"]


def hang_up(admin, outcome, count):
    """By count, since the line of a reload through the API may come after its answer."""
    admin.process.send_signal(signal.SIGHUP)
    return admin.process.wait_log(outcome, count=count)


@pytest.fixture
def admin(midlane, echo):
    return start_admin(midlane, config=main(echo.address))


def test_a_hundred_reloads_under_load_lose_nothing_and_change_no_port(admin, udp, echo):
    clients = [udp.client(MAIN, f"127.1.0.{number + 1}") for number in range(64)]
    stop = threading.Event()
    ticks = 0

    def play():
        nonlocal ticks
        start = time.monotonic()
        while not stop.wait(max(0, start + ticks / 50 - time.monotonic())):
            # No more on its way than a socket holds, however slow the machine is.
            wait_until(lambda: len(echo.received) >= 64 * (ticks - 25), "the server to catch up")
            for number, client in enumerate(clients):
                client.send(struct.pack("!BI", number, ticks))
            ticks += 1

    player = threading.Thread(target=play)
    player.start()
    try:
        for number in range(100):
            wait_until(lambda: ticks > number, interval=0.005)
            write(admin, main(echo.address, f"""
                max_sessions = {100 + number}
                max_sessions_per_ip = {number % 2}
                deny = ["192.0.2.{number}"]
                netem = "{['off', 'delay=5ms', 'delay=30ms,jitter=5ms'][number % 3]}"
                [[rule]]
                message = "cl_say"
                contains = "{number}"
                action = "drop"
                """) + (route("side", SIDE, echo.address) if number % 4 < 2 else ""))
            if number % 2:
                hang_up(admin, "reloaded", count=number + 1)
            else:
                admin.post("/v1/reload")
    finally:
        stop.set()
        player.join()

    for number, client in enumerate(clients):
        assert sorted(client.receive() for _ in range(ticks)) == [
            struct.pack("!BI", number, tick) for tick in range(ticks)]
    sources = defaultdict(set)
    for data, source in echo.received:
        sources[data[0]].add(source)
    assert [len(seen) for seen in sources.values()] == [1] * 64
    assert admin.get("/v1/routes/main")["max_sessions"] == 199
    totals = admin.process.totals()
    assert (totals["sessions"], totals["dropped"], totals["forwarded"]) == (64, 0, 128 * ticks)
    assert len(admin.process.log("reloaded")) == 100


def test_sighup_needs_no_admin_api(midlane, udp, echo):
    relay = midlane.start(config=main(echo.address))
    relay.config_path.write_text(main(echo.address) + route("side", SIDE, echo.address))
    relay.send_signal(signal.SIGHUP)
    relay.wait_log("reloaded", routes=2)
    assert udp.client(SIDE).ask(b"hello") == b"hello"


def test_routes_come_move_and_go(admin, udp, echo):
    moved = ("127.0.0.1", 8305)
    events = admin.events()
    assert reload(admin, main(echo.address) + route("side", SIDE, echo.address)) == ["main", "side"]
    assert udp.client(SIDE).ask(b"hello") == b"hello"
    reload(admin, main(echo.address) + route("side", moved, echo.address))
    assert udp.client(moved).ask(b"hello") == b"hello"
    udp.socket(SIDE)
    assert reload(admin, main(echo.address)) == ["main"]
    udp.socket(moved)
    events.wait("route_stopped", route="side")
    admin.delete("/v1/routes/main")
    assert admin.post("/v1/reload") == {"routes": ["main"], "waiting": [], "needs_restart": []}


def test_a_changed_server_applies_to_new_sessions(admin, udp):
    veteran = udp.client(MAIN)
    assert veteran.ask(b"hello") == b"hello"
    reload(admin, main(udp.server(lambda data, sender: b"from the new one").address))
    assert veteran.ask(b"hello") == b"hello"
    assert udp.client(MAIN).ask(b"hello") == b"from the new one"


@pytest.mark.parametrize("fault", ["syntax", "value", "missing", "port", "name"])
def test_a_fault_leaves_the_old_config_whole_and_says_why(dns, admin, udp, echo, fault):
    client = udp.client(MAIN)
    client.ask(b"hello")
    before = admin.get("/v1/routes")
    taken = udp.socket().address
    changes = main(9, 'netem = "loss=100%"') + route("side", SIDE, echo.address)
    ending, status, why = {
        "syntax": ("[[route", 400, "midlane.toml:8:"),
        "value": ('timeout = "soon"', 400, '"soon"'),
        "missing": ("", 400, "No such file"),
        "port": (route("late", taken, echo.address), 409, format_address(taken)),
        "name": (route("late", 8305, "none.test:1"), 400, "none.test"),
    }[fault]
    write(admin, changes + ending)
    if fault == "missing":
        admin.process.config_path.unlink()

    answer = admin.call("POST", "/v1/reload")
    assert answer[0] == status and why in answer[1]["error"]
    assert why in hang_up(admin, "reload failed", count=2)["error"]
    assert admin.get("/v1/routes") == before
    assert client.ask(b"still") == b"still"
    udp.socket(SIDE)


def test_a_range_that_is_split_names_the_route_that_has_the_port(midlane, echo):
    admin = start_admin(midlane, config='listen = "127.0.0.1:8303-8304"\n'
                                        'server = "127.0.0.1:9000-9001"')
    split = main(echo.address) + route("side", SIDE, echo.address)
    write(admin, split)
    status, body = admin.call("POST", "/v1/reload")
    assert status == 409 and '"main" still has that port' in body["error"]
    reload(admin, main(echo.address))
    assert reload(admin, split) == ["main", "side"]


def test_routes_made_through_the_api_are_untouched(admin, udp, echo):
    listen = admin.add_route("made", echo.address)
    client = udp.client(listen)
    client.ask(b"hello")
    before = admin.get("/v1/routes/made")
    assert reload(admin, 'netem = "loss=100%"\ndeny = "127.0.0.0/8"') == ["made"]
    for clash in route("made", SIDE, 9), route("other", listen, 9):
        write(admin, clash)
        assert admin.call("POST", "/v1/reload")[0] == 409
    assert admin.get("/v1/routes/made") == before
    assert client.ask(b"still") == b"still" and echo.received[0][1] == echo.received[1][1]


def test_live_changes_stay_unless_the_file_changes_that_link(admin, echo):
    admin.put("/v1/routes/main/netem", {"up": "delay=1ms", "down": "delay=2ms"})
    admin.put("/v1/routes/main/drain")
    reload(admin, main(echo.address, 'netem_down = "delay=3ms"'))
    status = admin.get("/v1/routes/main")["status"]
    assert status["draining"] and status["link"] == {"up": "delay=1ms", "down": "delay=3ms"}


def test_limits_reach_those_who_play(admin, udp, echo):
    stays, denied = udp.client(MAIN, "127.1.0.1"), udp.client(MAIN, "127.1.0.2")
    assert stays.ask(b"hi") == denied.ask(b"hi") == b"hi"
    reload(admin, main(echo.address, 'deny = "127.1.0.2"\nmax_sessions = 1\nworkers = 7'))
    admin.process.wait_log(".*only with a restart", key="workers")
    assert [session["client"] for session in admin.get("/v1/sessions")] == [
        format_address(stays.address)]
    denied.send(b"")
    admin.wait_dropped("not_allowed", 1)
    udp.client(MAIN).send(b"")
    admin.wait_dropped("session_cap", 1)
    assert stays.ask(b"still") == b"still"


def test_caller_and_log_are_told_each_key_that_needs_a_restart(admin, echo):
    fixed = {"netem_max_bytes": '"1MiB"', "netem_precise": "true",
             "report": '"r.json"', "inspect": "true",
             "inspect_raw": "true", "inspect_json": "true", "inspect_only": '"cl_say"',
             "inspect_hide": '"sv_chat"', "inspect_secrets": "true", "state_dir": '"state"',
             "instance": '"berlin"', "no_record_inputs": "true", "workers": "3",
             "offload": '"auto"', "log_payload": "true", "no_color": "true"}
    write(admin, main(echo.address, "".join(f"{key} = {value}\n" for key, value in fixed.items())))
    for _ in range(2):
        assert admin.post("/v1/reload")["needs_restart"] == list(fixed)
    for key in fixed:
        admin.process.wait_log(".*only with a restart", key=key)
    # A default that is spelt out, a key that applies at once, and one that a flag overrides.
    write(admin, main(echo.address, 'workers = 1\ninstance = "proxy"\nlog_level = "debug"\n'
                                    'admin = "127.0.0.1:1"'))
    assert admin.post("/v1/reload")["needs_restart"] == []


def test_a_recording_that_is_read_slowly_does_not_hold_up_a_reload(midlane, udp, echo, tmp_path):
    pipe_path = tmp_path / "live.pcap"
    os.mkfifo(pipe_path)
    with open(os.open(pipe_path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:
        admin = start_admin(midlane, config=main(echo.address, f'record = "{pipe_path}"'))
        client = udp.client(MAIN)
        for _ in range(50):
            client.ask(bytes(50000))
        os.set_blocking(pipe.fileno(), True)
        answered = threading.Event()
        sizes = []

        def sip():
            while not answered.wait(0.05):
                sizes.append(len(pipe.read(16384)))

        reader = threading.Thread(target=sip)
        reader.start()
        reload(admin, main(echo.address))
        answered.set()
        reader.join()
        rest = len(pipe.readall())
    assert rest > 1000000 and sum(sizes) + rest > 100 * 50000


def test_a_new_rule_applies_to_a_player_who_stays_connected(midlane, ddnet, teeworlds):
    server = ddnet.server()
    admin = start_admin(midlane, config=main(server.address))
    alice = teeworlds.player(MAIN, "alice")
    reload(admin, main(server.address, '[[rule]]\nmessage = "cl_say"\ncontains = "darn"\n'
                                       'action = { replace = { text = "oh dear" } }'))
    alice.say("darn it")
    server.wait_for("alice: oh dear")
    reload(admin, main(server.address))
    alice.say("darn again")
    server.wait_for("alice: darn again")
