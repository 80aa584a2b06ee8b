"""--wait-for-network: routes whose names, addresses or pools come late."""

import signal

import pytest

from harness import ROOT, format_address, wait_until
from harness.admin import start_admin
from harness.browser import Browser
from harness.idtech3 import start_et, store_et_server
from harness.reload import reload

FRONT, PLAYER = "192.0.2.1", "192.0.2.2"
# What a route may lack: its keys, the words of the error, and what brings it.
LATE = {
    "server": ({"server": "game.test:8310"}, 'cannot resolve "game.test"',
               lambda local, dns: dns.records.update({"game.test": "127.0.0.1"})),
    "backup": ({"backup_server": "spare.test:8310"}, 'cannot resolve "spare.test"',
               lambda local, dns: dns.records.update({"spare.test": "127.0.0.2"})),
    "name": ({"listen": "front.test:8304"}, 'cannot resolve "front.test"',
             lambda local, dns: dns.records.update({"front.test": FRONT})),
    "address": ({"listen": "192.0.2.9:8304"}, "cannot listen",
                lambda local, dns: local.add_address("192.0.2.9/24", "to-player")),
    "pool": ({"source_pool": "100.64.0.0/16"}, "cannot be bound",
             lambda local, dns: local.ip("route add local 100.64.0.0/16 dev lo")),
}
HUB = 'listen = "0.0.0.0:8303"\nserver = "127.0.0.1:8310"\nprotocol = "raw"\n'
WAIT = "wait_for_network = true\n"


def route(name="late", **keys):
    keys = {"name": name, "listen": "0.0.0.0:8304", "server": "127.0.0.1:8310", **keys}
    return "[[route]]\n" + "".join(f'{key} = "{value}"\n' for key, value in keys.items())


@pytest.fixture
def ask(network, udp):
    """Asks the echo server through a port of midlane's, from another machine."""
    player = network.host("player")
    network.link(network.local, f"{FRONT}/24", player, f"{PLAYER}/24")
    for ip in FRONT, "127.0.0.1":
        udp.echo((ip, 8310))

    def through(port, ip=FRONT):
        with player:
            return udp.client((ip, port), source=PLAYER).ask(b"hello") == b"hello"

    assert through(8310)
    return through


def status(admin, name="late"):
    return admin.get(f"/v1/routes/{name}")["status"]


@pytest.mark.parametrize("what", LATE)
def test_a_route_waits_while_the_others_run(midlane, network, dns, ask, what):
    keys, words, bring = LATE[what]
    refused = midlane.start(config=HUB + route(**keys), ready=None)
    assert refused.wait() == 1
    assert words in refused.stderr.text and "--wait-for-network" in refused.stderr.text

    admin = start_admin(midlane, "--wait-for-network", config=HUB + route(**keys))
    assert words in admin.process.wait_log("route waiting", route="late")["error"]
    assert ask(8303)
    assert status(admin)["state"] == "waiting" and words in status(admin)["waiting_for"]
    assert status(admin, "main")["state"] == "running"
    assert admin.metrics()("route_waiting", route="late") == 1
    assert admin.metrics()("routes") == 1

    events = admin.events("")
    bring(network.local, dns)
    events.wait("route_started", route="late")
    assert ask(8304, "192.0.2.9" if what == "address" else FRONT)
    assert status(admin)["state"] == "running" and status(admin)["origin"] == "config"
    assert admin.metrics()("route_waiting") == 0
    assert len(admin.process.log("route waiting")) == 1


def test_an_interface_may_come_late(midlane, network):
    relay = midlane.relay(8310, "--wait-for-network", listen="[fe80::1%to-home]:8303",
                          ready="route waiting")
    network.link(network.local, "fe80::1/64", network.host("home"), "fe80::2/64")
    relay.wait_log("listening", listen="[fe80::1%to-home]:8303")


def test_the_admin_address_may_come_late(midlane, network):
    flags = "--server", "127.0.0.1:8310", "--admin", f"{FRONT}:8900"
    assert "--wait-for-network" in midlane.run(*flags).stderr.text
    relay = midlane.start(*flags, "--wait-for-network", ready="admin waiting")
    network.local.add_address(f"{FRONT}/32")
    relay.wait_log("admin listening", listen=f"{FRONT}:8900")


def test_what_time_cannot_mend_still_stops_the_start(midlane, udp):
    udp.socket(("0.0.0.0", 8303))
    done = midlane.run("--wait-for-network", "--server", "127.0.0.1:8310")
    assert done.returncode == 1 and "in use" in done.stderr.text
    assert "--wait-for-network" not in done.stderr.text


