"""The hidden hub of docs/guides/ddnet.md, from the guide's own commands, config and firewall."""

import ipaddress
import re
import shlex
import subprocess
import textwrap

from harness import ROOT
from harness.ddnet_master import Master, make_certificate
from harness.paths import program
from harness.process import Game
from harness.tunnel import Tunnel

GUIDE = (ROOT / "docs/guides/ddnet.md").read_text().partition("\n## A hidden hub")[2]


def block(text, language):
    return textwrap.dedent(re.search(rf"```{language}\n(.*?) *```", text, re.DOTALL)[1])


def start_servers(spawn):
    home = spawn.new_folder("home")
    (home / "examples").symlink_to(ROOT / "examples")
    env = {"HOME": home, "XDG_DATA_HOME": None}
    servers = []
    for line in block(GUIDE, "sh").replace("\\\n", "").splitlines():
        if line.startswith("DDNet-Server"):
            name, *settings, _ = shlex.split(line)
            servers.append(spawn([program(name), *settings], kind=Game, cwd=home, env=env))
        else:
            subprocess.run(line, shell=True, check=True, cwd=home, env={"HOME": home})
    return servers


def test_hub_is_listed_and_played_through_the_tunnel(midlane, network, spawn, cleanup, tmp_path,
                                                     ddnet19, teeworlds):
    tunnel = Tunnel(network, spawn, cleanup)
    firewall = block((ROOT / "docs/guides/enemy-territory.md").read_text(), "nft")
    firewall = firewall.replace("27960-27969", "8303-8304").replace("wg0", tunnel.front_device)
    tunnel.front.run("nft", "-f", "-", input=firewall)
    certificate = make_certificate(tmp_path, f"IP:{tunnel.PLAYER}")
    with tunnel.home:
        _, novice = start_servers(spawn)
    with tunnel.player:
        master = Master(cleanup, certificate, host=tunnel.PLAYER)
    with tunnel.front:
        relay = midlane.start("--register-url", master.url, config=block(GUIDE, "toml"),
                              env={"SSL_CERT_FILE": certificate[0]})

    def wait_listed(port, players):
        addresses = [f"tw-0.{dialect}+udp://{tunnel.PUBLIC}:{port}" for dialect in (6, 7)]
        return master.wait_listed(*addresses, players=players)

    assert wait_listed(8303, [])["name"] == "My hub"
    assert wait_listed(8304, [])["name"] == "My novice server"
    relay.wait_log("listed", port=8303, route="main")

    with tunnel.player:
        admin = teeworlds.player((tunnel.PUBLIC, 8303), "admin", source=tunnel.PLAYER)
        ddnet19.client((tunnel.PUBLIC, 8303), "bob")
    admin.login(re.search(r"sv_rcon_password (\w+)", GUIDE)[1])
    admin.rcon("show_ips 1")
    admin.rcon("status", reply="name='bob'")
    source = re.search(r"addr=\D*([\d.]+):.*name='bob'", "\n".join(admin.rcon_lines()))[1]
    assert ipaddress.ip_address(source) in ipaddress.ip_network(tunnel.POOL)

    admin.rcon("tune ground_control_speed 12.34")
    wait_listed(8303, ["admin"])
    wait_listed(8304, ["bob"])
    admin.rcon("tune ground_control_speed 10", reply="changed")
    novice.kill()
    wait_listed(8303, ["admin", "bob"])
