"""Rules between real clients and the real server."""

import re

import pytest

from harness.offload import start_offloading
from harness.reload import reload

LINES = 2000
# DDNet forgets what does not fit its resend buffer, so only so much may be under way.
WINDOW = 200
CONFIG = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
rule = [
    { message = "cl_say", contains = "drop-up", action = "drop" },
    { message = "sv_chat", contains = "drop-down", action = "drop" },
    { message = "cl_say", contains = "swap-up", action = { replace = { text = "line new-up" } } },
    { message = "sv_chat", contains = "swap-down", action = { replace = { text = "line new" } } },
    { message = "cl_say", contains = "note-up", action = { notice = { text = "seen going up" } } },
    { message = "sv_chat", contains = "note-down", action = { notice = { text = "seen down" } } },
]
"""
KINDS = ["drop-up", "drop-down", "swap-up", "swap-down", "note-up", "note-down"] + ["plain"] * 4


def after_rules(lines, dropped, swapped, replacement):
    return [replacement if swapped in line else line for line in lines if dropped not in line]


def chat_of(peer):
    return re.findall(r"alice: (line .*)", peer.stdout.text)


@pytest.mark.parametrize("offloads", [False, True])
def test_2000_lines_at_10_percent_loss_arrive_once_and_in_order(midlane, ddnet, offloads):
    server = ddnet.server(8310)
    config = CONFIG
    if offloads:
        # A session with a link is not offloaded, so the loss comes from a midlane in front.
        behind = start_offloading(midlane, "--protocol", "auto", config=CONFIG)
        config = 'listen = "127.0.0.1:8302"\nserver = "127.0.0.1:8303"\nprotocol = "raw"'
    proxy = midlane.start(config=config)
    alice = ddnet.client(proxy.address, "alice")
    alice.wait_hears(alice)
    # A lost ACCEPT would hang the join, so the loss begins here.
    reload(proxy, 'netem = "loss=10%"\n' + config)

    said = [f"line {number} {KINDS[number % len(KINDS)]}" for number in range(LINES)]
    for start in range(0, LINES, WINDOW):
        batch = said[start:start + WINDOW]
        for line in batch:
            alice.say(line)
        alice.wait_for(f"alice: {batch[-1]}$")
    alice.say("the end")
    for peer in alice, server:
        peer.wait_for("alice: the end")

    at_server = after_rules(said, "drop-up", "swap-up", "line new-up")
    assert chat_of(server) == at_server
    assert chat_of(alice) == after_rules(at_server, "drop-down", "swap-down", "line new")
    assert alice.stdout.text.count("seen going up") == LINES // len(KINDS)
    assert alice.stdout.text.count("seen down") == LINES // len(KINDS)
    assert proxy.totals()["dropped_link_loss"] > 0
    assert not offloads or behind.totals()["offloaded"] > 0


@pytest.mark.newest
def test_a_reworded_whisper_reaches_its_addressee_alone(midlane, ddnet, teeworlds):
    server = ddnet.server(8310)
    proxy = midlane.start(config=r"""
        listen = "127.0.0.1:8303"
        server = "127.0.0.1:8310"
        [[rule]]
        message = "cl_say"
        matches = '(?i)\b(дурак|ass)\b'
        action = { replace = { text = "(removed)" } }
    """)
    alice, bob, carol = (teeworlds.player(proxy.address, name, source=f"127.1.0.{number}")
                         for number, name in enumerate(["alice", "big bob", "carol"], 1))
    server.wait_joined("carol")
    for text in "/w big bob ты дурак", '/w "big bob" ass', "/c ass", "ça assèche":
        alice.say(text)
    for player in bob, carol:
        player.wait_chat("ça assèche")
    assert sum("(removed)" in line for line in bob.chat()) == 3
    assert "(removed)" not in carol.stdout.text
