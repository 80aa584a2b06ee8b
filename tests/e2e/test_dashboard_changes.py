"""On the dashboard, a change to a live game is deliberate, is confirmed, and can be undone."""

import contextlib
import re
import types
from datetime import datetime

import pytest

from harness import format_address, wait_until
from harness.admin import relay_with_admin
from harness.browser import Browser
from harness.ddnet_wire import CONNECT, INFO_QUERY, WirePlayer
from harness.namespace import Network
from harness.process import Spawner

ENTER, ESCAPE, BACKSPACE = "\ue007\ue00c\ue003"
NAMES = "#table-body [data-column=name]"
SPEC = ".link [type=text]"
LOSS = "[type=number][name=loss]"
CLEAN = {"up": "", "down": "", "own": False}
# A change that is sent is noted at once, so that a test need not wait to see that none was.
NOTE_CHANGES = """{
    const send = fetch;
    window.changes = [];
    window.fetch = (path, options) => {
        if (options.method) changes.push(`${options.method} ${path}`);
        return send(path, options);
    };
}"""


@pytest.fixture(scope="module")
def shared():
    with contextlib.ExitStack() as cleanup:
        yield types.SimpleNamespace(cleanup=cleanup, host=None, browser=None)


@pytest.fixture(autouse=True)
def isolated(isolated, shared):
    """The tests share a browser, and therefore the network of the first."""
    shared.host = shared.host or Network(shared.cleanup).local
    with shared.host:
        yield


@pytest.fixture
def browser(shared, tmp_path_factory, cleanup):
    if not shared.browser:
        spawn = Spawner(tmp_path_factory.mktemp("browser"), shared.cleanup)
        shared.browser = Browser(spawn, shared.cleanup)
        shared.browser.devtools("Page.addScriptToEvaluateOnNewDocument", source=NOTE_CHANGES)
    shared.browser.resize(1440, 900)
    yield shared.browser
    shared.browser.open("about:blank")
    assert shared.browser.errors() == []


@pytest.fixture
def raw(midlane, echo):
    return relay_with_admin(midlane, echo.address, "--protocol", "raw", "--timeout", "600")


@pytest.fixture
def game(midlane, ddnet):
    return relay_with_admin(midlane, ddnet.server(8310).address, "--timeout", "600")


def connect(udp, admin, count=1):
    for number in range(count):
        udp.client(admin.process.address, source=f"127.1.0.{number + 1}").ask(b"hello")


def visit(browser, admin):
    browser.open(f"http://{format_address(admin.address)}/#token={admin.token}")
    browser.wait_text("#status", "Live")


def choose(browser, name):
    browser.wait_text(NAMES, f"^{name}$")
    browser.driver.find_element("xpath", f"//*[@data-column='name'][.='{name}']").click()
    browser.wait_text("#player-name", f"^{name}$")


def changes(browser):
    return browser.run("return changes")


def value(browser, selector):
    return browser.find(selector).get_property("value")


def select(browser, name, option):
    browser.find(f"#order [name={name}]").find_element(
        "css selector", f"[value='{option}']").click()


def link(admin, session=1):
    return admin.get(f"/v1/sessions/{session}")["link"]


def undo(browser, outcome):
    browser.click("#toast .undo")
    browser.wait_text("#toast", outcome)


def test_phone_swipe_from_a_slider_only_scrolls(raw, udp, browser):
    connect(udp, raw)
    browser.resize(390, 500, phone=True)
    visit(browser, raw)
    browser.touch(browser.centre(NAMES))
    slider = "#player [type=range][name=loss]"

    browser.swipe(slider, right=60)
    browser.wait_text("#player .link .hint", "not applied yet")
    browser.click("#player .discard")
    browser.wait_text("#player .link .hint", "^the route's$")

    browser.run("scrollTo(0, 0)")
    browser.centre(slider)
    before = browser.run("return scrollY")
    browser.swipe(slider, right=4, down=-120)
    wait_until(lambda: browser.run("return scrollY") > before, "the page to scroll")
    browser.wait_text("#player .link .hint", "^the route's$")
    assert value(browser, slider) == "0"
    assert changes(browser) == []


