"""Word lists, folding and masks, between real clients and servers of both dialects."""

import re

import pytest

from harness.ddnet import NEWEST
from harness.reload import reload

CONFIG = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"

[[rule]]
name = "links"
message = "cl_say"
contains = "discord.gg"
fold = true
action = "drop"

[[rule]]
message = "cl_say"
matches = '(0+)+x|cheats'
action = "drop"

[[rule]]
name = "rude"
message = "cl_say"
words = "{words}"
action = "mask"
"""


@pytest.fixture
def words(tmp_path):
    path = tmp_path / "words.txt"
    filler = "".join(f"word{number}\r\n" for number in range(10000))
    path.write_text(f"\ufeffnoob\r\ngo away\r\nдурак\r\n{filler}", encoding="utf-8")
    return path


@pytest.mark.newest
@pytest.mark.parametrize("scheme", ["", "tw-0.7+udp://"], ids=["0.6", "0.7"])
def test_chat_is_filtered_and_whispers_still_arrive(midlane, ddnet19, teeworlds, words, scheme):
    server = ddnet19.server(8310, sixup=True)
    proxy = midlane.start(config=CONFIG.format(words=words))
    listener = teeworlds.player(proxy.address, "noob")
    alice = ddnet19.client(None, "alice")
    alice.console(f"connect {scheme}127.0.0.1:8303")
    server.wait_joined("alice")

    alice.say("join dіscоrd.GG/abc")
    alice.say("0" * 40 + " cheats x")
    alice.say("N0\u200bób, go away! ты ДУРAK, noobs word9999")
    listener.wait_chat(re.escape("****, *******! ты *****, noobs ********"))
    alice.say("/w noob psst noob")
    listener.wait_chat(r"psst \*{4}$")
    assert not re.search("abc|cheats|psst", server.stdout.text)
    proxy.wait_log("pattern too costly, so taken as matched", rule="rule 2")

    words.write_text("heck\n")
    reload(proxy, CONFIG.format(words=words))
    alice.say("heck, a noob")
    listener.wait_chat(re.escape("****, a noob"))


def test_teeworlds_own_client_and_server_are_filtered(midlane, teeworlds07, words):
    server = teeworlds07.server(8310)
    proxy = midlane.start(config=CONFIG.format(words=words))
    alice = teeworlds07.client(proxy.address, "alice")
    server.wait_for(re.escape("team_join player='0:alice'"))
    alice.say("you n00b")
    server.wait_for(re.escape("alice: you ****"))
    alice.say("." * 123 + "noobs")
    assert server.wait_for(r"alice: \.+(.*)")[1] == "****"


def padded(head, room, pad=" "):
    """A line with "noobs", of which "noob" ends at byte `room`."""
    count, rest = divmod(room - len(f"{head}-noob".encode()), len(pad.encode()))
    return f"{head}-{pad * count}{' ' * rest}noobs"


@pytest.mark.newest
@pytest.mark.parametrize("release", ["ddnet", "ddnet19"])
def test_the_servers_cut_ends_no_word_unseen(midlane, teeworlds, words, release, request):
    server = request.getfixturevalue(release).server(8310, "sv_slash_me 1")
    proxy = midlane.start(config=CONFIG.format(words=words))
    bob = teeworlds.player(proxy.address, "bob")
    alice = teeworlds.player(proxy.address, "alice")
    server.wait_joined("alice")
    wide = "\u200b"
    lines = [
        padded("", 255), padded("", 255, wide), "-noob" + wide * 84 + "s",
        # Stars take fewer bytes than the word did, which must not move the cut.
        padded("дурак ", 260),
        padded("/w bob ", 256), padded("/w bob ", 258, wide), padded("/w bob ", 262, wide),
        padded("/whisper bob ", 264, wide), padded("/c ", 258, wide),
    ]
    # New servers have no /me.
    lines += [] if NEWEST else [padded("/me ", 247), padded("/me   ", 249, wide)]
    # One at a time, since the light client would put them all in one datagram.
    for number, line in enumerate(lines):
        alice.say(line)
        alice.say(f"said {number}")
        bob.wait_chat(f"said {number}$")
    heard = [line for line in bob.chat() if re.match(r"(### 'alice' |alice: |\*+ )?-", line)]
    assert len(heard) == len(lines)
    assert not [line for line in heard if re.search(r"noob\b", line)]

    alice.say(padded("", 254))
    bob.wait_chat("noobs$")


@pytest.mark.newest
def test_a_ddnet_server_does_not_cut_where_teeworlds_does(midlane, ddnet19, teeworlds07, words):
    server = ddnet19.server(8310, sixup=True)
    proxy = midlane.start(config=CONFIG.format(words=words))
    alice = teeworlds07.client(proxy.address, "alice")
    server.wait_joined("alice")
    alice.say("." * 123 + "noobs")
    assert server.wait_for(r"alice: \.+(.*)")[1] == "noobs"


@pytest.mark.newest
def test_a_whisper_by_mode_is_masked(midlane, ddnet19, teeworlds, teeworlds07, words):
    server = ddnet19.server(8310, sixup=True)
    proxy = midlane.start(config=CONFIG.format(words=words))
    listener = teeworlds.player(proxy.address, "bob")
    alice = teeworlds07.client(proxy.address, "alice")
    server.wait_joined("alice")
    # The client whispers only to players of whom it has been told.
    alice.wait_hears(listener)
    alice.console("whisper 0 psst noob")
    listener.wait_chat(r"psst \*{4}$")


def test_a_word_list_lies_beside_its_config_and_a_fault_names_the_line(midlane, words):
    config = words.with_name("hub.toml")
    config.write_text(CONFIG.format(words=words.name))
    assert midlane.run("check", config, cwd="/").returncode == 0

    words.write_text("# nothing yet\n")
    assert midlane.run("check", config).log("the word list is empty, so its rule matches nothing")

    words.write_bytes(b"fine\nsch\xf6n\n")
    result = midlane.run("check", config, cwd="/")
    assert result.returncode == 1
    result.stderr.wait_for(r"hub.toml:20:9: words: .*words.txt:2: the line is not UTF-8")


MORE_RULES = """
[[rule]]
name = "spam"
message = "cl_say"
over = "5 in 10s"
action = { mute = { seconds = 60, reason = "spam" } }

