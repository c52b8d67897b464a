import pytest

from longwatch.backends.contract import Query
from longwatch.backends.models import Models
from longwatch.core.config import Config, Provider
from longwatch.core.messages import ToolSpec, UserMessage
from longwatch.core.models import Effort
from longwatch.system.children import Children
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths
from tests.support.scripted_model import APIS

READ = ToolSpec(
    name="read",
    description="Read a file.",
    input_schema={"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)


class Rig:
    """The real Models, with a provider `via-API` at the scripted server for each API."""

    def __init__(self, model):
        paths = Paths.from_environment()
        providers = {f"via-{api}": Provider(api=api, base_url=model.url_for(api)) for api in APIS}
        self.config = Config(providers=providers)
        self.keys = KeyChain(paths)
        self.children = Children(paths.identity)
        self.models = Models(lambda: self.config, self.keys, self.children)
        self.deltas = []

    def add(self, name, **settings):
        self.config = self.config.but(providers=self.config.providers | {name: Provider(**settings)})

    async def reply(self, model, *history, effort=Effort.DEFAULT, tools=(READ,), max_tokens=None):
        history = history or [UserMessage(text="Hello")]
        query = Query("chat1", model, effort, "Be brief.", history, tools, lambda _: b"pixels", max_tokens)
        return await self.models.reply(query, self.deltas.append)

    def streamed(self, kind="text"):
        return "".join(delta.text for delta in self.deltas if delta.kind == kind)


@pytest.fixture
async def rig(model):
    rig = Rig(model)
    yield rig
    await rig.models.close()
