"""Headless Firefox, driven through Marionette. Playwright can drive only its own build."""

import json
import subprocess
import time
from contextlib import contextmanager
from socket import create_connection

_PATIENCE = 60
_OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
}


def waited_for(find, what):
    end = time.monotonic() + _PATIENCE
    while not (found := find()):
        assert time.monotonic() < end, f"Firefox never had {what}"
        time.sleep(0.05)
    return found


class Firefox:
    def __init__(self, stream, downloads):
        self.stream, self.downloads = stream, downloads
        self._receive()
        self.send("NewSession")

    def send(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def find(self, xpath):
        [id] = waited_for(lambda: self.send("FindElements", using="xpath", value=xpath), xpath)[0].values()
        return id

    def click(self, text):
        self.send("ElementClick", id=self.find(f"(//a | //button)[normalize-space() = '{text}']"))

    def type(self, xpath, text):
        self.send("ElementSendKeys", id=self.find(xpath), text=text)

    def saved(self, name):
        path = self.downloads / name
        waited_for(lambda: path.exists() and path.stat().st_size, name)
        return path.read_bytes()

    def _receive(self):
        length = b""
        while (byte := self.stream.read(1)).isdigit():
            length += byte
        return json.loads(self.stream.read(int(length)))


@contextmanager
def running_firefox(program, folder):
    folder.mkdir()
    downloads, port = folder / "downloads", folder / "MarionetteActivePort"
    downloads.mkdir()
    settings = {"marionette.port": 0, "browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(one)});\n" for name, one in (_OFFLINE | settings).items())
    (folder / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", folder]
    with subprocess.Popen(command, env={"HOME": str(folder), "PATH": "/usr/bin:/bin"}) as process:
        try:
            number = waited_for(lambda: port.exists() and port.read_text(), "a port")
            with create_connection(("127.0.0.1", int(number)), _PATIENCE) as link, link.makefile("rwb") as stream:
                yield Firefox(stream, downloads)
        finally:
            process.terminate()
