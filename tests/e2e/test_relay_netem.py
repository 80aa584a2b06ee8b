"""Each basic key of a link spec, through real sockets. The unit tests check the statistics."""

import time

import pytest

from harness import wait_until


def numbered(count, size=4):
    return [number.to_bytes(size, "big") for number in range(count)]


@pytest.fixture
def send_through(midlane, udp):
    """Sends payloads over an upstream link, and returns all that came out of it."""

    def send(spec, payloads, seed=1):
        server = udp.socket()
        relay = midlane.relay(server.address, "--netem-up", spec, "--netem-seed", seed,
                              "--timeout", 1)
        client = udp.client(relay.address)
        # Frozen, it finds the payloads in one burst however busy the machine is.
        relay.freeze()
        for payload in payloads:
            client.send(payload)
        relay.thaw()
        relay.wait_log("session closed")
        return server.drain()

    return send


def test_loss_drops_about_its_share(send_through):
    sent = numbered(200)
    arrived = send_through("loss=30%", sent)
    assert 115 <= len(arrived) <= 165
    assert arrived == sorted(set(arrived) & set(sent))


def test_delay_holds_each_direction_and_keeps_the_order(midlane, udp):
    server = udp.socket()
    client = udp.client(midlane.relay(server.address, "--netem", "delay=80ms").address)
    sent = numbered(50)

    def cross(sender, receiver, to):
        times = {}
        for payload in sent:
            times[payload] = time.monotonic()
            sender.send(payload, to)
        for payload in sent:
            data, source = receiver.receive_from()
            assert data == payload
            assert time.monotonic() - times[payload] >= 0.080
        return source

    cross(server, client, to=cross(client, server, to=client.peer))


def test_jitter_reorders_and_loses_nothing(send_through):
    sent = numbered(100)
    arrived = send_through("delay=200ms,jitter=200ms", sent)
    assert arrived != sent and sorted(arrived) == sent


def test_dup_sends_second_copies(send_through):
    sent = numbered(200)
    arrived = send_through("dup=25%", sent)
    assert {arrived.count(payload) for payload in sent} == {1, 2}
    assert 225 <= len(arrived) <= 275


def test_reorder_lets_a_share_overtake(send_through):
    sent = numbered(200)
    arrived = send_through("delay=500ms,reorder=25%", sent)
    overtakers = next(at for at in range(1, 200) if arrived[at] < arrived[at - 1])
    assert 25 <= overtakers <= 75
    assert sorted(arrived) == sent


def test_corrupt_flips_exactly_one_bit(send_through):
    arrived = send_through("corrupt=50%", [bytes(32)] * 200)
    flips = [int.from_bytes(payload, "big").bit_count() for payload in arrived]
    assert [len(payload) for payload in arrived] == [32] * 200
    assert set(flips) == {0, 1} and 70 <= sum(flips) <= 130


def test_rate_turns_overload_into_growing_delay(midlane, udp):
    server = udp.socket()
    client = udp.client(midlane.relay(server.address, "--netem", "rate=400kbit").address)
    sent = numbered(20, size=1000)
    start = time.monotonic()
    for payload in sent:
        client.send(payload)
    for count, payload in enumerate(sent, 1):
        assert server.receive() == payload
        assert time.monotonic() - start >= count * 0.020


def test_limit_drops_the_tail(send_through):
    sent = numbered(30)
    assert send_through("delay=500ms,limit=10", sent) == sent[:10]


def test_a_seed_repeats_every_fate(send_through):
    first, again, other = (send_through("loss=30%,dup=10%,corrupt=10%", numbered(100), seed)
                           for seed in (7, 7, 8))
    assert first == again != other


def test_sessions_get_their_seeds_in_order_of_creation(midlane, udp):
    def survivors(sources):
        server = udp.socket()
        relay = midlane.relay(server.address, "--netem-up", "loss=50%", "--netem-seed", 7)
        clients = [udp.client(relay.address, source) for source in sources]
        for payload in numbered(50):
            for place, client in enumerate(clients):
                client.send(bytes([place]) + payload)
        udp.client(relay.address).send(b"\xff")
        relay.wait_log("session opened", count=len(clients) + 1)
        relay.stop()
        arrived = server.drain()
        return [[data[1:] for data in arrived if data[0] == place] for place in (0, 1)]

    first, second = survivors(["127.1.0.1", "127.1.0.2"])
    assert first != second
    assert survivors(["127.1.0.9", "127.1.0.1", "127.1.0.3"]) == [first, second]


def test_jitter_does_not_change_which_packets_are_lost(send_through):
    assert send_through("loss=30%", numbered(100)) == sorted(
        send_through("loss=30%,delay=20ms,jitter=20ms", numbered(100)))


def test_a_random_seed_is_logged_and_can_be_used_again(midlane, udp, send_through):
    server = udp.echo()
    relay = midlane.relay(server.address, "--netem-up", "loss=50%")
    client = udp.client(relay.address)
    for payload in numbered(100):
        client.send(payload)
    expected = send_through("loss=50%", numbered(100), relay.wait_log("netem active")["seed"])
    wait_until(lambda: [data for data, _ in server.received] == expected, "the same losses")


def test_a_spec_for_one_direction_replaces_the_common_one_whole(midlane, udp):
    server = udp.socket()
    relay = midlane.relay(server.address, "--netem-up", " Delay = 1MS ", "--netem", "corrupt=100%")
    client = udp.client(relay.address)
    client.send(b"up")
    data, source = server.receive_from()
    server.send(b"down", source)
    assert data == b"up" and client.receive() != b"down"

    relay = midlane.relay(udp.echo().address, "--netem", "corrupt=100%", "--netem-down", "dup=100%")
    client = udp.client(relay.address)
    assert client.ask(b"\0") == client.receive() != b"\0"
