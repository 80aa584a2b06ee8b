"""Link-local addresses, names to listen on, and the address that a distant server sees."""

import socket

import pytest

from harness import TIMEOUT
from harness.idtech3 import start_et, store_et_server
from harness.reload import reload

ONE_ADDRESS = "the server sees all players at one address"


def link_local_socket(host, cleanup, port=0):
    with host:
        made = cleanup.enter_context(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
        made.bind(("::", port))
        made.settimeout(TIMEOUT)
        return made, socket.if_nametoindex("to-local")


def warnings(relay):
    return [record.message for record in relay.log("") if record.level.lower() == "warn"]


def test_link_local_addresses_listen_and_serve_on_their_own_interfaces(midlane, network, cleanup):
    # Both links have the same two addresses, so only the zone tells them apart.
    player, home = network.host("player"), network.host("home")
    network.link(network.local, "fe80::1/64", player, "fe80::2/64")
    network.link(network.local, "fe80::2/64", home, "fe80::1/64")
    server, _ = link_local_socket(home, cleanup, 8303)
    client, zone = link_local_socket(player, cleanup)

    def exchange(sender, to):
        sender.sendto(b"ping", to)
        data, source = server.recvfrom(100)
        server.sendto(data + b" back", source)
        assert sender.recv(100) == b"ping back"

    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as direct:
        direct.settimeout(TIMEOUT)
        exchange(direct, ("fe80::1", 8303, 0, socket.if_nametoindex("to-home")))
    config = """protocol = "raw"
        listen = "[fe80::1%to-player]:8303"
        server = "[fe80::1%to-home]:8303"
    """
    relay = midlane.start(config=config)
    assert relay.log("listening", listen="[fe80::1%to-player]:8303",
                     server="[fe80::1%to-home]:8303")
    exchange(client, ("fe80::1", 8303, 0, zone))
    reload(relay, config + "timeout = 30")
    exchange(client, ("fe80::1", 8303, 0, zone))
    assert relay.totals()["sessions"] == 1


@pytest.mark.parametrize("listen, status, words", [
    ("[fe80::1%eth9]:8303", 1, "no such interface"),
    ("[fe80::1]:8303", 1, "needs its interface"),
    ("[2001:db8::1%lo]:8303", 2, "only a link-local address"),
    ("[fe80::1%]:8303", 2, "bad interface name"),
    ("[fe80::1%sixteen-letters-]:8303", 2, "bad interface name"),
    ("nowhere.test:8303", 1, 'cannot resolve "nowhere.test"'),
])
def test_a_listener_that_cannot_be_is_explained(midlane, dns, listen, status, words):
    done = midlane.run("--listen", listen, "--server", "127.0.0.1:8310")
    assert done.returncode == status and words in done.stderr.text


def test_a_name_to_listen_on_is_followed_by_a_reload(midlane, network, udp, echo, dns):
    player = network.host("player")
    network.link(network.local, "192.0.2.1/24", player, "192.0.2.2/24")
    network.local.add_address("192.0.2.3/24", "to-player")
    dns.records["front.test"] = "192.0.2.1"
    config = f'listen = "front.test:8303"\nserver = "127.0.0.1:{echo.address[1]}"\n'
    relay = midlane.start(config=config)
    with player:
        first = udp.client(("192.0.2.1", 8303), source="192.0.2.2")
        second = udp.client(("192.0.2.3", 8303), source="192.0.2.2")
    assert first.ask(b"one") == b"one"

    del dns.records["front.test"]
    reload(relay, config)
    assert first.ask(b"two") == b"two" and len(relay.log("session opened")) == 1

    dns.records["front.test"] = "192.0.2.3"
    reload(relay, config)
    assert second.ask(b"three") == b"three"


def test_a_name_may_listen_on_any_port(midlane, udp, echo, dns):
    dns.records["front.test"] = "127.0.0.9"
    relay = midlane.relay(echo.address, listen="front.test:0")
    assert relay.address[0] == "127.0.0.9"
    assert udp.client(relay.address).ask(b"hi") == b"hi"


def test_stored_et_servers_listen_on_a_name(midlane, dns, tmp_path):
    dns.records["front.test"] = "127.0.0.9"
    store_et_server(tmp_path, 27961, "127.0.0.1:28001")
    relay = start_et(midlane, tmp_path, "--listen", "front.test:27960", control="127.0.0.1:0")
    relay.wait_log("listening", listen="127.0.0.9:27961")


def test_a_pool_of_one_address_chooses_it_without_a_warning(midlane, network, udp):
    home = network.host("home")
    network.link(network.local, "192.0.2.1/24", home, "192.0.2.2/24")
    network.local.add_address("192.0.2.3/24", "to-home")
    with home:
        server = udp.server(lambda data, sender: sender[0].encode(), ("192.0.2.2", 8310))
    assert udp.client(server.address, source="192.0.2.3").ask(b"who") == b"192.0.2.3"
    relay = midlane.relay(server.address, "--source-pool", "192.0.2.3")
    for source in "127.1.0.1", "127.1.0.2":
        assert udp.client(relay.address, source=source).ask(b"who") == b"192.0.2.3"
    relay.totals()
    assert relay.log("session opened") and warnings(relay) == []


def test_the_warning_of_a_distant_ddnet_server_is_true_and_so_is_its_cure(
        midlane, network, ddnet, teeworlds):
    home = network.host("home")
    network.link(network.local, "192.0.2.1/24", home, "192.0.2.2/24")
    network.local.ip("route add local 100.64.0.0/16 dev lo")
    home.ip("route add 100.64.0.0/16 via 192.0.2.1")
    with home:
        ddnet.server(8310, 'bindaddr ""', "sv_max_clients_per_ip 4", "sv_connlimit 100")
    plain = midlane.relay("192.0.2.2:8310")
    assert "--source-pool" in plain.wait_log(ONE_ADDRESS, route="main").message
    for n in range(1, 5):
        teeworlds.player(plain.address, f"p{n}", source=f"127.1.0.{n}")
    fifth = teeworlds.player(plain.address, "p5", source="127.1.0.5", join=False)
    assert "same IP" in str(fifth.wait_disconnect())

    pooled = midlane.relay("192.0.2.2:8310", "--source-pool", "100.64.0.0/16")
    teeworlds.player(pooled.address, "p5", source="127.1.0.5")
    assert warnings(pooled) == []


@pytest.mark.parametrize("config, warns", [
    ('server = "192.0.2.2:8310"', True),
    ('server = "game.test:8310"\nprotocol = "ddnet"', True),
    ('server = "192.0.2.2:8310"\nsource_pool = "100.64.0.0/16"', False),
    ('server = "192.0.2.2:8310"\nprotocol = "raw"', False),
    ('server = "127.0.0.1:8310"', False),
    ('server = "localhost:8310"', False),
])
def test_check_warns_of_a_distant_ddnet_server(midlane, tmp_path, config, warns):
    (tmp_path / "hub.toml").write_text(config)
    done = midlane.run("check", tmp_path / "hub.toml")
    assert done.returncode == 0 and (ONE_ADDRESS in done.stderr.text) == warns
