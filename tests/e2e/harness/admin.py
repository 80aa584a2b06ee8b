"""A client of the admin API that holds every answer against docs/openapi.yaml."""

import functools
import http.client
import json
import re
import threading

import jsonschema
import yaml

from .net import format_address, parse_address
from .paths import ROOT
from .wait import TIMEOUT, wait_until

TOKEN = "admin-0123456789abcdef"
ADMIN = ("127.0.0.1", 8990)
SAMPLE = re.compile(r"midlane_(\w+)(?:\{(.*)\})? (\S+)")


def _strict(node, document):
    """Resolves references, spells `nullable` as JSON Schema does, and forbids unlisted fields."""
    if isinstance(node, list):
        return [_strict(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _strict(functools.reduce(dict.get, node["$ref"].split("/")[1:], document), document)
    node = {key: _strict(value, document) for key, value in node.items()}
    if node.get("type") == "object":
        node.setdefault("additionalProperties", False)
    if node.get("nullable"):
        node["type"] = [node["type"], "null"]
    return node


@functools.cache
def operations():
    """What the description says of each (method, path)."""
    document = yaml.load((ROOT / "docs/openapi.yaml").read_text(), yaml.CSafeLoader)
    return {(method.upper(), path): operation
            for path, methods in _strict(document["paths"], document).items()
            for method, operation in methods.items() if method != "parameters"}


def _operation_of(method, path):
    return next((key for key in operations() if key[0] == method
                 and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", key[1]), path.split("?")[0])), None)


def _validate(value, described, content_type):
    jsonschema.Draft7Validator(described["content"][content_type]["schema"]).validate(value)


class Events:
    """A reader of /v1/events, in a thread. It is subscribed by the time it is made."""

    def __init__(self, connection):
        self.events = []
        self._socket = connection.sock
        self._response = connection.getresponse()
        assert self._response.status == 200, self._response.read()
        assert self._response.headers["Content-Type"] == "text/event-stream"
        assert self._response.readline().startswith(b":")
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self):
        name = None
        try:
            for line in self._response:
                if line.startswith(b"event: "):
                    name = line[7:].strip().decode()
                elif line.startswith(b"data: "):
                    self.events.append((name, json.loads(line[6:])))
        except (OSError, http.client.HTTPException):
            pass
        finally:
            self._response.close()
            self._socket.close()

    def find(self, kind, /, **fields):
        found = [event for name, event in list(self.events)
                 if name == kind and fields.items() <= event.items()]
        for event in found:
            assert event["event"] == kind
            _validate(event, operations()["GET", "/v1/events"]["responses"]["200"],
                      "text/event-stream")
        return found

    def wait(self, kind, /, **fields):
        __tracebackhide__ = True
        return wait_until(lambda: self.find(kind, **fields), f"the event {kind} {fields}")[0]


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [(match[1], dict(re.findall(r'(\w+)="(.*?)"', match[2] or "")),
                         float(match[3]))
                        for line in text.splitlines() if (match := SAMPLE.fullmatch(line))]

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels. There must be one."""
        values = [value for sample, its, value in self.samples
                  if sample == name and labels.items() <= its.items()]
        assert values, f"there is no midlane_{name} {labels}"
        return sum(values)


class Admin:
    """`process` is the midlane. get(), post(), put() and delete() demand success."""

    def __init__(self, process, address=ADMIN, token=TOKEN):
        self.process, self.address, self.token = process, address, token
        self.succeeded = set()

    def send(self, method, path, body=None, **options):
        token = options.get("token", self.token)
        connection = http.client.HTTPConnection(*self.address, timeout=TIMEOUT)
        connection.request(method, path,
                           body if body is None or isinstance(body, bytes) else json.dumps(body),
                           {"Authorization": f"Bearer {token}"} if token else {})
        return connection

    def fetch(self, method, path, body=None, **options):
        """The response and its bytes, unchecked."""
        connection = self.send(method, path, body, **options)
        try:
            response = connection.getresponse()
            return response, response.read()
        finally:
            connection.close()

    def call(self, method, path, body=None, **options):
        """The status and the decoded body."""
        response, data = self.fetch(method, path, body, **options)
        content_type = response.headers.get_content_type()
        value = json.loads(data) if content_type == "application/json" else data.decode()
        if key := _operation_of(method, path):
            responses = operations()[key]["responses"]
            described = responses["default" if response.status >= 400 else str(response.status)]
            if data or "content" in described:
                _validate(value, described, content_type)
            if response.status < 400:
                self.succeeded.add(key)
                if body:
                    _validate(body, operations()[key]["requestBody"], "application/json")
        return response.status, value

    def _demand(self, method, path, body=None):
        __tracebackhide__ = True
        status, value = self.call(method, path, body)
        assert status < 300, value
        return value

    get = functools.partialmethod(_demand, "GET")
    post = functools.partialmethod(_demand, "POST")
    put = functools.partialmethod(_demand, "PUT")
    delete = functools.partialmethod(_demand, "DELETE")

    def add_route(self, name, server, **settings):
        """Returns where it listens."""
        return parse_address(self.post("/v1/routes", {
            "name": name, "listen": "127.0.0.1:0", "server": format_address(server), **settings,
        })["listen"])

    def session(self, client):
        """The session of anything that has an `address`."""
        __tracebackhide__ = True
        address = format_address(client.address)
        return wait_until(lambda: [session for session in self.get("/v1/sessions")
                                   if session["client"] == address], f"{address}'s session")[0]

    def events(self, query=""):
        connection = self.send("GET", f"/v1/events{query}")
        connection.sock.settimeout(None)
        events = Events(connection)
        self.succeeded.add(("GET", "/v1/events"))
        return events

    def metrics(self):
        return Metrics(self.get("/metrics"))

    def wait_dropped(self, reason, count):
        __tracebackhide__ = True

        def dropped():
            return self.metrics()("packets_dropped_total", reason=reason)

        wait_until(lambda: dropped() >= count, f"{count} datagrams dropped as {reason}")
        assert dropped() == count


def start_admin(midlane, *arguments, env=None, address=ADMIN, **options):
    """Starts any command with the admin API at ADMIN."""
    __tracebackhide__ = True
    return Admin(midlane.start(*arguments, "--admin", address, ready="admin listening",
                               env={"MIDLANE_ADMIN_TOKEN": TOKEN, **(env or {})}, **options),
                 address)


def relay_with_admin(midlane, server, *flags, **options):
    """The route `main` is at `.process.address`."""
    __tracebackhide__ = True
    return start_admin(midlane, "--listen", "127.0.0.1:0", "--server", format_address(server),
                       *flags, **options)
