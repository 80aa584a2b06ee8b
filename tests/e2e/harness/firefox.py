"""Headless Firefox. Debian has no geckodriver, so this speaks Firefox's own Marionette protocol."""

import json
import socket

from .browser import Browser
from .paths import program
from .wait import TIMEOUT

MARIONETTE = ("127.0.0.1", 2828)
ERRORS = """return Services.console.getMessageArray()
    .filter((each) => each instanceof Ci.nsIScriptError && each.sourceName.startsWith("http")
                      && each.logLevel === each.error)
    .map((each) => each.message)"""


class Firefox:
    """Has those methods of Browser that need no DevTools. It accepts any certificate."""

    texts, wait_text, fill = Browser.texts, Browser.wait_text, Browser.fill

    def __init__(self, spawn, cleanup):
        folder = spawn.new_folder("firefox")
        # As root, it refuses to start if one of these belongs to another user.
        env = {name: str(folder) for name in ("HOME", "XDG_RUNTIME_DIR", "XAUTHORITY")}
        # Reading the console needs system access.
        process = spawn([program("firefox-esr"), "--headless", "--marionette", "--no-remote",
                         "--remote-allow-system-access", "--profile", folder], env=env)
        process.stdout.wait_for("Listening on port")
        self._socket = cleanup.enter_context(socket.create_connection(MARIONETTE, TIMEOUT))
        self._reader = cleanup.enter_context(self._socket.makefile("rb"))
        self._receive()
        self.call("WebDriver:NewSession", acceptInsecureCerts=True)
        self.call("WebDriver:SetWindowRect", width=1440, height=900)

    def _receive(self):
        length = b""
        while (byte := self._reader.read(1)) != b":":
            assert byte, "Firefox has closed the connection"
            length += byte
        return json.loads(self._reader.read(int(length)))

    def call(self, command, **parameters):
        request = json.dumps([0, 1, command, parameters]).encode()
        self._socket.sendall(b"%d:%s" % (len(request), request))
        _, _, error, result = self._receive()
        assert not error, f"{command}: {error['message']}"
        return result and result.get("value")

    def open(self, url):
        self.call("WebDriver:Navigate", url=url)

    def run(self, script, *arguments):
        return self.call("WebDriver:ExecuteScript", script=script, args=arguments)

    def find(self, selector):
        self.wait_text(selector)
        return self.call("WebDriver:FindElement", using="css selector", value=selector)

    def click(self, selector):
        [element] = self.find(selector).values()
        self.call("WebDriver:ElementClick", id=element)

    def press(self, *keys):
        strokes = [{"type": kind, "value": key}
                   for key in "".join(keys) for kind in ("keyDown", "keyUp")]
        self.call("WebDriver:PerformActions",
                  actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def errors(self):
        """The pages' exceptions and breaches of their security policy, since the start."""
        self.call("Marionette:SetContext", value="chrome")
        try:
            return self.run(ERRORS)
        finally:
            self.call("Marionette:SetContext", value="content")
