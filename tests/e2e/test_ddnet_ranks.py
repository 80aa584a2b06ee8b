"""What staff may do to each other, with real servers and clients on two instances."""

import re

import pytest

from harness import format_address, wait_until
from harness.admin import TOKEN, start_admin
from harness.ddnet import PASSWORDS
from harness.nats_client import SANCTIONS

pytestmark = pytest.mark.newest

ANN, BORIS, BOB = "127.1.0.1", "127.2.0.1", "127.1.0.2"
HIGHER = r"failed: that would hit 'ann' on main, who is logged in at a higher level \(admin\)"
CONFIG = """
listen = "127.0.0.1:{port}"
server = "127.0.0.1:{server}"
nats = "{nats}"
instance = "i{port}"
protocol = "ddnet"
allow_sixup = true

[rcon_levels]
moderator = ["status", "addresses", "kick", "move", "mute", "bans", "ban"{rights}]

[[route]]
name = "novice"
listen = "127.0.0.1:{novice}"
server = "127.0.0.1:{server}"
"""


@pytest.fixture
def instance(midlane, ddnet, nats):
    def start(number, release=ddnet, rights=""):
        port = 8303 + 100 * number
        server = release.server(port + 7, "auth_add boris moderator borispw",
                                "auth_add ann admin annpw", "access_level status 2", sixup=True)
        config = CONFIG.format(port=port, server=port + 7, novice=port + 1, nats=nats.url,
                               rights=rights)
        api = start_admin(midlane, config=config, address=("127.0.0.1", port + 9))
        api.process.wait_log("connected to NATS")
        api.server = server
        api.main, api.novice = ("127.0.0.1", port), ("127.0.0.1", port + 1)
        return api

    return start


@pytest.fixture
def staff(teeworlds):
    def log_in(route, name, source):
        player = teeworlds.player(route, name, source=source)
        player.login(f"{name}pw", user=name)
        return player

    return log_in


def wait_for_each_other(asker, ip):
    """Until the instance of `asker` counts the player at `ip`, who is on the other one."""
    def counted():
        reply = asker.rcon(f"proxy_mute_ip {ip} 600", reply="proxy: (muted|.* failed)")
        asker.rcon(f"proxy_unmute_ip {ip}", reply="proxy: (unmuted|.* failed)")
        return "1 player" in reply

    wait_until(counted, "the instances to know each other")


def sanctions(api):
    return api.get("/v1/sanctions")


@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_nobody_hits_higher_staff(where, instance, staff, teeworlds):
    one = instance(0)
    two = instance(1) if where == "elsewhere" else one
    boris, ann = staff(one.main, "boris", BORIS), staff(two.main, "ann", ANN)
    bob = teeworlds.player(two.main, "bob", source=BOB)
    # Not Bob, who must be heard: the other instance may learn late that the mute is lifted.
    teeworlds.player(two.main, "carol", source="127.3.0.1")
    wait_for_each_other(boris, "127.3.0.1")

    for target in ANN, "127.1.0.0/24", f"{ANN}-{BOB}":
        for command in "kick_ip {}", "move_ip {} novice", "mute_ip {} 60", "ban_ip {} 5":
            boris.rcon("proxy_" + command.format(target), reply=HIGHER)
    if where == "here":
        # A new server tells an old client another id than the one that commands take.
        ann_id = re.search(r"id=(\d+)", boris.rcon("status", reply="name='ann'"))[1]
        for command in "kick_id {}", "move_id {} novice", "mute_id {} 60", "ban_id {} 5":
            boris.rcon("proxy_" + command.format(ann_id), reply=HIGHER)
    assert not sanctions(one)
    for player in ann, bob:
        player.say(f"{player.id} is still here")
        player.wait_chat(f"{player.id} is still here")

    ann.rcon("logout", reply="Logout successful")
    boris.rcon("proxy_mute_ip 127.1.0.0/24 600", reply="muted .* 2 players affected")
    ann.wait_chat("You are muted")
    ann.login("annpw", user="ann")
    ann.wait_chat("no longer muted")
    ann.rcon(f"proxy_kick_ip {BORIS} bye", reply="kicked 1 player")
    assert "bye" in boris.wait_disconnect()


