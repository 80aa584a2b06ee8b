"""A program written against a release keeps working: both APIs, events, metrics and the log."""

import json
import re

from harness import format_address, wait_until
from harness.admin import SAMPLE, TOKEN, start_admin
from harness.ddnet_wire import WirePlayer
from harness.idtech3 import CONTROL, EtServer, Master, call, join, start_et
from harness.idtech3 import TOKEN as CONTROL_TOKEN
from harness.release import ask, types

KEY = "k" * 32


def answer(method, path, status, body):
    return types(f"{method} {path} {status}", body)


def log_lines(process, *messages):
    """The fields of these JSON log lines. Others depend on timing."""
    for message in messages:
        process.wait_log(message)
    for line in process.stderr.find(r"^\{.*"):
        record = json.loads(line[0])
        for message in messages:
            if re.fullmatch(message, record["message"]):
                yield from types(f"{record['level']} [{message}]", record)


def metric_lines(text):
    yield from re.findall(r"^# TYPE (.*)", text, re.MULTILINE)
    for name, labels, _ in re.findall(f"^{SAMPLE.pattern}", text, re.MULTILINE):
        yield f"midlane_{name}{{{re.sub(r'(route|version)=[^,]*', lambda m: m[1], labels)}}}"


def test_admin_api_events_metrics_and_log(release, midlane, ddnet, udp):
    server = format_address(ddnet.server(8310).address)
    admin = start_admin(midlane, "--log-format", "json", "--state-dir", "state", config=f"""
        listen = "127.0.0.1:8303"
        server = "{server}"
        netem = "delay=1ms"
        [[route]]
        name = "novice"
        listen = "127.0.0.1:8304"
        server = "{server}"
        portal = {{ tune = "ground_control_speed", value = 12.34 }}
    """)
    facts = []

    def note(method, path, body=None, sanction=None, **options):
        status, value = ask(admin, method, path.format(id=sanction), body, **options)
        facts.extend(answer(method, path, status, value))
        return value

    def wait_events(stream, *kinds):
        for kind in kinds:
            wait_until(lambda: kind in dict(stream.events), f"the event {kind}")
        return [(kind, event) for kind, event in stream.events if kind in kinds]

    events = admin.events()
    alice = WirePlayer(udp.client(8303, "127.1.0.1")).join("alice")
    wait_events(events, "session_named", "server_up")
    messages = admin.events("?route=main&session=1&only=cl_say&hide=snap*")
    alice.say("hello")
    seen = wait_events(messages, "message")[:1]
    note("POST", "/v1/routes", {"name": "extra", "listen": "127.0.0.1:0", "server": server})
    note("PUT", "/v1/routes/extra/drain")
    note("DELETE", "/v1/routes/extra/drain")
    note("POST", "/v1/routes", {"name": "dead", "listen": "127.0.0.1:8305",
                                "server": "127.0.0.1:9", "netem": "off"})
    udp.client(8305).send(b"anyone?")
    wait_events(events, "server_down")
    note("DELETE", "/v1/routes/dead")
    for owner in "routes/main", "sessions/1":
        note("PUT", f"/v1/{owner}/netem", {"up": "delay=2ms", "down": "off"})
        note("DELETE", f"/v1/{owner}/netem")
    ban = note("POST", "/v1/sanctions", {"kind": "ban", "ip": "192.0.2.0/24", "reason": "spam",
                                         "minutes": 10, "route": "main"})
    note("POST", "/v1/sanctions", {"kind": "mute", "session": 1})
    for path in ["/healthz", "/", "/v1/routes", "/v1/routes/main", "/v1/sessions/1", "/v1/stats",
                 "/v1/sessions?route=main&ip=127.1.0.0/16", "/v1/presets", "/v1/sanctions",
                 "/v1/sanctions?route=main&kind=ban&overlaps=192.0.2.1", "/v1/routes/missing",
                 "/v1/sanctions?ip=192.0.2.0/24"]:
        note("GET", path)
    note("GET", "/v1/routes", token="wrong")
    note("PUT", "/v1/routes/main/netem", {"upp": "off"})
    note("POST", "/v1/routes", {"name": "extra", "listen": "127.0.0.1:0", "server": server})
    note("PUT", "/v1/stats")
    metrics = note("GET", "/metrics")
    for command in "routes", "sessions 1", "sanctions", "stats":
        ctl = midlane.run("ctl", "--json", *command.split(), env={
            "MIDLANE_ADMIN": format_address(admin.address), "MIDLANE_ADMIN_TOKEN": TOKEN})
        facts += types(f"ctl {command}", json.loads(ctl.stdout.text))
    note("DELETE", "/v1/sanctions/{id}", sanction=ban["id"])
    note("POST", "/v1/sanctions", {"ip": "192.0.2.1", "seconds": 1})
    note("POST", "/v1/sessions/1/kick", {"reason": "idle"})
    config = admin.process.config_path
    config.write_text("workers = 2\ntimeout = 90\n" + config.read_text())
    note("POST", "/v1/reload")
    seen += wait_events(events, "session_opened", "session_named", "session_closed", "server_up",
                        "server_down", "sanction_made", "sanction_lifted", "sanction_expired",
                        "route_started", "route_changed", "route_stopped")
    admin.process.stop()
    release.check("admin-api", facts)
    release.check("events", [line for kind, event in seen for line in types(kind, event)])
    release.check("metrics", metric_lines(metrics))
    release.check("log", log_lines(
        admin.process, "listening", "admin listening", "destination ready", "netem active",
        "session opened", "session closed", "kick", "ban", "unban", "mute"))


