"""A stand-in for DDNet's HTTP master, with the real one's checks, over TLS or plain."""

import base64
import hashlib
import json
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass
from email.message import Message
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .net import format_address
from .paths import program
from .wait import wait_until

EXPIRY_S = 30


@dataclass
class Request:
    at: float
    ip: str
    headers: Message
    body: bytes


def make_certificate(folder, names):
    """Self-signed, for names such as "DNS:master.test,IP:127.0.0.1". Returns it and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run([program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", "/CN=test master",
                    "-addext", f"subjectAltName={names}", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", formatdate(usegmt=True))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        self._reply(200, json.dumps({"servers": self.server.master.servers()}).encode())

    do_HEAD = do_GET

    def do_POST(self):
        master = self.server.master
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(time.monotonic(), self.client_address[0].removeprefix("::ffff:"),
                          self.headers, body)
        master.requests.append(request)
        if master.instead:
            self.wfile.write(master.instead(request))
        else:
            status, answer = master.register(request)
            self._reply(status, json.dumps(answer).encode())


class _Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6

    def server_bind(self):
        # HTTPServer's own would look its name up.
        self.socket.bind(self.server_address)

    def handle_error(self, *_):
        pass


class Master:
    """Listens in both families, on the host that it is made on.

    `instead`, if set, makes the raw answer to each request. Challenges go out while `challenges` is
    true, from `challenger`.
    """

    def __init__(self, cleanup, certificate=None, host="127.0.0.1"):
        self.requests = []
        self.instead = None
        self.challenges = True
        self.seed = 0
        self._lock = threading.Lock()
        self._addresses = {}
        self._infos = {}
        self.challenger = cleanup.enter_context(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
        plain = self._serve(cleanup, None)
        self.list_url = f"http://{host}:{plain}/servers.json"
        self.port = self._serve(cleanup, certificate) if certificate else plain
        self.url = f"{'https' if certificate else 'http'}://{host}:{self.port}/ddnet/15/register"

    def _serve(self, cleanup, certificate):
        server = cleanup.enter_context(_Server(("::", 0), _Handler))
        server.master = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True,
                                                do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(server.shutdown)
        return server.socket.getsockname()[1]

    def _challenge(self, request, port, token):
        head = b"\xff\xff"
        if "0.7" in request.headers["Address"]:
            head = b"\x21" + bytes.fromhex(request.headers["Connless-Token"])
        text = f"chal{request.headers['Challenge-Secret']}\0{token}\0"
        ip = request.ip if ":" in request.ip else f"::ffff:{request.ip}"
        if self.challenges:
            self.challenger.sendto(head + b"\xff" * 8 + text.encode(), (ip, port))

    def register(self, request):
        headers = request.headers
        scheme, _, port = headers["Address"].partition("://connecting-address.invalid:")
        address = f"{scheme}://{format_address((request.ip, int(port)))}"
        secret = headers["Secret"]
        if int(port) == 0 or max(len(secret), len(headers.get("Challenge-Secret", ""))) > 64:
            return 400, {"status": "error", "message": "bad header"}
        if len(request.body) > 32 * 1024:
            return 413, {"status": "error", "message": "too large"}
        if request.body and headers["Content-Type"] != "application/json":
            return 415, {"status": "error", "message": "not JSON"}
        with self._lock:
            if headers["Action"] == "delete":
                if self._addresses.get(address, [None])[0] != secret:
                    return 400, {"status": "error", "message": "could not find registered server"}
                del self._addresses[address]
                return 200, {"status": "success"}

            token, previous = (
                base64.b64encode(hashlib.sha256(f"{address}{seed}".encode()).digest()[:16]).decode()
                for seed in (self.seed, self.seed - 1))
            if headers["Challenge-Token"] != token:
                self._challenge(request, int(port), token)
            if headers["Challenge-Token"] not in (token, previous):
                return 200, {"status": "need_challenge"}
            serial = int(headers["Info-Serial"])
            if serial > self._infos.get(secret, [-1])[0]:
                if not request.body:
                    return 200, {"status": "need_info"}
                self._infos[secret] = serial, json.loads(request.body)
            self._addresses[address] = secret, request.at
        return 200, {"status": "success"}

    def forget(self):
        with self._lock:
            self._addresses.clear()
            self._infos.clear()

    def servers(self):
        entries = {}
        with self._lock:
            for address, (secret, at) in sorted(self._addresses.items()):
                if time.monotonic() - at < EXPIRY_S:
                    entry = {"addresses": [], "info": self._infos[secret][1]}
                    entries.setdefault(secret, entry)["addresses"].append(address)
        return list(entries.values())

    def wait_listed(self, *addresses, players=None):
        """The info of the entry that has just these addresses, and these players' names."""
        __tracebackhide__ = True

        def find():
            for entry in self.servers():
                names = sorted(client["name"] for client in entry["info"]["clients"])
                if entry["addresses"] == sorted(addresses) and players in (None, names):
                    return entry["info"]
            return None

        return wait_until(find, f"an entry for {addresses}")

    def wait_deleted(self):
        """Fails if the list empties only because its entries expire."""
        __tracebackhide__ = True
        wait_until(lambda: not self._addresses, "the entries to be deleted")
