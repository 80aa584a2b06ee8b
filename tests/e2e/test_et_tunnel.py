"""The set-up of docs/guides/enemy-territory.md, with its firewall, over a real tunnel."""

import ipaddress
import re
import socket

import pytest

from harness import ROOT, format_address
from harness.idtech3 import OOB, TOKEN, Master, start_et
from harness.paths import program
from harness.tunnel import Tunnel


def test_server_at_home_is_published_through_the_tunnel(midlane, openarena, network, spawn, udp,
                                                        tmp_path, cleanup):
    tunnel = Tunnel(network, spawn, cleanup)
    public, control = (tunnel.PUBLIC, 27961), (tunnel.FRONT, 8960)
    env = {"ETRELAY_CONTROL_TOKEN": TOKEN, "XDG_STATE_HOME": tmp_path}
    guide = (ROOT / "docs/guides/enemy-territory.md").read_text()
    firewall = re.search(r"```nft\n(.*?)```", guide, re.DOTALL)[1]
    tunnel.front.run("nft", "-f", "-", input=firewall.replace("wg0", tunnel.front_device))
    tunnel.player.ip(f"route add default via {tunnel.PUBLIC}")
    with tunnel.player:
        master = Master(udp, (tunnel.PLAYER, 27950))
    with tunnel.front:
        relay = start_et(midlane, tmp_path / "state", "--game", "openarena", "--source-pool",
                         tunnel.POOL, master=master.address, control=control)

    with tunnel.home:
        server = openarena.server((tunnel.HOME, 27960), sv_hostname="athome", rconPassword="secret")
        registering = midlane.start("et", "register", "--control", control, "--port", 27961,
                                    ready=None, env=env)
        server.console(registering.stdout.wait_for(r"sets etrelay_proof \w+")[0])
        assert registering.wait() == 0
        server.console(registering.stdout.wait_for(r'set etrelay_proof ""')[0])
    assert master.wait_listed(public)["hostname"] == "athome"
    relay.wait_log("master checked the server")

    with tunnel.player:
        alice = openarena.client(public, "alice", source=tunnel.PLAYER)
        udp.client(public, tunnel.PLAYER).send(OOB + b"rcon secret quit")
        quakestat = spawn([program("quakestat"), "-openarenas", format_address(public), "-R",
                           "-retry", "20"])
        with pytest.raises(OSError):
            socket.create_connection(control, timeout=0.3)
    assert quakestat.wait() == 0
    assert "athome" in quakestat.stdout.text and "etrelay_proof" not in quakestat.stdout.text
    alice.console("say hello from outside")
    server.wait_for("alice: hello from outside")

    with tunnel.home:
        client, source, _ = midlane.run("et", "sessions", env=env).stdout.lines[1].split()
    source_ip = source.split(":")[0]
    assert client == f"{tunnel.PLAYER}:29000"
    assert ipaddress.ip_address(source_ip) in ipaddress.ip_network(tunnel.POOL)
    server.console("status")
    server.wait_for(rf"alice .*{re.escape(source_ip)}")
