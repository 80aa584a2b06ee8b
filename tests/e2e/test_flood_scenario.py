"""Real DDNet players and a listing under forged handshakes. `make flood` runs it at full rate.

Without FLOOD_RATE the flood is small, and nothing depends on how fast the machine is.
"""

import json
import os
import threading
import time
from collections import Counter

import pytest

from harness import BUILD, parse_address, wait_until
from harness.admin import start_admin
from harness.ddnet_master import Master
from harness.ddnet_wire import WirePlayer
from harness.namespace import is_real_root
from harness.paths import program, unavailable

AT_FULL_RATE = "FLOOD_RATE" in os.environ
RATE = int(os.environ.get("FLOOD_RATE", 1000))
SECONDS = int(os.environ.get("FLOOD_SECONDS", 0))
# The flood ends with the test, and after this long at the latest.
FLOOD_MS_MAX = (SECONDS + 240) * 1000
STRANGERS_PER_S_MAX = 100
TICKS_PER_S = 50
HEADER_BYTES = 28

PROXY, OUTSIDE = "198.18.1.1", "198.18.1.2"
FORGED = "10.0.0.0/8"
MAIN, OTHER, SERVER_PORT = (PROXY, 8303), (PROXY, 8304), 8310
STEADY = {"198.18.1.10": MAIN, "198.18.1.11": OTHER}
LISTED = [f"tw-0.{dialect}+udp://{PROXY}:8303" for dialect in (6, 7)]
CONFIG = f"""
listen = "{PROXY}:8303"
server = "127.0.0.1:{SERVER_PORT}"
protocol = "ddnet"
allow_sixup = true
route = [{{ name = "other", listen = "{PROXY}:8304", server = "127.0.0.1:{SERVER_PORT}" }}]
"""


class Meter:
    """The kernel's count of the datagrams that go to some ports and come from them, by player."""

    def __init__(self, host, ports, up_hook, down_hook):
        self._host = host
        host.run("nft", "-f", "-", input=f"""table ip counts {{
            set up {{ type ipv4_addr; flags dynamic; size 1000000; }}
            set down {{ type ipv4_addr; flags dynamic; size 1000000; }}
            chain up {{ type filter hook {up_hook} priority 0;
                        udp dport {ports} update @up {{ ip saddr counter }}; }}
            chain down {{ type filter hook {down_hook} priority 0;
                          udp sport {ports} update @down {{ ip daddr counter }}; }}
        }}""")

    def _read(self, direction):
        listing = json.loads(self._host.run("nft", "-j", "list", "set", "ip", "counts", direction))
        return {each["elem"]["val"]: each["elem"]["counter"]
                for each in listing["nftables"][-1]["set"].get("elem", [])}

    def packets(self, direction):
        return Counter({ip: count["packets"] for ip, count in self._read(direction).items()})

    def payload_bytes(self, direction, ip):
        """Unlike the packets, these stay the same when midlane sends a bundle."""
        count = self._read(direction)[ip]
        return count["bytes"] - HEADER_BYTES * count["packets"]


class SteadyPlayers:
    """One on each route. Each pings the server at every tick, and gets its snapshots."""

    def __init__(self, udp, outside, cleanup):
        for ip in STEADY:
            outside.add_address(f"{ip}/24", "to-local")
        with outside:
            self._players = [WirePlayer(udp.client(route, ip)).join(f"steady{route[1]}")
                             for ip, route in STEADY.items()]
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._play)
        self._thread.start()
        cleanup.callback(self.stop)

    def _play(self):
        while not self._stopping.wait(1 / TICKS_PER_S):
            for player in self._players:
                player.ping()
                player.client.drain()

    def stop(self):
        self._stopping.set()
        self._thread.join()


@pytest.fixture
def outside(network):
    """The host of players, master and strangers. Answers to forged addresses end there."""
    outside = network.host("outside")
    network.link(network.local, f"{PROXY}/24", outside, f"{OUTSIDE}/24")
    # The strangers address their frames to their own device.
    network.local.ip("link set to-outside address 02:00:00:00:00:01")
    outside.ip("link set to-local address 02:00:00:00:00:01")
    outside.ip(f"route add blackhole {FORGED}")
    return outside


