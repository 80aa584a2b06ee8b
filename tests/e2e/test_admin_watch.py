"""/v1/events and /metrics."""

import itertools
import json
import subprocess

from harness import format_address, wait_until
from harness.admin import relay_with_admin, start_admin
from harness.ddnet import PASSWORDS
from harness.faults import Faults
from harness.paths import program


def test_sessions_sanctions_and_routes_are_events(midlane, udp, echo, tmp_path):
    faults = Faults(tmp_path / "faults")
    admin = relay_with_admin(midlane, echo.address, env=faults.env)
    events = admin.events()
    other = admin.add_route("other", echo.address)
    of_other = admin.events("?route=other")
    client = udp.client(admin.process.address, "127.1.0.1")
    client.ask(b"hello")
    opened = events.wait("session_opened", route="main", client=format_address(client.address))
    admin.post(f"/v1/sessions/{opened['session']}/kick")
    events.wait("session_closed", session=opened["session"], reason="kicked")

    brief = admin.post("/v1/sanctions", {"ip": "192.0.2.1", "seconds": 600, "route": "main"})
    events.wait("sanction_made", sanction=brief)
    faults.set_clock(601)
    events.wait("sanction_expired", sanction=brief)
    lasting = admin.post("/v1/sanctions", {"ip": "192.0.2.2", "reason": "a\n\ndata: \"b\""})
    admin.delete(f"/v1/sanctions/{lasting['id']}")
    events.wait("sanction_lifted", sanction=lasting)
    udp.client(other).ask(b"hello")
    of_other.wait("session_opened")
    admin.delete("/v1/routes/other")
    events.wait("route_started", route="other")
    of_other.wait("route_stopped", route="other")
    assert [name for name, _ in of_other.events if name != "server_up"][:4] == [
        "sanction_made", "sanction_lifted", "session_opened", "route_stopped"]


def test_a_raw_routes_change_of_health_is_an_event(midlane, udp):
    admin = relay_with_admin(midlane, ("127.0.0.1", 9000), "--protocol", "raw")
    events = admin.events()
    udp.client(admin.process.address).send(b"anyone?")
    events.wait("server_down", route="main")
    late = admin.events()
    udp.echo(9000)
    assert udp.client(admin.process.address).ask(b"hello") == b"hello"
    late.wait("server_up", route="main")
    assert not late.find("server_down") and len(events.find("server_down")) == 1


def test_one_sessions_datagrams_come_with_their_fates(admin, udp):
    watched, other = (udp.client(admin.process.address) for _ in range(2))
    watched.ask(b"")
    session = admin.session(watched)["id"]
    plain, following = admin.events(), admin.events(f"?session={session}")
    other.ask(b"not followed")
    admin.put(f"/v1/sessions/{session}/netem", {"up": "delay=20ms", "down": "loss=100%"})
    watched.send(bytes(9000))
    following.wait("message", direction="server->client", fate=["lost"], drop="link_loss")
    up, down = following.find("message")
    assert (up["bytes"], up["fate"], up["session"]) == (9000, ["delayed"], session)
    assert up["delay_ms"] >= 20 and down["bytes"] == 9000
    admin.post(f"/v1/sessions/{session}/kick")
    plain.wait("session_closed")
    assert not plain.find("message")


def test_a_running_ddnet_session_is_decoded_without_its_secrets(midlane, ddnet, teeworlds):
    admin = relay_with_admin(midlane, ddnet.server().address)
    player = teeworlds.player(admin.process.address, "alice")
    session = admin.session(player)["id"]
    everything = admin.events(f"?session={session}")
    chat = admin.events(f"?session={session}&only=cl_say,sv_chat")
    player.login(PASSWORDS["admin"])
    player.say("/timeout hunter2")
    player.say("<b>hello</b>")
    for events in everything, chat:
        events.wait("message", message="cl_say", text="<b>hello</b>", direction="client->server")
        events.wait("message", message="sv_chat", text="<b>hello</b>", direction="server->client")
    assert everything.find("message", message="rcon_auth")
    assert {event["message"] for event in chat.find("message")} == {"cl_say", "sv_chat"}
    shown = json.dumps(everything.events)
    assert PASSWORDS["admin"] not in shown and "hunter2" not in shown


def test_a_stalled_reader_is_cut_off_and_costs_no_packet(network, admin, udp):
    kernel_bytes = 65536
    for buffer in "tcp_rmem", "tcp_wmem":
        network.local.sysctl(f"net.ipv4.{buffer}", f"4096 {kernel_bytes} {kernel_bytes}")
    client = udp.client(admin.process.address)
    client.ask(b"")
    stalled = admin.send("GET", f"/v1/events?session={admin.session(client)['id']}")
    wait_until(lambda: admin.metrics()("event_streams") == 1)
    for rounds in itertools.count(1):
        for _ in range(20):
            for number in range(25):
                client.send(bytes([number]))
            assert [client.receive()[0] for _ in range(25)] == list(range(25))
        metrics = admin.metrics()
        if metrics("event_streams") == 0:
            break
        # Each message takes more than 100 bytes.
        written = rounds * 1000 - metrics("events_dropped_total") - 512
        assert written * 100 < (1 << 20) + 4 * kernel_bytes
    assert metrics("packets_dropped_total") == 0
    stalled.close()


