"""The dashboard, driven in headless Chromium against a running midlane."""

import json
import socket
import time
import urllib.request
from contextlib import closing

import pytest

from harness import TIMEOUT, wait_until
from harness.browser import Browser
from harness.crowd import Crowd
from harness.ddnet_master import Master
from harness.ddnet_wire import CONNECT

ADMIN = "127.0.0.1:9000"
ORIGIN = f"http://{ADMIN}"
TOKEN = "open-sesame"
ENV = {"MIDLANE_ADMIN_TOKEN": TOKEN}
LINK = f"{ORIGIN}/#token={TOKEN}"
MARKUP = "<img src=x>"

# WebDriver's codes.
TAB, ENTER, ESCAPE, END, HOME, UP, RIGHT, DOWN = "\ue004\ue007\ue00c\ue010\ue011\ue013\ue014\ue015"

NAMES = "#table-body [data-column=name]"
LINKS = "#table-body [data-column=link]"


def api(path, method="GET", body=None):
    request = urllib.request.Request(ORIGIN + path, body and json.dumps(body).encode(),
                                     {"Authorization": f"Bearer {TOKEN}"}, method=method)
    with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
        return json.loads(response.read() or "null")


def wait_link(browser, up, down):
    """Until the first session has it, and the page has had its answer."""
    def holds():
        link = api("/v1/sessions/1")["link"]
        return (link["up"], link["down"]) == (up, down) and not browser.texts(".link.draft")

    wait_until(holds, f"the link to be {up!r} and {down!r}")


def choose(browser, name):
    browser.fill("#search", name)
    wait_until(lambda: browser.texts(NAMES) == [name], f"the table to hold only {name}")
    browser.click(NAMES)


def give_order(browser, verb, reason):
    browser.click(f"#{verb}:enabled")
    browser.fill("#order [name=reason]", reason, ENTER)
    wait_until(lambda: not browser.texts("#order"), "the dialog to close")


@pytest.fixture
def browser(spawn, cleanup):
    """Every test also shows that the page threw nothing and asked nobody but midlane."""
    browser = Browser(spawn, cleanup)
    yield browser
    assert browser.errors() == []
    origin = browser.run("return location.origin")
    requests = browser.requests()
    assert f"{origin}/v1/sessions" in requests
    assert [url for url in requests if not url.startswith(f"{origin}/")] == []
    assert f"{origin}/x" not in requests


def test_route_says_whether_it_is_listed_and_why_not(midlane, ddnet, cleanup, browser):
    master = Master(cleanup)
    master.challenges = False
    midlane.relay(ddnet.server(8310).address, "--admin", ADMIN, "--register", "--register-url",
                  master.url, listen="127.0.0.1:8303", env=ENV)
    browser.open(LINK)
    browser.wait_text(".listing", "Not listed: the master's challenge does not arrive on port 8303")
    master.challenges = True
    browser.wait_text(".listing", "^Listed$")


def test_a_flooded_route_has_a_badge(midlane, echo, cleanup, browser):
    relay = midlane.relay(echo.address, "--protocol", "ddnet", "--admin", ADMIN, env=ENV)
    crowd = cleanup.enter_context(closing(Crowd()))
    browser.open(LINK)
    browser.wait_text("#routes", "main")
    assert not browser.texts(".flood:not([hidden])")

    def flood():
        for number in range(100):
            crowd.send_as(number, CONNECT, relay.address)
        return browser.texts(".flood:not([hidden])")

    assert wait_until(flood, "the badge", interval=0.2) == ["flood"]


