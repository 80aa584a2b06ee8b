"""Port ranges, allow and deny, the caps per client, draining, and the PROXY header."""

import socket
import struct
import time

import pytest

from harness import wait_until
from harness.admin import relay_with_admin, start_admin


def test_a_port_range_maps_port_to_port(midlane, udp):
    for offset in range(20):
        udp.server(lambda data, sender, offset=offset: bytes([offset]), 28000 + offset)
    admin = start_admin(midlane, config='listen = "0.0.0.0:27000-27019"\n'
                                        'server = "127.0.0.1:28000-28019"')
    client = udp.socket()
    for offset in range(20):
        client.send(b"which", ("127.0.0.7", 27000 + offset))
        assert client.receive_from() == (bytes([offset]), ("127.0.0.7", 27000 + offset))
    route = admin.get("/v1/routes/main")
    assert (route["listen"], route["status"]["sessions"]) == ("0.0.0.0:27000-27019", 20)


def test_a_range_is_bound_whole_or_not_at_all(midlane, udp):
    admin = start_admin(midlane)
    route = {"name": "many", "listen": "127.0.0.1:27000-27003", "server": "127.0.0.1:28000-28003"}
    status, body = admin.call("POST", "/v1/routes", {**route, "server": "127.0.0.1:28000-28001"})
    assert (status, body["field"]) == (400, "server")
    holder = udp.socket(27002)
    status, body = admin.call("POST", "/v1/routes", route)
    assert (status, body["field"]) == (409, "listen") and "27002" in body["error"]
    holder.close()
    assert admin.post("/v1/routes", route)["listen"] == route["listen"]


def test_deny_wins_over_allow_on_both_families(midlane, udp, echo):
    admin = start_admin(midlane, "--listen", "[::]:8303", "--server", echo.address,
                        "--allow", "127.1.0.0/16", "--allow", "::1", "--deny", "127.1.9.0/24")
    for source in "127.1.9.1", "127.2.0.1":
        udp.client(8303, source).send(b"refused")
    assert udp.client(8303, "127.1.0.1").ask(b"four") == b"four"
    assert udp.client(("::1", 8303)).ask(b"six") == b"six"
    admin.wait_dropped("not_allowed", 2)
    assert [data for data, _ in echo.received] == [b"four", b"six"]


def test_one_address_gets_only_so_many_sessions(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, "--max-sessions-per-ip", "2")
    first, second, third = (udp.client(admin.process.address, "127.1.0.1") for _ in range(3))
    assert first.ask(b"in") == second.ask(b"in") == b"in"
    third.send(b"refused")
    admin.wait_dropped("ip_cap", 1)
    assert udp.client(admin.process.address, "127.1.0.2").ask(b"in") == b"in"
    admin.post(f"/v1/sessions/{admin.session(first)['id']}/kick")
    assert third.ask(b"in") == b"in"


def test_the_rate_cap_holds_one_client_back_and_no_other(midlane, udp):
    server = udp.socket()
    admin = relay_with_admin(midlane, server.address, "--max-packet-rate", "50")
    flooder, calm = (udp.client(admin.process.address) for _ in range(2))
    start = time.monotonic()
    for number in range(1000):
        flooder.send(b"flood")
        if number % 50 == 0:
            calm.send(b"calm")
    wait_until(lambda: admin.get("/v1/stats")["up"]["received"] == 1020)
    seconds = time.monotonic() - start
    arrived = server.drain()
    assert arrived.count(b"calm") == 20
    assert 50 <= arrived.count(b"flood") <= 50 * (1 + seconds) + 1
    admin.wait_dropped("rate_cap", 1000 - arrived.count(b"flood"))
    wait_until(lambda: flooder.send(b"later") or b"later" in server.drain(), "the cap to refill")


def test_draining_refuses_newcomers_while_players_finish(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address)
    playing, newcomer = (udp.client(admin.process.address) for _ in range(2))
    playing.ask(b"hello")
    assert admin.put("/v1/routes/main/drain")["status"]["draining"]
    newcomer.send(b"refused")
    admin.wait_dropped("draining", 1)
    assert playing.ask(b"still") == b"still" and admin.metrics()("route_draining") == 1
    assert not admin.delete("/v1/routes/main/drain")["status"]["draining"]
    assert newcomer.ask(b"welcome") == b"welcome"


def test_a_ddnet_newcomer_is_told_of_the_drain(midlane, ddnet, teeworlds):
    server = ddnet.server()
    admin = relay_with_admin(midlane, server.address)
    alice = teeworlds.player(admin.process.address, "alice", source="127.1.0.1")
    admin.put("/v1/routes/main/drain")
    bob = teeworlds.player(admin.process.address, "bob", source="127.1.0.2", join=False)
    assert "closing" in bob.wait_disconnect()
    alice.say("still here")
    server.wait_for("alice: still here")


def proxy_header(client, listener):
    family, code = (socket.AF_INET6, 0x22) if ":" in client[0] else (socket.AF_INET, 0x12)
    addresses = (socket.inet_pton(family, client[0]) + socket.inet_pton(family, listener[0])
                 + struct.pack("!HH", client[1], listener[1]))
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", 0x21, code, len(addresses)) + addresses


@pytest.mark.parametrize("link", ["off", "delay=1ms"])
def test_each_upstream_datagram_has_a_proxy_header(midlane, udp, link):
    server = udp.socket()
    midlane.relay(server.address, "--proxy-protocol", "--netem", link, listen="[::]:8303")
    for listener, source in [(("127.0.0.7", 8303), "127.1.0.1"), (("::1", 8303), "::1")]:
        client = udp.client(listener, source)
        for payload in b"first", b"", bytes(60000):
            client.send(payload)
            data, sender = server.receive_from()
            assert data == proxy_header(client.address, listener) + payload
        server.send(b"plain", sender)
        assert client.receive() == b"plain"


def test_a_datagram_with_no_room_for_the_header_is_a_counted_drop(midlane, udp):
    server = udp.socket()
    admin = relay_with_admin(midlane, server.address, "--proxy-protocol")
    client = udp.client(admin.process.address)
    client.send(bytes(65507))
    client.send(bytes(65507 - 28))
    assert len(server.receive()) == 65507
    admin.wait_dropped("too_large", 1)