def test_a_higher_levels_sanction_stays(instance, staff, bus):
    one, two = instance(0), instance(1)
    boris, ann = staff(one.main, "boris", BORIS), staff(two.main, "ann", ANN)
    ann.rcon("proxy_mute_ip 127.3.0.1 0 for good", reply="muted")
    two.post("/v1/sanctions", {"kind": "ban", "ip": "127.3.0.2", "seconds": 600})
    bus.put(SANCTIONS, "mute.127_3_0_3", {"version": 1, "kind": "mute", "ip": "127.3.0.3"})
    wait_until(lambda: len(sanctions(one)) == 3, "the sanctions")
    for command, deed in [("mute_ip 127.3.0.1 1", "shorten"), ("unmute_ip 127.3.0.1", "lift"),
                          ("mute_ip 127.3.0.1-127.3.0.2 1", "shorten"),
                          ("ban_ip 127.3.0.2 1", "shorten"), ("unban_ip 127.3.0.2", "lift")]:
        boris.rcon(f"proxy_{command}", reply=rf"a higher level \(admin\) made .* not {deed} it")
    boris.rcon("proxy_ban_ip 127.3.0.2 60", reply="it replaced a ban for .* by api@")
    boris.rcon("proxy_unban_ip 127.3.0.2", reply="may not lift it")
    boris.rcon("proxy_unmute_ip 127.3.0.3", reply="unmuted")
    boris.rcon("proxy_mute_ip 127.3.0.0/24 60", reply="muted")
    ann.rcon("proxy_mute_ip 127.3.0.1 600",
             reply="it replaced a mute until lifted by admin 'ann' .*login ann.: for good")
    made = two.post("/v1/sanctions", {"kind": "mute", "ip": "127.3.0.1", "seconds": 5})
    assert (made["level"], made["login"], made["replaced"]["login"]) == ("admin", None, "ann")


def test_a_rule_that_had_not_heard_of_a_mute_does_not_shorten_it(instance, bus):
    one = instance(0)
    one.post("/v1/sanctions", {"kind": "mute", "ip": BOB})
    wait_until(lambda: bus.entries(SANCTIONS), "the mute")
    (key, mute), = bus.entries(SANCTIONS).items()
    later_ms = mute["changed_ms"] + 10
    bus.put(SANCTIONS, key, {**mute, "level": "rule", "changed_ms": later_ms,
                             "until_ms": later_ms + 600_000})
    wait_until(lambda: bus.entries(SANCTIONS)[key]["changed_ms"] > later_ms, "the repair")
    assert [(each["level"], each["until"]) for each in sanctions(one)] == [("admin", None)]


def test_wide_ranges_need_a_right(instance, staff):
    one, two = instance(0), instance(1, rights=', "ranges"')
    boris = staff(one.main, "boris", BORIS)
    for command in ["kick_ip 0.0.0.0/0", "mute_ip 127.3.0.0/23 5", "ban_ip 2001:db8::/47 5",
                    "move_ip 127.3.0.0-127.3.1.0 novice"]:
        boris.rcon(f"proxy_{command}", reply='access denied: a range wider .* "ranges"')
    boris.rcon("proxy_ban_ip 2001:db8::/48 5", reply="banned")
    staff(two.main, "boris", BORIS).rcon("proxy_mute_ip 127.3.0.0/16 5", reply="muted")
    staff(one.main, "ann", ANN).rcon("proxy_mute_ip 127.4.0.0/16 5", reply="muted")


def test_the_reply_tells_what_happened_elsewhere(instance, staff, teeworlds):
    one, two = instance(0), instance(1)
    boris = staff(one.main, "boris", BORIS)
    bob = teeworlds.player(two.main, "bob", source=BOB)
    wait_for_each_other(boris, BOB)
    two.put("/v1/routes/novice/drain")
    boris.rcon(f"proxy_move_ip {BOB} novice", reply="failed: .*takes no new players")
    two.delete("/v1/routes/novice/drain")
    boris.rcon(f"proxy_move_ip {BOB} novice", reply="sent 1 player .*1 of them on other instances")
    boris.rcon(f"proxy_ban_ip {BOB} 5", reply="1 player affected, 1 of them on other instances")
    bob.wait_disconnect()
    for api in one, two:
        assert [(each["login"], each["level"], each["names"]) for each in sanctions(api)] == [
            ("boris", "moderator", ["bob"])]


