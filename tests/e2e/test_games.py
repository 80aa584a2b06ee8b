"""Real games join and chat through the relay."""

import pytest

from harness import wait_until

on_both_links = pytest.mark.parametrize(
    "link", [[], ["--netem", "delay=50ms,jitter=10ms"]], ids=["clean", "delayed"])


@on_both_links
def test_ddnet_joins_and_chats(midlane, ddnet, link):
    server = ddnet.server()
    relay = midlane.relay(server.address, *link)
    client = ddnet.client(relay.address, "alice")
    client.say("hello from alice")
    server.wait_for("alice: hello from alice")
    server.console("say hello from the server")
    client.wait_for("hello from the server")


@on_both_links
def test_openarena_joins_and_chats(midlane, openarena, link):
    server = openarena.server()
    relay = midlane.relay(server.address, *link)
    client = openarena.client(relay.address, "alice")
    client.console("say hello from alice")
    server.wait_for("alice: hello from alice")
    server.console("say hello from the server")
    client.wait_for("hello from the server")


def connect(teeworlds, relay, count):
    return [teeworlds.player(relay.address, f"player{n}", source=f"127.1.{n}.1", join=False)
            for n in range(count)]


def test_eight_ddnet_players_get_in_on_a_stock_server(midlane, ddnet, teeworlds):
    relay = midlane.relay(ddnet.server().address)
    players = connect(teeworlds, relay, 8)
    for player in players:
        player.wait_joined()
    wait_until(lambda: len(players[0].players()) == 8, "a snapshot with all eight")


def test_without_the_source_pool_ddnet_refuses_the_fifth_player(midlane, ddnet, teeworlds):
    relay = midlane.relay(ddnet.server().address, "--source-pool", "off")
    players = connect(teeworlds, relay, 5)
    refusals = wait_until(lambda: [event for player in players
                                   for event in player.events("disconnect")], "a refusal")
    assert "players with the same IP" in refusals[0]["reason"]
