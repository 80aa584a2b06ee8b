"""A game is one folder and one row: midlane, built with tests/games/pong added."""

import re

import pytest
from harness import midlane as launcher
from harness.admin import relay_with_admin
from harness.net import format_address, parse_address
from harness.paths import BUILD

DDNET_QUERY = b"\xff" * 10 + b"gie3\x01"


@pytest.fixture(autouse=True)
def with_pong(monkeypatch):
    monkeypatch.setattr(launcher, "MIDLANE", BUILD / "tests/midlane_with_pong")


@pytest.fixture
def server(udp):
    return udp.server(
        lambda data, _: b"pong!%cup" % data[5] if data.startswith(b"pong?") else data)


def test_help_has_its_name_its_flags_and_their_defaults(midlane):
    text = re.sub(r"\s+", " ", midlane.run("--help").stdout.text)
    assert "idtech3 or pong." in text
    assert ("Pong: --max-pong-len N Drop a player's datagram that is longer [default: 64] "
            "--no-query-cache Forward queries") in text


@pytest.mark.parametrize("keys, said", [
    ("protocol = 'pong'\nmax_pong_len = 9\nno_query_cache = true", "127.0.0.1:9  pong\n"),
    ("protocol = 'pong'\nmax_pong_len = 'x'", 'max_pong_len: "x" is not a whole number'),
    ("protocol = 'pong'\nmax_pong_lem = 9", 'did you mean "max_pong_len"?'),
    ("protocol = 'pong'\nno_punkbuster = true", 'only the protocol "idtech3" has a use'),
    ("protocol = 'raw'\nmax_pong_len = 9", 'only the protocol "pong" has a use'),
])
def test_the_config_takes_its_keys_and_checks_them(midlane, keys, said):
    done = midlane.run("check", config=f"server = '127.0.0.1:9'\n{keys}")
    assert said in done.stdout.text + done.stderr.text


def test_a_route_of_the_api_inherits_shows_and_obeys_its_option(midlane, udp, server):
    admin = relay_with_admin(midlane, server.address, "--protocol", "raw", "--max-pong-len", "8")
    assert "max_pong_len" not in admin.get("/v1/routes/main")
    route = admin.post("/v1/routes", {
        "name": "a", "listen": "127.0.0.1:0", "server": format_address(server.address),
        "protocol": "pong"})
    assert (route["protocol"], route["max_pong_len"], route["timeout"]) == ("pong", 8, 7)
    assert route["status"]["abilities"] == []

    player = udp.client(parse_address(route["listen"]))
    player.send(b"pong too long")
    assert player.ask(b"pong hi") == b"pong hi"
    assert admin.session(player)["protocol"] == "pong"


@pytest.mark.parametrize("protocol", ["pong", "auto"])
@pytest.mark.parametrize("flags, asked", [([], b"pong?-"), (["--no-query-cache"], b"pong?a")])
def test_its_queries_are_cached_unless_the_shared_key_says_not(midlane, udp, server, protocol,
                                                               flags, asked):
    relay = midlane.relay(server.address, "--protocol", protocol, *flags)
    for number, token in enumerate([b"a", b"b", b"c"], 1):
        browser = udp.client(relay.address, f"127.1.0.{number}")
        assert browser.ask(b"pong?" + token) == b"pong!" + token + b"up"
    assert server.received[0][0] == asked
    assert ({data for data, _ in server.received} == {b"pong?-"}) == (not flags)


def test_auto_gives_each_client_to_the_game_that_claims_it(midlane, udp, server):
    admin = relay_with_admin(midlane, server.address, "--max-pong-len", "8")
    for first, protocol in (b"pong hi", "pong"), (DDNET_QUERY, "ddnet"), (b"other", "raw"):
        client = udp.client(admin.process.address)
        assert client.ask(first) == first
        assert admin.session(client)["protocol"] == protocol
        client.send(b"pong too long")
        client.send(b"pong ok")
        assert client.receive() == (b"pong ok" if protocol == "pong" else b"pong too long")
    assert admin.post("/v1/sessions/1/kick", {}) == {"sessions": 1}
