"""Longwatch as it is installed: from the wheel, a git URL and the .deb. `make test-package` runs these."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from longwatch import __version__
from longwatch.core.messages import CallStatus
from longwatch.core.runs import Status
from longwatch.rpc.methods.chats import ListChats
from longwatch.rpc.methods.models import AddLocalModel
from tests.support import documents, tea_server
from tests.support.app import App
from tests.support.containers import has_bubblewrap
from tests.support.desktop import desktop, output, xdotool
from tests.support.needs import needs
from tests.support.plugins import Plugins
from tests.support.real_model import real_model
from tests.support.scripted_model import APIS, call, say, shell
from tests.support.waiting import until

__all__ = ["desktop"]

pytestmark = pytest.mark.timeout(900)

ROOT = Path(__file__).parents[2]
PLUGIN = '''
import colorsys, os, sqlite3, xml.dom.minidom, zoneinfo

@plugin.command()
async def pour(ctx: Context) -> str:
    """Pour a cup."""
    return "Poured " + await ctx.ui.select("Which tea?", ["Assam", "Sencha"])

@plugin.command()
async def leaks(ctx: Context) -> str:
    """Name what a child would inherit of the bundle's."""
    return str([name for name in os.environ if name.startswith(("LD_", "_PYI", "QT_PLUGIN", "QML"))])
