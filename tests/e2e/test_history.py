"""The history of kicks, bans, mutes, moves and lifts: on disk, across instances, and searched."""

import json
import shutil
import time

import pytest

from harness import DATA, format_address, wait_until
from harness.admin import ADMIN, TOKEN, Admin, relay_with_admin
from harness.ddnet import PASSWORDS

STREAM = "ddnet_proxy_history"
VERSION_1 = DATA / "store" / "history-v1"
HEADER = {"format": "midlane history", "version": 1}
DAY_MS = 24 * 3600 * 1000
NOWHERE = ("127.0.0.1", 9)


@pytest.fixture
def instance(midlane, nats):
    """Starts an instance on NATS with an admin API of its own."""
    ports = {}

    def start(name, *flags, server=NOWHERE, **options):
        address = ADMIN[0], ports.setdefault(name, ADMIN[1] + len(ports))
        return Admin(midlane.start(
            "--listen", "127.0.0.1:0", "--server", format_address(server), "--nats", nats.url,
            "--instance", name, "--admin", format_address(address), *flags, name=f"midlane {name}",
            ready="admin listening", env={"MIDLANE_ADMIN_TOKEN": TOKEN}, **options), address)

    return start


def history(admin, query="", member="ip"):
    return [entry[member] for entry in admin.get(f"/v1/history?{query}")]


def wait_history(admin, *ips):
    wait_until(lambda: sorted(history(admin)) == sorted(ips), f"a history of {ips}")


def wait_stored(bus, count):
    wait_until(lambda: bus.stream(STREAM).get("state", {}).get("messages") == count,
               f"{count} entries on NATS")


def ban(admin, ip):
    return admin.post("/v1/sanctions", {"ip": ip})


def ctl(midlane, admin, *arguments):
    process = midlane.start("ctl", "history", *arguments, ready=None, env={
        "MIDLANE_ADMIN": format_address(admin.address), "MIDLANE_ADMIN_TOKEN": TOKEN})
    process.wait()
    return process


def line(number, age_ms=0, **members):
    return {"id": f"{number:016x}", "at_ms": int(time.time() * 1000) - age_ms, "share": "staff",
            "action": "kick", "ip": f"10.0.{number >> 8}.{number & 255}", **members}


def write_history(folder, *lines):
    (folder / "history.jsonl").write_text("".join(json.dumps(x) + "\n" for x in (HEADER, *lines)))


def test_route_staff_see_only_their_route(midlane, ddnet, teeworlds, tmp_path):
    write_history(tmp_path, *(
        line(number, names=["bob"], instance=name, route=route, reason=f"{name}/{route}")
        for number, (name, route) in enumerate([("proxy", "main"), ("proxy", ""), ("x", "main")])))
    proxy = midlane.relay(ddnet.server(8310).address, "--state-dir", tmp_path,
                          config='rcon_scope = "route"')
    staff = teeworlds.player(proxy.address, "staff")
    staff.login(PASSWORDS["admin"])
    assert "1 entry" in staff.rcon("proxy_history bob", reply="in the history")
    staff.wait_rcon(": proxy/main")


def test_instances_catch_up_after_outages_without_doubles(instance, nats, tmp_path):
    one, two = instance("one"), instance("two", "--state-dir", tmp_path)
    ban(one, "192.0.2.1")
    wait_history(two, "192.0.2.1")
    two.process.kill()
    ban(one, "192.0.2.2")
    two = instance("two", "--state-dir", tmp_path)
    wait_history(two, "192.0.2.1", "192.0.2.2")

    nats.stop()
    ban(one, "192.0.2.3")
    ban(two, "192.0.2.4")
    assert one.metrics()("history_unsent_entries") >= 1
    two.process.kill()
    nats.start()
    for admin in (one, instance("two", "--state-dir", tmp_path), instance("three")):
        wait_until(lambda: len(history(admin)) >= 3, "an instance to catch up")
    wait_history(admin, *(f"192.0.2.{i}" for i in range(1, 5)))
    wait_until(lambda: one.get("/v1/history") == admin.get("/v1/history"), "the same history")
    wait_until(lambda: one.metrics()("history_unsent_entries") == 0, "all to be confirmed")