def test_phone_second_tap_on_a_row_changes_nothing(raw, udp, browser):
    connect(udp, raw)
    browser.resize(390, 844, phone=True)
    visit(browser, raw)
    point = browser.centre(NAMES)
    browser.touch(point)
    browser.touch(point)
    browser.wait_text("#player-name", "Session 1")
    assert changes(browser) == []

    # The row could have been where any control now is, and a slow second tap is a tap of its own.
    browser.open("about:blank")
    visit(browser, raw)
    browser.click(NAMES)
    preset = browser.centre("#player [value='preset=3g']")
    browser.click_at(preset, 2)
    browser.click_at(browser.centre("#kick"), 2)
    assert not browser.texts("#order")
    assert value(browser, "#player " + SPEC) == ""
    browser.touch(preset)
    browser.wait_text("#player .link .hint", "not applied yet")
    assert changes(browser) == []

    browser.touch(browser.centre("#player .apply"))
    browser.wait_text("#toast", "The link of Session 1 is now 3g")
    assert link(raw)["up"] == "preset=3g"
    undo(browser, "now the route's: clean")
    assert link(raw) == CLEAN


def test_escape_drops_what_was_typed(raw, udp, browser):
    connect(udp, raw)
    visit(browser, raw)
    browser.click(NAMES)
    for place in "#player", "#route":
        if place == "#route":
            browser.click("[data-route=main] .settings")
        browser.fill(f"{place} {LOSS}", "100")
        assert value(browser, f"{place} {SPEC}") == "loss=100%"
        browser.press(ESCAPE)
        assert (value(browser, f"{place} {LOSS}"), value(browser, f"{place} {SPEC}")) == ("0", "")
        browser.fill(f"{place} {LOSS}", "1000", ENTER)
        browser.wait_text(f"{place} .error", 'Loss "1000" is not from 0 to 100')
        browser.press(ESCAPE, ESCAPE)
        wait_until(lambda: not browser.texts(place), f"{place} to close")  # noqa: B023
    assert changes(browser) == []


def test_double_click_lifts_one_ban(raw, browser):
    made = [raw.post("/v1/sanctions", {"ip": f"192.0.2.{n}", "minutes": 90, "reason": f"no. {n}"})
            for n in (1, 2, 3)]
    visit(browser, raw)
    point = browser.centre("#sanctions button")
    browser.double_click("#sanctions button")
    browser.wait_text("#sanction-count", "2")
    raw.post("/v1/sanctions", {"ip": "192.0.2.4"})
    browser.wait_text("#sanction-count", "3")
    assert browser.has_focus("#sanctions .over button")
    browser.click_at(point, 2)
    assert changes(browser) == [f"DELETE v1/sanctions/{made[2]['id']}"]
    browser.wait_text("#toast", r"Lifted the ban on 192\.0\.2\.3")

    undo(browser, "is back")
    [back] = raw.get("/v1/sanctions?ip=192.0.2.3")
    drift = datetime.fromisoformat(back["until"]) - datetime.fromisoformat(made[2]["until"])
    assert back["reason"] == "no. 3" and abs(drift.total_seconds()) < 120


@pytest.mark.parametrize("kind, done", [("mute", "Muted"), ("ban", "Banned")])
def test_a_permanent_sanction_is_shown_and_not_replaced_unasked(game, udp, browser, kind, done):
    visit(browser, game)
    # The server soon drops this kind of player, so the page must be waiting for it.
    WirePlayer(udp.client(game.process.address, source="127.1.0.1")).join("loud")
    choose(browser, "loud")
    browser.run("document.getElementById('kick').focus()")
    game.post("/v1/sanctions", {"kind": kind, "ip": "127.1.0.1", "reason": "for good"})
    browser.wait_text("#player-standing", f"^{done} · until lifted · for good$")
    browser.wait_text("#sanctions li", r"127\.1\.0\.1 loud")
    assert browser.has_focus("#player, #kick")

    browser.click(f"#{kind}")
    browser.press(ENTER)
    browser.wait_text("#order-warning", f"already {done.lower()}: until lifted · for good")
    wait_until(lambda: browser.has_focus("#order-consent"), "the dialog to ask for consent")
    assert changes(browser) == []
    browser.press(" ", ENTER)
    browser.wait_text("#player-standing", f"^{done} · [^·]* left$")

    undo(browser, f"The earlier {kind} .* is back")
    assert [(each["until"], each["reason"]) for each in game.get("/v1/sanctions")] == [
        (None, "for good")]


