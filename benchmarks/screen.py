"""A virtual screen, with a keyboard, that can tell when a window has taken its keys and what it shows."""

import contextlib
import mmap
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from Xlib import XK, X, Xatom, display
from Xlib.ext import damage, xtest

WIDTH, HEIGHT = 1440, 900
PIXEL_BYTES = 4


class Area(NamedTuple):
    """A part of the window."""

    left: int
    top: int
    right: int
    bottom: int


class Screen:
    def __init__(self, name, pixels):
        """`pixels` is the X server's own memory: a header, and then the screen line by line."""
        self._pixels, self._header = pixels, len(pixels) - WIDTH * HEIGHT * PIXEL_BYTES
        self._window = None
        self._display = display.Display(name)
        self._display.screen().root.change_attributes(event_mask=X.SubstructureNotifyMask)
        self._display.screen().root.warp_pointer(WIDTH - 1, HEIGHT - 1)
        self._display.sync()

    def wait_until_typing_works(self):
        """Type a letter into the next window and select it, until X reports that text is selected."""
        deadline = time.monotonic() + 60
        shown = False
        while self._display.get_selection_owner(Xatom.PRIMARY) == X.NONE or not shown:
            assert time.monotonic() < deadline, "No window took the keys."
            while self._display.pending_events():
                if (event := self._display.next_event()).type == X.MapNotify and not shown:
                    event.window.set_input_focus(X.RevertToParent, X.CurrentTime)
                    self._window, shown = event.window, True
            if shown:
                self.press("x")
                self.press("Shift_L", "Home")
            time.sleep(0.01)

    def seconds_to_type(self):
        """From typing a letter and selecting it, until the window owns the selection again."""
        owner = self._display.screen().root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
        owner.set_selection_owner(Xatom.PRIMARY, X.CurrentTime)
        self._display.sync()
        time.sleep(0.01)  # X counts in milliseconds, and the window's claim has to be the later one.
        began = time.perf_counter()
        self.press("x")
        self.press("Shift_L", "Home")
        while self._display.get_selection_owner(Xatom.PRIMARY).id == owner.id:
            assert time.perf_counter() - began < 60, "The window took no keys."
            time.sleep(0.001)
        owner.destroy()
        return time.perf_counter() - began

    def watch(self):
        """Have X tell us whenever that window paints."""
        self._window.configure(x=0, y=0)
        self._display.damage_query_version()
        self._window.damage_create(damage.DamageReportRawRectangles)
        self._display.sync()

    def picture(self, area):
        lines = range(area.top, area.bottom)
        starts = (self._header + (line * WIDTH + area.left) * PIXEL_BYTES for line in lines)
        return [self._pixels[start : start + (area.right - area.left) * PIXEL_BYTES] for start in starts]

    def settled(self, area, seconds=0.3):
        """The area's picture, once that has stayed the same for so long."""
        before = None
        while (picture := self.picture(area)) != before:
            before = picture
            time.sleep(seconds)
        return picture

    def seconds_until(self, area, is_wanted, act, *arguments):
        """From the act, until the area's picture is one that is wanted."""
        self._forget_paints()
        assert not is_wanted(self.picture(area)), "The window shows that already."
        began = time.perf_counter()
        act(*arguments)
        while True:
            self._forget_paints()
            if is_wanted(self.picture(area)):
                return time.perf_counter() - began
            assert time.perf_counter() - began < 30, "The window never showed what was expected."
            select.select([self._display], [], [], 1)

    def _forget_paints(self):
        while self._display.pending_events():
            self._display.next_event()

    def resize(self, width, height):
        self._window.configure(width=width, height=height)
        self._display.flush()

    def click(self, x, y):
        """The pointer then leaves, so that nothing is drawn as lying under it."""
        xtest.fake_input(self._display, X.MotionNotify, x=x, y=y)
        for kind in (X.ButtonPress, X.ButtonRelease):
            xtest.fake_input(self._display, kind, 1)
        xtest.fake_input(self._display, X.MotionNotify, x=WIDTH - 1, y=HEIGHT - 1)
        self._display.flush()

    def press(self, *keys):
        codes = [self._display.keysym_to_keycode(XK.string_to_keysym(key)) for key in keys]
        for code in codes:
            xtest.fake_input(self._display, X.KeyPress, code)
        for code in reversed(codes):
            xtest.fake_input(self._display, X.KeyRelease, code)
        self._display.sync()


@contextlib.contextmanager
def virtual_screen():
    """Start Xvfb and make it this process's display."""
    if not shutil.which("Xvfb"):
        sys.exit("The benchmarks need Xvfb. On Debian or Ubuntu: sudo apt install xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-nolisten", "tcp"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, "-fbdir", folder], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server,
    ):
        try:
            os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
            with Path(folder, "Xvfb_screen0").open("rb") as file:
                yield Screen(os.environ["DISPLAY"], mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
        finally:
            server.terminate()
