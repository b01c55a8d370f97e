"""Drives a stock Firefox over WebDriver BiDi. Playwright needs a build of its own."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Tab:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv(timeout=60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, url, width):
        size = {"width": width, "height": 800}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        call = dict(expression=f"JSON.stringify({expression})", awaitPromise=False)
        reply = self.send("script.evaluate", target={"context": self.context}, **call)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def click(self, selector):
        box = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect()")
        steps = [
            {"type": "pointerMove", "x": round(box["x"]) + 5, "y": round(box["y"]) + 10},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
            {"type": "pause", "duration": 300},  # for the page to scroll
        ]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.send("input.performActions", context=self.context, actions=[mouse])


@contextmanager
def firefox_tab(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "This test needs Firefox on the PATH, such as Debian's firefox-esr."
    lines = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in OFFLINE.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile]
    # With this variable, Firefox ends rather than connect to another machine.
    env = os.environ | {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "HOME": str(profile)}
    with subprocess.Popen(
        [*command, "--remote-debugging-port", "0"], env=env, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