'''


def run(*command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)


def in_a_new_environment(folder, requirement):
    run(sys.executable, "-m", "venv", folder)
    run("sh", ROOT / "packaging" / "install.sh", folder / "bin" / "python", requirement)
    return folder / "bin" / "longwatch"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    [file] = ROOT.glob("dist/*.whl")
    return in_a_new_environment(tmp_path_factory.mktemp("wheel"), file)


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    return in_a_new_environment(tmp_path_factory.mktemp("git"), f"longwatch @ git+{ROOT.as_uri()}")


@pytest.fixture(scope="module")
def deb():
    [file] = ROOT.glob("dist/*.deb")
    program = Path("/usr/bin/longwatch")
    # In CI it can only be what a run that was cut short has left.
    assert os.environ.get("CI") or not program.exists(), "This would replace your Longwatch. Remove it first."
    apt = ("apt-get", "-qq", "--yes", "--option", "DPkg::Lock::Timeout=300")
    apt = apt if os.geteuid() == 0 else ("sudo", *apt)
    run(*apt, "install", "--reinstall", "--allow-downgrades", "--no-install-recommends", file)
    yield program
    run(*apt, "purge", "longwatch")
    assert not Path("/usr/lib/longwatch").exists()


@pytest.fixture(scope="module", params=["wheel", "git", "deb"])
def program(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def installed(program, tmp_path, model):
    """An app whose runtime is the installed one."""
    os.environ.pop("LD_LIBRARY_PATH", None)
    app = Installed(program, tmp_path, model.base_url)
    yield app
    await app.close()
    app.check_log()


class Installed(App):
    def __init__(self, program, root, model_url):
        super().__init__(root, model_url)
        self.program = program

    async def says(self, *arguments):
        done = await asyncio.to_thread(
            subprocess.run, [self.program, *arguments], cwd=self.folder, input=b"", capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    async def call(self, request):
        # Were there none, the checkout's would be started.
        assert Path((await self.process()).cmdline()[0]).parent != Path(sys.executable).parent
        return await super().call(request)


async def test_it_does_its_main_job(installed, model, desktop):
    app = installed
    provider = '[providers.{0}]\napi = "{0}"\nbase_url = "{1}"\napi_key_env = "WORK_KEY"\n'
    os.environ["WORK_KEY"] = "sk-work-0123456789"
    app.configure(
        "".join(provider.format(api, model.url_for(api)) for api in APIS)
        + tea_server.config("tea", "new", app.folder / "notes")
    )
    Plugins(app).write("teapot", PLUGIN)
    (app.folder / "report.docx").write_bytes(documents.report())
    assert __version__ in await app.says("--version")

    model.script(call("mcp_call", server="tea", tool="tray"), say("Served."))
    assert "Served." in await app.says("ask", "Serve this", "--mode", "all", "--attach", "report.docx")
    assert "# Tea report" in json.dumps(model.requests[0].body)
    assert "tray" in (app.folder / "notes").read_text()
    tools = {tool["function"]["name"]: tool["function"] for tool in model.requests[0].body["tools"]}
    assert "description" in json.dumps(tools["shell"]["parameters"])

    pouring = await app.send("/pour")
    await app.answer("Sencha")
    assert (await app.wait(pouring)).result == "Poured Sencha"
    assert (await app.ask("/leaks")).result == "[]"
    assert not [each.path for each in (await app.process()).memory_maps() if "libQt" in each.path]

    for api in APIS:
        model.script(call("shell", command="true"), say(f"Hello from {api}"))
        turn = await app.ask("Go", model=f"{api}/scripted", mode="all")
        assert turn.result == f"Hello from {api}", turn.detail
        assert [result.status for result in await app.results(turn)] == [CallStatus.OK]

    for name, content, words in [
        ("ledger.xlsx", documents.ledger(), "Orders of March"),
        ("deck.pptx", documents.deck(), "Slide 1"),
        ("pages.pdf", documents.pdf(2), "Page 2"),
        ("picture.bmp", documents.picture("BMP"), "1 image"),
    ]:
        (app.folder / name).write_bytes(content)
        assert words in await app.says("extract", name)

    window = desktop.start(str(app.program), "--quick", cwd=app.folder, stderr=subprocess.PIPE)
    await desktop.in_front("^Quick ask")
    xdotool("type", "--delay", 1, "/title Installed")
    xdotool("key", "Return")
    await desktop.in_front("^Installed - Longwatch$")
    assert "Installed" in [chat.title for chat in await app.call(ListChats())]
    await app.says("report.docx")
    memory = app.paths.data / "window.json"
    await until(lambda: memory.exists() and "report.docx" in memory.read_text())
    await desktop.drop(app.folder / "ledger.xlsx")
    await until(lambda: "ledger.xlsx" in memory.read_text())
    await desktop.left(window, interrupt=True)


async def test_it_runs_a_local_model(installed):
    await installed.says("runtime", "start")
    local = await installed.call(AddLocalModel(path=str(real_model())))
    turn = await installed.ask("What is the capital of France?", model=local.id)
    assert turn.status is Status.COMPLETED, turn.detail


async def test_commands_run_in_bubblewrap_by_default_with_no_variable_of_the_bundle(installed, model):
    needs(has_bubblewrap(), "bubblewrap is not installed, or may not make namespaces.")
    installed.configure("[sandbox]")
    await installed.says("runtime", "start")
    model.script(shell("cat /proc/1/comm; env; touch made"), say("Done."))
    turn = await installed.send("Go")
    await installed.answer("allow")
    [result] = await installed.results(await installed.wait(turn))
    assert result.text.startswith("bwrap")
    assert not re.findall(r"(?m)^(?:LD_|_PYI|QT_PLUGIN|QML).*", result.text)
    assert (installed.folder / "made").exists()


def test_it_comes_with_the_systemd_unit(program):
    prefix = program.parents[1]
    unit = prefix / ("lib" if prefix == Path("/usr") else "share") / "systemd/user/longwatch.service"
    assert unit.read_text() == (ROOT / "packaging/linux/longwatch.service").read_text()


def test_the_deb_describes_itself_to_the_desktop_and_names_its_libraries_and_licences(deb):
    run("desktop-file-validate", "/usr/share/applications/longwatch.desktop")
    run("appstreamcli", "validate", "--no-net", "/usr/share/metainfo/app.longwatch.Longwatch.metainfo.xml")
    assert Path("/usr/share/icons/hicolor/scalable/apps/longwatch.svg").is_file()
    depends = output("dpkg-query", "--show", "--showformat", "${Depends}", "longwatch")
    assert {"libc6", "libegl1", "libxcb-icccm4"} <= {each.split()[0] for each in depends.split(",")}
    licensed = {folder.name for folder in Path("/usr/share/doc/longwatch/licences").iterdir()}
    assert {"Longwatch", "Lucide", "Python", "Qt", "libgomp1", "openai", "pypdfium2"} <= licensed
