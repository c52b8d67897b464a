"""Takes the README's picture of the real window: python -m docs.screenshot [--dark] [--size WxH] [FILE]

The runtime, the tools and the git MCP server are real and run in a throwaway home. The model is scripted.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from PySide6.QtGui import QFont, QFontDatabase

from longwatch.core.chats import ChatOptions
from longwatch.core.runs import Budget
from longwatch.core.sandbox import Grants
from longwatch.rpc.methods.chats import UpdateChat
from longwatch.rpc.methods.mcp import ListServers
from longwatch.rpc.methods.runs import StartRun, SuspendRun
from longwatch.rpc.methods.sandbox import ChangeGrants
from longwatch.ui.kit.theme import Theme
from tests.support.app import App, throwaway_environment
from tests.support.containers import IMAGE
from tests.support.scripted_model import ScriptedModel, call, hang, say, shell, together
from tests.support.window import QtLoop, application
from tests.support.window_driver import Driver

CART = """\
async def apply_discount(cart, code):
    cart.total -= await discount_for(code)
    create_task(cart.save())
    return cart.total
"""
TEST = """\
async def test_checkout(cart):
    await apply_discount(cart, "SPRING")
    assert (await load(cart.id)).total == 90
"""
SETTINGS = """\
model = "work/qwen3-coder"

[providers.work]
base_url = "{url}"
context_window = 32768

[mcp.git]
command = "{git_server}"

[sandbox]
image = "{image}"

[permissions]
mode = "edits"
rules = [{{ action = "allow", tool = "git__git_log" }}]
"""


def make_shop(folder: Path) -> None:
    for name, text in (("shop/cart.py", CART), ("tests/test_checkout.py", TEST)):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    git = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add discounts"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)


async def stage(app: App, model: ScriptedModel) -> list[str]:
    """Fill the runtime with chats, and return the two to open."""

    async def start(title, text, *steps, **background):
        last = len(model.requests) + len(steps)
        model.script(*steps)
        if background:
            options = ChatOptions(folder=str(app.folder))
            run = (await app.call(StartRun(text=text, options=options, **background))).run
        else:
            run = await app.send(text)
        await app.call(UpdateChat(chat=run.chat, title=title))
        await model.reached(last)
        return run

    read = call("read", path="shop/cart.py")
    await app.call(ListServers(settled=True))
    await app.call(ChangeGrants(folder=str(app.folder), remove=Grants(network=True)))
    for title in ("Release check", "Explain the pricing rules"):
        await app.wait(await start(title, title, say("Done.")))
    triage = await start("Triage open tickets", "Triage the open tickets.", read, hang())
    await app.call(SuspendRun(run=triage.id))
    upgrade = await start(
        "Upgrade to SQLAlchemy 2", "Upgrade us to SQLAlchemy 2.", read, hang(), budget=Budget(tokens=2000)
    )
    await start(
        "Make the type check pass",
        "Fix the next type error.",
        *[say("Fixed one."), say("NO. Some are left.")] * 2,
        hang(),
        until="mypy reports no error",
        iterations=5,
    )
    flaky = await start(
        "Fix the flaky checkout test",
        "test_checkout fails about one run in five. Find out why and fix it.",
        together(
            say("That sounds like a race. I'll read the code and its history."),
            read,
            call("mcp_call", server="git", tool="git_log", args={"repo_path": "~/code/shop"}),
        ),
        call("edit", path="shop/cart.py", old="create_task(cart.save())", new="await cart.save()"),
        together(
            say("The save was never awaited, so the test raced it. Twenty runs should confirm the fix."),
            shell("pytest tests/test_checkout.py --count 20"),
        ),
    )
    await app.prompt()
    return [flaky.chat, upgrade.chat, flaky.chat]


async def shoot(root: Path, model: ScriptedModel, options: argparse.Namespace) -> None:
    app = App(root, model.base_url)
    app.folder = Path.home() / "code" / "shop"
    make_shop(app.folder)
    git_server = Path(sys.executable).with_name("mcp-server-git")
    app.paths.config_file.write_text(SETTINGS.format(url=model.base_url, git_server=git_server, image=IMAGE))
    try:
        chats = await stage(app, model)
        window = await Driver(Theme(application(), "dark" if options.dark else "light"), app.paths).ready()
        window.frame.resize(*map(int, options.size.split("x")))
        for chat in chats:
            window.main.navigator.open_chat(chat)
        await window.sees("Allow once")
        await asyncio.sleep(1)  # A new approval is shown as inactive at first.
        window.frame.grab().save(str(options.file))
        await window.close()
    finally:
        await app.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("window.png"))
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--size", default="1360x820")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, ScriptedModel() as model:
        root = Path(temporary).resolve()
        with (
            mock.patch.dict(os.environ, throwaway_environment(root), clear=True),
            asyncio.Runner(loop_factory=QtLoop) as runner,
        ):
            if QFontDatabase.hasFamily("Inter"):
                application().setFont(QFont("Inter", 10))
            runner.run(shoot(root, model, options))


if __name__ == "__main__":
    main()
