"""The page of --report-html, read in Chromium."""

import json
import re
import shlex

import pytest

from harness.browser import Browser
from harness.run import python, start_run

MARKUP = "</script><img src=x onerror=alert(1)> it's"
CLIENTS = """
import socket, sys
for _ in range(int(sys.argv[1])):
    sock = socket.socket(type=socket.SOCK_DGRAM)
    globals()[str(sock.fileno())] = sock
    for _ in range(10):
        sock.sendto(b"ping", ("127.0.0.1", 7000))
    for _ in range(8):
        sock.recv(99)
"""


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])


def test_page_draws_each_client_and_repeats_the_run(midlane, udp, spawn, cleanup, tmp_path):
    udp.echo(7000)
    page, scenario = tmp_path / "link.html", tmp_path / "steps.toml"
    scenario.write_text('[[step]]\nat = 0\nnetem_down = "delay=20ms"\n')
    flags = ["--netem-up", "delay=50ms,drop=2+3", "--scenario", str(scenario),
             "--report-html", str(page), *python(CLIENTS, 2, MARKUP)]
    run = start_run(midlane, *flags)
    assert run.wait() == 0
    seed = run.stderr.wait_for(r"seed (\d+)")[1]

    browser = Browser(spawn, cleanup)
    browser.open(page.as_uri())
    browser.wait_text(".client h2")
    assert browser.texts(".client > .hint") == ["up: 2 of 10 lost · down: 0 of 8 lost"] * 2
    assert browser.texts(".chart.up .hint")[:2] == ["asked 50 ms · measured 50 ms",
                                                    "asked 0 % · measured 20 %"]
    assert browser.texts(".chart.down .hint")[0] == "asked 20 ms · measured 20 ms"
    browser.wait_text("body:has(.line.measured[d^=M]):has(.line.asked[d^=M]):has(.cursor)")
    assert "delay=20ms" in browser.texts("#steps")[0]
    command = browser.texts("#command")[0]
    assert f" run --netem-seed {seed} --netem-up delay=50ms,drop=2+3 " in command
    assert shlex.split(command[command.rindex(" '</"):]) == [MARKUP]
    assert browser.run("return document.images.length") == 0
    assert browser.run("return performance.getEntriesByType('resource').length") == 0
    assert browser.errors() == []


def test_clients_past_the_limit_share_one_entry(midlane, udp, tmp_path):
    udp.echo(7000)
    page = tmp_path / "link.html"
    assert start_run(midlane, "--report-html", str(page), *python(CLIENTS, 40)).wait() == 0
    clients = data_of(page)["run"]["clients"]
    assert len(clients) == 33 and clients[-1]["address"] is None
    assert sum(row[1] for row in clients[-1]["up"]) == 80


@pytest.mark.parametrize("flag", [["--source-pool-key", "open-sesame-open-sesame"],
                                  ["--source-pool-key=open-sesame-open-sesame"]])
def test_command_keeps_no_secret(midlane, echo, tmp_path, flag):
    page = tmp_path / "link.html"
    midlane.relay(echo.address, *flag, "--report-html", str(page)).stop()
    assert "sesame" not in page.read_text()
    assert "--source-pool-key=HIDDEN" in data_of(page)["command"]


def test_path_that_cannot_be_written_fails_at_once(midlane):
    done = midlane.run("run", "--report-html", "/nowhere/link.html", "--", "true")
    assert done.returncode == 1 and done.stderr.find("cannot write the report")


def test_chosen_packets_are_no_asked_loss(midlane, udp, tmp_path):
    udp.echo(7000)
    page = tmp_path / "link.html"
    assert start_run(midlane, "--link", "alice:loss=100%,count=1", "--report-html", str(page),
                     *python(CLIENTS, 1), env={"MIDLANE_LINK": "alice"}).wait() == 0
    [client] = data_of(page)["run"]["clients"]
    _, offered, lost, _, _, _, _, chosen, _, asked_loss, _, _ = map(sum, zip(*client["up"]))
    assert (client["link"], offered, lost, chosen, asked_loss) == ("alice", 10, 1, 10, 0)


def test_sweep_has_its_grid(midlane, udp, spawn, cleanup, tmp_path):
    udp.echo(7000)
    page = tmp_path / "sweep.html"
    needs_both = ("import socket; s = socket.socket(type=2); s.connect(('127.0.0.1', 7000))\n"
                  "for data in b'a' * 200, b'b': s.send(data)\nassert len(s.recv(999)) == 200")
    done = midlane.run("sweep", "--vary", "mtu=100,300", "--vary", "delay=1ms,2ms", "--seeds", "1",
                       "--report-html", str(page), *python(needs_both, MARKUP))
    assert done.returncode == 1

    browser = Browser(spawn, cleanup)
    browser.open(page.as_uri())
    browser.wait_text("#grid")
    assert browser.texts("#grid td") == ["0 of 1", "0 of 1", "1 of 1", "1 of 1"]
    assert len(browser.texts("#grid .failed")) == 2
    assert browser.run("return document.images.length") == 0
    assert browser.errors() == []
