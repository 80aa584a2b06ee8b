"""Real nats-servers with JetStream, alone or in a cluster, and the faults that they can suffer."""

import shutil

from .nats_client import NatsClient
from .paths import program
from .wait import wait_until


class Nats:
    """The `nats` fixture. It is running when the test begins; `url` reaches it."""

    def __init__(self, spawn, port=4222):
        self.address = ("127.0.0.1", port)
        self.url = f"nats://127.0.0.1:{port}"
        self.process = None
        self._spawn = spawn
        self._store = spawn.new_folder("nats")

    def start(self, *flags):
        """Starts it with the data that it had. Flags are nats-server's, such as --user."""
        host, port = self.address
        self.process = self._spawn([program("nats-server"), "--jetstream", "--addr", host,
                                    "--port", port, "--store_dir", self._store, *flags])
        self.process.stderr.wait_for("Server is ready")

    def stop(self):
        self.process.stop()

    def freeze(self):
        """Connections stay open, and nothing is answered until thaw()."""
        self.process.freeze()

    def thaw(self):
        self.process.thaw()

    def restart(self, *flags):
        self.stop()
        self.start(*flags)

    def wipe(self):
        """Restarts it with no buckets and no streams."""
        self.process.kill()
        shutil.rmtree(self._store)
        self.start()


class Cluster:
    """Three servers, `nodes` by name, running when it is made. Flags go to each."""

    def __init__(self, spawn, *flags):
        self.nodes = {f"n{i}": Nats(spawn, 4222 + i) for i in range(3)}
        self.url = ",".join(node.url for node in self.nodes.values())
        self._flags = flags
        for name in self.nodes:
            self.start(name)
        wait_until(self._is_whole, "the cluster to form")

    def start(self, name):
        routes = {name: f"nats://127.0.0.1:{node.address[1] + 2000}"
                  for name, node in self.nodes.items()}
        self.nodes[name].start("--name", name, "--cluster_name", "test", "--cluster", routes[name],
                               "--routes", ",".join(routes.values()), *self._flags)

    def kill(self, name):
        self.nodes[name].process.kill()

    def ask(self, subject, data=b""):
        """What a living node answers, without an error; None if it does not, as in an election."""
        node = next(node for node in self.nodes.values() if node.process.returncode is None)
        try:
            answer = NatsClient(node.address, timeout=2).request(subject, data)
        except TimeoutError:
            return None
        return None if "error" in answer else answer

    def create(self, name, **config):
        wait_until(lambda: self.ask(f"$JS.API.STREAM.CREATE.{name}", {"name": name, **config}),
                   f"{name} to be made")

    def stream(self, name, replicas):
        """Its "config", "state" and "cluster", once it has that many replicas, all up to date."""

        def ready():
            info = self.ask(f"$JS.API.STREAM.INFO.{name}")
            return (info and info["cluster"].get("leader")
                    and info["config"]["num_replicas"] == replicas
                    and [peer["current"] for peer in info["cluster"].get("replicas", [])]
                    == [True] * (replicas - 1) and info)

        return wait_until(ready, f"{replicas} replicas of {name}")

    def _is_whole(self):
        return (self.ask("$JS.API.STREAM.CREATE.probe", {"name": "probe", "num_replicas": 3})
                and self.ask("$JS.API.STREAM.DELETE.probe"))
