"""The dashboard's layout, its place in the address, its lists, and where it can be opened.

A browser cannot leave its test's network and is slow to start, so each test tells a long story.
"""

import re

import pytest

from harness import format_address, wait_until
from harness.admin import ADMIN, TOKEN, relay_with_admin, start_admin
from harness.browser import Browser
from harness.ddnet_master import make_certificate
from harness.ddnet_wire import CONNECT
from harness.firefox import Firefox
from harness.paths import ROOT, program

ORIGIN = f"http://{format_address(ADMIN)}"
LINK = f"{ORIGIN}/#token={TOKEN}"
MAIN = ("127.0.0.1", 8303)
NAMES = "#table-body [data-column=name]"
ROUTES = "#routes b"
ENTER, BACKSPACE = "\ue007\ue003"
RULED = """
listen = "127.0.0.1:8303"
server = "127.0.0.1:8310"
[[rule]]
name = "<b>manners"
message = "cl_say"
contains = "darn"
action = "mask"
"""


@pytest.fixture
def browser(spawn, cleanup):
    browser = Browser(spawn, cleanup)
    yield browser
    assert browser.errors() == []


def wait_texts(browser, selector, texts):
    __tracebackhide__ = True
    wait_until(lambda: browser.texts(selector) == texts, f"{selector} to be {texts}")


def choose(browser, name):
    browser.fill("#search", name)
    wait_texts(browser, NAMES, [name])
    browser.press(ENTER)
    wait_texts(browser, "#player-name", [name])


def chat(browser, player, text):
    """Repeats it, because only what is said once the page's stream is open can be shown."""
    def shown():
        player.say(text)
        return any(f'"{text}"' in row for row in browser.texts("#messages li"))

    wait_until(shown, f"{text!r} among the messages", interval=0.3)


def in_view(browser, selector):
    """How many that match are on top at their upper and lower edges, with nothing scrolled."""
    return browser.run("""return [...document.querySelectorAll(arguments[0])].filter((each) => {
        const {left, width, top, bottom} = each.getBoundingClientRect();
        return [top + 2, bottom - 2].every((y) =>
            each.contains(document.elementFromPoint(left + width / 2, y)));
    }).length""", selector)


def box(browser, selector):
    return browser.run("return document.querySelector(arguments[0]).getBoundingClientRect()",
                       selector)


def place(browser):
    return browser.run("return location.hash")


def test_100_routes_leave_room_for_a_player_and_their_chat(midlane, ddnet, teeworlds, udp, browser):
    server = ddnet.server(8310)
    admin = relay_with_admin(midlane, server.address, "--protocol", "ddnet", "--timeout", "600")
    alice = teeworlds.player(admin.process.address, "alice", source="127.1.0.1")
    browser.resize(1280, 800)
    browser.open(LINK)
    browser.wait_text(NAMES, "alice")
    beside_one = box(browser, ".players")

    echo = udp.echo()
    long_name = "the-route-with-a-very-long-name-of-its-own"
    for name in *(f"r{number}" for number in range(2, 100)), long_name:
        last = admin.add_route(name, echo.address, protocol="raw")
    admin.put("/v1/routes/r50/drain")
    for number in range(20):
        admin.post("/v1/sanctions", {"kind": "ban", "ip": f"192.0.2.{number}"})
    browser.wait_text("#routes-title", "100$")
    browser.wait_text(".troubles", "^1 draining$")
    browser.wait_text("#sanction-count", "20")
    assert box(browser, ".players") == beside_one

    choose(browser, "alice")
    for number in range(6):
        chat(browser, alice, f"line {number}")
    browser.click("#pause")
    for size in (1280, 800), (1366, 650), (1100, 650), (1920, 1080):
        browser.resize(*size)
        assert browser.run("""const {scrollWidth, scrollHeight} = document.documentElement;
                              return [scrollWidth, scrollHeight]""") == list(size)
        assert in_view(browser, "#messages li") >= 5, size
        assert in_view(browser, f"#ban, #player .link [type=text], {NAMES}") == 3, size
        for rows in "#routes li", "#sanctions li", "#activity li":
            assert in_view(browser, rows) >= 1, (size, rows)

    browser.resize(1366, 650)
    browser.fill("#route-search", "draining")
    wait_texts(browser, ROUTES, ["All routes", "r50"])
    browser.fill("#route-search", format_address(last))
    wait_texts(browser, ROUTES, ["All routes", long_name])
    browser.click(f"[data-route={long_name}] .choice")
    browser.driver.refresh()
    browser.wait_text("#scope", long_name)
    assert in_view(browser, "#routes [aria-pressed=true] b") == 1
    assert browser.run("""const name = document.querySelector("#routes [aria-pressed=true] b");
                          return name.scrollWidth <= name.clientWidth""")

    # The search owns up to those whom the chosen route hides.
    browser.fill("#search", "alice clean")
    browser.wait_text("#no-players", f"Nobody on {long_name} has")
    browser.wait_text("#search-everywhere", "Show 1 on other routes")
    browser.click("#search-everywhere")
    wait_texts(browser, NAMES, ["alice"])
    admin.put(f"/v1/sessions/{admin.session(alice)['id']}/netem", {"up": "delay=1ms"})
    browser.wait_text("#no-players", "Nobody has “alice clean”")

    # An unfinished handshake is no player, in the side bar as in the table.
    browser.fill("#search", BACKSPACE)
    stray = udp.client(admin.process.address)

    def counts_with_a_stray():
        stray.send(CONNECT)
        counts = browser.texts(
            "[data-route=''] .count, [data-route=main] .count, #player-count, #passing-count")
        return len(counts) == 4 and counts

    assert wait_until(counts_with_a_stray, "a passing session", interval=0.3) == [
        "1", "1", "1", "1 passing"]


