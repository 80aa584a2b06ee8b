"""The store against a real nats-server, with plain UDP for players: formats, faults, secrets."""

import json
import shutil
import subprocess
import time

import pytest

from harness import DATA, wait_until
from harness.admin import relay_with_admin
from harness.nats_client import INPUTS, NAMES, SANCTIONS
from harness.nats_credentials import Operator
from harness.paths import program

RELEASE_1 = DATA / "store" / "v1"
CONNECTED = "connected to NATS"
UNREACHABLE = "NATS is unreachable"
SECRET = "s3cr@t/,%"
SECRET_IN_URL = "s3cr%40t%2F,%25"


@pytest.fixture
def relay(midlane, udp):
    """Starts a relay to an echo server. Its admits(ip) says whether that address gets through."""
    echo = udp.echo()

    def start(*flags, **options):
        def admits(ip):
            client = udp.client(process.address, source=ip)
            client.send(b"may I")
            # The relay and the server both keep the order.
            udp.client(process.address, source="127.9.9.9").ask(b"after")
            return bool(client.poll(0.2))

        process = midlane.relay(echo.address, *flags, **options)
        process.admits = admits
        return process

    return start


def now_ms():
    return int(time.time() * 1000)


def ban(ip, **members):
    return {"version": 1, "kind": "ban", "ip": ip, "changed_ms": now_ms(), **members}


def test_buckets_and_stream_are_made_as_documented(relay, nats, bus):
    relay("--nats", nats.url).wait_log(CONNECTED, instance="proxy")
    sanctions, names, inputs = (bus.stream(name)["config"]
                                for name in (f"KV_{SANCTIONS}", f"KV_{NAMES}", INPUTS))
    assert (sanctions["max_age"], sanctions["max_msgs_per_subject"]) == (0, 1)
    assert names["max_age"] == 300e9
    assert (inputs["max_age"], inputs["max_bytes"]) == (3600e9, 512 << 20)
    assert inputs["subjects"] == ["ddnet.proxy.inputs.>"]
    assert [config["num_replicas"] for config in (sanctions, names, inputs)] == [1, 1, 1]


def test_no_stream_is_made_when_inputs_are_not_recorded(relay, nats, bus):
    relay("--nats", nats.url, "--no-record-inputs").wait_log(CONNECTED)
    assert bus.stream(INPUTS)["error"]["code"] == 404


def test_malformed_entries_are_skipped(relay, nats, bus):
    proxy = relay("--nats", nats.url)
    proxy.wait_log(CONNECTED)
    bad = {"ban.127_1_0_1": b"\xff{", "ban.127_1_0_2": ban("127.1.0.2", version=2),
           "ban.127_1_0_3": ban("127.0.0.0/8"), "ban.127_1_0_4": ban("127.1.0.4", until_ms="soon"),
           "ban.127_1_0_5/32": ban("127.1.0.5"), "ban.127_1_0_6": b"[" * 100000}
    for key, value in bad.items():
        bus.put(SANCTIONS, key, value)
    bus.put(NAMES, "alice", {"version": 1})
    bus.publish("ddnet.proxy.commands", {"version": 1, "command": "ban", "ip": "127.1.0.1"})
    bus.put(SANCTIONS, "ban.127_1_0_7", ban("127.1.0.7"))
    proxy.wait_log("NATS entry skipped", count=len(bad) + 2)
    proxy.wait_log("sanction received", ip="127.1.0.7")
    assert len(proxy.log("sanction received")) == 1
    assert proxy.admits("127.1.0.3") and not proxy.admits("127.1.0.7")


def test_stale_write_cannot_undo_a_lift(relay, nats, bus):
    proxy = relay("--nats", nats.url)
    proxy.wait_log(CONNECTED)
    old = ban("127.1.0.1")
    bus.put(SANCTIONS, "ban.127_1_0_1", old)
    proxy.wait_log("sanction received")
    bus.delete(SANCTIONS, "ban.127_1_0_1")
    proxy.wait_log("sanction lifted")
    bus.put(SANCTIONS, "ban.127_1_0_1", old)
    wait_until(lambda: bus.entries(SANCTIONS)["ban.127_1_0_1"].get("lifted"), "the lift's return")
    assert proxy.admits("127.1.0.1")
    assert len(proxy.log("sanction received")) == 1


