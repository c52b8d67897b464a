"""A desktop of the test's own: an X server, a window manager, a session bus, and on request a tray."""

import contextlib
import itertools
import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path
from shutil import which

import pytest

from tests.support.app import LONGWATCH
from tests.support.needs import needs
from tests.support.waiting import until

# With no folder of services, the bus starts no program by itself.
_BUS = """<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""
_DUNST = """[global]
markup = full
mouse_left_click = do_action, close_current
[urgency_normal]
timeout = 0
[only_the_newest]
summary = "*"
set_stack_tag = all
"""
_MENU_EDGE, _MENU_LINE = 5, 9
"""In pixels, as the style sheet has them."""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def xdotool(*arguments):
    return output("xdotool", *map(str, arguments))


class Desktop:
    def __init__(self, folder, processes):
        self._folder, self._processes = folder, processes

    def start(self, *command, **options):
        needs(which(command[0]), f"{command[0]} is missing")
        process = subprocess.Popen(command, text=True, **{"stderr": subprocess.DEVNULL} | options)
        self._processes.enter_context(process)
        self._processes.callback(process.terminate)
        return process

    def announced_by(self, *command):
        return self.start(*command, stdout=subprocess.PIPE).stdout.readline().strip()

    async def add_tray(self):
        tray = self.start("trayer", "--edge", "top", "--widthtype", "request", "--height", "32")
        await until(lambda: self.find("^panel$"))
        return tray

    async def add_notifications(self):
        (config := self._folder / "dunstrc").write_text(_DUNST)
        with (self._folder / "notifications").open("w") as log:
            self.start(
                "stdbuf",
                "-oL",
                needs(which("dunst"), "dunst is missing"),
                "-print",
                "-config",
                config,
                stdout=log,
            )
        await self._on_the_bus("org.freedesktop.Notifications")

    async def add_keyring(self):
        del os.environ["PYTHON_KEYRING_BACKEND"]
        command = ("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
        with self.start(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL).stdin as password:
            password.write("password")
        await self._on_the_bus("org.freedesktop.secrets")

    def launch(self, *arguments, cwd=None):
        return self.start(*LONGWATCH, *arguments, cwd=cwd, stderr=subprocess.PIPE)

    async def left(self, process, *, interrupt=False):
        if interrupt:
            process.send_signal(signal.SIGINT)
        await until(lambda: process.poll() is not None)
        said = process.stderr.read()
        assert (process.returncode, "Traceback" in said) == (0, False), said

    def find(self, title):
        return xdotool("search", "--onlyvisible", "--name", title).split()

    def popup(self):
        return _newest_menu()

    async def in_front(self, title):
        await until(lambda: re.search(title, xdotool("getactivewindow", "getwindowname")))

    async def notified(self, text):
        await until(lambda: text in (self._folder / "notifications").read_text())

    async def click_notification(self):
        [window] = await until(lambda: self.find("^Dunst$"))
        xdotool("mousemove", "--window", window, 100, 20, "click", 1)

    async def tray_with_icon(self):
        [tray] = await until(lambda: self.find("^panel$"))
        await until(lambda: _size(tray)[0] > 16)
        return tray

    async def click_icon(self, button=1):
        tray = await self.tray_with_icon()
        xdotool("mousemove", "--window", tray, _size(tray)[0] // 2, 8, "click", button)

    async def drop(self, *files):
        """Drag them from another program to the window in front."""
        target = xdotool("getactivewindow")
        manager = self.start(
            sys.executable, "-P", Path(__file__).with_name("file_manager.py"), *files, stdout=subprocess.PIPE
        )
        [source] = await until(lambda: self.find("^Files$"))
        xdotool("mousemove", "--window", source, 5, 5, "mousedown", 1)
        places = itertools.cycle((300, 310))

        def is_welcome():
            xdotool("mousemove", "--window", target, next(places), 300)
            return select.select([manager.stdout], [], [], 0)[0]

        await until(is_welcome)
        xdotool("mouseup", 1)

    async def choose(self, sections, *path):
        """Click in the tray's menu, of which the sections say what it holds, and then in a submenu."""
        rows = [(number, entry) for number, section in enumerate(sections) for entry in section]

        async def opened_with_those_rows():
            await self.click_icon(3)
            try:
                menu = await until(_newest_menu, seconds=5)
            except AssertionError:  # A click is lost while the icon is being put in the tray.
                return None
            height, spare = divmod(_size(menu)[1] - 2 * _MENU_EDGE - rows[-1][0] * _MENU_LINE, len(rows))
            if not spare:
                return menu, height
            xdotool("key", "Escape")
            await until(lambda: not _newest_menu())
            return None

        menu, height = await until(opened_with_those_rows)
        index = [entry for _, entry in rows].index(path[0])
        down = _MENU_EDGE + index * height + rows[index][0] * _MENU_LINE + height // 2
        xdotool("mousemove", "--window", menu, 30, down, "mousemove_relative", 10, 0, "click", 1)
        if path[1:]:
            submenu = await until(lambda: (found := _newest_menu()) != menu and found)
            down = _MENU_EDGE + ("Open", "Suspend", "Stop").index(path[1]) * height + height // 2
            xdotool("mousemove", "--window", submenu, 30, down, "mousemove_relative", 10, 0, "click", 1)
        await until(lambda: not _newest_menu())

    def choose_last(self, menu):
        down = _size(menu)[1] - 3 * _MENU_EDGE
        xdotool("mousemove", "--window", menu, 30, down, "mousemove_relative", 10, 0, "click", 1)

    async def _on_the_bus(self, name):
        ask = (
            "--session",
            "--print-reply",
            "--dest=org.freedesktop.DBus",
            "/",
            "org.freedesktop.DBus.ListNames",
        )
        await until(lambda: name in output("dbus-send", *ask))


def _size(window):
    found = re.search(r"Geometry: (\d+)x(\d+)", xdotool("getwindowgeometry", window))
    return tuple(map(int, found.groups())) if found else (0, 0)


def _newest_menu():
    """Our other windows are inside the window manager's frames, or inside the tray."""
    menus = xdotool("search", "--onlyvisible", "--maxdepth", 1, "--class", "^Longwatch$").split()
    return menus[-1] if menus else None


@pytest.fixture
async def desktop(tmp_path):
    needs(which("xdotool"), "xdotool is missing")
    os.environ.pop("QT_QPA_PLATFORM", None)
    os.environ["XDG_RUNTIME_DIR"] = str(tmp_path)
    (tmp_path / "bus.conf").write_text(_BUS)
    with contextlib.ExitStack() as processes:
        desktop = Desktop(tmp_path, processes)
        screen = ("-screen", "0", "1400x900x24", "-nolisten", "tcp", "-noreset")
        os.environ["DISPLAY"] = f":{desktop.announced_by('Xvfb', '-displayfd', '1', *screen)}"
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = desktop.announced_by(
            "dbus-daemon", f"--config-file={tmp_path / 'bus.conf'}", "--print-address"
        )
        desktop.start("openbox", "--sm-disable", "--startup", f"touch '{tmp_path}/managed'")
        await until((tmp_path / "managed").exists)
        yield desktop
