"""Headless Chromium, driven through its DevTools pipe so that no port is opened."""

import itertools
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass

FLAGS = [
    *("--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--window-size=1000,800"),
]
# Chromium reads commands from descriptor 3 and answers on 4.
REDIRECT = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
LIMIT_S = 180


@dataclass
class Visit:
    requests: list
    errors: list
    value: object


class Browser:
    def __init__(self, process):
        self.process, self.numbers, self.events = process, itertools.count(1), []
        self.messages = self._messages()

    def visit(self, path, expression="null"):
        """Load a file, and evaluate `expression` in it. Requests leave out the page itself and what it embeds."""
        target = self._call("Target.createTarget", url="about:blank")["targetId"]
        session = self._call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Network", "Log", "Runtime"):
            self._call(f"{domain}.enable", session)
        self._call("Page.setLifecycleEventsEnabled", session, enabled=True)
        self.events.clear()
        # The blank page may tell of its own load only now.
        loader = self._call("Page.navigate", session, url=path.as_uri())["loaderId"]
        while ("load", loader) not in [(own["name"], own["loaderId"]) for own in self._seen("Page.lifecycleEvent")]:
            self.events.append(next(self.messages))
        value = self._call("Runtime.evaluate", session, expression=expression, returnByValue=True)["result"]
        addresses = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        errors = self._seen("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        self._call("Target.closeTarget", targetId=target)
        return Visit([url for url in addresses if url != path.as_uri() and url[:5] != "data:"], errors, value["value"])

    def _seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def _call(self, method, session=None, **params):
        command = {"id": next(self.numbers), "method": method, "params": params}
        self.process.stdin.write(json.dumps(command | ({"sessionId": session} if session else {})).encode() + b"\0")
        self.process.stdin.flush()
        while (message := next(self.messages)).get("id") != command["id"]:
            self.events.append(message)
        return message["result"]

    def _messages(self):
        rest = b""
        while chunk := self.process.stdout.read1():
            *whole, rest = (rest + chunk).split(b"\0")
            yield from map(json.loads, whole)
        raise RuntimeError("Chromium closed its pipe")


@contextmanager
def open_browser(program, profile):
    flags = [*FLAGS, f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["sh", "-c", REDIRECT, "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(LIMIT_S, process.kill)
        watchdog.start()
        try:
            yield Browser(process)
        finally:
            watchdog.cancel()
            process.terminate()
