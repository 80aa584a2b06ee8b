"""--register, against real servers and a stand-in master."""

import json
import socket
import time

import pytest

from harness import wait_until
from harness.admin import start_admin
from harness.ddnet_master import Master, make_certificate
from harness.ddnet_wire import WirePlayer
from harness.reload import reload
from harness.tunnel import Tunnel

V4 = "tw-0.6+udp://127.0.0.1:8303"


@pytest.fixture
def certificate(tmp_path):
    return make_certificate(tmp_path, f"DNS:master.test,IP:127.0.0.1,IP:{Tunnel.PLAYER}")


@pytest.fixture
def master(cleanup, certificate):
    return Master(cleanup, certificate)


@pytest.fixture
def register(midlane, certificate):
    def start(url, *flags, listen="127.0.0.1:8303", server="127.0.0.1:8310", env=None):
        return start_admin(midlane, "--listen", listen, "--server", server, "--register",
                           "--register-url", url, *flags,
                           env={"SSL_CERT_FILE": certificate[0], **(env or {})})
    return start


def wait_state(admin, state):
    def read():
        listing = admin.get("/v1/routes/main")["status"]["listing"]
        return listing if listing["state"] == state else None
    return wait_until(read, f"the listing to be {state}")


@pytest.mark.newest
def test_one_entry_in_both_families_and_dialects_until_the_stop(register, master, ddnet, teeworlds,
                                                                dns):
    dns.records["master.test"] = ["127.0.0.1", "::1"]
    ddnet.server(8310, 'sv_name "A \\"hub\\""', "sv_max_clients 64", sixup=True)
    admin = register(master.url.replace("127.0.0.1", "master.test"), "--log-level", "debug",
                     "--inspect", "--inspect-raw",
                     listen="[::]:8303",
                     env={"MIDLANE_COMMUNITY_TOKEN": "ddtc_abc\r\n", "https_proxy": "127.0.0.1:9"})
    addresses = [f"tw-0.{dialect}+udp://{ip}:8303"
                 for dialect in (6, 7) for ip in ("127.0.0.1", "[::1]")]
    info = master.wait_listed(*addresses, players=[])
    assert (info["name"], info["map"]["name"], info["max_clients"]) == ('A "hub"', "hub", 64)
    assert "client_score_kind" not in info

    teeworlds.player(("127.0.0.1", 8303), "böb")
    master.wait_listed(*addresses, players=["böb"])
    assert len(wait_state(admin, "listed")["registrations"]) == 4
    assert admin.metrics()("listing_state", state="listed") == 1
    assert {request.headers["Community-Token"] for request in master.requests} == {"ddtc_abc"}
    shown = json.dumps(admin.get("/v1/routes"))

    assert admin.process.stop() == 0
    assert not master.servers()
    shown += admin.process.stderr.text + admin.process.stdout.text
    first = master.requests[0].headers
    for secret in ("ddtc_abc", first["Secret"], first["Challenge-Secret"].split(":")[0]):
        assert secret not in shown and secret.encode().hex() not in shown.replace(" ", "")


@pytest.mark.newest
@pytest.mark.parametrize("release", ["ddnet", "ddnet19"])
@pytest.mark.parametrize("sixup", [True, False])
def test_server_that_is_crowded_from_the_start_is_listed_for_07_if_it_takes_that(
        request, register, master, udp, release, sixup):
    server = request.getfixturevalue(release).server(8310, "sv_max_clients 64", sixup=sixup)
    names = [f"player-number{number:02}" for number in range(60)]

    def join(number, name):
        WirePlayer(udp.client(server.address, source=f"127.1.0.{number + 1}")).join(name)

    for number, name in enumerate(names):
        join(number, name)
    register(master.url)
    addresses = [V4, "tw-0.7+udp://127.0.0.1:8303"] if sixup else [V4]
    master.wait_listed(*addresses, players=names)
    # Each change takes a poll. One settles the knock, and the next would show a slot left taken.
    for name in "x", "y":
        join(len(names), name)
        names.append(name)
        master.wait_listed(*addresses, players=names)
    assert any("0.7" in each.headers["Address"] for each in master.requests) == sixup


def test_family_that_fails_alone_is_logged(register, master, ddnet, dns):
    dns.records["master.test"] = "127.0.0.1"
    ddnet.server(8310)
    relay = register(master.url.replace("127.0.0.1", "master.test"), listen="[::]:8303").process
    assert "no IPv6" in relay.wait_log("only partly listed", missing="tw0.6/ipv6")["reason"]
    dns.records["master.test"] = ["127.0.0.1", "::1"]
    assert relay.wait_log("also listed")["as"] == "tw0.6/ipv6"
    assert len(relay.log("only partly listed")) == 1


