import asyncio
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest

from longwatch.backends.contract import TransientError
from longwatch.backends.local.downloads import suggest
from longwatch.backends.local.engine import LocalEngine, ModelToLoad
from longwatch.backends.local.gguf import check_gguf, model_name
from longwatch.core.config import Local
from longwatch.core.errors import UserError
from longwatch.core.messages import UserMessage
from longwatch.core.models import ModelInfo
from tests.backends.conftest import READ
from tests.support.app import command_of
from tests.support.odd_schemas import ODD_TOOLS
from tests.support.real_model import real_model
from tests.support.waiting import until

GIB = 1 << 30


def engines():
    return [child for child in psutil.Process().children() if "--local-engine" in command_of(child)]


def use(rig, context_window=16384, **files):
    models = {name: str(path) for name, path in files.items()}
    rig.config = rig.config.but(local=Local(models=models, context_window=context_window))


async def test_models_are_described_without_being_loaded(rig, tmp_path):
    use(rig, plain=real_model(), able=real_model(tools=True), moved=tmp_path / "moved.gguf")

    assert await rig.models.list_models("local") == (
        ModelInfo(id="local/plain", context_window=8192, tools=False, images=False),
        ModelInfo(id="local/able", context_window=8192, tools=True, images=False),
        ModelInfo(id="local/moved"),
    )
    assert not engines()
    with pytest.raises(UserError, match="There is no file at"):
        await rig.reply("local/moved")
    with pytest.raises(UserError, match="Did you mean plain"):
        rig.models.check("local/plane")


async def test_an_engine_that_dies_is_started_again_and_a_long_chat_is_refused(rig):
    use(rig, context_window=512, plain=real_model())
    story = asyncio.create_task(rig.reply("local/plain", UserMessage(text="Write a very long story.")))
    await until(rig.streamed)

    engines()[0].kill()

    with pytest.raises(TransientError):
        await story
    with pytest.raises(UserError, match=r"raise context_window under \[local\]"):
        await rig.reply("local/plain", UserMessage(text="word " * 600))
    await rig.models.close()
    assert not engines()


async def test_the_engine_makes_a_grammar_of_any_servers_schemas(rig):
    use(rig, able=real_model(tools=True))
    reply = await rig.reply("local/able", UserMessage(text="Read the file a.txt"), tools=[READ, *ODD_TOOLS])
    assert [call.name for call in reply.calls] == ["read"]


async def test_the_engine_is_private_holds_one_model_and_leaves_when_idle(rig):
    engine = LocalEngine(rig.children, silence_seconds=60, idle_seconds=0.1)

    async def use_the_other():
        async with engine.serving(ModelToLoad(real_model(tools=True), 512)):
            return engines()

    async with engine.serving(ModelToLoad(real_model(), 512)) as connection:
        waiting = asyncio.create_task(use_the_other())
        [first] = engines()
        assert {each.laddr.ip for each in first.net_connections()} == {"127.0.0.1"}
        assert connection.endpoint.key not in f"{first.cmdline()} {first.environ()}"
        with pytest.raises(urllib.error.HTTPError, match="401"):
            await asyncio.to_thread(urllib.request.urlopen, f"{connection.endpoint.url}/completions", b"{}")
        assert await connection.list_models()

    [second] = await waiting
    assert second != first
    await until(lambda: not engines())
    await engine.close()


@pytest.mark.parametrize(("length", "words"), [(100, "damaged or incomplete"), (3_000_000, "corrupted")])
async def test_a_file_that_is_cut_short_says_so(rig, tmp_path, length, words):
    with real_model().open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(length))
    use(rig, cut=tmp_path / "cut.gguf")

    with pytest.raises(UserError, match=f"cut.gguf .*{words}.*Download"):
        await rig.reply("local/cut")
    assert not engines()


async def test_a_file_in_the_home_of_no_user_is_missing_like_any_other(rig):
    use(rig, lost="~no-such-user/model.gguf")
    assert await rig.models.list_models("local") == (ModelInfo(id="local/lost"),)
    with pytest.raises(UserError, match="There is no file at"):
        await rig.reply("local/lost")


def test_only_a_gguf_file_passes_the_check(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(UserError, match="not a GGUF file"):
        check_gguf(tmp_path / "page.gguf")
    for path in (tmp_path, Path("x" * 5000), Path("nul\0")):
        with pytest.raises(UserError):
            check_gguf(path)


def test_a_file_gives_its_model_a_plain_name():
    files = ["/models/Qwen3.5-4B-Q4_K_M.gguf", r"C:\My Model (2).GGUF", "big-00001-of-00003.gguf", ".gguf"]
    assert [*map(model_name, files)] == ["qwen3.5-4b-q4_k_m", "my-model-2", "big", "model"]


@pytest.mark.parametrize(
    ("free", "fitting", "best"), [(1, 0, "2B"), (5, 2, "2B"), (10, 3, "4B"), (32, 3, "9B")]
)
def test_the_suggestion_follows_the_free_memory(free, fitting, best):
    suggestions = suggest(free * GIB)
    assert sum(each.fits for each in suggestions) == fitting
    assert [each.label[-2:] for each in suggestions if each.recommended] == [best]