def test_the_place_outlasts_back_a_reload_and_an_upgrade(midlane, ddnet, teeworlds, udp, browser):
    ddnet.server(8310)
    admin = start_admin(midlane, config=RULED)
    alice, bob = (teeworlds.player(MAIN, name, source=f"127.1.0.{number}")
                  for number, name in enumerate(("alice", "bob"), 1))
    browser.resize(390, 800, phone=True)
    browser.open(LINK)
    browser.click("[data-route=main] .choice")
    choose(browser, "alice")
    alices = place(browser)
    assert re.fullmatch(r"#route=main&player=1-\w+", alices)
    chat(browser, alice, "remember me")

    browser.click("#kick")
    browser.wait_text("#order-title", "Kick alice")
    browser.driver.back()
    browser.wait_text(NAMES, "alice")
    assert (place(browser), browser.texts("#player, dialog")) == ("#route=main", [])
    choose(browser, "bob")
    assert not [row for row in browser.texts("#messages li") if "cl_say" in row]
    browser.click("#player-close")
    choose(browser, "alice")
    browser.wait_text("#messages li", "remember me")
    chat(browser, alice, "back again")
    browser.wait_text("#messages", "(?s)back again.*Messages may be missing.*remember me")

    browser.resize(1440, 900)
    admin.post("/v1/upgrade")
    chat(browser, alice, "upgraded")
    browser.wait_text("#messages li", "remember me")
    bob.disconnect()
    browser.wait_text("#activity li", "left")
    browser.driver.refresh()
    wait_texts(browser, "#scope, #player-name", ["main", "alice"])
    assert place(browser) == alices

    admin.process.stop()
    browser.wait_text("#status", "Disconnected")
    browser.click("#sign-out")
    browser.wait_text("#gate-title", "Sign in")
    assert browser.run("return [location.href, sessionStorage.length]") == [f"{ORIGIN}/", 0]
    assert browser.texts("#console, #banner") == []

    # In the next run, session 1 is somebody else, whom the old address must not choose.
    admin = relay_with_admin(midlane, udp.echo().address, "--protocol", "raw", "--timeout", "600")
    udp.client(admin.process.address).ask(b"hello")
    browser.open(f"{ORIGIN}/{alices}")
    browser.fill("#token", TOKEN, ENTER)
    browser.wait_text(NAMES, "Session 1")
    assert (place(browser), browser.texts("#player")) == ("#route=main", [])
    browser.open(f"{ORIGIN}/#route=gone&view=constructor&player=%zz")
    wait_until(lambda: place(browser) == "", "the address to be put right")
    assert browser.texts(NAMES) == ["Session 1"]


