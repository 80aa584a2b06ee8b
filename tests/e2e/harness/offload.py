"""Starting midlane with --offload, in the test's own namespaces, where BPF is permitted."""

from .namespace import is_real_root
from .paths import unavailable

FLAGS = ["--offload", "on", "--log-level", "debug"]


def start_offloading(midlane, *arguments, hook="tcx", command=(), **options):
    """A `command`, such as ["et"], brings its own protocol."""
    if not is_real_root():
        unavailable("BPF is not permitted in a user namespace; run the tests as root")
    env = {"MIDLANE_OFFLOAD_HOOK": hook, **options.pop("env", {})}
    relay = midlane.start(*(command or ["--protocol", "raw"]), *FLAGS, *arguments, env=env,
                          ready=None, **options)
    if "not permitted" in relay.stderr.wait_for("INFO listening|^midlane: .*")[0] or (
            relay.stderr.find("it needs CAP_")):
        relay.wait()
        unavailable("BPF is not permitted here: " + relay.stderr.lines[-1])
    relay.wait_log("listening")
    return relay


def offload(relay, client):
    """Has the client talk to an echo server until its session is in the kernel."""
    mark = relay.mark()
    assert client.ask(b"hello") == b"hello"
    return relay.wait_log("session offloaded", after=mark, client=client.address)


def kernel_count(admin, **labels):
    return admin.metrics()("packets_offloaded_total", **labels)


def udp_counter(host, name):
    """The kernel's count for both families, such as InDatagrams or InCsumErrors."""
    lines = host.run("cat", "/proc/net/snmp", "/proc/net/snmp6").splitlines()
    names, values = (line.split() for line in lines if line.startswith("Udp: "))
    v6 = next(line.split()[1] for line in lines if line.startswith(f"Udp6{name}"))
    return int(values[names.index(name)]) + int(v6)