def test_streams_have_a_cap_and_a_closed_one_frees_its_place(admin, udp, cleanup):
    client = udp.client(admin.process.address)
    client.ask(b"")
    path = f"/v1/events?session={admin.session(client)['id']}"
    readers = [admin.send("GET", path) for _ in range(32)]
    for reader in readers:
        cleanup.callback(reader.close)
    wait_until(lambda: admin.metrics()("event_streams") == 32)
    assert admin.call("GET", path)[0] == 503
    readers[0].close()
    wait_until(lambda: admin.metrics()("event_streams") == 31)
    assert admin.fetch("HEAD", path)[0].status == 200
    events = admin.events(path.removeprefix("/v1/events"))
    client.ask(b"")
    events.wait("message")


def assert_adds_up(metrics, **labels):
    def count(name):
        return metrics(f"packets_{name}", **labels)

    assert (count("received_total") + count("duplicated_total") + count("made_total")
            == count("forwarded_total") + count("dropped_total") + count("queued"))


def test_metrics_add_up_exactly_at_every_moment_and_pass_promtool(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, "--deny", "127.9.0.0/16", "--netem-seed", "1",
                             "--netem", "delay=30ms,jitter=20ms,loss=10%,dup=10%,mtu=500,limit=40")
    held = udp.client(admin.add_route("held", echo.address, netem="delay=10s"))
    clients = [udp.client(admin.process.address, source)
               for source in ("127.1.0.1", "127.1.0.2", "127.9.0.1")]
    for _ in range(10):
        held.send(b"held")
        for client, size in itertools.product(clients, range(0, 600, 10)):
            client.send(bytes(size))
        metrics = admin.metrics()
        for route, direction in itertools.product(["main", "held"], ["up", "down"]):
            assert_adds_up(metrics, route=route, direction=direction)
    wait_until(lambda: admin.metrics()("packets_received_total", direction="up") == 1810
               and admin.metrics()("packets_queued", route="main") == 0)
    metrics = admin.metrics()
    assert_adds_up(metrics)
    up = {"route": "main", "direction": "up"}
    assert metrics("packets_queued", route="held") > 0 and metrics("packets_duplicated_total") > 0
    assert metrics("packets_dropped_total", reason="not_allowed") == 600
    for reason in "link_loss", "link_mtu", "link_queue":
        assert metrics("packets_dropped_total", reason=reason) > 0
    received = echo.wait_received(metrics("packets_forwarded_total", **up))
    assert metrics("bytes_forwarded_total", **up) == sum(len(data) for data, _ in received
                                                         if data != b"held")
    assert metrics("link_delay_seconds_bucket", le="0.008192", **up) == 0
    assert (metrics("link_delay_seconds_bucket", le="8.388608", **up)
            == metrics("link_delay_seconds_count", **up) > 0)
    assert metrics("sessions", route="main") == 2
    assert {label for _, labels, _ in metrics.samples for label in labels} == {
        "route", "direction", "reason", "share", "state", "le", "kind", "list", "version"}
    check = subprocess.run([program("promtool"), "check", "metrics"], input=metrics.text,
                           text=True, capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    admin.delete("/v1/routes/held")


def test_what_a_protocol_makes_up_is_counted_too(midlane, ddnet, teeworlds):
    admin = relay_with_admin(midlane, ddnet.server().address)
    player = teeworlds.player(admin.process.address, "alice")
    admin.post(f"/v1/sessions/{admin.session(player)['id']}/kick")
    player.wait_disconnect()
    metrics = admin.metrics()
    assert metrics("packets_made_total") > 0
    for direction in "up", "down":
        assert_adds_up(metrics, direction=direction)


def test_upstream_health_follows_the_server(midlane, udp):
    admin = relay_with_admin(midlane, 8310)
    client = udp.client(admin.process.address)

    def becomes(state):
        wait_until(lambda: client.send(b"") or admin.metrics()("upstream_health", state=state))
        assert admin.get("/v1/routes/main")["status"]["health"] == state

    assert admin.metrics()("upstream_health", state="unknown") == 1
    becomes("down")
    udp.echo(8310)
    becomes("up")


def test_the_stores_state_is_in_the_metrics(midlane, nats):
    admin = start_admin(midlane, "--nats", nats.url)
    wait_until(lambda: admin.metrics()("store_connected") == 1)
    nats.stop()
    wait_until(lambda: admin.metrics()("store_connected") == 0)
    admin.post("/v1/sanctions", {"kind": "mute", "ip": "192.0.2.1"})
    metrics = admin.metrics()
    assert [metrics("store_nats"), metrics("store_unsent_changes"), metrics("store_disk"),
            metrics("sanctions", kind="mute"), metrics("sanctions", kind="ban")] == [1, 1, 0, 1, 0]
