"""Floods that are just large enough for an offloading midlane to screen strangers."""

import itertools
from collections import Counter

from .admin import ADMIN, TOKEN, Admin
from .background import repeating
from .offload import start_offloading
from .wait import wait_until

BURST = 600
STRANGERS_REASONS = ["banned", "not_allowed", "filtered", "malformed", "unsupported", "bad_token",
                     "query_limit", "reply_limit", "answered", "receive_overflow"]


def start_screening(midlane, protocol, *arguments, **options):
    """The admin API of an offloading midlane that does not log each datagram."""
    relay = start_offloading(midlane, "--protocol", protocol, "--log-level", "info", "--admin",
                             ADMIN, *arguments,
                             env={"MIDLANE_ADMIN_TOKEN": TOKEN, **options.pop("env", {})},
                             **options)
    relay.wait_log("admin listening")
    return Admin(relay)


def _counts(admin):
    metrics = admin.metrics()
    counts = Counter({reason: metrics("packets_dropped_total", direction="up", reason=reason)
                      for reason in STRANGERS_REASONS})
    counts["received"] = metrics("packets_received_total", direction="up")
    counts["screened"] = metrics("packets_screened_total")
    return counts


def burst(admin, client, data):
    """Sends BURST copies. Returns the growth of `received`, `screened` and each reason to drop."""
    before = _counts(admin)
    for _ in range(BURST):
        client.send(data)

    def grown():
        growth = _counts(admin) - before
        return growth if growth["received"] >= BURST else None

    return wait_until(grown, "a burst to be counted")


def screened_burst(admin, client, data):
    """Repeats a burst until the kernel takes part of it, and returns that one's counts."""
    def attempt():
        counts = burst(admin, client, data)
        return counts if counts["screened"] else None

    return wait_until(attempt, "the kernel to screen a burst")


def flooding(send):
    """Calls send(number) some 5,000 times a second while the `with` block runs."""
    numbers = itertools.count(1)

    def send_some():
        for number in itertools.islice(numbers, 100):
            send(number)

    return repeating(send_some, pause=0.02)


def ask_until_answered(client, data):
    def attempt():
        client.send(data)
        return client.poll(0.1)

    return wait_until(attempt, f"an answer to {client.address}")[0]
