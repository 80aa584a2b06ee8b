"""midlane demo, piped and on a terminal."""

import fcntl
import io
import os
import pty
import re
import signal
import struct
import termios

from harness.process import Output

PROGRESS = r"up: loss +[\d.]+ %, delay +[\d.]+ ms +down: loss +[\d.]+ %, delay +[\d.]+ ms"


def row(text, label):
    """The last table's numbers: asked and measured up, then asked and measured down."""
    line = re.findall(rf"^  {label} .*", text, re.MULTILINE)[-1]
    return [float(number) for number in re.findall(r"[\d.]+", line)]


def on_terminal(midlane, *flags, rows=24, **env):
    """Starts the demo on a pseudo-terminal, and returns it with what that shows."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))
    demo = midlane.start("demo", *flags, ready=None, stdout=theirs, stderr=theirs,
                         env={"TERM": "xterm", "LC_ALL": "C.UTF-8", **env})
    os.close(theirs)
    return demo, Output("the terminal", Terminal(ours, "r"))


class Terminal(io.FileIO):
    """Ends like a file, where a pseudo-terminal gives an error."""

    def readline(self, size=-1):
        try:
            return super().readline(size)
        except OSError:
            return b""


def test_it_measures_the_default_link_and_ends_by_itself(midlane):
    demo = midlane.run("demo", "--seconds", 2, "--netem-seed", 1)
    assert demo.returncode == 0
    assert "\033" not in demo.stdout.text
    assert demo.stdout.find(PROGRESS)
    asked_up, up, asked_down, down = row(demo.stdout.text, "delay")
    assert asked_up == asked_down == 60 and up > 50 and down > 50
    assert row(demo.stdout.text, "loss")[::2] == [5, 5]
    assert demo.log("totals", sessions=4)


def test_flags_change_the_link_and_a_signal_ends_it(midlane):
    demo = midlane.start("demo", "--netem-up", "delay=20ms,corrupt=100%,dup=100%",
                         "--netem-down", "loss=100%")
    demo.stdout.wait_for(r"down: loss 100.0 %")
    demo.stop(signal.SIGINT)
    text = demo.stdout.text
    assert row(text, "loss") == [0, 0, 100, 100]
    assert row(text, "corrupted")[:2] == [100, 100]
    assert row(text, "duplicated")[1] > 50
    assert row(text, "delay")[1] >= 20


def test_packets_in_an_overloaded_link_are_not_called_lost(midlane):
    demo = midlane.start("demo", "--netem", "rate=10kbit")
    demo.stdout.wait_for(r"up: loss +0.0 %, delay +\d{3}")


def test_it_follows_a_scenario(midlane, tmp_path):
    (tmp_path / "cut.toml").write_text('[[step]]\nat = "300ms"\nnetem_up = "loss=100%"\n')
    demo = midlane.start("demo", "--scenario", "cut.toml")
    demo.stdout.wait_for(r"link up: +loss=100%")
    demo.stdout.wait_for(r"up: loss 100.0 %")


def test_a_terminal_gets_a_live_panel_and_no_log(midlane):
    demo, screen = on_terminal(midlane)
    screen.wait_for(r"player 4 +[\d.]+ ms .*\033\[32m[▁-▇]")
    demo.stop(signal.SIGINT)
    screen.wait_for("Your own game")
    assert screen.find(r"\033\[\d+A") and not screen.find("listening")


def test_the_panel_does_without_colour_and_unicode(midlane):
    demo, screen = on_terminal(midlane, NO_COLOR="1", LC_ALL="C")
    screen.wait_for(r"player 4 +[\d.]+ ms")
    assert screen.text.isascii() and not screen.find(r"\033\[[\d;]*m")


def test_a_small_terminal_gets_plain_lines(midlane):
    demo, screen = on_terminal(midlane, rows=10)
    screen.wait_for(PROGRESS)
    assert not screen.find(r"\033\[\d+A")


def test_it_ends_when_its_reader_does(midlane):
    reader, writer = os.pipe()
    demo = midlane.start("demo", stdout=writer)
    os.close(reader)
    os.close(writer)
    assert demo.wait() == 0


def test_bad_seconds_are_a_usage_error(midlane):
    demo = midlane.run("demo", "--seconds", "soon")
    assert demo.returncode == 2
    assert '--seconds: "soon"' in demo.stderr.text