def test_route_that_waits_for_its_address_is_pending(register, master, ddnet, network):
    ddnet.server(8310)
    admin = register(master.url, "--wait-for-network", listen="192.0.2.9:8303")
    assert wait_state(admin, "pending")["reason"] == "the route waits for the network"
    assert admin.metrics()("listing_state", state="pending") == 1
    network.local.add_address("192.0.2.9/32")
    master.wait_listed("tw-0.6+udp://192.0.2.9:8303")


def test_entry_goes_and_returns_with_the_server_and_a_drain(register, master, ddnet):
    server = ddnet.server(8310)
    admin = register(master.url, "--allow", "192.0.2.0/24")
    master.wait_listed(V4)

    admin.put("/v1/routes/main/drain", None)
    master.wait_deleted()
    wait_state(admin, "draining")
    admin.delete("/v1/routes/main/drain")
    master.wait_listed(V4)

    server.freeze()
    master.wait_deleted()
    admin.process.wait_log("not listed", reason="the server does not answer")
    server.thaw()
    master.wait_listed(V4)


def test_each_route_is_an_entry_that_follows_reloads(midlane, cleanup, ddnet):
    master = Master(cleanup)
    ddnet.server(8310, sixup=True)
    top = ('listen = "127.0.0.5:8303"\nserver = "127.0.0.1:8310"\nprotocol = "ddnet"\n'
           f'register_url = "{master.url}"\n')
    routes = "".join(f'[[route]]\nname = "r{port}"\nlisten = "127.0.0.6:{port}"\n'
                     f'server = "127.0.0.1:8310"\n{more}\n'
                     for port, more in [(8304, "register = true"), (8305, "")])

    def wait_entries(*addresses):
        wanted = [[f"tw-0.6+udp://{address}"] for address in addresses]
        wait_until(lambda: [entry["addresses"] for entry in master.servers()] == wanted)

    relay = midlane.start(config=top + "register = true\n" + routes)
    wait_entries("127.0.0.5:8303", "127.0.0.6:8304")
    reload(relay, top + "register = true\n")
    wait_entries("127.0.0.5:8303")
    reload(relay, top + "register = true\npublic_port = 8303\nallow_sixup = true\n")
    master.wait_listed("tw-0.6+udp://127.0.0.5:8303", "tw-0.7+udp://127.0.0.5:8303")
    other = Master(cleanup)
    reload(relay, top.replace(master.url, other.url) + "register = true\n")
    master.wait_deleted()
    other.wait_listed("tw-0.6+udp://127.0.0.5:8303")
    reload(relay, top)
    other.wait_deleted()


def test_ipv6_listener_registers_from_its_own_address(register, cleanup, network, ddnet):
    network.local.add_address("2001:db8::5/128")
    master = Master(cleanup, host="[::1]")
    ddnet.server(8310)
    admin = register(master.url, listen="[2001:db8::5]:8303")
    master.wait_listed("tw-0.6+udp://[2001:db8::5]:8303")
    assert admin.process.stop() == 0
    master.wait_deleted()


def test_closed_public_port_is_named_and_only_the_masters_challenge_counts(register, master, ddnet,
                                                                           udp):
    ddnet.server(8310)
    forward = udp.socket(("127.0.0.1", 9303))
    admin = register(master.url, "--public-port", "9303")
    stranger = udp.client(("127.0.0.1", 8303))
    challenge = forward.receive()
    stranger.send(challenge[:14] + b"x" + challenge[15:])
    admin.wait_dropped("bad_token", 1)
    reason = "the master's challenge does not arrive on port 9303"
    admin.process.wait_log("not listed", reason=reason)
    assert wait_state(admin, "no_challenge")["reason"] == reason
    assert admin.metrics()("listing_state", state="no_challenge") == 1

    admin.post("/v1/sanctions", {"ip": "127.0.0.1"})
    stranger.send(challenge)
    master.wait_listed("tw-0.6+udp://127.0.0.1:9303")
    assert admin.get("/v1/routes/main")["status"]["sessions_opened"] == 0


@pytest.mark.parametrize("host, trusted, cause", [
    ("127.0.0.1", False, "self-signed certificate"),
    ("other.test", True, "hostname mismatch"),
    ("127.0.0.2", True, "IP address mismatch"),
])
def test_certificate_and_name_are_verified(register, master, ddnet, dns, host, trusted, cause):
    dns.records["other.test"] = "127.0.0.1"
    ddnet.server(8310)
    admin = register(master.url.replace("127.0.0.1", host),
                     env={} if trusted else {"SSL_CERT_FILE": None})
    assert cause in wait_state(admin, "no_master")["reason"]
    assert not master.requests


def http(status, body):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