def test_what_runs_out_leaves_the_bucket(relay, nats, bus):
    proxy = relay("--nats", nats.url)
    proxy.wait_log(CONNECTED)
    bus.put(SANCTIONS, "ban.127_1_0_1", ban("127.1.0.1"))
    bus.put(SANCTIONS, "ban.127_1_0_2", ban("127.1.0.2", until_ms=now_ms() + 500))
    bus.put(SANCTIONS, "ban.127_1_0_3", ban("127.1.0.3", until_ms=1000))
    bus.put(SANCTIONS, "ban.127_1_0_4", ban("127.1.0.4"))
    wait_until(lambda: set(bus.entries(SANCTIONS)) == {"ban.127_1_0_1", "ban.127_1_0_4"})
    assert proxy.admits("127.1.0.2")


def test_route_ban_holds_only_on_its_own_instance(relay, nats, bus):
    first = relay("--nats", nats.url, "--instance", "one")
    first.wait_log(CONNECTED)
    bus.put(SANCTIONS, "ban.127_1_0_1.one.main", ban("127.1.0.1", route="main"))
    first.wait_log("sanction received")
    second = relay("--nats", nats.url, "--instance", "two")
    second.wait_log(CONNECTED)
    assert not first.admits("127.1.0.1")
    assert second.admits("127.1.0.1")


