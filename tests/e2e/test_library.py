"""libmidlane against the calls that it stands for."""

import json
import re
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, format_address
from harness.paths import program
from harness.socket_cases import COMMAND, assert_same, transcript

LIBRARY = BUILD / "libmidlane.so"
SEND = """
import ctypes, errno, socket, sys
library = ctypes.CDLL(sys.argv[1], use_errno=True)
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.connect(("127.0.0.1", 7000))
for size in sys.argv[2:]:
    sent = library.send_proxy(sock.fileno(), b"x" * int(size), ctypes.c_size_t(int(size)), 0,
                              None, 0)
    print(sent if sent >= 0 else errno.errorcode[ctypes.get_errno()])
"""


def output_of(name, *arguments):
    return subprocess.check_output([program(name), *arguments], text=True)


@pytest.fixture(scope="module")
def loadable():
    """The environment in which Python can load the library, even a sanitizer build of it."""
    runtimes = re.findall(r"=> (\S+/lib[at]san\S+)", output_of("ldd", LIBRARY))
    return {"LD_PRELOAD": ":".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0",
            "PYTHONMALLOC": "malloc"}


@pytest.fixture
def send(spawn, loadable):
    """Sends datagrams of these sizes to port 7000, and returns the ended process."""
    def run(setting, *sizes):
        process = spawn([sys.executable, "-c", SEND, LIBRARY, *sizes],
                        env={**loadable, "MIDLANE_PROXY": setting})
        assert process.wait() == 0
        return process
    return run


def test_every_case_matches_the_plain_calls(midlane, spawn, loadable):
    plain = transcript(spawn([*COMMAND, "calls"]))
    lab = midlane.start("lab")
    assert_same(transcript(spawn([*COMMAND, "calls", LIBRARY], env=loadable)), plain)
    lab.stop()
    forwarded, dropped = lab.stdout.find(r"forwarded=(\d+) dropped=(\d+)")[-1].groups()
    assert int(forwarded) > 150 and dropped == "0"


def test_off_needs_no_lab(spawn, loadable):
    plain = transcript(spawn([*COMMAND, "calls"]))
    wrapped = spawn([*COMMAND, "calls", LIBRARY], env={**loadable, "MIDLANE_PROXY": "Off"})
    assert_same(transcript(wrapped), plain)


@pytest.mark.parametrize("setting", ["127.0.0.1:9000", " localhost:9000\r", "[::1]:9000"])
def test_setting_names_the_lab(udp, send, setting):
    lab = udp.socket(9000)
    send(setting, 2)
    assert lab.receive().hex() == "4d4c414201011b58" "00000000000000000000ffff7f000001" "7878"


@pytest.mark.parametrize("setting", ["8300", "127.0.0.1:0", "127.0.0.1:70000", "::1:8300", "[:1"])
def test_bad_setting_fails_every_call_and_is_reported_once(send, setting):
    process = send(setting, 1, 1)
    assert process.stdout.lines == ["EINVAL", "EINVAL"]
    [line] = process.stderr.lines
    assert f'MIDLANE_PROXY "{setting}"' in line and "HOST:PORT or off" in line


def test_envelope_takes_its_share_of_the_largest_datagram(udp, send):
    lab = udp.socket()
    assert send(format_address(lab.address), 65483, 65484).stdout.lines == ["65483", "EMSGSIZE"]


def test_library_claims_no_name_that_a_program_might_use():
    def names(*arguments):
        listing = output_of("nm", "--defined-only", "--extern-only", *arguments)
        return set(re.findall(r" [A-Z] ([a-z]\w+)$", listing, re.MULTILINE))

    public = {"send_proxy", "rec_proxy"}
    assert names("--dynamic", LIBRARY) == public
    archived = names(BUILD / "libmidlane.a")
    assert {name for name in archived if not name.startswith("midlane_")} == public


def test_header_declares_the_types_of_the_originals(tmp_path):
    source = tmp_path / "same.c"
    source.write_text("#include <midlane.h>\n"
                      "__typeof__(sendto) *sender = send_proxy;\n"
                      "__typeof__(recvfrom) *receiver = rec_proxy;\n")
    output_of("cc", "-std=c89", "-Wall", "-Wpedantic", "-Werror", "-fsyntax-only",
              "-I", ROOT / "include", source)


def test_lab_takes_the_name_of_a_link_from_the_library(midlane, spawn, loadable, udp, tmp_path):
    server = udp.echo(7000)
    lab = midlane.start("lab", "--link", "alice:drop=1", "--report", str(tmp_path / "report.json"))
    for name in "nobody", "alice", "":
        assert spawn([sys.executable, "-c", SEND, LIBRARY, "1", "2"],
                     env={**loadable, "MIDLANE_LINK": name}).wait() == 0
    assert [data[24:] for data, _ in server.wait_received(3)] == [b"xx", b"x", b"xx"]
    lab.wait_log("datagram refused", reason="not_allowed")
    lab.stop()
    assert lab.stderr.find("link totals.*link=alice .*dropped_up=1")
    [alice] = json.loads((tmp_path / "report.json").read_text())["links"]
    assert (alice["up"]["measured"]["received"], alice["up"]["measured"]["dropped"]) == (2, 1)
