"""What becomes of a route's sockets and links in an upgrade, also when its settings change."""

import contextlib

from harness import wait_until
from harness.upgrade import Steady, upgrade

ROUTE = 'listen = "{}"\nserver = "{}"\nprotocol = "raw"\n'
PLAIN = ROUTE.format("127.0.0.1:8303", "127.0.0.1:8310")


def upgrade_to(relay, config):
    relay.config_path.write_text(config)
    upgrade(relay)


def senders(server):
    return {sender for _, sender in server.received}


def test_each_port_of_a_range_keeps_its_sessions(midlane, udp):
    servers = [udp.echo(port) for port in (8310, 8311, 8312)]
    relay = midlane.start(config=ROUTE.format("127.0.0.1:8303-8305", "127.0.0.1:8310-8312"))
    with Steady([udp.client(port) for port in (8303, 8304, 8305)]):
        wait_until(lambda: all(server.received for server in servers), "three sessions")
        upgrade(relay)
    assert [len(senders(server)) for server in servers] == [1, 1, 1]


def test_the_route_asks_its_server_from_the_same_socket(midlane, udp):
    server = udp.echo(8310)
    relay = midlane.start(config=PLAIN + 'probe = "70696e67"')
    relay.wait_log("server is up")
    upgrade(relay)
    server.wait_received(len(server.received) + 1)
    assert len(senders(server)) == 1
    assert len(relay.log("server is up")) == 1


def test_a_seed_gives_the_same_fates_through_upgrades(midlane, udp, tmp_path):
    trace = tmp_path / "trace"
    trace.write_text("1\n2\n")

    def survivors(port, upgrades):
        server = udp.echo(port)
        relay = midlane.relay(port, "--protocol", "raw", "--netem-seed", "7", "--netem-up",
                              f"delay=300ms,loss=30%,burst=2,dup=10%,trace={trace}")
        client = udp.client(relay.address)
        for number in range(90):
            client.send(b"%d" % number)
            if upgrades and number % 30 == 29:
                upgrade(relay)

        def has_ended():
            client.send(b"end")
            return any(data == b"end" for data, _ in server.received)

        wait_until(has_ended, "the last datagram")
        return [data for data, _ in server.received if data != b"end"]

    plain = survivors(8310, upgrades=False)
    assert 30 < len(set(plain)) < 90
    assert survivors(8320, upgrades=True) == plain


def test_new_settings_apply_as_in_a_reload(midlane, udp):
    old, new = udp.echo(8310), udp.echo(8320)
    relay = midlane.start(config=PLAIN)
    stays, denied = udp.client(8303, source="127.1.0.1"), udp.client(8303, source="127.1.0.2")
    assert stays.ask(b"one") == denied.ask(b"one")

    upgrade_to(relay, ROUTE.format("127.0.0.1:8303", "127.0.0.1:8320") + 'deny = ["127.1.0.2"]')
    assert relay.wait_log("session closed")["client"].startswith("127.1.0.2:")
    assert stays.ask(b"two") == b"two"
    assert old.received[-1] == (b"two", old.received[0][1])
    assert udp.client(8303, source="127.1.0.3").ask(b"three") == b"three"
    assert [data for data, _ in new.received] == [b"three"]


def test_a_port_passes_to_a_wider_address_and_is_freed_with_its_route(midlane, udp):
    def is_free(port):
        with contextlib.suppress(OSError):
            return udp.socket(port)

    udp.echo(8310)
    relay = midlane.start(config=PLAIN)
    assert udp.client(8303).ask(b"one") == b"one"
    upgrade_to(relay, ROUTE.format("0.0.0.0:8303", "127.0.0.1:8310"))
    assert udp.client(("127.0.0.9", 8303)).ask(b"two") == b"two"
    upgrade_to(relay, ROUTE.format("127.0.0.1:8304", "127.0.0.1:8310"))
    assert udp.client(8304).ask(b"three") == b"three"
    wait_until(lambda: is_free(8303), "port 8303 to be free")
    assert relay.totals()["sessions"] == 3
