"""What outlasts an upgrade beside the sessions."""

import json
import os

import pytest

from captures import read_pcap
from harness import DATA, format_address, wait_until
from harness.admin import ADMIN, TOKEN, Admin, relay_with_admin, start_admin
from harness.ddnet_master import Master
from harness.ddnet_wire import WirePlayer
from harness.idtech3 import CONTROL, EtServer, call, join, register, sequenced, start_et
from harness.idtech3 import TOKEN as ET_TOKEN
from harness.idtech3 import Master as EtMaster
from harness.midlane import Midlane
from harness.nats_client import INPUTS, NAMES
from harness.offload import offload, start_offloading
from harness.process import Output
from harness.upgrade import Installed, Steady, descriptors, upgrade
from test_lab import assert_carried

SAVED = DATA / "saved_state"
ENV = {"MIDLANE_ADMIN_TOKEN": TOKEN}


def sanction_some(admin):
    admin.post("/v1/sanctions", {"ip": "192.0.2.0/24", "reason": "bots", "seconds": 3600})
    admin.post("/v1/sanctions", {"ip": "2001:db8::1", "kind": "mute", "route": "main"})
    admin.delete(f"/v1/sanctions/{admin.post('/v1/sanctions', {'ip': '198.51.100.7'})['id']}")
    return moderation(admin)


def moderation(admin):
    sanctions = [{key: value for key, value in each.items() if "left" not in key}
                 for each in admin.get("/v1/sanctions")]
    return sanctions, admin.get("/v1/history")


def test_routes_links_drains_and_a_token_from_the_api(midlane, udp, echo):
    relay = midlane.relay(echo.address, "--admin", ADMIN, "--protocol", "raw")
    admin = Admin(relay, token=relay.stderr.wait_for(r"#token=(\w+)")[1])
    client = udp.client(admin.add_route("extra", echo.address, max_sessions=7))
    client.ask(b"hello")
    admin.put("/v1/routes/extra/netem", {"up": "delay=1ms"})
    admin.put("/v1/routes/extra/drain")
    before = admin.get("/v1/routes"), sanction_some(admin)

    upgrade(relay)
    upgrade(relay)

    assert (admin.get("/v1/routes"), moderation(admin)) == before
    assert client.ask(b"again") == b"again"
    admin.delete("/v1/routes/extra")


def test_a_config_that_wants_the_name_of_a_route_from_the_api_is_refused(midlane, echo):
    config = f'listen = "127.0.0.1:8303"\nserver = "{format_address(echo.address)}"\n'
    admin = start_admin(midlane, config=config)
    admin.add_route("extra", echo.address)
    admin.process.config_path.write_text(
        config + '[[route]]\nname = "extra"\nlisten = "127.0.0.1:8304"\nserver = "127.0.0.1:9"')

    assert '"extra", made through the API' in admin.call("POST", "/v1/upgrade")[1]["error"]


def test_the_state_folder_stays_locked_and_is_written_on(midlane, echo):
    admin = relay_with_admin(midlane, echo.address, "--state-dir", "state")
    before = sanction_some(admin)

    upgrade(admin.process)

    assert moderation(admin) == before
    assert "in use" in midlane.run("--listen", "127.0.0.1:0", "--server", echo.address,
                                   "--state-dir", "state").stderr.text
    admin.post("/v1/sanctions", {"ip": "203.0.113.1"})
    before = moderation(admin)
    admin.process.kill()
    assert moderation(relay_with_admin(midlane, echo.address, "--state-dir", "state")) == before


def test_a_new_state_folder_gets_what_was_in_memory(midlane, echo, tmp_path):
    config = f'listen = "127.0.0.1:8303"\nserver = "{format_address(echo.address)}"\n'
    admin = start_admin(midlane, config=config)
    before = sanction_some(admin)
    config += f'state_dir = "{tmp_path}/state"'
    admin.process.config_path.write_text(config)

    upgrade(admin.process)

    admin.process.stop()
    assert moderation(start_admin(midlane, config=config)) == before