def test_operator_finds_delays_and_bans_a_real_player(midlane, ddnet, teeworlds, browser):
    server = ddnet.server(8310)
    relay = midlane.relay(server.address, "--admin", ADMIN, env=ENV)
    browser.open(LINK)
    browser.wait_text("#status", "Live")
    bystander = teeworlds.player(relay.address, "bystander", source="127.1.0.1")
    suspect = ddnet.client(relay.address, MARKUP)
    suspect.wait_hears(suspect)
    browser.wait_text(NAMES, "bystander")

    choose(browser, MARKUP)
    assert browser.texts("#player-name") == [MARKUP]
    browser.wait_text("#no-messages, #messages li", "routine|passed")
    suspect.say(f"{MARKUP} before")
    browser.wait_text("#messages li", rf'(?s)cl_say.*text="{MARKUP} before"\s+passed')

    browser.fill("#player [type=number][name=delay]", "200", ENTER)
    browser.wait_text(LINKS, "^200ms$")
    started = time.monotonic()
    suspect.say("after")
    suspect.wait_for(": after")
    assert time.monotonic() - started >= 0.4
    browser.wait_text("#messages li", r'(?s)cl_say.*text="after"\s+\+200 ms')
    browser.wait_text("#chart-delayMs .reading.up", r"^[2-9]\d\d$")
    assert {each["name"]: each["link"]["down"] for each in api("/v1/sessions") if each["name"]} == {
        "bystander": "", MARKUP: "delay=200ms"}

    browser.click("#ban")
    assert browser.texts("#order-title") == [f"Ban {MARKUP}?"]
    browser.click("#order-cancel")
    assert api("/v1/sanctions") == []
    give_order(browser, "ban", f"{MARKUP} spam")
    suspect.wait_for(f"{MARKUP} spam")
    browser.wait_text("#player-gone", "has ended")
    browser.wait_text("#sanctions li", rf"(?s)ban 127\.0\.0\.1.*left · {MARKUP} spam")
    browser.wait_text("#activity li", f"{MARKUP} joined main")
    bystander.say("still here")
    server.wait_for("bystander: still here")
    assert browser.run("return [...document.images].map((image) => image.src)") == [
        f"{ORIGIN}/icon.svg"]

    browser.click("#sanctions button")
    browser.wait_text("#sanctions-hint", "None in force")
    assert api("/v1/sanctions") == []


def test_mute_kick_and_move(midlane, ddnet, teeworlds, browser):
    relay = midlane.relay(ddnet.server(8310).address, "--admin", ADMIN, env=ENV)
    api("/v1/routes", "POST", {"name": "next", "listen": "127.0.0.1:8304",
                               "server": "127.0.0.1:8310"})
    loud, other = (teeworlds.player(relay.address, name, source="127.1.0.1")
                   for name in ("loud", "other"))
    browser.open(LINK)
    browser.click("[data-route=next] .choice")
    browser.wait_text("#no-players", r"connect to 127\.0\.0\.1:8304")
    browser.wait_text("#chart-packets .reading.up", "^0$")
    browser.click("[data-route=main] .choice")
    choose(browser, "loud")

    browser.click("#mute")
    browser.wait_text("#order-warning", "1 other player has this address")
    browser.press("calm down", ENTER)
    browser.wait_text("#sanctions li", r"mute 127\.1\.0\.1")
    loud.say("hello")
    loud.wait_chat("muted")
    browser.wait_text("#no-messages, #messages li", "routine|passed|injected")
    loud.say("a\u202eb")
    browser.wait_text("#messages li", r'text="a\\u202eb"')

    give_order(browser, "kick", "take a break")
    assert "take a break" in loud.wait_disconnect()

    choose(browser, "other")
    browser.click("#move")
    api("/v1/routes/next/drain", "PUT")
    browser.click("#order-confirm")
    browser.wait_text("#order-error", '"next" takes no new players')
    api("/v1/routes/next/drain", "DELETE")
    browser.click("#order-confirm:enabled")
    other.wait_chat("8304")


