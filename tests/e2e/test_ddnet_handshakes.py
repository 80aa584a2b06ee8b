"""A second handshake on a connection that is open, with the real server."""

import pytest

from harness.ddnet import NEWEST
from harness.ddnet_wire import SIXUP_REQUEST, TOKENLESS_CONNECT, WirePlayer

pytestmark = pytest.mark.newest

CONFIG = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
rule = [{ message = "cl_say", contains = "bad", action = { replace = { text = "good" } } }]
"""


def sixup_connect(token):
    return (b"\x04\0\0" + token + b"\x01abcd").ljust(len(SIXUP_REQUEST), b"\0")


# A server gives an address the same token in both dialects.
@pytest.mark.parametrize("datagrams", [
    pytest.param(lambda token: [SIXUP_REQUEST], id="0.7 request"),
    pytest.param(lambda token: [SIXUP_REQUEST, sixup_connect(b"nope")], id="0.7 wrong token"),
    pytest.param(lambda token: [SIXUP_REQUEST, sixup_connect(token)], id="0.7 refused"),
    pytest.param(lambda token: [TOKENLESS_CONNECT], id="tokenless"),
    pytest.param(lambda token: [b"\x10\0\0\x03" + token + token], id="padded accept"),
])
def test_the_connection_goes_on_and_is_still_read(midlane, ddnet19, udp, datagrams):
    server = ddnet19.server(8310)
    proxy = midlane.start(config=CONFIG)
    alice = WirePlayer(udp.client(proxy.address)).join("alice")
    for datagram in datagrams(alice.token):
        alice.client.send(datagram)
    # Once this is acknowledged, the server's answers have passed too.
    alice.say("first")
    alice.say("bad")
    assert server.wait_for("alice: (good|bad)")[1] == "good"
    proxy.stop()
    assert [record["protocol"] for record in proxy.log("protocol recognised")] == ["ddnet"]


def test_a_07_connection_that_the_server_takes_is_followed(midlane, ddnet19, udp):
    server = ddnet19.server(8310, sixup=True)
    proxy = midlane.start(config=CONFIG)
    alice = WirePlayer(udp.client(proxy.address)).join("alice")
    server.wait_joined("alice")
    # Only from 20.1 on does a server take it while it still has the old connection.
    if not NEWEST:
        # Or a probe might find the port closed, which ends the session.
        proxy.freeze()
        server.kill()
        server = ddnet19.server(8310, sixup=True)
        proxy.thaw()
    alice.client.send(SIXUP_REQUEST)
    while not (answer := alice.client.receive()).startswith(b"\x04\0\0abcd\x05"):
        pass
    alice.client.send(sixup_connect(answer[8:12]))
    proxy.wait_log("protocol recognised", protocol="ddnet-0.7")
    alice.client.drain(0)
    while (data := alice.client.receive())[3:7] != b"abcd" or data[7] == 2:
        pass
    totals = proxy.totals()
    # The server may send once more while midlane says goodbye, and is probed if it pauses.
    assert totals["dropped"] == totals["dropped_session_ended"] + totals["dropped_absorbed"]