def test_removed_stream_is_filled_again_and_bad_entries_are_skipped(instance, bus, tmp_path):
    write_history(tmp_path, *(line(number) for number in range(1200)))
    one = instance("one", "--state-dir", tmp_path)
    wait_stored(bus, 1200)
    config = bus.stream(STREAM)["config"]
    assert (config["max_age"], config["max_msgs_per_subject"]) == (90 * DAY_MS * 1e6, 50000)
    assert bus.request(f"$JS.API.STREAM.DELETE.{STREAM}")["success"]
    wait_stored(bus, 1200)
    for entry in (line(5000, version=2), line(5001, version=1, action="drain"), line(0, version=1),
                  line(5002, 91 * DAY_MS, version=1), line(1200, version=1)):
        bus.request("ddnet.proxy.history.staff", entry)
    wait_until(lambda: history(one, "ip=10.0.4.176"), "the last entry")
    assert one.metrics()("history_entries", share="staff") == 1201
    assert one.metrics()("store_entries_skipped_total") == 2


def test_version_1_opens_whole(instance, bus, tmp_path):
    shutil.copytree(VERSION_1 / "folder", tmp_path / "state")
    one = instance("one", "--state-dir", tmp_path / "state", "--history-days", 36500)
    wait_stored(bus, 3)
    bus.request("ddnet.proxy.history.staff", (VERSION_1 / "message.json").read_bytes())
    wait_until(lambda: len(history(one)) == 4, "the entry from NATS")
    imported, lift, move, first = one.get("/v1/history")
    assert first == {
        "id": "1f00000000000001", "at": "2026-12-25T09:13:20.000Z", "action": "ban",
        "ip": "198.51.100.10-198.51.100.77", "names": ["bob", '猫 "x"'], "count": 2,
        "until": "2026-12-25T09:23:20.000Z", "instance": "berlin", "route": None,
        "destination": None, "reason": "spam", "by": "admin 'B' at 192.0.2.9:5000 on main",
        "login": "boris", "level": "admin"}
    assert (move["route"], move["destination"], move["level"]) == ("main", "novice", "rule")
    assert (lift["action"], lift["level"]) == ("unban", None)
    assert (imported["ip"], imported["count"]) == (None, 20000)


def test_search_pages_and_mistakes(midlane, tmp_path):
    write_history(tmp_path, line(3000, login="boris", names=["Bob\x1b[2J"], reason="x\ny"),
                  *(line(number, 1000 + number) for number in range(2100)))
    admin = relay_with_admin(midlane, NOWHERE, "--state-dir", tmp_path)
    assert history(admin, "ip=10.0.0.2/31") == ["10.0.0.2", "10.0.0.3"]
    assert history(admin, f"limit=2&before={7:016x}") == ["10.0.0.8", "10.0.0.9"]
    assert history(admin, "by=boris&name=bob", "login") == ["boris"]
    assert history(admin, "by=boris&name=eve") == []
    for query, status in {"ip=x": 400, "limit=0": 400, "name=": 400, "before=7": 400,
                          f"before={9999:016x}": 404}.items():
        assert admin.call("GET", f"/v1/history?{query}")[0] == status
    newest = ctl(midlane, admin)
    assert len(newest.stdout.lines) == 1 + 100 and "--limit 0" in newest.stderr.text
    assert "boris" in newest.stdout.lines[1] and "\x1b" not in newest.stdout.text
    everything = ctl(midlane, admin, "--limit", 0, "--json")
    assert [entry["id"] for entry in json.loads(everything.stdout.text)] == history(admin, "", "id")
    assert len(ctl(midlane, admin, "--by", "boris", "--ip", "10.0.0.0/8").stdout.lines) == 2


def test_old_entries_leave_the_disk_too(midlane, tmp_path):
    write_history(tmp_path, line(1, 8 * DAY_MS), line(2, 6 * DAY_MS))
    admin = relay_with_admin(midlane, NOWHERE, "--state-dir", tmp_path, "--history-days", 7)
    assert history(admin) == ["10.0.0.2"]
    wait_until(lambda: "10.0.0.1" not in (tmp_path / "history.jsonl").read_text(), "a tidying")


def test_kick_of_a_session_is_kept_in_memory_with_its_address(midlane, udp):
    admin = relay_with_admin(midlane, udp.echo().address, "--protocol", "raw")
    client = udp.client(admin.process.address, "127.1.0.1")
    client.ask(b"hello")
    path = f"/v1/sessions/{admin.session(client)['id']}/kick"
    admin.post(path, {"reason": "bye"})
    assert admin.call("POST", path, {})[0] == 404
    assert [(entry["ip"], entry["route"], entry["by"]) for entry in admin.get("/v1/history")] == [
        ("127.1.0.1", "main", "api@127.0.0.1")]


def test_no_days_keep_nothing_and_say_so(instance, midlane, bus, tmp_path):
    one = instance("one", "--state-dir", tmp_path / "state", "--history-days", 0)
    ban(one, "192.0.2.1")
    assert "--history-days is 0" in ctl(midlane, one).stderr.text
    one.process.stop()
    assert not list((tmp_path / "state").glob("history*")) and "error" in bus.stream(STREAM)
