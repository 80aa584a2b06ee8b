"""Upgrade after upgrade under traffic on every protocol. `make soak` makes a thousand."""

import os
import re
from collections import Counter

import pytest

from harness import wait_until
from harness.admin import ADMIN, TOKEN, Admin
from harness.idtech3 import EtServer, join, sequenced
from harness.offload import start_offloading
from harness.upgrade import Steady, descriptors, resident_kib, upgrade

# For each of the two cases.
UPGRADES = int(os.environ.get("SOAK_UPGRADES", 8)) // 2
GROWTH_KIB = 1024 if UPGRADES >= 100 else 8192
AUTO, DDNET, DDNET_LINKED, IDTECH3, IDTECH3_LINKED, RAW, RAW_LINKED = range(7000, 7007)
LINK = 'netem = "delay=15ms"\n'
ROUTES = {
    DDNET: (8310, 'protocol = "ddnet"'),
    DDNET_LINKED: (8310, LINK + 'protocol = "ddnet"'),
    IDTECH3: (27961, 'protocol = "idtech3"\nmaster = "none"'),
    IDTECH3_LINKED: (27961, LINK + 'protocol = "idtech3"\nmaster = "none"'),
    RAW: (7100, 'protocol = "raw"'),
    RAW_LINKED: (7100, LINK + 'protocol = "raw"'),
}
CONFIG = (f'listen = "127.0.0.1:{AUTO}"\nserver = "127.0.0.1:8310"\n'
          + "".join(f'[[route]]\nname = "r{port}"\nlisten = "127.0.0.1:{port}"\n'
                    f'server = "127.0.0.1:{server}"\n{more}\n'
                    for port, (server, more) in ROUTES.items())
          + '[[rule]]\nmessage = "cl_say"\ncontains = "spam"\naction = "drop"\n')


class InGame:
    """An id Tech 3 player that puts whatever it sends in a sequenced datagram."""

    def __init__(self, client, qport):
        assert b"connectResponse" in join(client, qport)
        self._client, self._header = client, sequenced(qport, b"")

    def send(self, data):
        self._client.send(self._header + data)

    def drain(self):
        return [data.removeprefix(self._header) for data in self._client.drain()]


@pytest.mark.timeout(4 * UPGRADES + 300)
@pytest.mark.parametrize("offloads", [False, True])
def test_upgrades(midlane, udp, ddnet, teeworlds, offloads):
    server = ddnet.server(8310)
    echo, arena = udp.echo(7100), EtServer(udp, 27961)
    flags = "--admin", ADMIN, "--workers", 2, "--resume-dir", "resume", "--log-level", "info"
    options = {"config": CONFIG, "env": {"MIDLANE_ADMIN_TOKEN": TOKEN}}
    relay = (start_offloading(midlane, "--protocol", "auto", *flags, **options) if offloads
             else midlane.start(*flags, **options))
    relay.wait_log("admin listening")
    admin = Admin(relay)
    tees = [teeworlds.player(port, f"tee{port}", source=f"127.1.0.{1 + port - AUTO}")
            for port in (AUTO, DDNET, DDNET_LINKED)]
    clients = [udp.client(port, "127.1.1.1") for port in (RAW, RAW_LINKED)]
    clients += [InGame(udp.client(port, f"127.1.2.{qport}"), qport)
                for qport, port in enumerate((IDTECH3, IDTECH3_LINKED), 1)]

    def sessions():
        return admin.get("/v1/sessions")

    def places():
        return sorted((one["id"], one["client"], one["source"]) for one in sessions())

    samples, pauses = [], []
    with Steady(clients) as steady:
        wait_until(lambda: len(sessions()) == len(tees) + len(clients))
        before = places()
        for number in range(UPGRADES):
            if offloads:
                wait_until(lambda: sum(one["offloaded"] for one in sessions()) == 4, "the kernel")
            speaker, listener = tees[number % 3], tees[(number + 1) % 3]
            speaker.say("spam")
            speaker.say(f"line {number}")
            pauses.append(int(upgrade(relay)["pause_us"]) / 1000)
            listener.wait_chat(f"^line {number}$")
            samples.append((resident_kib(relay), descriptors(relay)))

    server.wait_for(f": line {UPGRADES - 1}$")
    assert places() == before
    assert all(one["drops"] == {"up": 0, "down": 0} for one in sessions())
    assert re.findall(r"tee\d+: (.*)", server.stdout.text) == [f"line {n}" for n in range(UPGRADES)]
    assert not server.stdout.find("has left") and not any(tee.events("disconnect") for tee in tees)
    in_game = [one for one in arena.received if one[0].startswith(sequenced(1, b"")[:4])]
    for received in echo.received, in_game:
        assert sorted(Counter(sender for _, sender in received).values()) == [steady.sent] * 2

    half = len(samples) // 2
    memory, open_files = ([sorted(column[:half])[half // 2], sorted(column[half:])[half // 2]]
                          for column in zip(*samples))
    print(f"\n{UPGRADES} upgrades, {len(clients) * steady.sent} echoes, median pause"
          f" {sorted(pauses)[half]} ms\nmedian of each half: {memory} KiB, {open_files} files")
    assert memory[1] - memory[0] <= GROWTH_KIB
    # The API's last caller, and the sockets with which routes probe their servers, come and go.
    assert open_files[1] - open_files[0] <= len(ROUTES)
    assert (relay.totals().get("offloaded", 0) > 0) == offloads
