"""The admin API: its token, its description, routes, links and sanctions."""

import json
import re
import socket
import time

import pytest

from harness import ROOT, format_address, idtech3, parse_address, wait_until
from harness.admin import ADMIN, TOKEN, Admin, operations, relay_with_admin, start_admin

DASHBOARD = {("GET", "/"), ("GET", "/{file}")}


@pytest.fixture
def join(admin, udp):
    def join(source="127.1.0.1", route=None):
        client = udp.client(route or admin.process.address, source)
        assert client.ask(b"hello") == b"hello"
        client.id = admin.session(client)["id"]
        return client

    return join


def test_the_description_lists_exactly_the_calls_that_exist():
    table = re.findall(r'\{ "([A-Z]+)", "(.*?)", \w+(, ACCESS_PUBLIC)? \}',
                       (ROOT / "src/services/admin/calls.c").read_text())
    for row in (ROOT / "src/model/command.c").read_text().split("[COMMAND_"):
        table += [(method, path, "") for method in re.findall(r'\.method = "(.*?)"', row)
                  for path in re.findall(r'_path = "(.*?)"', row)]
    assert {(method, path): bool(public) for method, path, public in table
            if (method, path) not in DASHBOARD} == {
        key: operation.get("security") == [] for key, operation in operations().items()}


def test_every_call_answers_as_described(midlane, ddnet, teeworlds):
    server = ddnet.server()
    admin = start_admin(midlane, config=f'listen = "127.0.0.1:0"\n'
                                        f'server = "{format_address(server.address)}"')
    admin.events()
    alice = teeworlds.player(admin.process.address, "alice", source="127.1.0.1")
    session = f"/v1/sessions/{admin.session(alice)['id']}"
    other = admin.add_route("other", server.address)
    for path in ("/healthz", "/metrics", "/v1/stats", "/v1/presets", "/v1/routes",
                 "/v1/rules", "/v1/routes/main", session):
        admin.get(path)
    for path in "/v1/routes/main/netem", f"{session}/netem":
        admin.put(path, {"up": "delay=1ms", "down": "preset=lan"})
        admin.delete(path)
    admin.put("/v1/routes/other/drain")
    assert admin.call("POST", f"{session}/move", {"destination": "other"})[0] == 502
    admin.delete("/v1/routes/other/drain")
    sanction = admin.post("/v1/sanctions", {"ip": "192.0.2.1"})
    assert admin.get("/v1/sanctions") == [sanction]
    admin.delete(f"/v1/sanctions/{sanction['id']}")
    assert [entry["action"] for entry in admin.get("/v1/history")] == ["unban", "ban"]
    assert admin.post("/v1/bans", {"text": "192.0.2.1-192.0.2.2"})["added"] == 2
    assert admin.get("/v1/bans") == "ban 192.0.2.1 0\nban 192.0.2.2 0\n"
    admin.delete("/v1/sanctions?ip=192.0.2.1-192.0.2.2")
    assert len(admin.get("/v1/players?name=alice")["players"]) == 1
    assert admin.post("/v1/reload") == {"routes": ["main", "other"], "waiting": [],
                                        "needs_restart": []}
    assert admin.post(f"{session}/move", {"destination": "other"}) == {"sessions": 1}
    alice.wait_chat(f"connect to port {other[1]}")
    bob = teeworlds.player(other, "bob", source="127.1.0.2")
    admin.post(f"/v1/sessions/{admin.session(bob)['id']}/kick", {"reason": "time for bed"})
    assert "time for bed" in bob.wait_disconnect()
    carol = teeworlds.player(other, "carol", source="127.1.0.3")
    admin.post(f"/v1/sessions/{admin.session(carol)['id']}/rebind", {})
    admin.delete("/v1/routes/other")
    admin.post("/v1/upgrade")
    assert admin.succeeded == set(operations())