def test_names_stay_held_here_and_on_nats(midlane, ddnet, udp, nats, bus):
    server = ddnet.server(8310)
    admin = relay_with_admin(midlane, server.address, "--protocol", "ddnet", "--nats", nats.url,
                             "--instance", "a")
    other = midlane.relay(ddnet.server(8311).address, "--protocol", "ddnet", "--nats", nats.url,
                          "--instance", "b")
    WirePlayer(udp.client(admin.process.address, source="127.1.0.1")).join("alice")
    WirePlayer(udp.client(other.address, source="127.1.0.2")).join("bob")
    held = wait_until(lambda: len(names := bus.entries(NAMES)) == 2 and names, "both names")
    wait_until(lambda: admin.get("/v1/players?name=bob")["players"], "bob to be known")

    nats.freeze()
    upgrade(admin.process)

    for number, name in enumerate(["alice", "bob"], 3):
        client = udp.client(admin.process.address, source=f"127.1.0.{number}")
        WirePlayer(client).join(name)
        assert admin.session(client)["name"] == f"(1){name}"
    nats.thaw()
    now = wait_until(lambda: len(names := bus.entries(NAMES)) == 4 and names, "all four names")
    assert held.keys() < now.keys()
    assert not admin.process.log("another instance has the same name")


def test_every_input_is_recorded_once(midlane, ddnet, teeworlds, nats, bus):
    relay = midlane.relay(ddnet.server(8310).address, "--nats", nats.url)
    player = teeworlds.player(relay.address, "alice")

    def stored():
        return bus.stream(INPUTS).get("state", {}).get("messages", 0)

    for direction in "left", "right":
        upgrade(relay)
        before = stored()
        player.move(direction)
        wait_until(lambda: stored() > before + 5, "more inputs")
    player.disconnect()
    relay.wait_log("session closed")

    totals = relay.totals()
    assert (totals["inputs_recorded"], totals["inputs_dropped"]) == (stored(), 0)


def test_a_master_hears_no_goodbye(midlane, ddnet, cleanup):
    master = Master(cleanup)
    admin = start_admin(midlane, "--listen", "127.0.0.1:8303", "--server",
                        ddnet.server(8310).address, "--register", "--register-url", master.url)
    master.wait_listed("tw-0.6+udp://127.0.0.1:8303")

    upgrade(admin.process)

    assert master.servers()
    assert not any(request.headers.get("Action") == "delete" for request in master.requests)
    admin.process.stop()
    master.wait_deleted()


def test_a_registered_server_keeps_its_player_bans_and_listing(midlane, udp, tmp_path):
    key, public, server, master = "k" * 32, ("127.0.0.1", 27961), EtServer(udp), EtMaster(udp)
    et = start_et(midlane, tmp_path / "state", master=master.address, control=CONTROL)
    server.show(key)
    assert register(server, 27961, key)[0] == 200
    call("PUT", "/bans/192.0.2.1", key)
    master.wait_listed(public)
    player = udp.client(public)
    join(player, 7)
    before = [call("GET", path, key) for path in ("/server", "/bans")]

    upgrade(et)

    assert player.ask(sequenced(7)) == sequenced(7)
    assert [call("GET", path, key) for path in ("/server", "/bans")] == before
    master.catch_up(udp)
    assert not master.flatlines()


def test_a_registered_server_leaves_its_usual_name_to_a_route_that_had_it(midlane, udp, echo,
                                                                          tmp_path):
    key, server = "k" * 32, EtServer(udp)
    admin = Admin(start_et(midlane, tmp_path / "state", "--admin", ADMIN, control=CONTROL,
                           env={**ENV, "ETRELAY_CONTROL_TOKEN": ET_TOKEN}))
    client = udp.client(admin.add_route("et-27961", echo.address, protocol="raw"))
    server.show(key)
    assert register(server, 27961, key)[0] == 200
    call("PUT", "/bans/192.0.2.1", key)

    upgrade(admin.process)

    assert client.ask(b"hello") == b"hello"
    assert [ban["route"] for ban in admin.get("/v1/sanctions")] == ["et-27961-2"]


def test_a_recording_reports_and_inspection_cover_the_whole_run(midlane, udp, echo, tmp_path):
    relay = midlane.relay(echo.address, "--protocol", "raw", "--netem", "delay=1ms", "--inspect",
                          "--record", "all.pcap", "--report", "report.json",
                          "--report-html", "report.html")
    client = udp.client(relay.address)
    for _ in range(3):
        client.ask(b"hello")
        upgrade(relay)
    relay.stop()

    assert len(read_pcap(tmp_path / "all.pcap")[1]) == len(relay.stdout.lines) == 6
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["up"]["measured"]["received"] == 3
    assert format_address(client.address) in (tmp_path / "report.html").read_text()