@pytest.mark.parametrize("answer, state, reason", [
    (b"hello\r\n\r\n", "no_master", "is not HTTP"),
    (b"", "no_master", "unexpected eof"),
    (http(200, b"x" * 100000), "no_master", "sent more than"),
    (http(200, b'{"status": "need_info"}'), "no_master", "makes no sense"),
    (http(403, b'{"status": "error", "message": "banned"}'), "refused", "403: banned"),
], ids=["not HTTP", "nothing", "too long", "nonsense", "banned"])
def test_bad_master_gets_backoff_and_the_entry_comes_later(register, master, ddnet, answer, state,
                                                           reason):
    ddnet.server(8310)
    master.instead = lambda request: answer
    admin = register(master.url)
    assert reason in wait_state(admin, state)["reason"]
    master.instead = None
    master.wait_listed(V4)
    assert master.requests[1].at - master.requests[0].at >= 2


def test_absent_master_is_reported(register, ddnet):
    ddnet.server(8310)
    admin = register("https://127.0.0.1:9/register")
    assert "refused" in wait_state(admin, "no_master")["reason"]


def test_hung_master_holds_up_neither_players_nor_the_stop(register, master, ddnet, teeworlds):
    server = ddnet.server(8310)
    admin = register(master.url)
    master.wait_listed(V4)
    master.instead = lambda request: time.sleep(100)
    alice = teeworlds.player(("127.0.0.1", 8303), "alice")
    assert "did not answer in 10 s" in wait_state(admin, "no_master")["reason"]
    count = len(master.requests)
    wait_until(lambda: len(master.requests) > count)
    alice.say("hello")
    server.wait_for("alice: hello")
    assert admin.process.stop() == 0
    assert admin.process.log("the entry was not deleted", error="no answer before the stop")


def test_server_that_names_its_machine_is_warned_of(register, master, ddnet19, teeworlds):
    ddnet19.server(8310, "sv_name Hub at 127.0.0.1", "sv_motd See 127.0.0.1",
                   "sv_hostname home.test", "sv_maps_base_url https://127.0.0.1:9/", sixup=True)
    admin = register(master.url)
    teeworlds.player(("127.0.0.1", 8303), "alice")
    for setting in ("sv_name", "sv_motd", "sv_hostname", "sv_maps_base_url"):
        admin.process.wait_log("the server sends players what may name", setting=setting)


@pytest.mark.parametrize("flags, token, cause", [
    (["--register-url", "ftp://127.0.0.1/"], "", "is not a URL"),
    (["--protocol", "raw"], "", "(use auto or ddnet)"),
    ([], "se cret", "MIDLANE_COMMUNITY_TOKEN holds a space"),
])
def test_bad_settings_are_refused(midlane, flags, token, cause):
    url = [] if "--register-url" in flags else ["--register-url", "http://127.0.0.1:9/"]
    refused = midlane.run("--server", "127.0.0.1:8310", "--register", *url, *flags,
                          env={"MIDLANE_COMMUNITY_TOKEN": token})
    assert refused.returncode != 0 and cause in refused.stderr.text


def test_real_browser_lists_and_joins_a_server_behind_a_tunnel(midlane, network, spawn, cleanup,
                                                               certificate, ddnet, ddnet19,
                                                               teeworlds):
    tunnel = Tunnel(network, spawn, cleanup)
    public = f"{tunnel.PUBLIC}:8303"
    with tunnel.home:
        server = ddnet.server(8310)
    with tunnel.player:
        master = Master(cleanup, certificate, host=tunnel.PLAYER)
        wire = cleanup.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM))
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
        wire.bind(("to-front", 0x0800))
    with tunnel.front:
        midlane.relay((tunnel.HOME, 8310), "--protocol", "ddnet", "--source-pool", tunnel.POOL,
                      "--register", "--register-url", master.url, listen="0.0.0.0:8303",
                      env={"SSL_CERT_FILE": certificate[0]})
    with tunnel.player:
        teeworlds.player((tunnel.PUBLIC, 8303), "alice", source=tunnel.PLAYER)
        master.wait_listed(f"tw-0.6+udp://{public}", players=["alice"])
        client = ddnet19.client(None, "bob", "http_allow_insecure 1", "cl_skip_start_menu 1",
                                "ui_page 6", 'br_filter_string "alice"', list_url=master.list_url)

    # The client logs an entry only when it pings it, and only one that it has found valid.
    def pinged():
        client.console("leak_ip_address_to_all_servers")
        return client.stdout.find(r"queuing ping request for (\S+)")

    assert wait_until(pinged, "the browser's entry", interval=0.5)[0][1] == public
    client.console(f"connect {public}")
    server.wait_joined("bob")
    master.wait_listed(f"tw-0.6+udp://{public}", players=["alice", "bob"])

    seen = [bytes(request.headers) + request.body for request in master.requests]
    wire.setblocking(False)
    with pytest.raises(BlockingIOError):
        while True:
            seen.append(wire.recv(65536))
    assert any(b"iext" in data for data in seen)
    for ip in (tunnel.HOME, "192.0.2.2"):
        assert not any(ip.encode() in data or socket.inet_aton(ip) in data for data in seen)
