"""The installed package under a real systemd. Only for the container that `run` boots."""

import hashlib
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

CONFIG = Path("/etc/midlane/midlane.toml")
DROP_INS = Path("/etc/systemd/system/midlane.service.d")
ET_UNIT = Path("/etc/systemd/system/midlane-et.service")
ROUTE = 'listen = "0.0.0.0:8303"\nserver = "127.0.0.1:8310"\nprotocol = "raw"\n'
TOKEN = "0123456789abcdef" * 2
MARKER = b"\xff\xff\xff\xff"
TIMEOUT = 30


def shell(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def show(name, unit="midlane"):
    return shell(f"systemctl show --value --property {name} {unit}")


def log(unit="midlane"):
    shell("journalctl --sync")
    return shell(f"journalctl --output cat _SYSTEMD_INVOCATION_ID={show('InvocationID', unit)}")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def process_status(name, unit="midlane"):
    status = Path(f"/proc/{show('MainPID', unit)}/status").read_text()
    return re.search(rf"^{name}:\s+(\S+)", status, re.MULTILINE)[1]


def runs_installed_program(unit="midlane"):
    return Path(f"/proc/{show('MainPID', unit)}/exe").samefile("/usr/bin/midlane")


def start(config):
    CONFIG.write_text(config)
    shell("systemctl start midlane")


def ask(port, data=b"hello", source=("127.1.0.1", 0), timeout=TIMEOUT):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(timeout)
        client.bind(source)
        client.sendto(data, ("127.0.0.1", port))
        return client.recv(2000).decode("latin-1")


def serve(port, answer):
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", port))

    def loop():
        while True:
            data, sender = server.recvfrom(2000)
            server.sendto(answer(data, sender), sender)

    threading.Thread(target=loop, daemon=True).start()


@pytest.fixture(scope="module", autouse=True)
def server():
    """Tells each client the address that it appears to have, and on request the port."""
    assert shell("ip -brief link show up").split()[0::4] == ["lo"], "not a private network"
    serve(8310, lambda data, sender: (repr(sender) if data == b"port" else sender[0]).encode())


@pytest.fixture(autouse=True)
def tidy():
    cursor = shell("journalctl --lines 0 --show-cursor --quiet").removeprefix("-- cursor: ")
    yield
    print(shell(f"journalctl --output cat --after-cursor '{cursor}'"))
    shell("systemctl stop 'midlane*'")
    shutil.rmtree(DROP_INS, ignore_errors=True)
    shell("systemctl reset-failed && systemctl daemon-reload")


def test_installing_starts_and_enables_nothing():
    shell("dpkg --purge midlane && dpkg --install /midlane.deb")
    assert (show("ActiveState"), show("UnitFileState")) == ("inactive", "disabled")
    assert "midlane" not in shell("ss --all --udp --processes")


def test_it_is_ready_when_started_and_has_no_privileges():
    start(ROUTE + "max_sessions = 10000")
    assert ask(8303)
    assert process_status("Uid") != "0"
    assert int(process_status("CapBnd"), 16) == 0
    assert process_status("Seccomp") == "2"
    assert "WARN" not in log()
    shell("systemctl stop midlane")
    assert show("Result") == "success"


def test_a_client_keeps_its_pool_address_inside_and_outside_the_sandbox():
    start(ROUTE)
    inside = ask(8303)
    assert inside not in ("127.0.0.1", ask(8303, source=("127.1.0.2", 0)))
    shell("systemctl stop midlane")
    with subprocess.Popen(["midlane", "--config", CONFIG], stderr=subprocess.PIPE) as plain:
        try:
            assert any(b"listening" in line for line in plain.stderr)
            assert ask(8303) == inside
        finally:
            plain.terminate()


def test_a_routed_pool_and_a_name_work():
    shell("ip route replace local 100.64.0.0/16 dev lo")
    start('listen = "0.0.0.0:8303"\nserver = "localhost:8310"\nsource_pool = "100.64.0.0/16"')
    assert ask(8303).startswith("100.64.")


def test_reload_applies_a_good_file_and_fails_on_a_bad_one():
    start(ROUTE)
    pid = show("MainPID")
    CONFIG.write_text(ROUTE + '[[route]]\nname = "b"\nlisten = "0.0.0.0:8304"\n'
                              'server = "127.0.0.1:8310"\n')
    shell("systemctl reload midlane")
    wait_until(lambda: "0.0.0.0:8304" in log())
    CONFIG.write_text("listen = ")
    shell("! systemctl reload midlane")
    assert ask(8304)
    assert show("MainPID") == pid


def test_a_ban_outlives_a_crash():
    Path("/etc/midlane/env").write_text(f"MIDLANE_ADMIN_TOKEN={TOKEN}\n")
    ctl = f"MIDLANE_ADMIN_TOKEN={TOKEN} midlane ctl"
    start(ROUTE + 'admin = "127.0.0.1:8380"')
    shell(f"{ctl} ban 192.0.2.7 --admin 127.0.0.1:8380")
    shell("systemctl kill --signal KILL midlane")
    wait_until(lambda: show("NRestarts") == "1" and show("ActiveState") == "active")
    assert "192.0.2.7" in shell(f"{ctl} sanctions --admin 127.0.0.1:8380")


def has_session(client):
    """A check that the client's session is still the one that it has now."""
    seen = ask(8303, b"port", client)

    def check():
        assert ask(8303, b"port", client) == seen

    return check


def test_a_restart_and_a_crash_keep_the_sessions_and_a_stop_does_not():
    start(ROUTE)
    is_kept = has_session(("127.1.0.1", 40000))
    shell("systemctl restart midlane")
    is_kept()
    assert "session opened" not in log()
    for crashes in range(1, 8):
        shell("systemctl kill --signal KILL midlane")
        wait_until(lambda: show("NRestarts") == str(crashes) and show("ActiveState") == "active")
        if crashes == 1:
            is_kept()
    shell("systemctl stop midlane")
    assert not Path("/run/midlane").exists()


def test_a_failed_start_is_tried_again_after_a_pause():
    CONFIG.write_text("listen = ")
    began = time.monotonic()
    shell("! systemctl start midlane")
    CONFIG.write_text(ROUTE)
    wait_until(lambda: show("ActiveState") == "active")
    assert time.monotonic() - began >= 3 and show("NRestarts") == "1"


def test_the_drop_in_allows_offload():
    CONFIG.write_text(ROUTE + 'offload = "on"')
    shell("! systemctl start midlane")
    assert "--offload on is not possible" in shell("journalctl --sync && journalctl -u midlane")
    shell("systemctl stop midlane")
    shell(f"install -D -m 644 -t {DROP_INS} /usr/share/midlane/offload.conf")
    shell("systemctl daemon-reload && systemctl start midlane")
    assert process_status("Uid") != "0"
    # Only the kernel can answer for a process that is stopped.
    client = ("127.1.0.1", 40000)
    ask(8303, source=client)

    def is_answered_while_stopped():
        shell("systemctl kill --signal STOP midlane")
        try:
            return ask(8303, source=client, timeout=0.5)
        except TimeoutError:
            return False
        finally:
            shell("systemctl kill --signal CONT midlane")

    wait_until(is_answered_while_stopped)
    shell("dpkg --install /midlane.deb")
    assert runs_installed_program()
    wait_until(is_answered_while_stopped)


def test_a_drop_in_allows_a_low_port():
    DROP_INS.mkdir()
    (DROP_INS / "port.conf").write_text("[Service]\nCapabilityBoundingSet=CAP_NET_BIND_SERVICE\n"
                                        "AmbientCapabilities=CAP_NET_BIND_SERVICE\n")
    shell("systemctl daemon-reload")
    start(ROUTE.replace("8303", "443"))
    assert ask(443)


def test_a_config_can_be_kept_secret():
    shell("useradd --system --user-group --shell /usr/sbin/nologin midlane")
    shell(f"touch {CONFIG} && chgrp midlane {CONFIG} && chmod 640 {CONFIG}")
    start(ROUTE)
    assert process_status("Uid") == shell("id -u midlane")


def start_et(upstream, flags):
    shell(f"sed -e 's|@UPSTREAM@|{upstream}|' -e 's|@ARGS@|{flags} --master none|' "
          f"/usr/share/midlane/midlane-et.service.in >{ET_UNIT}")
    shell("systemctl daemon-reload && systemctl start midlane-et")


def test_et_relays_an_upstream_without_a_token():
    start_et("127.0.0.1:8310", "--no-query-cache")
    shell("systemctl reload midlane-et")
    wait_until(lambda: "no config file" in log("midlane-et"))
    assert ask(27960, MARKER + b"getchallenge").startswith("127.")
    assert process_status("Uid", "midlane-et") != "0"


def test_et_takes_over_a_state_folder_and_keeps_registrations():
    shell("rm -rf /var/lib/etrelay /var/lib/private/etrelay && mkdir /var/lib/etrelay /etc/etrelay")
    Path("/var/lib/etrelay/servers.json").write_text('["of another program"]')
    shell(f"umask 077 && echo ETRELAY_CONTROL_TOKEN={TOKEN} >/etc/etrelay/env")
    key = "k" * 32
    proof = hashlib.sha256(key.encode()).hexdigest()[:32]

    def game(data, sender):
        query, _, challenge = data[len(MARKER):].decode().strip().partition(" ")
        return MARKER + (f"{query.removeprefix('get')}Response\n\\challenge\\{challenge}"
                         f"\\etrelay_proof\\{proof}\n").encode()

    serve(27990, game)
    start_et("", "--control 127.0.0.1:8960")
    Path("/key.json").write_text(json.dumps({"key": key}))
    shell(f"ETRELAY_CONTROL_TOKEN={TOKEN} etrelay register 27990 --key-file /key.json "
          "--control 127.0.0.1:8960 --port 27961 --wait 10")
    shell("systemctl restart midlane-et")
    assert "27961" in shell("etrelay status --key-file /key.json")
    assert Path("/var/lib/etrelay/servers.json.old").exists()


def test_installing_restarts_a_version_that_cannot_upgrade():
    shell("rm /usr/bin/midlane && cp /usr/bin/sleep /usr/bin/midlane")
    DROP_INS.mkdir()
    (DROP_INS / "old.conf").write_text(
        "[Service]\nType=exec\nExecStart=\nExecStart=/usr/bin/midlane infinity\n")
    shell("systemctl daemon-reload")
    start(ROUTE)
    shutil.rmtree(DROP_INS)
    assert "Restarting midlane.service" in shell("dpkg --install /midlane.deb")
    assert runs_installed_program() and ask(8303)


def test_installing_says_when_the_new_version_refuses():
    start(ROUTE)
    CONFIG.write_text("listen = ")
    assert "does not run the new version" in shell("dpkg --install /midlane.deb 2>&1")
    assert not runs_installed_program() and ask(8303)


def test_installing_upgrades_in_place_and_purging_stops_it():
    start(ROUTE)
    shell("systemctl enable midlane")
    pid = show("MainPID")
    is_kept = has_session(("127.1.0.1", 40000))
    shell("dpkg --install /midlane.deb")
    assert show("MainPID") == pid and runs_installed_program()
    is_kept()
    shell("systemctl reload midlane")
    assert ask(8303)
    shell("dpkg --purge midlane")
    assert not Path("/proc", pid).exists()
    assert not shell("find /etc/systemd /usr -name midlane -o -name midlane.service")
    assert CONFIG.exists() and Path("/var/lib/midlane").is_dir()