def test_thousands_of_bans_refill_a_bucket_that_was_deleted(relay, nats, bus, tmp_path):
    count = 3000
    lines = [{"format": "midlane sanctions", "version": 1},
             *({"kind": "ban", "ip": f"127.2.{i // 256}.{i % 256}"} for i in range(count))]
    (tmp_path / "state").mkdir()
    (tmp_path / "state/sanctions.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def is_full():
        return bus.stream(f"KV_{SANCTIONS}").get("state", {}).get("messages") == count

    relay("--nats", nats.url, "--state-dir", tmp_path / "state")
    wait_until(is_full, "the bans to be shared")
    assert bus.request(f"$JS.API.STREAM.DELETE.KV_{SANCTIONS}")["success"]
    wait_until(is_full, "the bans to be shared again")
    late = relay("--nats", nats.url, "--instance", "late")
    late.wait_log(CONNECTED)
    assert not late.admits("127.2.11.183") and late.admits("127.2.11.184")


@pytest.mark.parametrize("purge", [{}, {"keep": 100}, {"filter": f"$KV.{SANCTIONS}.ban.127_2_0_9"}],
                         ids=["all", "the oldest", "one key"])
def test_purged_bans_are_put_back(relay, nats, bus, purge):
    ips = [f"127.2.{i // 256}.{i % 256}" for i in range(297)]
    proxy = relay("--nats", nats.url)
    proxy.wait_log(CONNECTED)
    for ip in ips:
        bus.put(SANCTIONS, "ban." + ip.replace(".", "_"), ban(ip))
    proxy.wait_log("sanction received", count=len(ips))
    assert bus.request(f"$JS.API.STREAM.PURGE.KV_{SANCTIONS}", purge)["purged"] > 0
    wait_until(lambda: bus.stream(f"KV_{SANCTIONS}")["state"]["messages"] == len(ips), "the bans")
    assert sorted(entry["ip"] for entry in bus.entries(SANCTIONS).values()) == sorted(ips)
    late = relay("--nats", nats.url, "--instance", "late")
    late.wait_log(CONNECTED)
    assert not late.admits("127.2.0.9")


def test_expiry_markers_are_no_malformed_entries_and_lift_nothing(relay, midlane, nats, bus):
    def expire(subject):
        assert "error" not in bus.request(subject, header="Nats-Marker-Reason: MaxAge")

    proxy = relay("--nats", nats.url)
    proxy.wait_log(CONNECTED)
    bus.put(SANCTIONS, "ban.127_1_0_1", ban("127.1.0.1"))
    expire(f"$KV.{NAMES}.{'ab' * 16}.{'cd' * 8}")
    expire("ddnet.proxy.inputs.one.x")
    for key in "other", "ban.127_1_0_2", "ban.127_1_0_1":
        expire(f"$KV.{SANCTIONS}.{key}")
    entries = wait_until(lambda: bus.entries(SANCTIONS), "the ban's return")
    assert list(entries) == ["ban.127_1_0_1"] and not entries["ban.127_1_0_1"].get("lifted")
    assert not proxy.admits("127.1.0.1")
    bus.put(NAMES, "last", b"")
    assert f"{NAMES}.last" in proxy.wait_log("NATS entry skipped")["error"]
    assert midlane.run("inputs", "--nats", nats.url).stderr.text == ""


@pytest.mark.parametrize("code", [10071, 10164])
def test_a_write_that_lost_a_race_is_no_trouble(midlane, nats, bus, code):
    """Only clusters of newer servers give the second code, and only by chance."""
    admin = relay_with_admin(midlane, ("127.0.0.1", 9), "--nats", nats.url)
    with bus.serving(f"$KV.{SANCTIONS}.>") as next_request:
        admin.post("/v1/sanctions", {"ip": "192.0.2.1"})
        reply = next_request()
    bus.publish(reply, {"error": {"err_code": code, "description": "wrong last sequence"}})
    bus.publish(reply, {"error": {"err_code": 10077, "description": "no room"}})
    assert admin.process.wait_log("NATS refused a request")["error"].endswith("no room")


def test_frozen_server_holds_up_neither_start_nor_stop(relay, nats):
    running = relay("--nats", nats.url)
    running.wait_log(CONNECTED)
    nats.freeze()
    running.stop()
    started = relay("--nats", nats.url)
    assert started.admits("127.1.0.1")
    started.wait_log(UNREACHABLE)
    started.stop()


def test_server_without_jetstream_is_named_as_the_cause(relay, spawn):
    spawn([program("nats-server"), "--addr", "127.0.0.1"]).stderr.wait_for("Server is ready")
    assert "-js" in relay("--nats", "nats://127.0.0.1").wait_log(UNREACHABLE)["error"]


@pytest.mark.parametrize("server_flags, url, env", [
    (["--user", "ops", "--pass", SECRET], f"nats://ops:{SECRET_IN_URL}@127.0.0.1", {}),
    (["--user", "ops", "--pass", SECRET], "127.0.0.1", {"NATS_USER": "ops",
                                                        "NATS_PASSWORD": SECRET}),
    (["--auth", SECRET], f"nats://127.0.0.1:9,nats://{SECRET_IN_URL}@127.0.0.1:4222/", {}),
])
def test_credentials_work_and_are_never_logged(relay, nats, server_flags, url, env):
    nats.restart("--auth", "another")
    proxy = relay("--nats", url, "--log-level", "debug", env=env)
    proxy.wait_log(UNREACHABLE)
    nats.restart(*server_flags)
    proxy.wait_log(CONNECTED)
    proxy.stop()
    assert "s3cr" not in proxy.stderr.text


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_credentials_file_works_and_is_never_logged(midlane, relay, nats, tmp_path, newline):
    operator = Operator()
    (tmp_path / "nats.conf").write_text(operator.config)
    nats.restart("--config", tmp_path / "nats.conf")
    path = tmp_path / "user.creds"
    env = {"NATS_CREDS": path}
    missing = midlane.run("inputs", "--nats", nats.url, env=env)
    assert missing.returncode == 1 and "NATS_CREDS" in missing.stderr.text

    stranger, user = Operator().new_user(), operator.new_user()
    for text, lack in (("", "JWT"), (user.split("\n\n")[0], "seed")):
        path.write_text(text)
        assert f"holds no user {lack}" in midlane.run("inputs", "--nats", nats.url,
                                                      env=env).stderr.text
    path.write_text(stranger)
    proxy = relay("--nats", nats.url, "--log-level", "debug", env=env)
    assert "authorization" in proxy.wait_log(UNREACHABLE)["error"].lower()
    path.write_text(user, newline=newline)
    proxy.wait_log(CONNECTED)
    other = relay_with_admin(midlane, ("127.0.0.1", 9), "--nats", nats.url, "--instance", "other",
                             env=env)
    other.post("/v1/sanctions", {"ip": "127.1.0.1"})
    proxy.wait_log("sanction received", ip="127.1.0.1")
    assert midlane.run("inputs", "--nats", nats.url, env=env).returncode == 0
    proxy.stop()
    secrets = [line for line in (stranger + user).splitlines() if line and line[0] != "-"]
    assert len(secrets) == 4 and not any(secret[-40:] in proxy.stderr.text for secret in secrets)


@pytest.mark.parametrize("url", ["nats://ops:s3cret@host:port", "http://ops:s3cret@host",
                                 "nats://ops:s3cret"])
def test_bad_url_is_refused_without_being_shown(midlane, url):
    for command in (["--server", "127.0.0.1:9"], ["inputs"]):
        result = midlane.run(*command, "--nats", url)
        assert result.returncode != 0
        assert "nats://" in result.stderr.text and "s3cret" not in result.stderr.text


def test_tls_needs_a_trusted_certificate(relay, nats, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run([program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
                    "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
                    "-out", certificate, "-keyout", key], check=True, capture_output=True)
    nats.restart("--tlsverify", "--tlscert", certificate, "--tlskey", key,
                 "--tlscacert", certificate)
    own = {"NATS_CERT": certificate, "NATS_KEY": key}
    wary = relay("--nats", "tls://localhost", env=own)
    assert "certificate" in wary.wait_log(UNREACHABLE)["error"]
    relay("--nats", "tls://localhost", env={**own, "NATS_CA": certificate}).wait_log(CONNECTED)


def test_full_disk_loses_no_shared_ban(relay, nats, bus, tmp_path):
    flags = ["--nats", nats.url, "--state-dir", tmp_path / "state"]
    proxy = relay(*flags, prefix=["prlimit", "--fsize=60:unlimited"])
    proxy.wait_log(CONNECTED)
    bus.put(SANCTIONS, "ban.127_1_0_1", ban("127.1.0.1"))
    proxy.wait_log("cannot save shared sanctions")
    proxy.wait_log("sanction received")
    assert not proxy.admits("127.1.0.1")
    subprocess.run(["prlimit", "--pid", str(proxy.pid), "--fsize=unlimited"], check=True)
    proxy.stop()
    assert not relay("--state-dir", tmp_path / "state").admits("127.1.0.1")


def assert_bans_of_release_1(proxy):
    banned = {ip: not proxy.admits(f"127.1.{ip}") for ip in ("0.1", "0.2", "0.3", "0.4", "5.9")}
    assert banned == {"0.1": True, "0.2": False, "0.3": False, "0.4": True, "5.9": True}
    assert not [record for record in proxy.log() if record.level in ("WARN", "ERROR")
                and record.message.startswith(("NATS", "state", "unfinished"))]


def test_state_folder_of_release_1_opens(relay, tmp_path):
    shutil.copytree(RELEASE_1 / "folder", tmp_path / "state")
    assert_bans_of_release_1(relay("--state-dir", tmp_path / "state"))


def test_nats_entries_of_release_1_are_read(relay, midlane, nats, bus):
    messages = json.loads((RELEASE_1 / "nats.json").read_text())
    maker = relay("--nats", nats.url)
    maker.wait_log(CONNECTED)
    maker.stop()
    for subject, data in messages.items():
        if subject != "ddnet.proxy.commands":
            assert "error" not in bus.request(subject, data.encode())
    proxy = relay("--nats", nats.url)
    proxy.wait_log(CONNECTED)
    assert_bans_of_release_1(proxy)
    assert proxy.admits("127.1.0.9")
    bus.publish("ddnet.proxy.commands", messages["ddnet.proxy.commands"].encode())
    proxy.wait_log("kick", ip="127.1.0.9")
    assert midlane.run("inputs", "--nats", nats.url).stdout.lines == [
        data for subject, data in messages.items() if subject.startswith("ddnet.proxy.inputs.")]


def test_inputs_command_filters_and_follows(relay, midlane, nats, bus):
    def record(instance, client, tick):
        subject = "".join(c if c.isalnum() else "_" for c in client)
        bus.request(f"ddnet.proxy.inputs.{instance}.{subject}",
                    {"instance": instance, "client": client, "tick": tick, "input": [1]})

    def ticks(*flags):
        result = midlane.run("inputs", "--nats", nats.url, *flags)
        assert result.returncode == 0
        return [json.loads(line)["tick"] for line in result.stdout.lines]

    missing = midlane.run("inputs", "--nats", nats.url)
    assert missing.returncode == 1 and f"no stream {INPUTS}" in missing.stderr.text
    relay("--nats", nats.url).wait_log(CONNECTED)
    assert ticks() == []
    record("one", "192.0.2.1:5000", 1)
    record("two", "192.0.2.1:5001", 2)
    bus.request("ddnet.proxy.inputs.one.x", b"not JSON")
    record("one", "[2001:db8::1]:5000", 3)
    assert ticks() == ticks("--since", "10m") == [1, 2, 3]
    assert ticks("--since", "1ms") == []
    assert ticks("--client", "192.0.2.1") == [1, 2]
    assert ticks("--client", "[2001:db8::1]:5000") == [3]
    assert ticks("--instance", "two") == [2]
    follower = midlane.start("inputs", "--nats", nats.url, "--follow", "--time", ready=None)
    follower.stdout.wait_for('"tick":3')
    record("one", "192.0.2.1:5000", 4)
    follower.stdout.wait_for(r'"tick":4.*"time":"\d{4}-')
    follower.kill()