def test_link_controls_of_a_player_and_a_route(midlane, udp, browser):
    relay = midlane.relay(udp.echo().address, "--admin", ADMIN, "--protocol", "raw",
                          "--timeout", "600", env=ENV)
    client = udp.client(relay.address)
    client.ask(b"hello")
    browser.open(LINK)
    browser.click(NAMES)
    assert browser.texts(".orders :enabled") == ["Kick", "Ban"]

    browser.click("#player [value='preset=4g']")
    browser.click("#player .apply")
    browser.wait_text("#player .link .hint", r"their own · \+60 ms round trip")
    assert browser.find("#player [type=number][name=loss]").get_property("value") == "0.5"
    browser.click("#player .link [value=up]")
    browser.find("#player [type=range][name=delay]").send_keys(RIGHT, RIGHT, ENTER)
    wait_link(browser, "preset=4g,delay=40ms", "preset=4g")

    browser.fill("#player .link [type=text]", "delay=5x", ENTER)
    browser.wait_text("#player .error", '"5x"')
    assert browser.find("#player .link [type=text]").get_property("value") == "delay=5x"
    browser.fill("#player .link [type=text]", "loss=100%", ENTER)
    wait_link(browser, "loss=100%", "preset=4g")

    def loss_is_shown():
        client.send(b"gone")
        return browser.texts("#messages .tag.bad") and browser.texts("#chart-drops figcaption")[
            0].endswith("link loss")

    wait_until(loss_is_shown, "a lost packet in the list and in the chart")
    browser.click("#player .restore")
    wait_link(browser, "", "")

    browser.click("[data-route=main] .settings")
    browser.click("#route [value='preset=dsl']")
    browser.click("#route .apply")
    wait_link(browser, "preset=dsl", "preset=dsl")
    browser.click("#drain")
    browser.wait_text("[data-route=main]", r"(?s)up.*draining.*dsl")


def scattered_ip(number):
    place = number * 1237 % 4000
    return f"127.1.{place // 200}.{place % 200 + 1}"


