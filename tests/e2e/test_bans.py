"""FIRST-LAST ranges, importing and exporting bans, searching them, and finding players."""

import re

import pytest

from harness import wait_until
from harness.admin import relay_with_admin
from harness.ddnet import PASSWORDS
from harness.namespace import tmpfs_mounted
from test_ctl import Ctl

SPAN = "127.1.0.10-127.1.0.77"
PARTS = ["127.1.0.10/31", "127.1.0.12/30", "127.1.0.16/28", "127.1.0.32/27", "127.1.0.64/29",
         "127.1.0.72/30", "127.1.0.76/31"]
MODERATORS_BAN = """
listen = "127.0.0.1:0"
server = "127.0.0.1:8311"
protocol = "ddnet"
nats = "{nats}"
instance = "two"

[rcon_levels]
moderator = ["status", "addresses", "ban"]
"""


@pytest.fixture
def ctl(midlane):
    return Ctl(midlane)


@pytest.fixture
def listed(tmp_path):
    def write(text):
        path = tmp_path / "list.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(path)

    return write


def bans(admin):
    return {ban["ip"]: ban for ban in admin.get("/v1/sanctions")}


def many(count):
    return "".join(f"ban 10.{i >> 16}.{i >> 8 & 255}.{i & 255} 0 жулик number {i}\n"
                   for i in range(count))


@pytest.mark.newest
@pytest.mark.parametrize("version", ["ddnet", "ddnet19"])
def test_a_real_servers_bans_keep_its_players_out(version, request, midlane, teeworlds, ctl,
                                                  tmp_path):
    ddnet = request.getfixturevalue(version)
    old = ddnet.server(8311)
    for line in ['ban 127.1.0.2 0 "cheats; and #1 at it"', "ban [2001:db8:6::1] 60 six",
                 "ban [2001:db8:0:1::7] 60", "ban_range 127.1.0.10 127.1.0.77 30 school",
                 "ban_range [2001:db8::] [2001:db8::ffff] 0 host", "bans_save bans.cfg"]:
        old.console(line)
    old.wait_for("saved banlist")
    (saved,) = tmp_path.rglob("bans.cfg")
    made = len(saved.read_text().splitlines())
    server = ddnet.server(8310)
    admin = relay_with_admin(midlane, server.address)
    inside = teeworlds.player(admin.process.address, "inside", source="127.1.0.40")

    assert re.match(f"read {made} lines.*; 1 player affected", ctl("import-bans", str(saved)))
    assert "school" in inside.wait_disconnect()
    for source, reason in [("127.1.0.2", "cheats; and #1 at it"), ("127.1.0.10", "school"),
                           ("127.1.0.77", "school")]:
        player = teeworlds.player(admin.process.address, "out", source=source, join=False)
        assert reason in player.wait_disconnect()
    for source in "127.1.0.9", "127.1.0.78":
        teeworlds.player(admin.process.address, source, source=source)
    before = bans(admin)
    assert set(before) == {"127.1.0.2", "2001:db8:6::1", "2001:db8:0:1::7", "2001:db8::/112",
                           *PARTS}
    assert before["127.1.0.2"]["until"] is None and before["2001:db8:6::1"]["until"]

    ctl("export-bans", str(saved.with_name("back.cfg")))
    assert ctl.json("import-bans", str(saved.with_name("back.cfg")))["kept"] == len(before)
    assert bans(admin) == before
    for line in "unban_all", "exec back.cfg", "bans_save again.cfg":
        old.console(line)
    old.wait_for("saved banlist to 'again.cfg'")
    again = saved.with_name("again.cfg").read_text()
    assert len(again.splitlines()) == len(before) and "cheats; and #1 at it" in again


def test_an_import_lengthens_and_never_shortens_or_doubles(admin, ctl, listed):
    admin.post("/v1/sanctions", {"ip": "192.0.2.1", "reason": "for good"})
    admin.post("/v1/sanctions", {"ip": "192.0.2.2", "minutes": 5})
    path = listed("\ufeff# ours\r\nban 192.0.2.1 5 brief\r\nBAN 192.0.2.2 -1 long\r\n\r\n"
                  "ban 192.0.2.3 0 first\r\nban 192.0.2.3 9 second\r\n198.51.100.0/24 ; SBL1")
    assert ctl.json("import-bans", path, "--for", "7d", "--reason", "listed") == {
        "lines": 5, "added": 2, "lengthened": 1, "kept": 1, "sessions": 0}
    first = bans(admin)
    assert {ip: (ban["reason"], ban["until"] is None) for ip, ban in first.items()} == {
        "192.0.2.1": ("for good", True), "192.0.2.2": ("long", True),
        "192.0.2.3": ("first", True), "198.51.100.0/24": ("listed", False)}
    assert ctl.json("import-bans", path, "--for", "6d")["kept"] == 4
    assert bans(admin) == first
    assert [(entry["ip"], entry["count"]) for entry in admin.get("/v1/history")] == [
        (None, 3), ("192.0.2.2", 0), ("192.0.2.1", 0)]


