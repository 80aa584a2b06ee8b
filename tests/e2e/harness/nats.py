"""A real nats-server with JetStream, and the faults that it can suffer."""

import shutil

from .paths import program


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