def print_table_costs(browser, rounds=10):
    """For docs/internals/dashboard.md. It is the page's own CPU time, layout included."""
    def cpu_ms():
        metrics = browser.devtools("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "ThreadTime") * 1000

    browser.devtools("Performance.enable")
    for name, step in {
        "sort by address": "head('client').click()",
        "sort by a number": "head('drops').click()",
        "key in the search": "search.value = i % 2 ? '' : `127.1.${i}`; fire(search, 'input')",
        "jump of the scroll bar": "table.scrollTop = 9000 * (i + 1); fire(table, 'scroll')",
    }.items():
        before = cpu_ms()
        browser.run(f"""
            const head = (key) => document.querySelector(`[data-column=${{key}}] button`);
            const fire = (element, type) => element.dispatchEvent(new Event(type));
            for (let i = 0; i < {rounds}; i++) {{ {step}; document.body.offsetHeight; }}""")
        print(f"{name}: {(cpu_ms() - before) / rounds:.0f} ms")


def test_keyboard_reaches_any_of_4000_players(midlane, udp, browser):
    relay = midlane.relay(udp.echo().address, "--admin", ADMIN, "--protocol", "raw",
                          "--timeout", "600", env=ENV)
    for number in range(4000):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
            client.settimeout(TIMEOUT)
            client.bind((scattered_ip(number + 1), 0))
            client.sendto(b"hello", relay.address)
            client.recv(16)
    browser.open(LINK)
    browser.wait_text("#player-count", "^4,000$")
    assert len(browser.texts(NAMES)) < 60

    browser.press("/", DOWN, END, UP, ENTER)
    browser.wait_text("#player-name", "^Session 3999$")
    assert "Session 4000" in browser.texts(NAMES)
    assert len(browser.texts(NAMES)) < 60
    browser.press(ESCAPE, HOME, DOWN, " ")
    browser.wait_text("#player-name", "^Session 2$")

    browser.press("/", f"{scattered_ip(2077)}:", ENTER)
    browser.wait_text("#player-count", "^1 of 4,000$")
    browser.press(TAB, ENTER)
    browser.wait_text("#order-title", r"^Kick Session 2077\?$")
    browser.press(ESCAPE)
    assert browser.has_focus("#kick")
    browser.press(ENTER, ENTER)
    browser.wait_text("#no-players", "No player matches")
    browser.wait_text("#player-count", "^0 of 3,999$")

    browser.press(ESCAPE, "/", ESCAPE)
    for _ in "ascending", "descending":
        browser.find("#table-head [data-column=client] button").send_keys(ENTER)
    highest = max(range(1, 4001), key=lambda number: socket.inet_aton(scattered_ip(number)))
    assert browser.texts(NAMES)[0] == f"Session {highest}"
    print_table_costs(browser)


def test_empty_disconnected_and_wrong_token_states(midlane, udp, browser):
    def start(token):
        return midlane.start("--admin", ADMIN, ready="admin listening",
                             env={"MIDLANE_ADMIN_TOKEN": token})

    def add_player(port):
        api("/v1/routes", "POST", {"name": "game", "listen": f"127.0.0.1:{port}",
                                   "server": "127.0.0.1:7000", "protocol": "raw"})
        browser.wait_text("#no-players", rf"(?s)Nobody is connected.*127\.0\.0\.1:{port}")
        udp.client(("127.0.0.1", port)).send(b"hello")
        browser.wait_text(NAMES, "Session 1")

    udp.echo(("127.0.0.1", 7000))
    relay = start(TOKEN)
    browser.open(ORIGIN)
    browser.wait_text("#gate-title", "Sign in")
    browser.press("guess", ENTER)
    browser.wait_text("#gate-title", "Wrong token")
    assert browser.texts("#console") == []

    browser.open(LINK)
    browser.wait_text("#no-players", "No routes")
    assert browser.run("return location.href") == f"{ORIGIN}/"
    browser.driver.refresh()
    browser.wait_text("#status", "Live")
    assert browser.run("return [localStorage.length, document.cookie]") == [0, ""]

    add_player(7001)
    api("/v1/routes", "POST", {"name": "dead", "listen": "127.0.0.1:7003",
                               "server": "127.0.0.1:9", "protocol": "raw"})
    udp.client(("127.0.0.1", 7003)).send(b"hello")
    browser.wait_text("[data-route=game]", r"\bup\b")
    browser.wait_text("[data-route=dead]", r"\bdown\b")
    browser.click(NAMES)
    relay.stop()
    browser.wait_text("#banner", r"Disconnected.*What you see is from \d\d:\d\d:\d\d")
    assert browser.texts(".orders :enabled") == []

    # The new process numbers its sessions from 1 again, so the old choice must not carry over.
    relay = start(TOKEN)
    add_player(7002)
    assert browser.texts("#banner, #player") == []

    relay.stop()
    start("another")
    browser.wait_text("#gate-title", "Wrong token")
    browser.press("another", ENTER)
    browser.wait_text("#status", "Live")
    browser.click("#sign-out")
    browser.wait_text("#gate-title", "Sign in")


def test_demo_link_opens_it_on_a_phone_in_either_theme(midlane, browser):
    def brightness():
        return browser.run(
            r"return Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0])")

    def overflow():
        return browser.run("return document.documentElement.scrollWidth") - 360

    demo = midlane.start("demo")
    browser.resize(360, 740, phone=True)
    browser.prefer("dark")
    browser.open(demo.stderr.wait_for(r"http://\S+")[0])
    browser.wait_text("#player-count", "^4$")
    browser.wait_text("#chart-packets .reading.up", r"^[1-9]")
    assert brightness() < 64
    browser.click("#theme")
    assert brightness() > 192
    assert overflow() == 0

    browser.click(NAMES)
    browser.wait_text("#messages li", r"(?s)datagram.*\+\d+ ms")
    assert overflow() == 0
    browser.click("#player-close")
    browser.wait_text(NAMES, "Session 4")