@pytest.mark.parametrize("line, cause", [
    ("ban 192.0.2.300 5", "is not an IP address"),
    ("ban 192.0.2.2", "minutes are missing"),
    ("ban 192.0.2.2 soon", "is not a number of minutes"),
    ("ban_range 192.0.2.9 192.0.2.2 5", "ends before it begins"),
    ("sv_name x", "is not an IP address"),
])
def test_a_bad_line_refuses_the_whole_list(line, cause, admin, ctl, listed):
    text = f"192.0.2.1\n\n{line}\n"
    status, said = ctl.failure("import-bans", listed(text))
    assert status == 1 and "list.txt:3: " in said and cause in said
    status, body = admin.call("POST", "/v1/bans", {"text": text})
    assert status == 400 and body["error"].startswith("text:3: ")
    assert not bans(admin)


def test_a_list_longer_than_a_body_survives_a_crash(midlane, echo, ctl, listed, tmp_path):
    text = many(7000)
    admin = relay_with_admin(midlane, echo.address, "--state-dir", tmp_path / "state")
    admin.post("/v1/sanctions", {"ip": "192.0.2.1"})
    assert ctl.json("import-bans", listed(text))["added"] == 7000
    admin.post("/v1/sanctions", {"ip": "192.0.2.2"})
    admin.process.kill()
    relay_with_admin(midlane, echo.address, "--state-dir", tmp_path / "state")
    assert ctl("export-bans").replace('"', "") == f"ban 192.0.2.1 0\n{text}ban 192.0.2.2 0\n"


def test_a_disk_without_room_for_all_takes_none(midlane, echo, ctl, listed, tmp_path):
    (tmp_path / "disk").mkdir()
    with tmpfs_mounted(tmp_path / "disk", 64 * 1024):
        admin = relay_with_admin(midlane, echo.address, "--state-dir", tmp_path / "disk")
        admin.post("/v1/sanctions", {"ip": "192.0.2.1"})
        assert "No space left" in ctl.failure("import-bans", listed(many(1000)))[1]
        admin.post("/v1/sanctions", {"ip": "192.0.2.2"})
        assert set(bans(admin)) == {"192.0.2.1", "192.0.2.2"}
        admin.process.kill()
        admin = relay_with_admin(midlane, echo.address, "--state-dir", tmp_path / "disk")
        assert set(bans(admin)) == {"192.0.2.1", "192.0.2.2"}
        admin.process.stop()


def test_an_upload_that_gave_way_imports_nothing(admin):
    first = admin.post("/v1/bans", {"text": "192.0.2.1\n", "more": True})
    second = admin.post("/v1/bans", {"text": "192.0.", "more": True})
    assert admin.call("POST", "/v1/bans", {"text": "192.0.2.2", **first})[0] == 409
    admin.post("/v1/bans", {"text": "2.3", **second})
    assert set(bans(admin)) == {"192.0.2.3"}


def test_a_routes_bans_are_exported_apart(admin, ctl, listed):
    ctl("import-bans", listed("192.0.2.1"), "--route", "main")
    assert ctl("export-bans", "--route", "main") == "ban 192.0.2.1 0\n"
    export = ctl.start("export-bans")
    assert export.wait() == 0 and "--route" in export.stderr.text
    assert export.stdout.text == "# left out: 1 ban on single routes\n"


def test_a_span_is_banned_searched_and_lifted_whole(admin, ctl, udp):
    for last in 9, 10, 77, 78:
        udp.client(admin.process.address, source=f"127.1.0.{last}").ask(b"hi")
    assert len(ctl.table("sessions", "--ip", SPAN)) == 2
    assert [row["IP"] for row in ctl.table("ban", SPAN, "Whole School")] == PARTS
    wait_until(lambda: len(admin.get("/v1/sessions")) == 2, "the two inside to be cut")
    ctl("ban", "192.0.2.1", "other")
    assert [row["IP"] for row in ctl.table("sanctions", "school")] == PARTS
    assert [row["IP"] for row in ctl.table("sanctions", "127.1.0.70")] == ["127.1.0.64/29"]
    assert [ban["ip"] for ban in admin.get("/v1/sanctions?search=192.0.")] == ["192.0.2.1"]
    assert "covers it" in ctl.failure("unban", "127.1.0.12-127.1.0.70")[1]
    assert len(bans(admin)) == len(PARTS) + 1
    assert len(ctl("unban", SPAN).splitlines()) == len(PARTS)
    assert set(bans(admin)) == {"192.0.2.1"}