def test_no_call_answers_without_the_token(admin, join):
    client = join()
    ban = admin.post("/v1/sanctions", {"ip": "192.0.2.1"})
    calls = [key for key in operations() if key[1] != "/healthz"]
    for method, path in [*calls, ("GET", "/v1/nothing"), ("PATCH", "/v1/routes")]:
        path = path.format(name="main", id=ban["id"] if "sanctions" in path else client.id)
        for token in None, "wrong", TOKEN[:-1], TOKEN + "0":
            status, body = admin.call(method, path, token=token)
            assert (status, set(body)) == (401, {"error", "message"}), (method, path)
    assert admin.call("GET", f"/v1/routes?token={TOKEN}", token=None)[0] == 401
    assert admin.call("GET", "/healthz", token=None) == (200, {"status": "ok"})
    assert admin.session(client)["id"] == client.id and admin.get("/v1/sanctions") == [ban]
    assert TOKEN not in admin.process.stderr.text


def test_the_dashboards_files_need_no_token_and_load_nothing_from_outside(admin):
    response, page = admin.fetch("GET", "/", token=None)
    assert response.status == 200 and b"<html" in page
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert admin.call("GET", "/missing.js", token=None)[0] == 404


def test_it_is_off_by_default(midlane, echo, network):
    midlane.relay(echo.address)
    assert network.local.run("ss", "--no-header", "--listening", "--tcp").strip() == ""


@pytest.mark.parametrize("flags", [["--log-level", "off"], ["--log-format", "json"]])
def test_a_made_token_is_printed_once_in_a_link_that_works(midlane, flags):
    process = midlane.start("--admin", "127.0.0.1:0", *flags, ready=None)
    link = process.stderr.wait_for(r"http://(\S+)/#token=([0-9a-f]{32})")
    assert Admin(process, parse_address(link[1]), link[2]).get("/v1/routes") == []
    process.stop()
    assert process.stderr.text.count(link[2]) == 1
    assert len(process.log("admin listening", listen=link[1])) == ("json" in flags)


def test_a_token_from_a_file_with_crlf_works_and_one_that_cannot_is_refused(midlane):
    admin = start_admin(midlane, env={"MIDLANE_ADMIN_TOKEN": TOKEN + "\r\n"})
    assert admin.get("/v1/routes") == []
    refused = midlane.run("--admin", "127.0.0.1:0", env={"MIDLANE_ADMIN_TOKEN": "se\ncret"})
    assert refused.returncode == 1 and "MIDLANE_ADMIN_TOKEN" in refused.stderr.text
    assert "cret" not in refused.stderr.text


def test_it_warns_beyond_loopback_and_fails_on_a_taken_port(midlane, admin):
    assert not admin.process.log(".*beyond loopback")
    assert midlane.start("--admin", "0.0.0.0:0", ready="admin listening").log(".*beyond loopback")
    refused = midlane.run("--admin", ADMIN)
    assert refused.returncode == 1 and "--admin" in refused.stderr.text


