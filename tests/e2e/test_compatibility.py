"""A program written against a release keeps working: its command line, config, links, library."""

import json
import re
import shutil
import subprocess

from harness import BUILD, DATA, ROOT, parse_address, wait_until
from harness.admin import relay_with_admin, start_admin
from harness.paths import program
from harness.release import ask, types, values

FLAG = re.compile(r"^  (?:(-\w), |    )(--[\w-]+)( [A-Z]\S*)?(.*(?:\n {8,}.*)*)", re.MULTILINE)
COMMANDS = re.compile(r"^(?:Commands|Subcommands).*:\n((?:  .*\n?)+)", re.MULTILINE)
DATAGRAMS = 60
SEEDED_LINKS = ["loss=20%,dup=20%,corrupt=20%", "loss=20%,burst=3,drop=3+10-12",
                "delay=20ms,reorder=30%", "delay=20ms,jitter=10ms",
                "delay=20ms,jitter=5ms,dist=normal", "delay=20ms,jitter=5ms,dist=pareto"]


def flags_of(midlane, *command):
    text = midlane.run(*command, "--help").stdout.text
    label = " ".join(["midlane", *command])
    for letter, flag, value, words in FLAG.findall(text):
        yield f"{label} {flag}{' VALUE' if value else ''}"
        if letter:
            yield f"{label} {letter} is {flag}"
        for note in re.findall(r"[\[(](default: .*?|repeatable)[\])]", " ".join(words.split())):
            yield f"{label} {flag} {note}"
    for name in re.findall(r"^  (\S+)", "".join(COMMANDS.findall(text)), re.MULTILINE):
        yield f"{label} {name}"
        if command != ("ctl",) and name != "help":
            yield from flags_of(midlane, *command, name)


def test_flags_and_their_defaults(release, midlane):
    release.check("flags", flags_of(midlane))


def test_exit_statuses(release, midlane, udp, tmp_path):
    udp.socket(8303)
    (tmp_path / "bad").write_text("no such thing")
    (tmp_path / "good.toml").write_text('server = "127.0.0.1:8310"')
    lines = ["--version", "help", "presets 3g", "check good.toml", "demo --seconds 0.1",
             "--no-such-flag", "--server 127.0.0.1:8310 --netem loss=5", "no-such-command",
             "--server 127.0.0.1:8310 --listen 127.0.0.1:8303", "--config missing.toml",
             "check bad", "check", "inspect bad", "inputs", "presets no-such-preset", "lab x",
             "et --master none", "et status --key-file missing.json", "ctl no-such-command",
             "ctl --admin 127.0.0.1:8900 health", "run -- true", "run -- false",
             "run -- ./missing", "run -- ./bad"]
    release.check("exit-statuses", [f"midlane {line}: {midlane.run(*line.split()).returncode}"
                                    for line in lines])


def settings(label, admin):
    return [line for route in ask(admin, "GET", "/v1/routes")[1]
            for line in values(f"{label} {route['name']}", route, without={"status"})]


def test_config_keys(release, midlane, tmp_path):
    for path in release.folder.glob("*.toml"):
        shutil.copy(path, tmp_path)
    assert midlane.run("check", "process.toml").returncode == 0
    admin = start_admin(midlane, "--config", "routes.toml")
    release.check("config", [line.replace(f"{tmp_path}/", "") for line in settings("route", admin)])


def test_defaults_in_force(release, midlane):
    facts = []
    for line in ["--server 127.0.0.1:8310", "--server 127.0.0.1:8310 --protocol raw",
                 "--server 127.0.0.1:8310 --protocol ddnet", "lab",
                 "--server 127.0.0.1:8310 --protocol idtech3 --master none",
                 "et 127.0.0.1:8310 --master none --state-dir state"]:
        admin = start_admin(midlane, *line.split(), "--netem-seed", "1")
        facts += settings(f"[{line}]", admin)
        presets = ask(admin, "GET", "/v1/presets")[1]
        admin.process.stop()
    release.check("defaults", facts + [f"preset {preset['name']} = {preset['spec']}"
                                       for preset in presets])


def test_report(release, midlane, udp, echo, tmp_path):
    (tmp_path / "trace").write_text("1\n1\n2\n")
    relay = midlane.relay(
        echo.address, "--report", "report.json", "--scenario", release.folder / "scenario.toml",
        "--netem-seed", "1", "--netem-down", "trace=trace,after=1ms", "--netem-up",
        "delay=2ms,jitter=1ms,dist=normal,order=keep,loss=1%,burst=2,drop=1,dup=1%,reorder=1%,"
        "corrupt=1%,rate=1mbit,limit=50,mtu=1200")
    client = udp.client(relay.address)
    client.send(b"lost")
    client.ask(b"answered")
    relay.stop()
    report = json.loads((tmp_path / "report.json").read_text())
    release.check("report", types("report", report) + values("up", report["up"]["asked"])
                  + values("scenario", report["scenario"]))


