"""Child processes whose output a test can wait on."""

import contextlib
import ctypes
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from pathlib import Path

from .wait import TIMEOUT

PR_SET_PDEATHSIG = 1
REPORT_LINES = 60
_prctl = ctypes.CDLL(None).prctl


class Output:
    """The lines of one stream, collected as they come."""

    def __init__(self, name, stream):
        self.name = name
        self.lines = []
        self._changed = threading.Condition()
        self._open = stream is not None
        if stream:
            threading.Thread(target=self._collect, args=(stream,), daemon=True).start()

    def _collect(self, stream):
        # A terminal ends with an error where a pipe just ends.
        with stream, contextlib.suppress(OSError):
            for line in stream:
                with self._changed:
                    self.lines.append(line.removesuffix(b"\n").decode(errors="replace"))
                    self._changed.notify_all()
        with self._changed:
            self._open = False
            self._changed.notify_all()

    @property
    def text(self):
        return "".join(line + "\n" for line in self.lines)

    def mark(self):
        """The present position, for `after=`."""
        return len(self.lines)

    def find(self, pattern, after=0):
        """The matches of a regular expression in the lines so far."""
        return [match for line in self.lines[after:] if (match := re.search(pattern, line))]

    def wait_for(self, pattern, **options):
        """The match of a regular expression in a past or future line. Options: see wait_line."""
        __tracebackhide__ = True
        return self.wait_line(re.compile(pattern).search, repr(pattern), **options)

    def wait_line(self, judge, what, after=0, count=1, timeout=TIMEOUT):
        """The count-th true judge(line) from position `after` on. Fails if the stream ends."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        with self._changed:
            while True:
                for line in self.lines[after:]:
                    after += 1
                    if (result := judge(line)) and (count := count - 1) == 0:
                        return result
                left = deadline - time.monotonic()
                if not self._open:
                    raise AssertionError(f"{self.name} ended without {what}")
                if left <= 0:
                    raise AssertionError(f"waited {timeout:g} s for {what} from {self.name}")
                self._changed.wait(left)

    def wait_end(self, timeout=TIMEOUT):
        with self._changed:
            self._changed.wait_for(lambda: not self._open, timeout)


class Process:
    """A running program. `env` adds to the environment; None as a value removes a name."""

    def __init__(self, argv, name=None, env=None, cwd=None,
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE, **popen):
        self.argv = [str(argument) for argument in argv]
        self.name = name or Path(self.argv[0]).name
        environment = {key: str(value) for key, value in {**os.environ, **(env or {})}.items()
                       if value is not None}
        # The kernel ties this signal to the starting thread, so other threads must do without.
        if threading.current_thread() is threading.main_thread():
            popen.setdefault("preexec_fn", lambda: _prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        popen.setdefault("stdin", subprocess.PIPE)
        self.popen = subprocess.Popen(self.argv, env=environment, cwd=cwd, stdout=stdout,
                                      stderr=stderr, start_new_session=True, **popen)
        self.pid = self.popen.pid
        self.stdout = Output(f"{self.name}'s stdout", self.popen.stdout)
        self.stderr = Output(f"{self.name}'s stderr", self.popen.stderr)

    @property
    def returncode(self):
        """None while it runs; minus the signal's number if one ended it."""
        return self.popen.poll()

    def send(self, line):
        """Types one line on its standard input."""
        self.popen.stdin.write(line.encode() + b"\n")
        self.popen.stdin.flush()

    def send_signal(self, number):
        self.popen.send_signal(number)

    def freeze(self):
        """Returns once the process has really stopped."""
        self.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self):
        self.send_signal(signal.SIGCONT)

    def wait(self, timeout=TIMEOUT):
        """Waits for the exit and the last output, and returns the exit status."""
        status = self.popen.wait(timeout)
        for output in self.stdout, self.stderr:
            output.wait_end(timeout)
        return status

    def stop(self, number=signal.SIGTERM):
        # In this order: a SIGCONT during the exit can hang LeakSanitizer, which stops threads.
        self.thaw()
        self.send_signal(number)
        return self.wait()

    def kill(self):
        """Ends it at once, with whatever it started."""
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        return self.wait()

    def close(self):
        """Called when the test ends."""
        self.kill()
        if self.popen.stdin:
            self.popen.stdin.raw.close()

    def report(self):
        parts = [f"$ {shlex.join(self.argv)}", f"exit status: {self.returncode}"]
        for output in self.stdout, self.stderr:
            if output.lines:
                parts += [f"-- {output.name}, {len(output.lines)} lines, ending:",
                          *(line[:400] for line in output.lines[-REPORT_LINES:])]
        return "\n".join(parts)


class Game(Process):
    """A game's server or client, with both streams as one log in `stdout`."""

    address = None

    def __init__(self, argv, **options):
        super().__init__(argv, stderr=subprocess.STDOUT, **options)

    def mark(self):
        return self.stdout.mark()

    def wait_for(self, pattern, **options):
        __tracebackhide__ = True
        return self.stdout.wait_for(pattern, **options)


class Spawner:
    """Starts one test's processes in its folder, and ends them with the test."""

    def __init__(self, folder, cleanup):
        self.folder = folder
        self.processes = []
        self._cleanup = cleanup
        self._folders = 0

    def __call__(self, argv, kind=Process, **options):
        options.setdefault("cwd", self.folder)
        process = kind(argv, **options)
        self.processes.append(process)
        self._cleanup.callback(process.close)
        return process

    def new_folder(self, name):
        self._folders += 1
        folder = self.folder / f"{name}-{self._folders}"
        folder.mkdir()
        return folder