@pytest.mark.parametrize("mode", ["lab", "demo", "run"])
def test_it_works_in_every_mode(midlane, mode):
    process = midlane.start(mode, "--admin", ADMIN, "--log-level", "info",
                            *(["--", "cat"] if mode == "run" else []),
                            ready="admin listening", env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    admin = Admin(process)
    (route,) = admin.get("/v1/routes")
    path = f"/v1/routes/{route['name']}"
    assert admin.put(f"{path}/netem", {"up": "delay=7ms"})["status"]["link"]["up"] == "delay=7ms"
    assert admin.metrics()("routes") == 1
    if mode != "demo":
        assert admin.call("DELETE", path)[0] == 409
    if mode == "run":
        process.popen.stdin.close()
        assert process.wait() == 0


def test_a_wrapped_programs_flows_are_sessions(midlane, echo):
    script = ("import socket, sys; s = socket.socket(type=socket.SOCK_DGRAM); "
              f"s.sendto(b'hi', {echo.address}); s.recv(9); print('echoed', flush=True); input()")
    process = midlane.start("run", "--admin", ADMIN, "--", "/usr/bin/python3", "-c", script,
                            ready=None, env={"MIDLANE_ADMIN_TOKEN": TOKEN})
    process.stdout.wait_for("echoed")
    admin = Admin(process)
    assert format_address(echo.address) in [s["server"] for s in admin.get("/v1/sessions")]
    process.send("")
    assert process.wait() == 0


def test_the_control_api_of_et_stays_apart(midlane, udp, tmp_path):
    key = "k" * 32
    server = idtech3.EtServer(udp)
    server.show(key)
    admin = Admin(idtech3.start_et(
        midlane, tmp_path / "state", "--admin", ADMIN, control=idtech3.CONTROL,
        env={"MIDLANE_ADMIN_TOKEN": TOKEN, "ETRELAY_CONTROL_TOKEN": idtech3.TOKEN}))
    events = admin.events()
    assert idtech3.register(server, 27965, key)[0] == 200
    for token in key, idtech3.TOKEN:
        assert admin.call("GET", "/v1/routes", token=token)[0] == 401
    assert idtech3.call("GET", "/server", TOKEN)[0] in (401, 404)
    (route,) = admin.get("/v1/routes")
    events.wait("server_up", route=route["name"])
    assert route["status"]["origin"] == "control"
    assert admin.call("DELETE", f"/v1/routes/{route['name']}")[0] == 409
    assert idtech3.call("DELETE", "/server", key)[0] < 300
    assert admin.get("/v1/routes") == []


def test_alone_it_starts_empty_and_routes_come_and_go(midlane, udp, echo):
    admin = start_admin(midlane)
    assert admin.get("/v1/routes") == []
    asked = {"name": "game", "listen": "127.0.0.1:0", "server": format_address(echo.address),
             "protocol": "raw", "max_sessions": 9, "deny": ["192.0.2.0/24"]}
    status, route = admin.call("POST", "/v1/routes", asked)
    listen = parse_address(route["listen"])
    assert status == 201 and listen[1] != 0 and route["status"]["origin"] == "api"
    assert {**asked, "listen": route["listen"]}.items() <= route.items()
    assert admin.get("/v1/routes") == [route] == [admin.get("/v1/routes/game")]
    assert udp.client(listen).ask(b"hello") == b"hello"
    assert admin.call("DELETE", "/v1/routes/game") == (204, "")
    assert admin.get("/v1/sessions") == [] and admin.call("GET", "/v1/routes/game")[0] == 404
    assert admin.get("/v1/stats")["up"]["forwarded"] == 1
    assert admin.post("/v1/routes", route)["listen"] == route["listen"]


@pytest.mark.parametrize("protocol", ["auto", "idtech3"])
def test_a_route_as_shown_can_be_posted_again(midlane, echo, protocol):
    admin = start_admin(midlane)
    admin.add_route("game", echo.address, protocol=protocol, netem_up="loss=1%",
                    **({"master": "none"} if protocol == "idtech3" else {}))
    route = admin.get("/v1/routes/game")
    admin.delete("/v1/routes/game")
    assert {**admin.post("/v1/routes", route), "status": None} == {**route, "status": None}


def test_a_servers_name_is_looked_up(midlane, udp, echo, dns):
    dns.records["game.test"] = "127.0.0.1"
    admin = start_admin(midlane)
    assert udp.client(admin.add_route("a", f"game.test:{echo.address[1]}")).ask(b"hi") == b"hi"
    status, body = admin.call("POST", "/v1/routes",
                              {"name": "b", "listen": "127.0.0.1:0", "server": "none.test:1"})
    assert (status, body["field"]) == (400, "server")


def test_errors_name_the_field_and_change_nothing(admin, join, udp, tmp_path):
    session = f"/v1/sessions/{join().id}"
    route = {"name": "new", "listen": "127.0.0.1:0", "server": "127.0.0.1:9"}
    taken = format_address(udp.socket().address)
    (tmp_path / "trace").write_text("1\n2\n")
    (tmp_path / "steps.toml").write_text('[[step]]\nat = "1s"\nnetem = "loss=1%"\n')
    before = admin.get("/v1/routes")
    cases = [
        *(("POST", "/v1/routes", {**route, field: value}, status, field)
          for field, value, status in [
              ("name", "main", 409), ("name", "a b", 400), ("name", None, 400),
              ("listen", taken, 409), ("listen", "192.0.2.1:5", 400), ("listen", 5.5, 400),
              ("server", "nowhere", 400), ("sevrer", "x", 400), ("max_sessions", -1, 400),
              ("deny", ["10.0.0.0/33"], 400), ("state_dir", "state", 400),
              ("record", "out.pcap", 400), ("scenario", "steps.toml", 400),
              ("netem", "trace=trace", 400), ("netem_up", "trace=trace", 400),
              ("portal", {"tune": "gravity", "value": 1}, 400)]),
        ("POST", "/v1/routes", {**route, "listen": "192.0.2.1:99", "server": "192.0.2.1:9"},
         400, "listen"),
        ("POST", "/v1/routes", {**route, "listen": "127.0.0.1:9"}, 400, "server"),
        ("POST", "/v1/routes", {**route, "source_pool": "198.51.100.0/24"}, 400, "source_pool"),
        *(("PUT", f"{path}/netem", body, 400, field)
          for path in ("/v1/routes/main", session)
          for body, field in [({}, "up"), ({"up": 5}, "up"), ({"upp": ""}, "upp"),
                              ({"up": "loss=50%", "down": "delay=5x"}, "down"),
                              ({"down": "trace=trace"}, "down")]),
        *(("POST", "/v1/sanctions", {"ip": "127.1.0.1", field: value}, status, field)
          for field, value, status in [
              ("ip", "alice", 400), ("ip", None, 400), ("kind", "kick", 400),
              ("minutes", -1, 400), ("minutes", "5", 400), ("seconds", 1e300, 400),
              ("reason", "x" * 256, 400), ("route", "mian", 404), ("session", 1, 400),
              ("until", 5, 400)]),
        ("POST", "/v1/sanctions", {"ip": "::1", "minutes": 1, "seconds": 1}, 400, "seconds"),
        ("POST", "/v1/sanctions", {"session": 0}, 400, "session"),
        ("POST", "/v1/sanctions", {"session": 999}, 404, "session"),
        ("POST", f"{session}/kick", {"destination": "main"}, 400, "destination"),
        ("POST", f"{session}/move", {}, 400, "destination"),
        ("POST", f"{session}/move", {"destination": "nowhere"}, 404, "destination"),
        ("POST", f"{session}/move", {"destination": "main"}, 409, None),
        ("POST", "/v1/sessions/0/kick", None, 404, "id"),
        ("POST", "/v1/sessions/999/kick", None, 404, None),
        ("DELETE", "/v1/sanctions/0", None, 404, "id"),
        ("DELETE", "/v1/sanctions/7", None, 404, None),
        ("PUT", "/v1/routes/main/drain", {"on": False}, 400, "on"),
        ("GET", "/v1/stats?route=mian", None, 404, "route"),
        ("GET", "/v1/sanctions?overlaps=bob", None, 400, "overlaps"),
        ("GET", "/v1/sanctions?kind=kick", None, 400, "kind"),
        ("GET", "/v1/events?session=999", None, 404, "session"),
        ("GET", "/v1/events?session=1&only=nothing", None, 400, "only"),
        ("POST", "/v1/routes", b"{", 400, None),
        ("POST", "/v1/routes", b"[]", 400, None),
        ("POST", "/v1/reload", None, 400, None),
    ]
    for method, path, body, status, field in cases:
        answer = admin.call(method, path, body)
        assert (answer[0], answer[1].get("field")) == (status, field), (path, body, answer)
    assert admin.get("/v1/routes") == before and admin.get("/v1/sanctions") == []
    assert admin.get(session)["link"] == {"up": "", "down": "", "own": False}
    assert not (tmp_path / "out.pcap").exists()


def test_bodies_and_connections_have_a_cap(admin, cleanup):
    with socket.create_connection(ADMIN) as caller:
        caller.sendall(f"POST /v1/routes HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n"
                       f"Content-Length: {256 * 1024 + 1}\r\n\r\n".encode())
        assert b" 413 " in caller.recv(1000)
    idle = [cleanup.enter_context(socket.create_connection(ADMIN)) for _ in range(130)]
    assert admin.get("/healthz") == {"status": "ok"}
    assert idle[0].recv(1) == b""


def test_a_session_shows_what_the_client_and_the_server_see(admin, join, echo):
    client = join()
    other = join("127.1.1.1", admin.add_route("other", echo.address))
    session = admin.get(f"/v1/sessions/{client.id}")
    counts = {"received": 1, "received_bytes": 5, "forwarded": 1, "queued": 0}
    assert 0 <= session.pop("idle_s") <= session.pop("age_s") < 60
    assert session == {
        "id": client.id, "route": "main", "client": format_address(client.address),
        "source": format_address(echo.received[0][1]), "server": format_address(echo.address),
        "protocol": "raw", "name": None, "abilities": [], "passing": False, "offloaded": False,
        "counts": {"up": counts, "down": counts}, "drops": {"up": 0, "down": 0},
        "link": {"up": "", "down": "", "own": False}}
    for query, ids in [("", [client.id, other.id]), ("?route=other", [other.id]),
                       ("?ip=127.1.0.0/24", [client.id]), ("?route=removed", [])]:
        assert [session["id"] for session in admin.get(f"/v1/sessions{query}")] == ids


def test_routes_and_sessions_say_what_can_be_done_with_them(admin, udp, echo):
    player = ["move", "mute", "names", "disconnect", "messages"]
    admin.add_route("raw", echo.address, protocol="raw")
    admin.add_route("idtech3", echo.address, protocol="idtech3", master="none")
    ddnet = admin.add_route("ddnet", echo.address, protocol="ddnet")
    assert {route["name"]: route["status"]["abilities"] for route in admin.get("/v1/routes")} == {
        "main": [*player, "probe", "destination"], "ddnet": [*player, "probe", "destination"],
        "raw": ["destination"], "idtech3": ["probe"]}
    client = udp.client(ddnet)
    client.send(b"\x10\x00\x00\x01TKEN\xff\xff\xff\xff")
    assert admin.session(client)["abilities"] == player


def test_four_thousand_sessions_are_listed(midlane, udp):
    server = udp.socket()
    admin = relay_with_admin(midlane, server.address, "--timeout", "600", "--protocol", "raw")
    route = admin.process.address
    for batch in range(40):
        for number in range(100):
            with socket.socket(type=socket.SOCK_DGRAM) as client:
                client.bind((f"127.2.{batch}.{number + 1}", 0))
                client.sendto(b"hello", route)
        for _ in range(100):
            server.receive()
    sessions = json.loads(admin.fetch("GET", "/v1/sessions")[1])
    assert [session["id"] for session in sessions] == list(range(1, 4001))
    assert "127.2." not in admin.metrics().text


def test_a_link_changes_at_once_and_can_be_restored(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, "--netem-down", "delay=1ms")
    one, other = (udp.client(admin.process.address) for _ in range(2))
    assert one.ask(b"") == other.ask(b"") == b""
    own = f"/v1/sessions/{admin.session(one)['id']}/netem"

    assert admin.put(own, {"up": "delay=200ms"})["link"] == {
        "up": "delay=200ms", "down": "delay=1ms", "own": True}
    admin.put("/v1/routes/main/netem", {"up": "loss=100%", "down": "off"})
    other.send(b"lost")
    start = time.monotonic()
    assert one.ask(b"slow") == b"slow" and time.monotonic() - start >= 0.2
    assert admin.delete(own)["link"] == {"up": "loss=100%", "down": "", "own": False}
    one.send(b"lost")
    admin.wait_dropped("link_loss", 2)
    assert admin.session(one)["drops"] == {"up": 1, "down": 0}

    assert admin.delete("/v1/routes/main/netem")["status"]["link"] == {
        "up": "", "down": "delay=1ms"}
    assert one.ask(b"back") == other.ask(b"back") == b"back"


@pytest.mark.parametrize("whose", ["session", "route"])
def test_a_change_loses_nothing_that_is_queued(admin, join, whose):
    client = join()
    path = f"/v1/sessions/{client.id}/netem" if whose == "session" else "/v1/routes/main/netem"
    admin.put(path, {"up": "delay=700ms"})
    for number in range(50):
        client.send(bytes([number]))
    wait_until(lambda: admin.session(client)["counts"]["up"]["received"] == 51, interval=0.005)
    admin.put(path, {"up": "loss=100%,limit=1"})
    admin.delete(path)
    assert sorted(client.receive()[0] for _ in range(50)) == list(range(50))


def test_one_players_change_leaves_the_others_fates(midlane, udp):
    def delivered(meddle):
        server = udp.socket()
        admin = relay_with_admin(midlane, server.address, "--netem-up", "loss=30%,dup=10%",
                                 "--netem-seed", "5")
        one, other = (udp.client(admin.process.address) for _ in range(2))
        for number in range(200):
            one.send(bytes([1, number]))
            other.send(bytes([2, number]))
            if meddle and number % 50 == 25:
                admin.put(f"/v1/sessions/{admin.session(one)['id']}/netem",
                          {"up": f"loss={number // 2}%"})
        wait_until(lambda: admin.get("/v1/stats")["up"]["received"] == 400)
        admin.process.stop()
        arrived = server.drain()
        return [sorted(data[1] for data in arrived if data[0] == who) for who in (1, 2)]

    plain, meddled = delivered(False), delivered(True)
    assert plain[1] == meddled[1] and 100 < len(set(plain[1])) < 180
    assert plain[0] != meddled[0]


def test_bans_hold_on_raw_routes_globally_or_on_one(midlane, udp, echo):
    admin = relay_with_admin(midlane, echo.address, "--protocol", "raw")
    routes = admin.process.address, admin.add_route("other", echo.address)
    on_main, on_other = (udp.client(route, "127.1.0.1") for route in routes)
    innocent = udp.client(routes[0], "127.1.1.1")
    assert on_main.ask(b"hi") == b"hi"

    local = admin.post("/v1/sanctions", {"session": admin.session(on_main)["id"], "route": "main",
                                         "reason": "rude", "minutes": 10})
    assert (local["kind"], local["ip"], local["route"]) == ("ban", "127.1.0.1", "main")
    assert admin.get("/v1/sessions") == [] and local["until"] > local["at"]
    on_main.send(b"banned")
    assert on_other.ask(b"hi") == b"hi"
    everywhere = admin.post("/v1/sanctions", {"kind": "ban", "ip": "127.1.0.0/24"})
    on_other.send(b"banned")
    admin.wait_dropped("banned", 2)
    assert innocent.ask(b"hi") == b"hi"
    for query, listed in [("", [local, everywhere]), ("?route=other", [everywhere]),
                          ("?kind=mute", []), ("?ip=127.1.0.1", [local]),
                          ("?overlaps=127.1.0.1", [local, everywhere]),
                          ("?overlaps=127.1.0.9", [everywhere]),
                          ("?overlaps=127.0.0.0/8", [local, everywhere]),
                          ("?overlaps=127.1.1.0/24", []), ("?overlaps=::/0", [])]:
        assert admin.get(f"/v1/sanctions{query}") == listed

    for sanction in local, everywhere:
        assert admin.call("DELETE", f"/v1/sanctions/{sanction['id']}")[0] == 204
    assert on_main.ask(b"back") == on_other.ask(b"back") == b"back"


def test_sanctions_outlast_a_restart_with_their_ids(midlane):
    admin = start_admin(midlane, "--state-dir", "state")
    ban = admin.post("/v1/sanctions", {"ip": "2001:db8::/64", "reason": "näughty", "minutes": 60})
    admin.process.stop()
    assert start_admin(midlane, "--state-dir", "state").get("/v1/sanctions") == [ban]


def test_a_ddnet_player_is_named_muted_and_banned(midlane, ddnet, teeworlds):
    server = ddnet.server()
    admin = relay_with_admin(midlane, server.address)
    events = admin.events()
    player = teeworlds.player(admin.process.address, "<img src=x>", source="127.1.0.1")
    session = admin.session(player)
    assert (session["name"], session["protocol"]) == ("<img src=x>", "ddnet")
    events.wait("session_named", session=session["id"], name="<img src=x>")

    mute = admin.post("/v1/sanctions", {"kind": "mute", "ip": session["client"], "reason": "loud"})
    player.say("unheard")
    player.wait_chat("loud", count=2)  # Once for the mute, and once for the line that it stops.
    admin.delete(f"/v1/sanctions/{mute['id']}")
    player.say("heard again")
    server.wait_for("heard again")
    assert not server.stdout.find("unheard")
    admin.process.wait_log("unmute", ip="127.1.0.1", by="api@127.0.0.1")

    admin.post("/v1/sanctions", {"session": session["id"], "reason": "cheating"})
    assert "cheating" in player.wait_disconnect()


def test_nobody_is_moved_to_where_they_cannot_play(midlane, ddnet, teeworlds):
    server = ddnet.server()
    admin = relay_with_admin(midlane, server.address)
    alice = teeworlds.player(admin.process.address, "alice", source="127.1.0.1")
    move = f"/v1/sessions/{admin.session(alice)['id']}/move"
    admin.add_route("quake", server.address, protocol="idtech3", master="none")
    admin.add_route("closed", server.address, allow="192.0.2.0/24")
    admin.add_route("banning", server.address)
    admin.post("/v1/sanctions", {"ip": "127.1.0.0/24", "route": "banning"})
    admin.post("/v1/routes", {"name": "six", "listen": "[::1]:0",
                              "server": format_address(server.address)})
    for name, why in [("quake", "DDNet server"), ("closed", "does not allow"),
                      ("banning", "has a ban"), ("six", "can reach")]:
        status, body = admin.call("POST", move, {"destination": name})
        assert status == 409 and why in body["error"], body
    port = admin.add_route("plain", server.address, protocol="raw")[1]
    assert admin.post(move, {"destination": "plain"}) == {"sessions": 1}
    alice.wait_chat(f"connect to port {port}")


def test_a_real_client_is_moved(midlane, ddnet19):
    hub, other = ddnet19.server(8310), ddnet19.server(8311)
    admin = relay_with_admin(midlane, hub.address)
    port = admin.add_route("other", other.address)[1]
    events = admin.events()
    ddnet19.client(admin.process.address, "alice")
    session = events.wait("session_named", name="alice")["session"]
    admin.post(f"/v1/sessions/{session}/move", {"destination": "other"})
    events.wait("redirect", session=session, route="main", destination="other", port=port)
    other.wait_joined("alice")


def test_a_call_that_waits_survives_its_caller_leaving_and_a_shutdown(midlane, dns):
    dns.down = True
    admin = start_admin(midlane)
    callers = [admin.send("POST", "/v1/routes", {
        "name": name, "listen": "127.0.0.1:0", "server": f"{name}.test:1"}) for name in "ab"]
    wait_until(lambda: {"a.test", "b.test"} <= set(dns.queries))
    callers[0].close()
    assert admin.get("/v1/routes") == []
    admin.process.stop()
    callers[1].close()
