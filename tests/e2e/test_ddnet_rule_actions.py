"""Rules that count, mute, kick and judge names, with real servers and clients."""

import pytest

from harness import wait_until
from harness.admin import start_admin
from harness.reload import reload

MAIN = ("127.0.0.1", 8303)
ROUTE = 'listen = "127.0.0.1:8303"\nserver = "127.0.0.1:8310"\n'
FLOOD = """
[[rule]]
name = "flood"
message = "cl_say"
over = "3 in 1h"
action = { mute = { seconds = 600, reason = "spam" } }
"""
NAMES = """
[[rule]]
name = "advert"
message = "name"
contains = "discord.gg"
action = { kick = { reason = "we are full of adverts" } }
[[rule]]
message = "name"
contains = "darn"
action = "mask"
[[rule]]
message = "clan"
contains = "darn"
action = { replace = { text = "polite" } }
"""


def hits(admin):
    return {rule["name"]: rule["hits"] for rule in admin.get("/v1/rules")}


def deeds(admin, count):
    """What the history has of rules, oldest first, once there are so many."""
    def read():
        entries = admin.get("/v1/history?by=rule")
        return len(entries) >= count and entries

    return [(entry["action"], entry["by"], entry["names"])
            for entry in reversed(wait_until(read, "the history"))]


def test_a_flood_is_muted_at_once_and_on_every_instance(midlane, ddnet, teeworlds, nats):
    server, other = ddnet.server(8310), ddnet.server(8311)
    admin = start_admin(midlane, "--nats", nats.url, "--instance", "one", config=ROUTE + FLOOD)
    two = midlane.relay(other.address, "--nats", nats.url, "--instance", "two")
    twin = teeworlds.player(two.address, "twin")
    alice = ddnet.client(MAIN, "alice")
    alice.console(";".join(f"say line{number}" for number in range(8)))
    alice.wait_for("You are muted for 10 minutes: spam")
    twin.wait_chat("You are muted for .*: spam")
    [mute] = admin.get("/v1/sanctions")
    assert (mute["kind"], mute["by"], mute["level"]) == ("mute", "flood", "rule")

    admin.delete(f"/v1/sanctions/{mute['id']}")
    alice.wait_for("no longer muted")
    alice.say("sorry")
    server.wait_for("alice: sorry")
    assert [n for n in range(8) if f"alice: line{n}" in server.stdout.text] == [0, 1, 2]
    assert hits(admin) == {"flood": 1}
    [(action, by, names)] = deeds(admin, 1)
    assert (action, by) == ("mute", "flood") and "alice" in names


def test_a_rule_leaves_a_longer_mute_that_is_still_on_its_way(midlane, ddnet, teeworlds):
    ddnet.server(8310)
    admin = start_admin(midlane, config=ROUTE + """rule = [
        { name = "long", message = "name", action = { mute = { seconds = 6000 } } },
        { name = "short", message = "clan", action = { mute = { seconds = 60 } } },
    ]""")
    teeworlds.player(MAIN, "alice")
    admin.process.wait_log("mute", by="short")
    assert [mute["by"] for mute in admin.get("/v1/sanctions")] == ["long"]


@pytest.mark.newest
@pytest.mark.parametrize("kind", ["0.6", "0.7", "teeworlds"])
def test_names_are_judged_on_joining_and_floods_muted(
        kind, midlane, ddnet19, teeworlds07, teeworlds):
    def join(name):
        if kind == "teeworlds":
            return teeworlds07.client(MAIN, name)
        client = ddnet19.client(None, name, "player_clan darn")
        client.console(f"connect tw-{kind}+udp://127.0.0.1:8303")
        return client

    server = ddnet19.server(8310, sixup=True)
    admin = start_admin(midlane, config=ROUTE + NAMES + FLOOD)
    spammer = join("discord.gg/abc")
    # With the word intact, the client would come back by itself.
    assert spammer.wait_disconnect() == "You were kicked: we are ful-l of adverts"
    admin.process.wait_log("kick$", by="advert")
    spammer.close()

    teeworlds.player(MAIN, "darn it", source="127.1.0.1")
    alice = join("darn it")
    server.wait_joined("(1)**** it")
    alice.wait_for("DDraceNetwork Mod")
    alice.console(";".join(f"say line{number}" for number in range(4)))
    alice.wait_for("You are muted for 10 minutes: spam")
    server.wait_for("line2")
    assert not any(word in server.stdout.text for word in ("discord", "darn", "line3"))
    assert hits(admin) == {"advert": 1, "rule 2": 2, "rule 3": int(kind != "teeworlds"), "flood": 1}
    assert deeds(admin, 2) == [("kick", "advert", ["discord.gg/abc"]),
                               ("mute", "flood", ["(1)**** it"])]


def test_a_rename_is_judged(midlane, ddnet, teeworlds):
    server = ddnet.server(8310, "sv_info_change_delay 0")
    admin = start_admin(midlane, config=ROUTE + NAMES)
    alice = teeworlds.player(MAIN, "alice")
    wait_until(lambda: alice.rename("darn", "darn") or "to '****'" in server.stdout.text,
               "the rename", interval=0.5)
    alice.rename("discord.gg/abc")
    assert "adverts" in alice.wait_disconnect()
    server.wait_for("has left the game")
    assert "discord" not in server.stdout.text
    assert hits(admin) == {"advert": 1, "rule 2": 1, "rule 3": 1}


def test_a_clan_is_sent_to_its_own_server(midlane, ddnet19):
    ddnet19.server(8310)
    own = ddnet19.server(8311)
    midlane.start(config=ROUTE + """
        route = [{ name = "own", listen = "127.0.0.1:8304", server = "127.0.0.1:8311" }]
        [[rule]]
        message = "clan"
        contains = "bees"
        routes = ["main"]
        action = { redirect = { to = "own" } }
    """)
    ddnet19.client(MAIN, "alice", "player_clan bees", join=False)
    own.wait_joined("alice")


def test_hits_follow_their_rule_through_a_reload(midlane, ddnet, teeworlds):
    def rule(word, name=""):
        return f'[[rule]]\n{name}\nmessage = "cl_say"\ncontains = "{word}"\naction = "log"\n'

    ddnet.server(8310)
    odd = r'name = "a \"b\" \\ c\n"'
    admin = start_admin(midlane, config=ROUTE + rule("x") + rule("y", odd))
    alice = teeworlds.player(MAIN, "alice")
    for line in "x", "xy", "done":
        alice.say(line)
    alice.wait_chat("done")
    reload(admin.process, ROUTE + rule("z", 'name = "rule 3"') + rule("xx", odd) + rule("x"))
    alice.say("xx")
    alice.wait_chat("xx")
    assert hits(admin) == {"rule 3": 0, 'a "b" \\ c\n': 2, "rule 3 (2)": 3}
    metrics = admin.metrics()
    assert metrics("rule_hits_total", rule="rule 3 (2)") == 3
    assert r'midlane_rule_hits_total{rule="a \"b\" \\ c\n"} 2' in metrics.text
