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
# Read once, so that the ages of lines alone decide their order.
NOW_MS = int(time.time() * 1000)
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
    return {"id": f"{number:016x}", "at_ms": NOW_MS - age_ms, "share": "staff",
            "action": "kick", "ip": f"10.0.{number >> 8}.{number & 255}", **members}


def write_history(folder, *lines):
    (folder / "history.jsonl").write_text("".join(json.dumps(x) + "\n" for x in (HEADER, *lines)))


def test_history_of_two_instances_survives_kill_9(instance, midlane, ddnet, teeworlds, nats,
                                                  tmp_path):
    servers = {"one": ddnet.server(8310), "two": ddnet.server(8311)}

    def start_both():
        return [instance(name, "--state-dir", tmp_path / name, server=server.address)
                for name, server in servers.items()]

    def log_in():
        staff = teeworlds.player(one.process.address, "staff", source="127.8.0.1")
        staff.login(PASSWORDS["admin"])
        return staff

    one, two = start_both()
    staff = log_in()
    teeworlds.player(two.process.address, "mean cheat", source="127.1.0.1")
    teeworlds.player(two.process.address, "idler", source="127.1.0.2")
    wait_until(lambda: one.get("/v1/players?name=idler")["players"], "one to have heard from two")
    for count, command in enumerate(
            ["proxy_mute_ip 127.1.0.1 60 spam", "proxy_unmute_ip 127.1.0.1",
             "proxy_kick_ip 127.1.0.2 idle", "proxy_ban_ip 127.1.0.1 10 aimbot",
             "proxy_unban_ip 127.1.0.1"], 1):
        staff.rcon(command, reply="^proxy: ")
        wait_until(lambda: len(history(one)) == len(history(two)) == count, f"{count} entries")
    before = one.get("/v1/history")
    assert [(each["action"], each["ip"], each["names"], each["reason"]) for each in before] == [
        ("unban", "127.1.0.1", ["mean cheat"], ""), ("ban", "127.1.0.1", ["mean cheat"], "aimbot"),
        ("kick", "127.1.0.2", ["idler"], "idle"), ("unmute", "127.1.0.1", ["mean cheat"], ""),
        ("mute", "127.1.0.1", ["mean cheat"], "spam")]
    assert {(entry["instance"], entry["level"]) for entry in before} == {("one", "admin")}

    for process in (one.process, two.process, nats.process):
        process.kill()
    one, two = start_both()
    assert one.get("/v1/history") == two.get("/v1/history") == before
    assert json.loads(ctl(midlane, two, "--name", "IDLE", "--json").stdout.text) == before[2:3]
    staff = log_in()
    assert "4 entries" in staff.rcon("proxy_history mean cheat", reply="in the history")
    staff.wait_rcon(r" ban 127.1.0.1 'mean cheat' for 10 minutes on one, by admin.*: aimbot")
    assert "1 entry" in staff.rcon("proxy_history 127.1.0.2-127.1.0.9", reply="in the history")


def test_console_keeps_addresses_from_those_without_the_right(midlane, ddnet, teeworlds):
    proxy = midlane.relay(ddnet.server(8310).address,
                          config='''rcon_levels = { helper = ["bans", "mute"] }''')
    staff = teeworlds.player(proxy.address, "staff", source="127.8.0.1")
    teeworlds.player(proxy.address, "bob", source="127.1.0.2")
    staff.login(PASSWORDS["helper"])
    staff.rcon("proxy_mute_ip 127.1.0.2 60 spam", reply="muted")
    mark = staff.mark()
    staff.rcon("proxy_history bob", reply=r"mute \(address hidden\) 'bob' .*by helper.*: spam")
    staff.rcon("proxy_history 127.1.0.0/24", reply="may search by name only")
    staff.rcon("proxy_history", reply="<ip or name> is missing")
    assert not [text for text in staff.rcon_lines(mark) if "127." in text]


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


def test_what_rules_do_is_kept_in_a_share_of_its_own(midlane, ddnet, teeworlds):
    admin = relay_with_admin(midlane, ddnet.server(8310).address, config="""
[[rule]]
message = "cl_say"
contains = "buy"
action = { mute = { seconds = 60, reason = "spam" } }

[[rule]]
message = "cl_say"
contains = "slur"
action = { kick = { reason = "language" } }
""")
    teeworlds.player(admin.process.address, "seller", source="127.1.0.1").say("buy gold")
    teeworlds.player(admin.process.address, "lout", source="127.1.0.2").say("slur")
    wait_history(admin, "127.1.0.1", "127.1.0.2")
    assert sorted((entry["action"], entry["names"], entry["reason"])
                  for entry in admin.get("/v1/history?by=rule")) == [
        ("kick", ["lout"], "language"), ("mute", ["seller"], "spam")]
    assert admin.metrics()("history_entries", share="rules") == 2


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
    two, three = instance("two", "--state-dir", tmp_path), instance("three")
    for admin in (one, two, three):
        wait_history(admin, *(f"192.0.2.{i}" for i in range(1, 5)))
    assert one.get("/v1/history") == two.get("/v1/history") == three.get("/v1/history")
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


def test_stream_that_cannot_be_made_holds_up_no_ban(instance, bus):
    bus.request("$JS.API.STREAM.CREATE.other", {"name": "other",
                                                "subjects": ["ddnet.proxy.history.staff"]})
    one, two = instance("one"), instance("two")
    wait_until(lambda: f"cannot make the stream {STREAM}" in one.process.stderr.text, "a warning")
    ban(one, "192.0.2.1")
    wait_until(lambda: two.get("/v1/sanctions"), "the ban to arrive")
    assert (history(one), history(two)) == (["192.0.2.1"], [])
    assert bus.request("$JS.API.STREAM.DELETE.other")["success"]
    wait_history(two, "192.0.2.1")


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
