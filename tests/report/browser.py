"""Headless Chromium, driven through its DevTools pipe. It can resolve no host's name."""

import json
import shutil
import subprocess
import threading
from typing import NamedTuple

PROGRAM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
PATIENCE = 120  # seconds, after which a browser that hangs is ended
COMPLAINTS = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")
READING = """({
    text: document.body.innerText,
    tags: [...new Set([...document.body.querySelectorAll("*")].map(node => node.localName))],
    image_widths: [...document.images].map(image => image.naturalWidth),
    overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
})"""


class Visit(NamedTuple):
    requests: list  # beside the page itself, and what is inside it
    complaints: list
    text: str
    tags: list
    image_widths: list
    overflows: bool


class Browser:
    def __init__(self, profile):
        # It reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", PROGRAM, *FLAGS]
        self._process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._timer = threading.Timer(PATIENCE, self._process.kill)
        self._timer.start()
        self._unread = b""
        self._events = []

    def close(self):
        self._process.terminate()
        self._process.communicate()
        self._timer.cancel()

    def visit(self, path):
        target = self._call("Target.createTarget", url="about:blank")["targetId"]
        tab = self._call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in "Log", "Network", "Page", "Runtime":
            self._call(f"{domain}.enable", tab)
        self._events.clear()
        self._call("Page.navigate", tab, url=path.as_uri())
        loaded = """new Promise(done => document.readyState == "complete" ? done() :
            addEventListener("load", done))"""
        self._call("Runtime.evaluate", tab, expression=loaded, awaitPromise=True)
        read = self._call("Runtime.evaluate", tab, expression=READING, returnByValue=True)
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        requests = [url for url in urls if url != path.as_uri() and not url.startswith("data:")]
        return Visit(requests, self._seen(*COMPLAINTS), **read["result"]["value"])

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def _call(self, method, tab=None, **params):
        command = {"id": 1, "method": method, "params": params}
        if tab:
            command["sessionId"] = tab
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._read()):
            self._events.append(message)
        assert "result" in message, message
        return message["result"]

    def _read(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "the browser ended"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)
