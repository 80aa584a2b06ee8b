"""tc's words beside the real tc, and the warnings about numbers with no unit."""

import subprocess

import pytest

from harness.paths import program

EXAMPLE = "delay 100ms 10ms distribution normal loss 1% duplicate 2% rate 1mbit"
WORDS = [EXAMPLE, "lat 1.5secs 10usec", "d 1MS", "l 5 lo 1", "du 2", "c 1%", "delay 1ms r 5% gap 1",
         "drop random 1", "loss gemodel 1% 25%", "loss state 1 25", "rate 1kibps", "rate 1Mibit 20",
         "delay 1m", "delay 5ns", "rate 1k", "loss 101", "loss r 1%", "delay 1ms jitter 1ms",
         "delay 1ms distribution normal", "reorder 5%", "delay 1ms loss"]


def tc_parses(words):
    """The kernel may have no netem, so the device is one that does not exist."""
    done = subprocess.run([program("tc"), *f"qdisc add dev none root netem {words}".split()],
                          capture_output=True, text=True)
    return "Cannot find device" in done.stderr


def test_midlane_takes_the_words_that_tc_takes(midlane, tmp_path):
    (tmp_path / "c.toml").write_text('server = "127.0.0.1:7000"')
    ours = {words: midlane.run("check", "c.toml", "--netem", words).returncode == 0
            for words in WORDS}
    assert ours == {words: tc_parses(words) for words in WORDS}
    assert sum(ours.values()) == 12


def test_a_pasted_command_is_logged_in_our_spelling(midlane, echo):
    relay = midlane.relay(echo.address, "--netem", f"tc qdisc add dev eth0 root netem {EXAMPLE}")
    assert relay.wait_log("netem active")["up"] == (
        "delay=100ms,jitter=10ms,dist=normal,loss=1%,dup=2%,rate=1mbit")
    assert not relay.log("a number in the link")


@pytest.mark.parametrize("flags", [("--netem", "loss=0.5,after=3"), ("--scenario", "s.toml")])
def test_a_bare_number_is_warned_of_once(midlane, echo, tmp_path, flags):
    (tmp_path / "s.toml").write_text('[[step]]\nat = 60\nnetem = "loss=0.5,after=3"')
    relay = midlane.relay(echo.address, *flags)
    [warning] = relay.log("a number in the link has no unit")
    assert "loss=0.5 is 50%" in warning["meaning"] and "after=3 is 3 ms" in warning["meaning"]


def test_check_warns_of_a_bare_number_in_a_named_link(midlane, tmp_path):
    (tmp_path / "c.toml").write_text(
        'server = "127.0.0.1:7000"\n[[link]]\nname = "far"\nclients = "::1"\nnetem = "loss=0.5"')
    assert "a number in the link has no unit" in midlane.run("check", "c.toml").stderr.text