def challenge_tokens(master):
    return {request.headers["Challenge-Token"] for request in master.requests} - {None}


@pytest.mark.parametrize("offload", [False, True], ids=["unprivileged", "offloaded"])
def test_players_join_and_play_and_the_server_stays_listed(
        offload, midlane, ddnet19, teeworlds07, network, outside, udp, spawn, cleanup):
    if offload and not is_real_root():
        unavailable("BPF is not permitted in a user namespace; run the tests as root")
    at_server = Meter(network.local, SERVER_PORT, "input", "output")
    at_players = Meter(outside, "8303-8304", "output", "input")
    server = ddnet19.server(SERVER_PORT, "conn_timeout 1000", sixup=True)
    with outside:
        master = Master(cleanup, host=OUTSIDE)
    admin = start_admin(
        midlane, "--register", "--register-url", master.url,
        "--offload", "on" if offload else "off", config=CONFIG,
        prefix=[] if offload else [program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"])
    steady = SteadyPlayers(udp, outside, cleanup)
    master.wait_listed(*LISTED)

    # Not before the server is up, which would wait for a name server in that range.
    network.local.ip(f"route add {FORGED} via {OUTSIDE}")
    with outside:
        strangers = spawn([BUILD / "bench/strangers", f"{OUTSIDE}:20000", f"{PROXY}:8303",
                           "to-local"])
    before, began = at_server.packets("up"), time.monotonic()
    strangers.send(f"pace {RATE} {FLOOD_MS_MAX}")
    admin.process.wait_log("handshake flood")

    # From now on the master takes no token that it gave out before.
    old_tokens = challenge_tokens(master)
    master.seed += 2
    with outside:
        # In this order: Teeworlds waits for the mouse, and meanwhile its attempt to join runs out.
        seven = teeworlds07.client(MAIN, "seven")
        seven.wait_for("DDraceNetwork Mod")
        six = ddnet19.client(MAIN, "six")
    seven.wait_hears(six)
    wait_until(lambda: len(challenge_tokens(master) - old_tokens) == len(LISTED),
               "a challenge in each dialect to get through")
    master.wait_listed(*LISTED, players=["seven", "six", "steady8303", "steady8304"])
    time.sleep(max(began + SECONDS - time.monotonic(), 0))

    strangers.popen.stdin.close()
    flood = json.loads(strangers.stdout.wait_for("handshakes").string)
    seconds = flood["elapsed_ns"] / 1e9
    sessions = [each for each in admin.get("/v1/sessions") if not each["passing"]]
    sources = {parse_address(each["client"])[0]: parse_address(each["source"])[0]
               for each in sessions}
    assert sorted(each["protocol"] for each in sessions) == ["ddnet"] * 3 + ["ddnet-0.7"]
    assert set(sources) == {OUTSIDE, *STEADY}
    heard = sum(count for ip, count in (at_server.packets("up") - before).items()
                if ip not in sources.values())

    def counts():
        """The bytes of each steady player and direction, at the player and at the server."""
        return {(ip, way): (at_players.payload_bytes(way, ip),
                            at_server.payload_bytes(way, sources[ip]))
                for ip in STEADY for way in ("up", "down")}

    # A frozen server would be delisted.
    listing_faults = admin.process.log("not listed|only partly listed")
    steady.stop()
    server.freeze()
    try:
        wait_until(lambda: all(one == other for one, other in counts().values()),
                   "the steady players' datagrams to arrive")
    except AssertionError:
        pytest.fail(f"datagrams were lost: {counts()}")
    passed = [at_players.packets(way)[ip] for ip, way in counts()]
    print(f"\n{flood['handshakes'] / seconds:,.0f} handshakes a second for {seconds:.0f} s; "
          f"the server got {heard} strangers' datagrams; "
          f"the steady players lost none of {sum(passed)} datagrams")
    assert heard < STRANGERS_PER_S_MAX * seconds
    if AT_FULL_RATE:
        assert flood["handshakes"] >= 0.95 * RATE * seconds, "the flood was not sent in full"
        assert not listing_faults