def test_lists_show_the_login_and_whom_a_changed_ban_hit(instance, staff, teeworlds, midlane):
    def ctl(*arguments):
        process = midlane.start("ctl", *arguments, ready=None, env={
            "MIDLANE_ADMIN": format_address(one.address), "MIDLANE_ADMIN_TOKEN": TOKEN})
        assert process.wait() == 0
        return process.stdout.text

    one = instance(0)
    boris = teeworlds.player(one.main, "ann", source=BORIS)
    boris.login("borispw", user="boris")
    bob = teeworlds.player(one.main, "bob", source=BOB)
    boris.rcon(f"proxy_ban_ip {BOB} 5", reply="1 player affected")
    bob.wait_disconnect()
    boris.rcon(f"proxy_ban_ip {BOB} 60 aimbot", reply=r"it replaced a ban .* \(login boris\)")
    boris.rcon("proxy_bans", reply=r"for 'bob', by moderator 'ann' .* \(login boris\): aimbot")
    assert re.search(r"on main +boris +bob +aimbot", ctl("sanctions"))
    assert re.search(r"it replaced a ban .* \(login boris\): aimbot", ctl("ban", BOB))
    ctl("unban", BOB)
    assert [(entry["action"], entry["login"]) for entry in one.get("/v1/history?name=bob")] == [
        ("unban", None), ("ban", None), ("ban", "boris"), ("ban", "boris")]


def test_an_instance_that_did_not_answer_spares_its_staff(instance, staff, teeworlds):
    one, two = instance(0), instance(1)
    boris, ann = staff(one.main, "boris", BORIS), staff(two.main, "ann", ANN)
    bob = teeworlds.player(two.main, "bob", source=BOB)
    wait_for_each_other(boris, BOB)
    two.process.freeze()
    boris.rcon("proxy_ban_ip 127.1.0.0/24 5", reply="unknown number .*not every instance answered")
    two.process.thaw()
    bob.wait_disconnect()
    ann.say("still here")
    ann.wait_chat("still here")


def test_a_routes_own_admin_shields_nobody_else(instance, staff, teeworlds):
    one = instance(0)
    boris, ann = staff(one.main, "boris", BORIS), staff(one.novice, "ann", ANN)
    boris.rcon(f"proxy_kick_ip {ANN}", reply="would hit 'ann' on novice")
    troll = teeworlds.player(one.main, "troll", source=ANN)
    boris.rcon(f"proxy_kick_ip {ANN}", reply="kicked 1 player .*left alone: 1 player")
    troll.wait_disconnect()
    ann.rcon("proxy_status", reply="1 player")


@pytest.mark.parametrize("release", ["ddnet", "ddnet19"])
def test_only_a_login_that_the_server_took_is_recorded(release, request, instance, teeworlds):
    one = instance(0, request.getfixturevalue(release))
    player = teeworlds.player(one.main, "ann", source=BORIS)

    def recorded():
        player.rcon("proxy_mute_ip 127.3.0.1 60", reply="muted")
        return sanctions(one)[0]["login"]

    player.call("rcon.auth", "ann", "wrong")
    player.wait_rcon("Wrong password")
    player.login("borispw", user="boris")
    mark = player.mark()
    player.call("rcon.auth", "ann", "wrong")
    player.wait_rcon("Wrong password", after=mark)
    assert recorded() == "boris"
    # The server passes over a second login at the same level in silence.
    player.call("rcon.auth", "boris", "borispw")
    player.login(PASSWORDS["admin"])
    assert recorded() is None


def test_ranks_hold_for_0_7(instance, staff, ddnet19, teeworlds07):
    one, two = instance(0), instance(1, ddnet19)
    boris = staff(one.main, "boris", BORIS)
    ann = teeworlds07.client(two.main, "ann")
    two.server.wait_joined("ann")
    wait_for_each_other(boris, "127.0.0.1")
    ann.console(f"rcon_auth {PASSWORDS['admin']}")
    two.server.wait_for("authed")
    two.server.console("say logged in")
    ann.wait_for("logged in")
    boris.rcon("proxy_kick_ip 127.0.0.1", reply=HIGHER)
    ann.console(f"rcon proxy_ban_ip {BORIS} 5")
    boris.wait_disconnect()
    assert [(each["level"], each["names"]) for each in sanctions(one)] == [("admin", ["boris"])]
