"""A terminal, used through the socket."""

from longwatch.rpc.methods.terminals import ReadTerminal, TypeInTerminal
from tests.support.waiting import until


class Attached:
    def __init__(self, app, run):
        self.app, self.run, self.id = app, run, run.id

    @classmethod
    async def start(cls, app, text, **options):
        return cls(app, await app.send(text, **options))

    async def text(self):
        return (await self.app.call(ReadTerminal(run=self.id))).text

    async def shows(self, text):
        async def is_shown():
            return text in await self.text()

        await until(is_shown)

    async def type(self, keys, **how):
        await self.app.call(TypeInTerminal(run=self.id, keys=keys, **how))
