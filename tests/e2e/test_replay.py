"""What makes a run repeatable: one seed for all routes, packet numbers and recordings."""

import json

import pytest

ROUTES = {"main": 8001, "a": 8002, "b": 8003}


def survivors(midlane, udp, server, *flags, own_key=""):
    """For each route, which of 64 datagrams got through; and the seeds in the log."""
    config = 'server = "127.0.0.1:7000"\nlisten = "127.0.0.1:8001"\nnetem = "loss=50%"\n' + "".join(
        f'[[route]]\nname = "{name}"\nlisten = "127.0.0.1:{ROUTES[name]}"\n'
        f'server = "127.0.0.1:7000"\n{own_key}\n' for name in "ab")
    relay = midlane.start(*flags, config=config)
    relay.wait_log("listening", count=3)
    passed = {}
    for name, port in ROUTES.items():
        client = udp.client(port)
        for number in range(64):
            client.send(bytes([number]))
        # The rest only shows that these have had their turn.
        for _ in range(40):
            client.send(name.encode() + b"!")
        passed[name] = []
        while (data := server.receive()) != name.encode() + b"!":
            passed[name] += data if len(data) == 1 else []
    assert relay.stop() == 0
    server.drain(0.01)
    return passed, {record["seed"] for record in relay.log("netem active")}


def test_one_seed_replays_all_routes_and_they_are_independent(midlane, udp):
    server = udp.socket(7000)
    first, [seed] = survivors(midlane, udp, server)
    assert first["main"] != first["a"] != first["b"] != first["main"]
    assert survivors(midlane, udp, server, "--netem-seed", seed)[0] == first

    own = survivors(midlane, udp, server, own_key=f"netem_seed = {seed}")[0]
    assert own["a"] == own["b"] == first["main"]


@pytest.mark.parametrize("link", ["off", "delay=1ms,drop=2"])
def test_inspect_numbers_packets_as_drop_counts_them(midlane, udp, echo, link):
    relay = midlane.relay(echo.address, "--netem", link, "--inspect-json")
    client = udp.client(relay.address)
    for size in 1, 2, 3, 4:
        client.send(bytes(size))
    while len(client.receive()) != 4:
        pass
    relay.stop()
    seen = {(line["direction"][0], line["number"]): (line["bytes"], "lost" in line.get("fate", []))
            for line in map(json.loads, relay.stdout.lines)}
    lossy = link != "off"
    assert [seen["c", n] for n in (1, 2, 3)] == [(1, False), (2, lossy), (3, False)]
    assert seen["s", 2] == ((3, True) if lossy else (2, False))


def test_a_recording_of_an_unknown_game_is_shown(midlane, udp, echo):
    relay = midlane.relay(echo.address, "--record", "game.pcap", "--inspect")
    client = udp.client(relay.address)
    client.ask(b"one"), client.ask(b"three")
    relay.stdout.wait_for(r" #2 \S+ server->client datagram <5 bytes>$")
    relay.stop()

    shown = midlane.run("inspect", "game.pcap", "--json", "--raw")
    assert [(line["client"], line["direction"], bytes.fromhex(line["hex"]))
            for line in map(json.loads, shown.stdout.lines)] == [
        ("%s:%d" % client.address, direction, data)
        for data in (b"one", b"three") for direction in ("client->server", "server->client")]