[[rule]]
name = "echo"
message = "sv_chat"
contains = "you"
routes = ["novice"]
action = { replace = { text = "hush" } }

[[rule]]
name = "adverts"
message = "name"
contains = "discord.gg"
fold = true
action = { kick = { reason = "no adverts" } }

[[rule]]
name = "clans"
message = "clan"
contains = "n00b"
action = "mask"

[[route]]
name = "novice"
listen = "127.0.0.1:8304"
server = "127.0.0.1:8311"
"""


@pytest.fixture
def say(midlane, words):
    def run(line):
        config = words.with_name("hub.toml")
        config.write_text(CONFIG.format(words=words.name) + MORE_RULES)
        return midlane.run("check", config, "--say", line)

    return run


def test_check_shows_what_the_rules_would_do(say):
    result = say("you n00b")
    _, main, novice = result.stdout.text.strip().split("\n\n")
    assert result.returncode == 0
    assert main.splitlines() == [
        "On main",
        "As chat:", '  "rude": mask', '  the server gets "you ****"',
        "Said 6 times at once:", '  "rude": mask', '  "spam": mute for 60s with "spam"',
        "  the line is dropped",
        "As a name:", "  no rule matches", '  the player joins with "you n00b"',
        "As a clan:", '  "clans": mask', '  the player joins with "you ****"',
    ]
    assert '  "echo": replace with "hush"\n  players get "hush"' in novice


@pytest.mark.parametrize("line, shown", [
    ("dіscord.gg", '"links": drop\n  the line is dropped\nAs a name:\n'
                   '  "adverts": kick with "no adverts"\n  the player is kicked'),
    ("0" * 40 + " x", '"rule 2": pattern too costly, so taken as matched\n  "rule 2": drop'),
    ("/w noob noob\x1b", r'the server gets "/w noob ****\x1b"'),
    ("/pause", "On novice: the same"),
])
def test_check_explains_a_line(say, line, shown):
    assert shown in say(line).stdout.text


def test_check_refuses_a_line_that_no_message_holds(say):
    result = say("a" * 1001)
    assert result.returncode == 2
    assert "--say: the line is longer than the limit of 1000 bytes" in result.stderr.text
