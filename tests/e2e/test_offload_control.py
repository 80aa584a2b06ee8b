"""--offload: user space stays in charge of the sessions that the kernel forwards."""

import re
import struct
import subprocess

import pytest

from harness import wait_until
from harness.admin import ADMIN, TOKEN, Admin
from harness.background import repeating
from harness.offload import offload, start_offloading
from harness.paths import BUILD, program, unavailable
from harness.reload import reload

CONFIG = 'listen = "127.0.0.1:9001"\nserver = "127.0.0.1:9000"\n'
WITHOUT_CAPABILITIES = ["--bounding-set=-all", "--inh-caps=-all", "--ambient-caps=-all"]


def reload_from_mark(relay, config):
    mark = relay.mark()
    reload(relay, config)
    return mark


def filters(network):
    return network.local.run("tc", "filter", "show", "dev", "lo", "ingress")


def test_without_the_capabilities_on_refuses_and_auto_relays(midlane, udp):
    echo = udp.echo(9000)
    prefix = [program("setpriv"), *WITHOUT_CAPABILITIES]
    refused = midlane.run("-s", echo.address, "--offload", "on", prefix=prefix)
    assert refused.returncode == 1 and "CAP_BPF and CAP_NET_ADMIN" in refused.stderr.text
    relay = midlane.relay(echo.address, "--offload", "auto", "--protocol", "raw", prefix=prefix)
    assert udp.client(relay.address).ask(b"hi") == b"hi"
    assert len(relay.log("offload is not possible")) == 1


def test_the_two_capabilities_are_enough(midlane, udp):
    prefix = [program("setpriv"), "--bounding-set=-all,+bpf,+net_admin", "--inh-caps=-all",
              "--ambient-caps=-all"]
    udp.echo(9000)
    start_offloading(midlane, config=CONFIG).stop()
    offload(midlane.start("--protocol=raw", "--offload=on", "--log-level=debug", config=CONFIG,
                          prefix=prefix), udp.client(9001))


def test_the_program_writes_whole_stack_slots():
    """Linux 6.1 refuses anything else from those two capabilities; later kernels do not tell."""
    stores, stack_pointer, eight_bytes = (0x02, 0x03), 10, 0x18
    if not (BUILD / "forward.bpf.o").exists():
        unavailable("this build has no kernel program")
    dump = subprocess.check_output([program("readelf"), "--hex-dump=tc", "--hex-dump=.text",
                                    BUILD / "forward.bpf.o"], text=True)
    code = bytes.fromhex("".join(re.findall(r"^  0x\w{8} (.{35})", dump, re.M)))
    sizes = {opcode & 0x18 for opcode, registers in struct.iter_unpack("BB6x", code)
             if opcode & 0x07 in stores and registers & 0x0f == stack_pointer}
    assert sizes == {eight_bytes}


@pytest.mark.parametrize("flags, reason", [
    (["--netem", "delay=1ms"], "emulated link"),
    (["--max-packet-rate", "100"], "max_packet_rate"),
    (["--record", "all.pcap"], "recording"),
    (["--server", "[::1]:9000"], "different IP versions"),
    (["--protocol", "idtech3", "--master", "none", "--log-payload"], "--log-payload"),
])
def test_a_route_that_stays_in_user_space_says_why(midlane, flags, reason):
    record = start_offloading(midlane, *flags, config=CONFIG).wait_log("not offloaded",
                                                                       route="main")
    assert record.level == "WARN" and reason in record["reason"]


@pytest.mark.parametrize("setting", ['netem = "delay=1ms"', "max_packet_rate = 1000",
                                     'record = "session.pcap"'])
def test_a_setting_that_needs_the_packets_takes_them_back_until_it_ends(midlane, udp, setting):
    udp.echo(9000)
    relay = start_offloading(midlane, config=CONFIG)
    client = udp.client(9001)
    offload(relay, client)
    mark = reload_from_mark(relay, CONFIG + setting)
    assert client.ask(b"seen") == b"seen"
    relay.wait_log("packet", after=mark, count=2, bytes=4)
    relay.wait_log("not offloaded", after=mark)
    relay.wait_log("session offloaded", after=reload_from_mark(relay, CONFIG))
    assert len(relay.log("not offloaded")) == len(relay.log(".* can be offloaded again")) == 1
    assert client.ask(b"unseen") == b"unseen"
    assert relay.totals()["offloaded"] == 2


def test_handovers_lose_and_duplicate_nothing(midlane, udp):
    echo = udp.echo(9000)
    relay = start_offloading(midlane, config=CONFIG)
    client = udp.client(9001)
    offload(relay, client)
    sent, received = [], []

    def play():
        burst = [b"%d" % (len(sent) + i) for i in range(8)]
        sent.extend(burst)
        for payload in burst:
            client.send(payload)
        received.extend(client.receive() for _ in burst)

    with repeating(play):
        for _ in range(6):
            relay.wait_log("session offloaded", after=reload_from_mark(relay, CONFIG))
    totals = relay.totals()
    assert sorted(received) == sorted(sent) and len(echo.received) == len(sent) + 1
    assert totals["received"] == totals["forwarded"] == 2 * len(sent) + 2
    assert 0 < totals["offloaded"] < 2 * len(sent)