def test_a_routes_name_in_a_query_is_never_cut_to_another(admin, echo):
    longest = "r" * 63
    admin.add_route(longest, echo.address)
    admin.post("/v1/sanctions", {"ip": "192.0.2.1", "route": longest})
    for route in longest + "x", longest + "%00x", "%00":
        assert admin.call("DELETE", f"/v1/sanctions?ip=192.0.2.1&route={route}")[0] == 400
    assert len(admin.get(f"/v1/sanctions?route={longest}")) == 1


def test_a_flag_takes_a_span(midlane, echo, udp):
    relay = midlane.relay(echo.address, "--replies-from", SPAN)
    client = udp.client(relay.address)
    client.ask(b"hi")
    (_, source), = echo.received
    for last in 78, 77:
        udp.socket((f"127.1.0.{last}", 0)).send(b"%d" % last, to=source)
    assert client.receive() == b"77"


def test_the_console_pages_and_searches_newest_first(midlane, ddnet, teeworlds):
    admin = relay_with_admin(midlane, ddnet.server().address, "--protocol", "ddnet")
    admin.post("/v1/bans", {"text": many(45)})
    staff = teeworlds.player(admin.process.address, "staff", source="127.8.0.1")
    staff.login(PASSWORDS["admin"])
    staff.rcon("proxy_ban_ip 192.0.2.1 5 latest", reply="banned")

    def ips(command, last):
        mark = staff.mark()
        staff.rcon(command, reply=last)
        return re.findall(r"  ban (\S+)", "\n".join(staff.rcon_lines(mark)))

    pages = [ips("proxy_bans", "page 1 of 3; older ones: proxy_bans 2"),
             ips("proxy_bans 2", "page 2 of 3"), ips("proxy_bans 3", "page 3 of 3")]
    assert sum(pages, []) == ["192.0.2.1", *(f"10.0.0.{i}" for i in range(45))]
    assert ips("proxy_bans NUMBER 3", "page 3 of 3") == [f"10.0.0.{i}" for i in range(40, 45)]
    assert ips("proxy_bans latest", "  ban ") == ["192.0.2.1"]
    assert ips("proxy_bans 4", "there is no page 4; the last is 3") == []


def test_players_are_found_and_kicked_by_span_on_the_other_instance(
        midlane, ddnet19, teeworlds, nats, ctl):
    flags = "--protocol", "ddnet", "--nats", nats.url, "--instance"
    admin = relay_with_admin(midlane, ddnet19.server(8310).address, *flags, "one")
    two = midlane.relay(ddnet19.server(8311, sixup=True).address, "--allow-sixup", *flags, "two")
    staff = teeworlds.player(admin.process.address, "bobby", source="127.8.0.1")
    staff.login(PASSWORDS["admin"])
    bob = teeworlds.player(two.address, "Bob", source="127.1.0.77")
    ddnet19.client(None, "bob seven").console(f"connect tw-0.7+udp://127.0.0.1:{two.address[1]}")
    wait_until(lambda: len(admin.get("/v1/players?name=bob")["players"]) == 3, "all three")
    assert [(row["INSTANCE"], row["ROUTE"], row["NAME"]) for row in ctl.table("find", "bob")] == [
        ("two", "main", "Bob"), ("two", "main", "bob seven"), ("one", "main", "bobby")]
    staff.rcon("proxy_find bob seven", reply="instance=two route=main .* name='bob seven'")
    assert "no player" in ctl.failure("find", "alice")[1]

    staff.rcon(f"proxy_kick_ip {SPAN} recess")
    assert "recess" in bob.wait_disconnect()
    wait_until(lambda: len(admin.get("/v1/players?name=bob")["players"]) == 2, "Bob to be gone")
    nats.stop()
    wait_until(lambda: admin.get("/v1/players?name=bob")["cut_off"], "the loss to be noticed")


def test_an_import_holds_on_the_other_instance_and_outranks_a_moderator(
        midlane, ddnet, echo, teeworlds, nats):
    ddnet.server(8311)
    one = relay_with_admin(midlane, echo.address, "--nats", nats.url, "--instance", "one")
    two = midlane.start(config=MODERATORS_BAN.format(nats=nats.url))
    staff = teeworlds.player(two.address, "staff", source="127.8.0.1")
    staff.login(PASSWORDS["moderator"])
    bob = teeworlds.player(two.address, "bob", source="127.1.0.40")

    one.post("/v1/bans", {"text": f"{many(300)}ban_range 127.1.0.10 127.1.0.77 0 school\n"})
    assert "school" in bob.wait_disconnect()
    two.wait_log("sanction received", ip=PARTS[-1])
    for command, refusal in ("unban_ip %s", "lift"), ("ban_ip %s 1", "shorten"):
        staff.rcon(f"proxy_{command % SPAN}", reply=f"admin.* you may not {refusal} it")