def test_history_rule_hits_and_backends(midlane, ddnet, teeworlds, udp, browser):
    ddnet.server(8310)
    admin = start_admin(midlane, config=RULED)
    alice = teeworlds.player(MAIN, "<i>alice", source="127.1.0.1")
    browser.open(LINK)
    browser.click("#views [value=rules]")
    wait_texts(browser, "#rules td", ["<b>manners", "CL_SAY", "mask", "0"])
    alice.say("darn")
    wait_texts(browser, "#rules td", ["<b>manners", "CL_SAY", "mask", "1"])

    browser.click("#views [value=history]")
    browser.wait_text("#deeds-hint", "Nobody")
    admin.post("/v1/sanctions", {"kind": "mute", "ip": "127.1.0.1", "seconds": 600,
                                 "reason": "<b>rude"})
    browser.wait_text("#deeds li", r"(?s)mute\s+<i>alice · 127\.1\.0\.1 · for 10m.*<b>rude by ")
    for number in range(100):
        admin.post("/v1/sanctions", {"kind": "ban", "ip": f"192.0.2.{number}"})
    browser.driver.refresh()
    browser.wait_text("#deeds li:first-child", r"192\.0\.2\.99 · until lifted")
    assert len(browser.texts("#deeds li")) == 100
    browser.fill("#deed-search", "alice")
    wait_texts(browser, "#deeds bdi, #older-deeds", ["<i>alice"])
    browser.find("#deed-field").send_keys("Address")
    browser.wait_text("#deeds-hint", "No history to show: .*alice")
    browser.fill("#deed-search", "192.0.2.8/31")
    wait_texts(browser, "#deeds .tag", ["ban", "ban"])
    browser.fill("#deed-search", BACKSPACE)
    browser.click("#older-deeds")
    browser.wait_text("#deeds li:nth-child(101)", "alice")
    browser.resize(360, 740, phone=True)
    assert browser.run("return document.documentElement.scrollWidth") == 360
    browser.resize(1440, 900)
    browser.press("/")
    assert browser.has_focus("#search")

    client = udp.client(admin.add_route("spare", ("127.0.0.1", 9), protocol="raw",
                                        backup_server=[format_address(udp.echo().address)]))

    def failed_over():
        client.send(b"hello")
        return any("127.0.0.1:9 of spare is down" in row for row in browser.texts("#activity li"))

    wait_until(failed_over, "the first server's end in the activity", interval=0.2)


def start_nginx(spawn):
    """With the manual's own `location`, over TLS. Returns the dashboard's URL."""
    folder = spawn.new_folder("nginx")
    certificate, key = make_certificate(folder, "IP:127.0.0.1")
    manual = (ROOT / "docs/reference/dashboard.md").read_text()
    location = re.search(r"(?s)```nginx\n(.*?)```", manual)[1]
    temporary = "".join(f"{kind}_temp_path {folder};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; user root; pid {folder}/pid; error_log stderr notice;
        events {{}}
        http {{
            access_log off; {temporary}
            server {{
                listen 127.0.0.1:8443 ssl;
                ssl_certificate {certificate}; ssl_certificate_key {key};
                {location.replace("127.0.0.1:8900", format_address(ADMIN))}
            }}
        }}""")
    nginx = spawn([program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"])
    wait_until(lambda: (folder / "pid").exists() or nginx.returncode, "nginx to listen")
    return "https://127.0.0.1:8443/midlane"


@pytest.mark.parametrize("kind", [Browser, Firefox])
def test_behind_nginx_with_tls_and_under_a_path(midlane, ddnet, teeworlds, spawn, cleanup, kind):
    ddnet.server(8310)
    admin = start_admin(midlane, config=RULED)
    url = start_nginx(spawn)
    browser = kind(spawn, cleanup)
    if kind is Browser:
        browser.devtools("Security.setIgnoreCertificateErrors", ignore=True)
    alice = teeworlds.player(MAIN, "alice", source="127.1.0.1")
    browser.open(f"{url}#token={TOKEN}")
    choose(browser, "alice")
    assert browser.run("return location.href").startswith(f"{url}/#player=1-")
    chat(browser, alice, "through nginx")
    browser.wait_text("#chart-packets .reading.up", "^[1-9]")
    assert in_view(browser, "#messages li:first-child, #ban, #charts .plot") == 5

    browser.fill("#player .link [type=text]", "delay=20ms", ENTER)
    wait_until(lambda: admin.session(alice)["link"]["up"] == "delay=20ms", "the link")
    admin.post("/v1/upgrade")
    chat(browser, alice, "upgraded")
    browser.click("#kick:enabled")
    browser.fill("#order [name=reason]", "take a break", ENTER)
    assert "take a break" in alice.wait_disconnect()
    wait_texts(browser, "dialog", [])
    browser.click("#views [value=history]")
    browser.wait_text("#deeds li", r"(?s)kick\s+alice.*take a break")

    admin.process.stop()
    browser.wait_text("#banner", "Disconnected")
    browser.click("#sign-out")
    browser.wait_text("#gate-title", "Sign in")
    assert browser.errors() == []
    # An empty list means something only if a fault would be in it.
    browser.run("""const script = document.createElement("script");
                   script.textContent = "1"; document.body.append(script)""")
    wait_until(browser.errors, "the breach of the security policy to be reported")