def test_kernel_traffic_keeps_a_session_alive_and_silence_ends_it(midlane, udp):
    udp.echo(9000)
    relay = start_offloading(midlane, "--timeout", "5", config=CONFIG)
    talker, silent = udp.client(9001), udp.client(9001)
    offload(relay, talker)
    offload(relay, silent)
    asked = []
    wait_until(lambda: asked.append(talker.ask(b"still here")) or relay.log("session closed"),
               "a timeout")
    assert relay.wait_log("session closed", reason="timeout").fields["id"] == "2"
    closed = relay.wait_log("session closed", client=talker.address, reason="timeout")
    assert int(closed["packets_up"]) == int(closed["packets_down"]) == len(asked) + 1


def test_a_dead_server_is_noticed(midlane, udp):
    server = udp.socket(9000)
    relay = start_offloading(midlane, config=CONFIG)
    client = udp.client(9001)
    client.send(b"hello")
    server.send(*server.receive_from())
    relay.wait_log("session offloaded")
    server.close()
    client.send(b"anyone?")
    assert relay.wait_log("session closed", reason="refused")["packets_up"] == "2"


@pytest.mark.parametrize("hook", ["tcx", "clsact"])
def test_forwarding_stops_after_kill_9_and_a_restart_cleans_up(midlane, network, udp, hook):
    udp.echo(9000)
    relay = start_offloading(midlane, config=CONFIG, hook=hook)
    client = udp.client(9001)
    offload(relay, client)
    relay.kill()
    relay.wait()
    # With the port held, what the kernel no longer forwards arrives here.
    successor = udp.socket(9001)
    wait_until(lambda: client.send(b"ping") or successor.poll(), "the lease to run out")
    assert ("midlane" in filters(network)) == bool(relay.log("offload attached", hook="clsact"))
    successor.close()
    start_offloading(midlane, config=CONFIG, hook=hook).stop()
    assert filters(network) == ""


@pytest.mark.parametrize("hook", ["tcx", "clsact"])
def test_other_filters_and_instances_are_left_alone(midlane, network, udp, hook):
    network.local.run("tc", "qdisc", "add", "dev", "lo", "clsact")
    network.local.run("tc", "filter", "add", "dev", "lo", "ingress", "bpf", "bytecode", "1,6 0 0 0")
    theirs = filters(network)
    echo = udp.echo(9000)
    first = start_offloading(midlane, config=CONFIG, hook=hook)
    second = start_offloading(midlane, "-l", "127.0.0.1:9002", "-s", echo.address, hook=hook)
    clients = [udp.client(9001), udp.client(9002)]
    for relay, client in zip([first, second], clients):
        offload(relay, client)
    for relay, client in zip([second, first], reversed(clients)):
        assert client.ask(b"hi") == b"hi"
        assert relay.totals()["offloaded"] == 2
    assert filters(network) == theirs != ""


def test_the_api_sees_exact_counts_and_takes_one_session_back_at_once(midlane, udp):
    echo = udp.echo(9000)
    relay = start_offloading(midlane, "--admin", ADMIN, config=CONFIG,
                             env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    relay.wait_log("admin listening")
    admin = Admin(relay)
    alice, bob = udp.client(9001, "127.1.0.1"), udp.client(9001, "127.1.0.2")
    for client in alice, bob:
        offload(relay, client)
    for _ in range(10):
        alice.ask(b"12345")
    session = admin.session(alice)
    assert session["offloaded"]
    assert session["counts"]["down"] == {"received": 11, "received_bytes": 55, "forwarded": 11,
                                         "queued": 0}
    assert admin.metrics()("packets_forwarded_total") == 24

    admin.put(f"/v1/sessions/{session['id']}/netem", {"up": "loss=100%"})
    alice.send(b"lost")
    admin.wait_dropped("link_loss", 1)
    assert [each["offloaded"] for each in admin.get("/v1/sessions")] == [False, True]
    admin.delete(f"/v1/sessions/{session['id']}/netem")
    wait_until(lambda: admin.session(alice)["offloaded"], "its return to the kernel")

    admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.1"})
    alice.send(b"banned")
    admin.wait_dropped("banned", 1)
    admin.post(f"/v1/sessions/{admin.session(bob)['id']}/kick")
    assert bob.ask(b"again") == b"again"
    assert admin.session(bob)["counts"]["up"]["received"] == 1
    assert {data for data, _ in echo.received} == {b"hello", b"12345", b"again"}
