"""Just enough of the NATS protocol to look at and change what midlane keeps there."""

import base64
import contextlib
import json
import socket

from .wait import TIMEOUT

SANCTIONS = "ddnet_proxy_sanctions"
NAMES = "ddnet_proxy_names"
INPUTS = "ddnet_proxy_inputs"


class NatsClient:
    """Connects anew for each call, so it outlasts the server's restarts."""

    def __init__(self, address, timeout=TIMEOUT):
        self._address, self._timeout = address, timeout

    def _send(self, subject, data, header, reply):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        header = f"NATS/1.0\r\n{header}\r\n\r\n".encode() if header else b""
        verb, sizes = ("HPUB", f"{len(header)} ") if header else ("PUB", "")
        link = socket.create_connection(self._address, self._timeout)
        with link, link.makefile("rb") as lines:
            link.sendall(b'CONNECT {"verbose":false,"headers":true}\r\nSUB answer 1\r\n'
                         + f"{verb} {subject} {reply} {sizes}{len(header + data)}\r\n".encode()
                         + header + data + b"\r\nPING\r\n")
            for line in lines:
                if line.startswith(b"MSG"):
                    return json.loads(lines.read(int(line.split()[-1])))
                if line.startswith(b"PONG") and not reply:
                    return None
        raise ConnectionError(f"NATS hung up on {subject}")

    def publish(self, subject, data):
        """`data` is bytes, or anything else as JSON."""
        self._send(subject, data, "", "")

    def request(self, subject, data=b"", header=""):
        return self._send(subject, data, header, "answer")

    @contextlib.contextmanager
    def serving(self, subject):
        """Gives a function that waits for the next request there, and returns where to reply."""
        link = socket.create_connection(self._address, self._timeout)
        with link, link.makefile("rb") as lines:
            def next_line(verb):
                for line in lines:
                    if line.startswith(b"PING"):
                        link.sendall(b"PONG\r\n")
                    elif line.startswith(verb):
                        return line.decode().split()
                raise ConnectionError(f"NATS hung up on {subject}")

            link.sendall(f'CONNECT {{"verbose":false}}\r\nSUB {subject} 1\r\nPING\r\n'.encode())
            next_line(b"PONG")
            yield lambda: next_line(b"MSG")[3]

    def stream(self, name):
        """Its "config" and "state", or an "error"."""
        return self.request(f"$JS.API.STREAM.INFO.{name}", {"subjects_filter": ">"})

    def put(self, bucket, key, value):
        assert "error" not in self.request(f"$KV.{bucket}.{key}", value)

    def delete(self, bucket, key):
        assert "error" not in self.request(f"$KV.{bucket}.{key}", header="KV-Operation: DEL")

    def last(self, stream, subject):
        """The bytes of the subject's last message; empty for none."""
        answer = self.request(f"$JS.API.STREAM.MSG.GET.{stream}", {"last_by_subj": subject})
        return base64.b64decode(answer.get("message", {}).get("data", ""))

    def entries(self, bucket):
        """The bucket's JSON values by key."""
        subjects = self.stream(f"KV_{bucket}").get("state", {}).get("subjects", {})
        return {subject.split(".", 2)[2]: json.loads(value) for subject in subjects
                if (value := self.last(f"KV_{bucket}", subject))}