def test_a_spec_left_in_the_route_dialog_is_visibly_dropped(raw, browser):
    raw.put("/v1/routes/main/netem", {"up": "delay=5ms", "down": "delay=5ms"})
    visit(browser, raw)
    browser.click("[data-route=main] .settings")
    browser.fill(f"#route {SPEC}", "loss=9%")
    browser.click("#route-close")
    browser.wait_text("#toast", "link of route main was not applied")
    browser.click("[data-route=main] .settings")
    assert value(browser, f"#route {SPEC}") == "delay=5ms"
    assert changes(browser) == []

    browser.fill(f"#route {SPEC}", "loss=9%", ENTER)
    browser.wait_text("#toast", "is now 9% loss")
    undo(browser, "is now 5ms")
    assert raw.get("/v1/routes/main")["status"]["link"] == {"up": "delay=5ms", "down": "delay=5ms"}


def test_drain_shows_only_what_midlane_has_said(raw, browser):
    visit(browser, raw)
    browser.click("[data-route=main] .settings")
    browser.double_click("label:has(#drain)")
    browser.wait_text("#toast", "main refuses newcomers")
    assert browser.find("#drain").is_selected()
    undo(browser, "main takes newcomers again")
    assert changes(browser) == ["PUT v1/routes/main/drain", "DELETE v1/routes/main/drain"]

    raw.process.stop()
    browser.click_at(browser.centre("#drain"))
    browser.wait_text("#route-offline", "Disconnected")
    assert not browser.find("#drain").is_selected()
    assert browser.texts("#route :is(button, input):enabled:not(#toast *)") == ["Close"]


def test_a_ban_without_an_answer_may_still_apply(raw, udp, browser):
    connect(udp, raw)
    visit(browser, raw)
    browser.click(NAMES)
    browser.click("#ban")
    # midlane is frozen, so the page may as well give up after a tenth of its time.
    browser.run("""const timeout = AbortSignal.timeout;
        AbortSignal.timeout = (ms) => timeout.call(AbortSignal, ms / 10)""")
    raw.process.freeze()
    try:
        browser.click("#order-confirm")
        browser.wait_text("#order-error", "may still apply")
    finally:
        raw.process.thaw()
    assert browser.has_focus("#order-confirm")


def test_a_player_goes_back_to_the_routes_link(raw, udp, browser):
    connect(udp, raw, 2)
    raw.put("/v1/routes/main/netem", {"up": "delay=5ms", "down": "delay=5ms"})
    visit(browser, raw)
    choose(browser, "Session 1")
    browser.fill(f"#player {SPEC}", "delay=5x", ENTER)
    assert not browser.wait_text("#player .error", '.*"5x"')[0].startswith("up")
    browser.click("#player .presets [value='']")
    browser.click("#player .apply")
    browser.wait_text("#toast", "is now clean")
    assert link(raw) == {**CLEAN, "own": True}

    browser.fill(f"#player {SPEC}", BACKSPACE, ENTER)
    browser.wait_text("#toast", "is now the route's: 5ms")
    assert link(raw) == {"up": "delay=5ms", "down": "delay=5ms", "own": False}

    browser.click("#player .link [value=up]")
    choose(browser, "Session 2")
    assert browser.find("#player .link .segments [value='']").is_selected()
    browser.fill(f"#player {LOSS}", "3", ENTER)
    browser.wait_text("#toast", "Session 2 is now")
    assert link(raw, 2) == {"up": "delay=5ms,loss=3%", "down": "delay=5ms,loss=3%", "own": True}


def test_a_late_answer_leaves_the_selected_spec_selected(raw, udp, browser):
    connect(udp, raw)
    visit(browser, raw)
    browser.click(NAMES)
    browser.run("""const send = fetch;
        const held = new Promise((resolve) => (window.release = resolve));
        window.fetch = (path, options) =>
            options.method ? held.then(() => send(path, options)) : send(path, options)""")
    browser.fill(f"#player {SPEC}", "delay=40ms", ENTER)
    browser.wait_text("#player .link .hint", "applying")
    browser.fill(f"#player {SPEC}")
    browser.run("release()")
    browser.wait_text("#table-body [data-column=link]", "^40ms$")
    browser.wait_text("#toast", "is now 40ms")
    browser.press("loss=1%")
    assert value(browser, f"#player {SPEC}") == "loss=1%"


