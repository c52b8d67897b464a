"""The window as its own process, on an X server that the test starts."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from shutil import which

import pytest

from longwatch.rpc.methods.chats import ListChats
from tests.support.app import LONGWATCH
from tests.support.needs import needs
from tests.support.scripted_model import call, say
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="X11 and its libraries are Linux's")


@pytest.fixture(autouse=True)
def no_chosen_platform(throwaway_home):
    os.environ.pop("QT_QPA_PLATFORM", None)


@pytest.fixture
def display():
    needs(which("Xvfb") and which("xdotool"), "Xvfb or xdotool is missing")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        yield
        server.terminate()


def xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True, check=False).stdout.strip()


def refusal(**environment):
    done = subprocess.run(LONGWATCH, env=os.environ | environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert done.stderr.startswith("The window cannot open: ")
    assert "longwatch ask" in done.stderr
    return done.stderr


async def test_it_takes_keys_as_soon_as_it_shows_and_closes_on_ctrl_c(app, display):
    async with window_process() as window:
        xdotool("type", "--delay", "1", "/title Typed at once")
        xdotool("key", "Return", "type", "a draft")
        await until(lambda: xdotool("getwindowname", window) == "Typed at once - Longwatch")
    assert [chat.title for chat in await app.call(ListChats())] == ["Typed at once"]
    assert '"a draft"' in (app.paths.data / "window.json").read_text()


@contextlib.asynccontextmanager
async def window_process():
    with subprocess.Popen(LONGWATCH, stderr=subprocess.PIPE, text=True) as process:
        try:
            window = await until(lambda: xdotool("search", "--onlyvisible", "--name", "Longwatch"))
            xdotool("windowfocus", "--sync", window)
            yield window
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert "Traceback" not in process.stderr.read()


async def soon(condition, seconds):
    """Whether it comes true in time. Keys that came too early are then pressed again."""
    with contextlib.suppress(AssertionError):
        return await until(condition, seconds)


async def copied_transcript(app, ending):
    """Copy it all and paste it into the composer, whose draft the window saves."""

    def draft():
        saved = app.paths.data / "window.json"
        return json.loads(saved.read_text())["tabs"][0]["draft"] if saved.exists() else ""

    async def paste():
        xdotool("key", "F6", "ctrl+a", "ctrl+c", "ctrl+l", "ctrl+a", "ctrl+v")
        return await soon(lambda: ending in draft(), seconds=1.5)

    await until(paste)
    text = draft()
    xdotool("key", "ctrl+a", "BackSpace")
    await until(lambda: not draft())
    return text


async def test_an_approved_mcp_call_and_its_answer_are_there_after_both_restart(app, model, display):
    server = needs(which("mcp-server-git", path=Path(sys.executable).parent), "mcp-server-git is missing")
    git = [needs(which("git"), "git is missing"), "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    for arguments in (["init"], ["commit", "--allow-empty", "-m", "Plant the first tree"]):
        subprocess.run([*git, *arguments], cwd=app.folder, check=True, capture_output=True)
    app.configure(f"[mcp.git]\ncommand = '{server}'")
    model.script(
        call("mcp_call", server="git", tool="git_log", args={"repo_path": str(app.folder)}),
        say("The last commit **planted a tree**."),
    )

    async def approve():
        # Keys that come before the card open one of the composer's menus. A click on nothing closes it.
        xdotool("mousemove", "--window", window, "700", "810", "click", "1")
        # A new card ignores keys for half a second.
        xdotool("sleep", "0.7", "key", "ctrl+j", "sleep", "0.2", "key", "Tab", "space")
        return await soon(lambda: len(model.requests) == 2, seconds=5)

    async with window_process() as window:
        xdotool("type", "--delay", "1", "What was the last commit?")
        xdotool("key", "Return")
        await app.prompt()
        assert len(model.requests) == 1
        await until(approve)
        before = await copied_transcript(app, "The last commit planted a tree.")
    assert before.startswith("What was the last commit?")
    assert "Plant the first tree" in model.requests[1].body["messages"][-1]["content"]

    await app.kill()
    async with window_process():
        assert await copied_transcript(app, "planted a tree.") == before


def test_the_first_paint_waits_for_no_heavy_import():
    program = "import sys, longwatch.ui.app, longwatch.ui.startup; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "longwatch.ui.composer.editor" in loaded
    assert not {"asyncio", "pydantic", "markdown_it", "pygments", "longwatch.rpc"} & set(loaded)


def test_without_a_display_it_says_so():
    assert "there is no display" in refusal()


def test_a_display_that_does_not_answer_is_named(tmp_path):
    said = refusal(DISPLAY=str(tmp_path / "gone"))
    needs("Qt needs" not in said, "Qt's X11 libraries are missing")
    assert f"no display answers at DISPLAY={tmp_path}/gone" in said


@pytest.mark.parametrize(
    ("library", "package"), [("libEGL.so.1", "libglvnd-egl"), ("libxcb-cursor.so.0", "xcb-util-cursor")]
)
def test_a_library_that_does_not_load_gets_its_install_command(tmp_path, library, package):
    (tmp_path / library).touch()
    (tmp_path / "dnf").touch(mode=0o755)
    said = refusal(DISPLAY=str(tmp_path / "gone"), LD_LIBRARY_PATH=str(tmp_path), PATH=str(tmp_path))
    assert library in said
    assert package in said.partition("sudo dnf install ")[2]