def test_a_port_that_is_taken_meanwhile_becomes_the_reason(midlane, udp, dns):
    relay = midlane.start(config=WAIT + HUB + route(server="game.test:8310"))
    relay.wait_log("route waiting")
    holder = udp.socket(("0.0.0.0", 8304))
    dns.records["game.test"] = "127.0.0.1"
    assert "in use" in relay.wait_log("route waiting", count=2)["error"]
    holder.close()
    relay.wait_log("listening", route="late")


def test_reloads_add_change_and_remove_waiting_routes(midlane, dns, ask):
    admin = start_admin(midlane, config=WAIT + HUB + route(server="game.test:8310"))
    relay = admin.process
    other = route("other", listen="0.0.0.0:8305", server="other.test:8310")
    admin.put("/v1/routes/late/drain", None)
    reload(relay, WAIT + HUB + route(server="game.test:8310") + other)
    assert status(admin)["state"] == status(admin, "other")["state"] == "waiting"

    reload(relay, WAIT + HUB + route())
    assert [each["name"] for each in admin.get("/v1/routes")] == ["main", "late"]
    assert status(admin)["state"] == "running" and status(admin)["draining"]
    admin.delete("/v1/routes/late/drain")

    # A mistyped name must not take a running route from its players.
    relay.config_path.write_text(WAIT + HUB + route(server="typo.test:8310"))
    relay.send_signal(signal.SIGHUP)
    assert "typo.test" in relay.wait_log("reload failed")["error"]
    assert ask(8304)


def test_the_api_refuses_what_cannot_run_and_removes_what_waits(midlane, dns):
    admin = start_admin(midlane, config=WAIT + HUB + route(server="game.test:8310"))
    new = {"name": "new", "listen": "0.0.0.0:8305", "server": "game.test:8310"}
    assert admin.call("POST", "/v1/routes", new)[0] == 400
    taken = {**new, "listen": "0.0.0.0:8304", "server": "127.0.0.1:8310"}
    assert admin.call("POST", "/v1/routes", taken)[0] == 409
    admin.delete("/v1/routes/late")
    assert [each["name"] for each in admin.get("/v1/routes")] == ["main"]


def test_ctl_and_the_dashboard_show_it(midlane, dns, spawn, cleanup):
    admin = start_admin(midlane, config=WAIT + HUB + route(server="game.test:8310"))
    address = format_address(admin.address)
    table = midlane.run("ctl", "--admin", address, "routes",
                        env={"MIDLANE_ADMIN_TOKEN": admin.token}).stdout.lines
    assert ["waiting" in line for line in table] == [False, False, True]
    browser = Browser(spawn, cleanup)
    browser.open(f"http://{address}/#token={admin.token}")
    browser.wait_text('[data-route="late"]', "(?s)waiting.*cannot resolve")
    dns.records["game.test"] = "127.0.0.1"
    wait_until(lambda: "waiting" not in browser.texts('[data-route="late"]')[0], "the start")


@pytest.mark.parametrize("listen", [FRONT, "front.test"])
def test_et_and_its_stored_servers_wait(midlane, network, dns, tmp_path, listen):
    store_et_server(tmp_path, 27961, "127.0.0.1:28001")
    relay = start_et(midlane, tmp_path, "127.0.0.1:28000", "--wait-for-network",
                     "--listen", f"{listen}:27960", control="127.0.0.1:0")
    assert [line["route"] for line in relay.log("route waiting")] == ["main", "et-27961"]
    assert not relay.log("registered")
    dns.records["front.test"] = FRONT
    network.local.add_address(f"{FRONT}/32")
    relay.wait_log("listening", listen=f"{FRONT}:27960")
    relay.wait_log("listening", listen=f"{FRONT}:27961")
    relay.wait_log("registered 127.0.0.1:28001 on port 27961")
    relay.wait_log("registered 127.0.0.1:28000 on port 27960")


def test_et_without_a_control_api_says_when_its_route_starts(midlane, network, tmp_path):
    relay = midlane.start("et", "127.0.0.1:28000", "--master", "none", "--state-dir", tmp_path,
                          "--wait-for-network", "--listen", f"{FRONT}:27960", ready="route waiting")
    network.local.add_address(f"{FRONT}/32")
    relay.wait_log("registered 127.0.0.1:28000 on port 27960")


@pytest.mark.parametrize("unit", ["midlane.service", "midlane-et.service.in"])
def test_the_packaged_units_wait(unit):
    lines = (ROOT / "packaging" / "systemd" / unit).read_text().splitlines()
    assert "--wait-for-network" in next(line for line in lines if line.startswith("ExecStart="))
