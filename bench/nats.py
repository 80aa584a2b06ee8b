"""A nats-server of the trial's own, and the one question that the benchmark asks it."""

import json
import socket

from .rig import Rig
from .system import PATIENCE_SECONDS, program, wait_until

PORT = 4222
URL = f"nats://127.0.0.1:{PORT}"
INPUT_STREAM = "ddnet_proxy_inputs"
QUESTION = ('CONNECT {"verbose":false}\r\nSUB answer 1\r\n'
            f"PUB $JS.API.STREAM.INFO.{INPUT_STREAM} answer 0\r\n\r\n")


class Nats:
    def __init__(self, rig: Rig) -> None:
        self._host = rig.network.proxy
        self.process = rig.spawn([program("nats-server"), "--jetstream", "--addr", "127.0.0.1",
                                  "--port", str(PORT), "--store_dir", rig.folder],
                                 self._host, set(rig.settings.cores))
        if not wait_until(lambda: any("Server is ready" in line for line in self.process.log())):
            raise self.process.failure("did not start")

    def inputs_stored(self) -> int | None:
        """How many messages the stream of inputs holds; None while there is no such stream."""
        with self._host.entered():
            connection = socket.create_connection(("127.0.0.1", PORT), PATIENCE_SECONDS)
        with connection, connection.makefile("rb") as lines:
            connection.sendall(QUESTION.encode())
            for line in lines:
                if line.startswith(b"MSG "):
                    state = json.loads(lines.read(int(line.split()[-1]))).get("state")
                    return int(state["messages"]) if state else None
        raise self.process.failure("hung up")