def test_move(release, midlane, ddnet, udp):
    server = format_address(ddnet.server(8310).address)
    admin = start_admin(midlane, "--log-format", "json", "--server", server)
    ask(admin, "POST", "/v1/routes", {"name": "novice", "listen": "0.0.0.0:8304", "server": server})
    events = admin.events()
    WirePlayer(udp.client(8303)).join("alice", says_version=True)
    path = "/v1/sessions/1/move"
    facts = answer("POST", path, *ask(admin, "POST", path, {"destination": "novice"}))
    facts += types("redirect", wait_until(lambda: dict(events.events).get("redirect"), "the event"))
    release.check("move", [*facts, *log_lines(admin.process, "redirecting player")])


def test_control_api_and_its_log(release, midlane, udp, tmp_path):
    master, server = Master(udp), EtServer(udp)
    relay = start_et(midlane, tmp_path / "state", "--log-format", "json", master=master.address,
                     control=CONTROL)
    registration = {"name": "home", "port": 27961, "upstream_ip": "127.0.0.1",
                    "upstream_port": server.address[1], "key": KEY}
    facts = []

    def note(method, path, bearer=KEY, body=None):
        facts.extend(answer(method, path, *call(method, path, bearer, body)))

    server.show(KEY)
    note("GET", "/server")
    note("PUT", "/server", CONTROL_TOKEN, {**registration, "port": 1})
    note("PUT", "/server", "wrong", registration)
    note("PUT", "/server", CONTROL_TOKEN, registration)
    relay.wait_log("master checked the server")
    join(udp.client(27961, "127.1.0.1"), 7)
    note("PUT", "/bans/192.0.2.1", body={"reason": "spam", "minutes": 10})
    note("PUT", "/bans/198.51.100.0%2F24")
    for path in "/server", "/sessions", "/bans":
        note("GET", path)
    for path in "/bans/192.0.2.1", "/bans/192.0.2.1", "/server":
        note("DELETE", path)
    release.check("control-api", facts)
    release.check("et-log", log_lines(
        relay, "control API listening", r"registered \S+ on port \d+", r"ET server \S+ is up",
        r"connect \S+ as port \d+", "master checked the server", "server left"))