def test_a_recording_that_is_stuck_stops_the_upgrade(midlane, udp, echo, tmp_path, cleanup):
    os.mkfifo(tmp_path / "pipe")
    cleanup.callback(os.close, os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK))
    admin = relay_with_admin(midlane, echo.address, "--record", "pipe")
    client = udp.client(admin.process.address)
    for _ in range(4):
        client.ask(bytes(30000))

    assert "does not take what is written" in admin.call("POST", "/v1/upgrade")[1]["error"]


def overfill(client):
    """24 MB, which is more than both buffers of any writer take."""
    for _ in range(200):
        client.ask(bytes(60000))


def test_what_a_recording_has_missed_is_still_told_at_its_end(midlane, udp, echo, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    relay = midlane.relay(echo.address, "--protocol", "raw", "--record", "pipe")
    client = udp.client(relay.address)
    overfill(client)
    os.set_blocking(reader, True)
    recording = Output("the recording", open(reader, "rb"))
    wait_until(lambda: client.ask(b"\nlast\n") and "last" in recording.lines, "it to catch up")

    upgrade(relay)

    relay.stop()
    assert relay.log("the recording misses datagrams")


def test_what_inspection_has_dropped_is_still_told_at_its_end(midlane, udp, echo):
    reader, writer = os.pipe()
    relay = midlane.relay(echo.address, "--protocol", "raw", "--inspect-raw", stdout=writer)
    os.close(writer)
    overfill(udp.client(relay.address))
    relay.wait_log("--inspect is dropping lines")
    Output("stdout", open(reader, "rb"))

    upgrade(relay)

    relay.stop()
    assert relay.log("--inspect dropped lines")


def test_dropped_log_lines_stay_counted(midlane, udp, echo):
    reader, writer = os.pipe()
    relay = midlane.relay(echo.address, "--protocol", "raw", "--admin", ADMIN, "--log-level",
                          "debug", "--log-payload", listen=8303, ready=None, env=ENV, stderr=writer)
    os.close(writer)
    admin, probe = Admin(relay), udp.client(8303)
    wait_until(lambda: probe.send(b"ready?") or probe.poll(0.05), "the relay to start")
    overfill(udp.client(8303))
    dropped = admin.metrics()("log_lines_dropped_total")
    assert dropped > 0

    admin.post("/v1/upgrade")

    assert admin.metrics()("log_lines_dropped_total") >= dropped
    log = Output("stderr", open(reader, "rb"))
    relay.stop()
    log.wait_end()


def test_what_became_of_resumed_sessions_stays_counted(midlane, udp, echo):
    flags = "--listen", "127.0.0.1:8303", "--server", echo.address, "--resume-dir", "resume"
    relay = midlane.start(*flags, "--protocol", "raw")
    for number in 1, 2, 3:
        udp.client(8303, source=f"127.1.0.{number}").ask(b"hello")
    relay.kill()
    admin = start_admin(midlane, *flags, "--protocol", "raw", "--deny", "127.1.0.3")

    upgrade(admin.process)
    upgrade(admin.process)

    metrics = admin.metrics()
    assert metrics("resumed_sessions_total") == 2
    assert metrics("resume_dropped_total", reason="closed") == metrics("resume_dropped_total") == 1


def test_a_scenario_goes_on_unless_it_has_changed(midlane, udp, echo, tmp_path):
    scenario = tmp_path / "scenario.toml"
    steps = '[[step]]\nat = "0s"\nnetem_up = "dup=100%"\n[[step]]\nat = "{}"\nnetem_up = "off"\n'
    scenario.write_text(steps.format("1h"))
    relay = midlane.relay(echo.address, "--scenario", scenario)
    client = udp.client(relay.address)

    upgrade(relay)

    assert [client.ask(b"twice"), client.receive()] == [b"twice", b"twice"]
    assert len(relay.log("scenario step$", step=1)) == 1
    scenario.write_text(steps.format("3s"))
    upgrade(relay)
    upgrade(relay)
    relay.wait_log("scenario step$", step=2)
    assert len(relay.log("scenario step$", step=1)) == 2


def test_a_route_that_waits_for_its_name_is_not_looked_up_in_the_pause(midlane, dns, udp, echo):
    relay = midlane.start("--wait-for-network", ready="route waiting", config=f"""
        listen = "127.0.0.1:8303"
        server = "game.test:{echo.address[1]}"
        route = [{{ name = "late", listen = "127.0.0.1:8304", server = "late.test:9" }}]""")
    dns.records["game.test"] = "127.0.0.1"
    client = udp.client(relay.address)
    client.ask(b"hello")
    del dns.records["game.test"]

    upgrade(relay)

    assert client.ask(b"again") == b"again"
    dns.records["late.test"] = "127.0.0.1"
    relay.wait_log("listening", route="late")


def test_the_lab_upgrades(midlane, udp):
    lab = midlane.start("lab")
    one, other = udp.client(lab.address), udp.client(lab.address)
    assert_carried(one, other)

    upgrade(lab)

    assert_carried(other, one)


@pytest.mark.parametrize("hook", ["tcx", "clsact"])
def test_offloaded_sessions_lose_nothing_and_return_to_the_kernel(midlane, udp, echo, hook):
    relay = start_offloading(midlane, "--listen", "127.0.0.1:0", "--server", echo.address,
                             hook=hook)
    client = udp.client(relay.address)
    offload(relay, client)
    count = descriptors(relay)

    with Steady([client]) as steady:
        for _ in range(2):
            mark = relay.mark()
            upgrade(relay)
            relay.wait_log("session offloaded", after=mark)

    wait_until(lambda: descriptors(relay) <= count, "as few descriptors as at first")
    totals = relay.totals()
    assert (totals["sessions"], totals["packets_up"]) == (1, 1 + steady.sent)


def record_state(spawn, udp, ddnet, tmp_path):
    """Returns a file of the state that tests/data/saved_state/README.md describes."""
    ddnet.server(18310)
    EtServer(udp, 18311)
    echo = udp.echo(18312)
    installed = Installed(tmp_path)
    relay = spawn([installed.path, "--config", SAVED / "midlane.toml", "--admin",
                   format_address(ADMIN)], kind=Midlane, env=ENV)
    relay.wait_log("admin listening")
    admin = Admin(relay)
    alice = WirePlayer(udp.client(18303, source="127.1.0.1")).join("alice")
    admin.post("/v1/sanctions", {"ip": "127.1.0.1", "kind": "mute"})
    admin.post("/v1/sanctions", {"ip": "192.0.2.0/24", "reason": "bots"})
    alice.say("unheard")
    player = udp.client(18304, source="127.1.0.2")
    join(player, 7)
    player.ask(sequenced(7))
    udp.client(18305, source="127.1.0.3").send(b"waiting")
    echo.wait_received(1)
    admin.add_route("extra", echo.address, protocol="raw")
    admin.put("/v1/routes/raw/drain")
    installed.script(f"cat /dev/fd/$MIDLANE_UPGRADE_STATE > {tmp_path}/state")
    admin.call("POST", "/v1/upgrade")
    relay.kill()
    state, path = tmp_path / "state", bytes(installed.path)
    state.write_bytes(state.read_bytes().replace(path, b"/usr/bin/midlane".rjust(len(path), b"/")))
    return state


def test_recorded_states_pass_the_check(midlane, spawn, udp, ddnet, tmp_path):
    fresh = record_state(spawn, udp, ddnet, tmp_path)
    if name := os.environ.get("RECORD_STATE"):
        with open(SAVED / f"{name}.state", "xb") as kept:
            kept.write(fresh.read_bytes())

    for path in fresh, *SAVED.glob("*.state"):
        with open(path, "rb") as state:
            check = midlane.run("--check-upgrade", "--config", SAVED / "midlane.toml", "--admin",
                                ADMIN, pass_fds=[state.fileno()],
                                env={**ENV, "MIDLANE_UPGRADE_STATE": str(state.fileno())})
        assert check.returncode == 0, check.stderr.text
        assert "ready to take over" in check.stdout.text
