"""Headless Chromium in the test's namespace. Elements are named by CSS selectors."""

import json
import os
import re

from .paths import program, unavailable
from .wait import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage"]


class Browser:
    """`driver` is Selenium's own, for whatever is not here."""

    def __init__(self, spawn, cleanup):
        try:
            from selenium import webdriver
        except ImportError:
            unavailable("python3-selenium is not installed; `make test` installs it")
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in *FLAGS, f"--user-data-dir={spawn.new_folder('chromium')}":
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        server = spawn([program("chromedriver"), "--port=9515"])
        server.stdout.wait_for("started successfully")
        self.driver = webdriver.Remote("http://127.0.0.1:9515", options=options)
        cleanup.callback(self.driver.quit)
        self.driver.command_executor._commands["devtools"] = (
            "POST", "/session/$sessionId/goog/cdp/execute")
        self._actions = webdriver.ActionChains
        self.resize(1440, 900)

    def devtools(self, command, **parameters):
        return self.driver.execute("devtools", {"cmd": command, "params": parameters})["value"]

    def resize(self, width, height, scale=1, phone=False):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                      deviceScaleFactor=scale, mobile=phone)
        self.devtools("Emulation.setTouchEmulationEnabled", enabled=phone)

    def prefer(self, scheme):
        """Sets the system's colours to "light" or "dark"."""
        self.devtools("Emulation.setEmulatedMedia",
                      features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, url):
        self.driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """The text of each element that matches and is displayed."""
        return self.run("""return [...document.querySelectorAll(arguments[0])]
            .filter((each) => each.checkVisibility()).map((each) => each.innerText)""", selector)

    def wait_text(self, selector, pattern=""):
        """Waits until a displayed element's text matches, and returns the match."""
        __tracebackhide__ = True

        def found():
            return next(filter(None, (re.search(pattern, text) for text in self.texts(selector))),
                        None)

        return wait_until(found, f"{pattern!r} in {selector}")

    def find(self, selector):
        self.wait_text(selector)
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()

    def centre(self, selector):
        """Where an element is in the window, once it has been scrolled into view."""
        return self.run("""arguments[0].scrollIntoView({block: "nearest"});
            const box = arguments[0].getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2]""", self.find(selector))

    def click_at(self, point, count=1):
        """`count` is 2 for the second click of a double click, however late it comes."""
        x, y = point
        self.devtools("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in "mousePressed", "mouseReleased":
            self.devtools("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left",
                          clickCount=count)

    def double_click(self, selector):
        point = self.centre(selector)
        self.click_at(point)
        self.click_at(point, 2)

    def touch(self, *points):
        """Puts a finger on the first point, draws it through the others, and lifts it."""
        for number, (x, y) in enumerate(points):
            self.devtools("Input.dispatchTouchEvent", type="touchMove" if number else "touchStart",
                          touchPoints=[{"x": x, "y": y}])
        self.devtools("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def swipe(self, selector, right=0, down=0):
        """It may end in a fling, which the browser spends the next touch on stopping."""
        x, y = self.centre(selector)
        self.touch(*((x + right * step / 8, y + down * step / 8) for step in range(9)))

    def press(self, *keys):
        """Types into whatever has the focus."""
        self._actions(self.driver).send_keys(*keys).perform()

    def fill(self, selector, *keys):
        """Types over what a field holds."""
        self.run("arguments[0].focus(); arguments[0].select()", self.find(selector))
        self.press(*keys)

    def has_focus(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def requests(self):
        """The URLs that pages have asked for since the last call; not those of Chromium's own."""
        events = (json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"].startswith("http")]

    def errors(self):
        """Exceptions and breaches of a page's security policy since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
