"""The store on a real cluster of three nats-servers, which loses nodes."""

import itertools
import json

import pytest

from harness import parse_address, wait_until
from harness.admin import TOKEN, Admin
from harness.nats import Cluster
from harness.nats_client import INPUTS, NAMES, SANCTIONS, NatsClient

CONNECTED = "connected to NATS"
REFUSED = "NATS refused a request"
BUCKETS = [f"KV_{SANCTIONS}", f"KV_{NAMES}"]


@pytest.fixture
def cluster(spawn):
    return Cluster(spawn)


@pytest.fixture
def instance(midlane):
    def start(name, url, *flags):
        relay = midlane.relay("127.0.0.1:8310", "--nats", url, "--instance", name,
                              "--admin", "127.0.0.1:0", *flags, name=f"midlane {name}",
                              env={"MIDLANE_ADMIN_TOKEN": TOKEN})
        relay.wait_log(CONNECTED)
        admin = Admin(relay, parse_address(relay.wait_log("admin listening")["listen"]))
        relay.ban = lambda ip: admin.post("/v1/sanctions", {"ip": ip})
        relay.has = lambda ip: admin.get(f"/v1/sanctions?ip={ip}")
        return relay

    return start


def wait_ban(relay, ip):
    wait_until(lambda: relay.has(ip), f"the ban of {ip}")


def spread(ip, source, target):
    source.ban(ip)
    wait_ban(target, ip)


def make_buckets_as_release_1(cluster, **config):
    for bucket, age in (SANCTIONS, 0), (NAMES, 300 * 10**9):
        cluster.create(f"KV_{bucket}", subjects=[f"$KV.{bucket}.>"], num_replicas=1, max_age=age,
                       max_msgs_per_subject=1, discard="new", allow_rollup_hdrs=True,
                       deny_delete=True, allow_direct=True, **config)


@pytest.fixture
def locked_cluster(spawn, tmp_path):
    """Its buckets have one replica, and nobody may change that."""
    config = tmp_path / "nats.conf"
    config.write_text(json.dumps({"no_auth_user": "proxy", "authorization": {"users": [
        {"user": "proxy", "password": "x",
         "permissions": {"publish": {"deny": ["$JS.API.STREAM.UPDATE.*"]}}}]}}, indent=1))
    cluster = Cluster(spawn, "--config", config)
    make_buckets_as_release_1(cluster)
    return cluster


def test_sharing_outlasts_the_leader(cluster, instance):
    one = instance("one", cluster.url)
    leader, *_ = (cluster.stream(name, replicas=3)["cluster"]["leader"]
                  for name in [*BUCKETS, INPUTS])
    # This one is told of no other node than the one that dies.
    two = instance("two", cluster.nodes[leader].url)
    spread("192.0.2.1", one, two)
    cluster.kill(leader)
    spread("192.0.2.2", one, two)
    spread("192.0.2.3", two, one)
    late = instance("late", cluster.url)
    for i in 1, 2, 3:
        wait_ban(late, f"192.0.2.{i}")
    assert not any(relay.stderr.find("-js") for relay in (one, two, late))


def test_buckets_of_release_1_get_replicas_and_keep_all_else(cluster, instance, tmp_path):
    make_buckets_as_release_1(cluster, description="ours", max_bytes=1 << 20)
    wait_until(lambda: cluster.ask(f"$KV.{SANCTIONS}.ban.192_0_2_1",
                                   {"version": 1, "kind": "ban", "ip": "192.0.2.1"}))
    before = [cluster.stream(name, replicas=1) for name in BUCKETS]
    first = instance("first", cluster.url)
    for name, info in zip(BUCKETS, before):
        assert cluster.stream(name, replicas=3)["config"] == {**info["config"], "num_replicas": 3}
    # A new replica may be called current before it has the old entries. A write makes it notice.
    first.ban("192.0.2.2")
    blocks = f"**/KV_{SANCTIONS}/msgs/*.blk"
    wait_until(lambda: sum(b"192_0_2_1" in block.read_bytes() for block in tmp_path.glob(blocks))
               == 3, "the ban on each node's disk")
    first.stop()
    cluster.kill(before[0]["cluster"]["leader"])
    wait_ban(instance("second", cluster.url), "192.0.2.1")


def test_buckets_made_while_a_node_is_away_grow_when_it_returns(cluster, instance):
    cluster.nodes["n2"].stop()
    one, two = instance("one", cluster.url), instance("two", cluster.url)
    spread("192.0.2.1", one, two)
    cluster.start("n2")
    for name in BUCKETS:
        cluster.stream(name, replicas=3)


def test_a_user_who_may_not_add_replicas_is_warned_and_shares(locked_cluster, instance):
    cluster = locked_cluster
    one, two = instance("one", cluster.url), instance("two", cluster.url)
    one.stderr.wait_for(f"WARN {REFUSED}.*{SANCTIONS} has 1 of the 3 replicas.*update streams")
    spread("192.0.2.1", one, two)


def test_a_dead_node_is_not_taken_for_a_server_without_jetstream(locked_cluster, instance):
    cluster = locked_cluster
    home = cluster.stream(BUCKETS[0], replicas=1)["cluster"]["leader"]
    one = instance("one", next(node.url for name, node in cluster.nodes.items() if name != home))
    cluster.kill(home)
    one.ban("192.0.2.1")
    one.wait_log("NATS is unreachable")
    cluster.start(home)
    one.wait_log(CONNECTED, count=2)
    wait_ban(instance("two", cluster.url), "192.0.2.1")
    assert not one.stderr.find("-js")


def test_bans_do_not_wait_for_the_inputs_stream(cluster, instance):
    cluster.create(INPUTS, subjects=["ddnet.proxy.inputs.>"], num_replicas=1)
    home = cluster.stream(INPUTS, replicas=1)["cluster"]["leader"]
    two = instance("two", cluster.url, "--no-record-inputs")
    for name in BUCKETS:
        cluster.stream(name, replicas=3)
    cluster.kill(home)
    one = instance("one", cluster.url)
    spread("192.0.2.1", one, two)
    node = next(node for name, node in cluster.nodes.items() if name != home)
    numbers = itertools.count(2)

    def spreads_between_question_and_answer():
        """The dead node never answers, so this can. It is heard only if midlane still waits."""
        reply = next_request()
        ip = f"192.0.2.{next(numbers)}"
        spread(ip, one, two)
        bus.publish(reply, {"error": {"code": 500, "description": f"after {ip}"}})
        return one.stderr.find(f"{INPUTS}: after 192")

    bus = NatsClient(node.address)
    with bus.serving(f"$JS.API.STREAM.INFO.{INPUTS}") as next_request:
        wait_until(spreads_between_question_and_answer, "a ban to overtake the inputs")
