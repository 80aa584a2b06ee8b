"""The program under test, and its log."""

import json
import re
import signal
from collections import Counter
from dataclasses import dataclass

from .net import format_address, parse_address
from .paths import MIDLANE
from .process import Process

LOG_LINE = re.compile(r"\d{4}-\S+Z +([A-Z]+) +(.*)")
FIELD = re.compile(r' ([a-z_][\w.]*)=("(?:[^"\\]|\\.)*"|\S*)')
ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)")
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


@dataclass
class Record:
    """One log line. record["client"] is a field; in a text log every field is a string."""

    level: str
    message: str
    fields: dict

    def __getitem__(self, key):
        return self.fields[key]

    def matches(self, message, fields):
        return bool(re.match(message, self.message)) and all(
            key in self.fields and str(self.fields[key]) == _as_text(value)
            for key, value in fields.items())


def _as_text(value):
    return format_address(value) if isinstance(value, tuple) else str(value)


def _unescape(match):
    code = match[1]
    if len(code) > 1:
        return chr(int(code[1:], 16))
    return {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)


def _unquote(value):
    return ESCAPE.sub(_unescape, value[1:-1]) if value.startswith('"') else value


def parse_record(line):
    """The Record in a text or JSON log line, or None for any other line."""
    if line.startswith("{"):
        fields = json.loads(line)
        del fields["time"]
        return Record(fields.pop("level").upper(), fields.pop("message"), fields)
    if not (match := LOG_LINE.fullmatch(line)):
        return None
    level, rest = match.groups()
    fields = list(FIELD.finditer(rest))
    message = rest[:fields[0].start()] if fields else rest
    return Record(level, message, {field[1]: _unquote(field[2]) for field in fields})


class Midlane(Process):
    """A midlane process. If it still runs when the test ends, it must stop cleanly."""

    _judged = False

    def log(self, message="", after=0, **fields):
        """The records so far whose message starts with a pattern and that have these fields."""
        records = map(parse_record, self.stderr.lines[after:])
        return [record for record in records if record and record.matches(message, fields)]

    def wait_log(self, message, after=0, count=1, **fields):
        """Like log(), but waits for the count-th such record and returns it."""
        __tracebackhide__ = True

        def judge(line):
            record = parse_record(line)
            return record if record and record.matches(message, fields) else None

        return self.stderr.wait_line(judge, f"{message!r} {fields or ''}", after, count)

    def mark(self):
        return self.stderr.mark()

    @property
    def address(self):
        """Where to reach the first listener; loopback stands in for a wildcard."""
        host, port = parse_address(self.wait_log("listening")["listen"])
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port

    def totals(self):
        """Stops midlane and returns the counts that it prints last; an absent one is 0."""
        self.stop()
        (record,) = self.log("totals")
        return Counter({key: int(value) for key, value in record.fields.items()})

    def wait(self, *timeout):
        """A test that waits for the exit judges the status itself."""
        self._judged = True
        return super().wait(*timeout)

    def stop(self, number=signal.SIGTERM):
        status = super().stop(number)
        assert status == 0, f"midlane exited with status {status}\n{self.report()}"
        return status

    def close(self):
        try:
            if not self._judged:
                self.stop()
        finally:
            super().close()
        assert not self.stderr.find(SANITIZER_REPORT), self.stderr.text[-20000:]


class Launcher:
    """The `midlane` fixture. Options that it does not name are those of Process."""

    def __init__(self, spawn):
        assert MIDLANE.exists(), f"{MIDLANE} is missing; `make test` builds it"
        self._spawn = spawn

    def start(self, *arguments, config=None, ready="listening", prefix=(), **options):
        """Starts midlane, and waits for the log message `ready` unless that is None.

        `config` is a config file's text; `prefix` is a command to run it under, such as prlimit.
        A tuple among the arguments is an address.
        """
        __tracebackhide__ = True
        argv = [*prefix, MIDLANE, *map(_as_text, arguments)]
        path = None
        if config is not None:
            path = self._spawn.new_folder("config") / "midlane.toml"
            path.write_text(config)
            argv += ["--config", path]
        process = self._spawn(argv, kind=Midlane, **{"name": "midlane", **options})
        process.config_path = path
        if ready:
            process.wait_log(ready)
        return process

    def relay(self, server, *flags, listen="127.0.0.1:0", **options):
        """Starts a relay to `server`; its `address` says where it listens."""
        __tracebackhide__ = True
        return self.start("--listen", format_address(listen), "--server", format_address(server),
                          *flags, **options)

    def run(self, *arguments, **options):
        """Runs a command to its end; see `returncode`, `stdout.text` and `stderr.text`."""
        process = self.start(*arguments, ready=None, **options)
        process.wait()
        return process