def test_inspect_json(release, midlane):
    facts = []
    for name in ["ddnet/play_19", "ddnet/redirect_19", "ddnet/lossy_16", "ddnet/sixup_19",
                 "idtech3/join_openarena", "idtech3/browser_queries"]:
        for line in midlane.run("inspect", DATA / f"{name}.pcap", "--json", "--raw").stdout.lines:
            message = json.loads(line)
            facts += types(message["message"], message)
    release.check("inspect", facts)


def fates(midlane, udp, link):
    """What two sessions' links do to numbered datagrams, and what comes out of them."""
    server = udp.socket()
    admin = relay_with_admin(midlane, server.address, "--protocol", "raw", "--netem", link,
                             "--netem-seed", "7", "--source-pool-key", "secret", "--inspect-json",
                             "--inspect-raw")

    def carry(label, direction, send, receiver, total):
        def is_done():
            metrics = ask(admin, "GET", "/metrics")[1]
            return [re.search(rf'_{name}{{route="main",direction="{direction}"}} (\d+)', metrics)[1]
                    for name in ("packets_received_total", "packets_queued")] == [str(total), "0"]

        for number in range(DATAGRAMS):
            send(bytes([number] * 3))
        wait_until(is_done, "the link to empty")
        arrived = sorted(data.hex() for data in receiver.drain())
        return f"{link} {label} {direction} delivers {' '.join(arrived)}"

    for count, source in enumerate(["127.1.0.1", "127.1.0.2"], 1):
        client = udp.client(admin.process.address, source)
        yield carry(source, "up", client.send, server, count * DATAGRAMS)
        upstream = parse_address(admin.process.wait_log("session opened", count=count)["source"])
        yield f"{source} reaches the server from {upstream[0]}"
        yield carry(source, "down", lambda data: server.send(data, to=upstream), client,
                    count * DATAGRAMS)
    admin.process.stop()
    drawn = {}
    for message in map(json.loads, admin.process.stdout.lines):
        yield from types("live", message)
        drawn.setdefault(f"{link} session {message['session']} {message['direction']}", []).append(
            f"{message['hex']}:{'+'.join(message.get('fate', []))}:{message.get('delay_ms', 0)}")
    yield from (f"{label} {' '.join(sorted(items))}" for label, items in drawn.items())


def test_seeded_fates(release, midlane, udp):
    release.check("fates", [line for link in SEEDED_LINKS for line in fates(midlane, udp, link)])


def output_of(name, *arguments):
    return subprocess.check_output([program(name), *arguments], text=True)


def test_program_linked_against_the_library(release, midlane, udp, spawn, tmp_path):
    library = BUILD / "libmidlane.so"
    release.check("library", re.findall(r"SONAME +(\S+)", output_of("objdump", "-p", library))
                  + output_of("nm", "-D", "--defined-only", "-j", library).split())
    # All that a linker takes from the released library is its soname and its symbols.
    soname, *symbols = sorted((release.folder / "library.txt").read_text().split(),
                              key=lambda name: ".so" not in name)
    (tmp_path / "stub.c").write_text("".join(f"void {name}(void) {{}}\n" for name in symbols))
    output_of("cc", "-shared", f"-Wl,-soname,{soname}", tmp_path / "stub.c",
              "-o", tmp_path / "libmidlane.so")
    # The source must still compile with today's header. What runs is made with the release's.
    for folder in ROOT / "include", release.folder:
        output_of("cc", "-Wall", "-Werror", "-I", folder, "-o", tmp_path / "game",
                  ROOT / "tests/e2e/programs/library_user.c", "-L", tmp_path, "-lmidlane")
    sanitizers = re.findall(r"=> (\S+/lib[at]san\S+)", output_of("ldd", library))
    midlane.start("lab")
    # The peer turns the envelope round: kind 1 is "to the lab".
    udp.server(lambda data, sender: data[:5] + b"\1" + data[6:24] + data[24:].upper(), 7000)
    game = spawn([tmp_path / "game"], env={"LD_LIBRARY_PATH": BUILD,
                                           "LD_PRELOAD": ":".join(sanitizers)})
    assert (game.wait(), game.stdout.lines) == (0, ["HELLO from 127.0.0.1:7000"])


def test_envelope_of_a_statically_linked_program(release, midlane, udp):
    lab = midlane.start("lab")
    sent = "4d4c414201011b58" "00000000000000000000ffff7f000001" "6869"
    receiver = udp.socket(7000)
    udp.socket(7001).send(bytes.fromhex(sent), to=lab.address)
    release.check("envelope", [f"{sent} arrives as {receiver.receive().hex()}"])