def test_ban_dialog_says_who_is_hit_and_what_fits(raw, echo, udp, browser):
    connect(udp, raw)
    udp.client(raw.add_route("side", echo.address, protocol="raw"), source="127.1.0.1").ask(b"hi")
    visit(browser, raw)
    choose(browser, "Session 1")
    browser.click("#ban")
    browser.wait_text("#order-warning", "1 other player")
    select(browser, "route", "main")
    browser.wait_text("#order-effect", r"at 127\.1\.0\.1 on main is disconnected and kept out\.$")
    assert browser.texts("#order-warning") == []

    browser.click("#order [name=reason]")
    browser.devtools("Input.insertText", text="я" * 129)
    browser.press(ENTER)
    browser.wait_text("#order-error", "too long by 2 characters")
    assert changes(browser) == []
    browser.press(BACKSPACE, BACKSPACE, ENTER)
    browser.wait_text("#sanctions li", "on main · я{127}\n")
    assert browser.run("""return [...document.querySelectorAll("#sanctions p")]
        .every((each) => each.scrollWidth <= each.clientWidth)""")
    undo(browser, "Lifted the ban")
    assert raw.get("/v1/sanctions") == []

    choose(browser, "Session 2")
    browser.click("#kick")
    browser.wait_text("#order-effect", "cannot be undone")
    browser.press(ENTER)
    browser.wait_text("#player-gone", "has ended")
    wait_until(lambda: browser.has_focus("#player"), "the panel to take the focus")


def test_a_muted_players_chat_is_shown_as_withheld(game, teeworlds, browser):
    loud = teeworlds.player(game.process.address, "loud")
    session = game.session(loud)["id"]
    visit(browser, game)
    choose(browser, "loud")
    browser.wait_text("#no-messages, #messages li", "routine|passed")
    loud.say("heard")
    browser.wait_text("#messages li", r'text="heard"\s+passed')
    game.post("/v1/sanctions", {"kind": "mute", "session": session})
    loud.wait_chat("muted")
    loud.say("unheard")
    browser.click("#messages-filter [value=dropped]")
    browser.wait_text("#messages li", r'text="unheard"\s+withheld$')


def test_the_table_says_who_is_muted(midlane, ddnet, udp, browser):
    server = ddnet.server(8310).address
    admin = relay_with_admin(midlane, server, "--timeout", "600")
    six = admin.add_route("six", server, listen="[::1]:0", timeout=600)
    for name, route, source in (("ann", admin.process.address, "127.1.0.1"),
                                ("bob", admin.process.address, "127.1.0.130"), ("cy", six, "::1")):
        WirePlayer(udp.client(route, source=source)).join(name)

    def wait_names(*names):
        """As a screen reader has them."""
        wait_until(lambda: names == tuple(
            cell.accessible_name for cell in browser.driver.find_elements("css selector", NAMES)),
            f"the table to say {names}")

    def mute(ip, **terms):
        return admin.post("/v1/sanctions", {"kind": "mute", "ip": ip, **terms})["id"]

    mute("127.1.0.1", route="six")
    half = mute("127.1.0.128/25", route="main")
    visit(browser, admin)
    wait_names("ann", "muted bob", "cy")
    mute("::/64")
    wait_names("ann", "muted bob", "muted cy")
    admin.delete(f"/v1/sanctions/{half}")
    mute("127.1.0.1")
    wait_names("muted ann", "bob", "muted cy")
    mute("127.1.0.1", seconds=0.1)
    wait_names("ann", "bob", "muted cy")


