"""What a release stored opens whole: its state folder, and its entries on NATS."""

import json
import shutil

import pytest

from harness import wait_until
from harness.admin import ADMIN, TOKEN, Admin, relay_with_admin
from harness.ddnet_wire import WirePlayer
from harness.idtech3 import CONTROL, OOB, EtServer, call, register, start_et
from harness.idtech3 import TOKEN as CONTROL_TOKEN
from harness.nats_client import INPUTS, NAMES, SANCTIONS
from harness.release import RECORDING, ask, values

KEY = "k" * 32
CENTURY_MINUTES = 99 * 365 * 24 * 60


def make_sanctions(admin, *bodies):
    return [ask(admin, "POST", "/v1/sanctions", body)[1]["id"] for body in bodies]


def make_all_kinds(admin):
    lifted, *_ = make_sanctions(
        admin, {"ip": "127.1.0.2"}, {"ip": "127.1.0.1", "reason": 'a "quoted" \\ reason'},
        {"ip": "127.1.5.0/24", "minutes": CENTURY_MINUTES}, {"ip": "2001:db8::/32", "reason": "猫"},
        {"ip": "127.1.0.3", "kind": "mute"}, {"ip": "127.1.0.4", "route": "main"},
        {"ip": "127.1.0.5"}, {"ip": "127.1.0.5", "minutes": CENTURY_MINUTES, "reason": "shortened"})
    ask(admin, "DELETE", f"/v1/sanctions/{lifted}")


def sanctions(admin):
    listed = ask(admin, "GET", "/v1/sanctions")[1]
    return [f"{len(listed)} sanctions"] + [
        line for one in listed
        for line in values(f"{one['kind']} {one['ip']}", one, without={"id", "seconds_left"})]


def start_front(midlane, state):
    front = start_et(midlane, state, "127.0.0.1:28000", "--admin", ADMIN, control=CONTROL,
                     env={"ETRELAY_CONTROL_TOKEN": CONTROL_TOKEN, "MIDLANE_ADMIN_TOKEN": TOKEN})
    front.wait_log("admin listening")
    return Admin(front)


def record_state(midlane, server, state):
    """Leaves a snapshot from a clean stop, and a journal from a crash."""
    server.show(KEY)
    admin = start_front(midlane, state)
    make_all_kinds(admin)
    register(server, 27961, KEY, name="Fueldump 24/7 ☃")
    call("PUT", "/bans/127.2.0.1", KEY, {"reason": "wallhack"})
    call("PUT", "/bans/2001:db9::%2F48", KEY, {"minutes": CENTURY_MINUTES})
    admin.process.stop()
    admin = start_front(midlane, state)
    make_sanctions(admin, {"ip": "127.1.0.6", "reason": "in the journal"})
    admin.process.kill()


def test_state_folder(release, midlane, udp, tmp_path):
    EtServer(udp, 28000)
    server = EtServer(udp, 28001)
    if RECORDING and not (release.folder / "state").exists():
        record_state(midlane, server, release.folder / "state")
    state = shutil.copytree(release.folder / "state", tmp_path / "state")
    for _ in "as the release left it", "as this build wrote it back":
        admin = start_front(midlane, state)
        admin.process.wait_log(r"ET server \S+ is up", count=2)
        facts = sanctions(admin) + values("server", call("GET", "/server", KEY)[1])
        for ban in call("GET", "/bans", KEY)[1]:
            facts += values(f"server's ban {ban['ip']}", ban)
        for port in 27960, 27961:
            for source in "127.1.0.1", "127.1.0.2", "127.1.0.4", "127.1.5.9", "127.2.0.1":
                reply = udp.client(port, source).ask(OOB + b"getchallenge")
                facts.append(f"{source} on {port} is admitted: {b'challengeResponse' in reply}")
        release.check("state", facts)
        admin.process.stop()
        assert not list(state.glob("*.old*")) and not admin.process.log("bad entry")


@pytest.fixture
def instance(midlane, ddnet, nats):
    server = ddnet.server(8310)

    def start(name):
        admin = relay_with_admin(midlane, server.address, "--nats", nats.url, "--instance", name)
        admin.process.wait_log("connected to NATS")
        return admin

    return start


def record_nats(admin, teeworlds, bus, path):
    make_all_kinds(admin)
    teeworlds.player(admin.process.address, "alice").move("left")
    wait_until(lambda: len(bus.entries(SANCTIONS)) == 7 and bus.entries(NAMES)
               and bus.entries(SANCTIONS)["ban.127_1_0_2"].get("lifted")
               and bus.stream(INPUTS)["state"]["messages"], "everything to be stored")
    admin.process.kill()
    streams = []
    for name in f"KV_{SANCTIONS}", f"KV_{NAMES}", INPUTS:
        info = bus.stream(name)
        streams.append({"config": info["config"], "messages": {
            subject: bus.last(name, subject).decode() for subject in info["state"]["subjects"]}})
        bus.request(f"$JS.API.STREAM.DELETE.{name}")
    path.write_text(json.dumps(streams, indent=2, ensure_ascii=False) + "\n")


def test_nats_entries(release, request, midlane, instance, nats, bus, udp):
    path = release.folder / "nats.json"
    if RECORDING and not path.exists():
        record_nats(instance("proxy"), request.getfixturevalue("teeworlds"), bus, path)
    for stream in json.loads(path.read_text()):
        config = stream["config"]
        assert "error" not in bus.request(f"$JS.API.STREAM.CREATE.{config['name']}", config)
        for subject, data in stream["messages"].items():
            assert "error" not in bus.request(subject, data.encode())
    # Under another name first: the instance that held alice's name frees it when it returns.
    other = instance("other")
    player = WirePlayer(udp.client(other.process.address, "127.3.0.1")).join("alice")
    name = wait_until(lambda: ask(other, "GET", "/v1/sessions/1")[1]["name"], "the player's name")
    player.leave()
    other.process.stop()
    inputs = midlane.run("inputs", "--nats", nats.url).stdout.lines
    release.check("nats", [f"a second alice is {name}", *sanctions(instance("proxy")),
                           *(line for one in inputs for line in values("input", json.loads(one)))])