def test_what_midlane_takes_for_itself_is_no_loss(midlane, ddnet, udp, browser):
    admin = relay_with_admin(midlane, ddnet.server(8310).address, "--protocol", "ddnet")
    admin.post("/v1/sanctions", {"ip": "127.1.0.9"})
    before = admin.get("/v1/stats")
    asker = udp.client(admin.process.address)

    def is_answered_and_absorbed():
        asker.send(INFO_QUERY)
        stats = admin.get("/v1/stats")
        return stats["up"]["drops"].get("answered") and stats["down"]["drops"].get("absorbed")

    wait_until(is_answered_and_absorbed, "a query to be answered by midlane", interval=0.2)
    udp.client(admin.process.address, source="127.1.0.9").send(CONNECT)
    admin.wait_dropped("banned", 1)
    after = admin.get("/v1/stats")

    # The chart's own sums, given two readings as if they were a second apart.
    visit(browser, admin)
    sample = browser.run("""return import("/history.js").then(({History}) => {
        const history = new History();
        [...arguments].forEach((stats, i) => history.add({...stats, uptime_s: i}));
        return history.samples[0];
    })""", before, after)
    reasons = dict(sample["reasons"])
    assert reasons["banned"] == 1 and not {"answered", "absorbed"} & set(reasons)
    assert sample["up"]["drops"] + sample["down"]["drops"] == sum(n for _, n in sample["reasons"])


def test_signing_out_empties_the_page(raw, echo, udp, browser):
    udp.client(raw.add_route("hush", echo.address, protocol="raw"), source="127.1.0.1").ask(b"hi")
    visit(browser, raw)
    browser.click("[data-route=hush] .choice")
    browser.click("[data-route=hush] .settings")
    browser.click("#route-close")
    browser.fill("#search", "hush")
    choose(browser, "Session 1")
    browser.click("#ban")
    browser.press("hush", ENTER)
    browser.wait_text("#sanctions li", "hush")
    browser.wait_text("#player-standing", "hush")
    browser.click("#sign-out")
    browser.wait_text("#gate-title", "Sign in")

    def leftovers():
        return re.findall(r"hush|127\.1\.0\.1|Session 1", browser.run("""return document.body
            .outerHTML + [...document.querySelectorAll("input")].map((each) => each.value)"""))

    wait_until(lambda: not leftovers(), "the page to be emptied")
    browser.fill("#token", raw.token, ENTER)
    browser.wait_text("#sanctions li", "hush")
    browser.wait_text("#routes b", "hush")


def test_only_the_withheld_message_of_a_datagram_is_marked(game, udp):
    client = udp.client(game.process.address)
    player = WirePlayer(client).join("loud")
    session = game.session(client)["id"]
    game.post("/v1/sanctions", {"kind": "mute", "session": session})
    events = game.events(f"?session={session}")
    lines = "/info", "unheard", "/rules"
    player.say(*lines)
    assert [events.wait("message", text=line).get("withheld") for line in lines] == [
        None, True, None]


def test_a_real_client_follows_a_move(midlane, ddnet19, browser):
    first, second = ddnet19.server(8310), ddnet19.server(8311)
    admin = relay_with_admin(midlane, first.address)
    admin.add_route("bare", second.address, protocol="raw")
    admin.add_route("next", second.address)
    ddnet19.client(admin.process.address, "walker")
    visit(browser, admin)
    choose(browser, "walker")
    browser.click("#move:enabled")
    assert browser.texts("#order [name=destination]") == ["next"]
    browser.wait_text("#order-effect", "cannot be undone")
    browser.press(ENTER)
    browser.wait_text("#toast", "Sent the move to walker")
    second.wait_joined("walker")
    browser.wait_text("#table-body [data-column=route]", "^next$")


def test_a_ban_arrives_from_another_instance(midlane, nats, echo, udp, browser):
    here, there = (relay_with_admin(midlane, echo.address, "--protocol", "raw", "--timeout", "600",
                                    "--nats", nats.url, "--instance", name,
                                    address=("127.0.0.1", port))
                   for name, port in (("here", 8990), ("there", 8991)))
    for instance in here, there:
        instance.process.wait_log("connected to NATS")
    connect(udp, here)
    visit(browser, here)
    browser.click(NAMES)
    browser.run("document.getElementById('kick').focus()")
    there.post("/v1/sanctions", {"ip": "127.1.0.0/24", "reason": "from afar"})
    browser.wait_text("#sanctions li", r"(?s)ban 127\.1\.0\.0/24.*until lifted · from afar")
    browser.wait_text("#player-standing", "Banned · until lifted · from afar")
    browser.wait_text("#player-gone", "has ended")
    assert browser.has_focus("#player")

    browser.click("#sanctions button")
    wait_until(lambda: there.get("/v1/sanctions") == [], "the other instance to lift it")
