"""The `plugins.*` and `actions.*` methods."""

from pydantic import ValidationError

from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.plugins import PluginAction, PluginState
from longwatch.core.record import explain
from longwatch.mcp.results import NoAnswer
from longwatch.plugin import Context, PluginError
from longwatch.rpc.methods import plugins as rpc
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.invocation import CallContext
from longwatch.runtime.features.plugins.plugin_thread import PluginFault
from longwatch.runtime.features.plugins.results import PluginOutcome, outcome_of
from longwatch.runtime.features.plugins.signatures import as_keywords
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.store import Store


class PluginMethods:
    def __init__(self, host: PluginHost, config: Configuration, store: Store) -> None:
        self._host = host
        self._config = config
        self._store = store

    @endpoint(Transaction.NONE)
    async def list(self, request: rpc.ListPlugins) -> tuple[PluginState, ...]:
        self._config.settings()
        return (await self._host.wait_until_ready()).states

    @endpoint(Transaction.INTENT_FIRST)
    async def configure(self, request: rpc.ConfigurePlugin) -> PluginState:
        await self._host.wait_until_ready()
        slot = self._host.get_slot(request.name)
        old = self._config.checked().plugins.get(slot.name, {})
        table = {"enabled": old.get("enabled") if request.enabled is None else request.enabled}
        if request.settings is not None:
            if slot.loaded:
                await slot.loaded.validate_settings(request.settings)
            table = dict.fromkeys(old) | request.settings | table
        self._config.change(*((("plugins", slot.name, key), value) for key, value in table.items()))
        await self._host.wait_until_ready()
        return self._host.get_state(slot.name)

    @endpoint(Transaction.INTENT_FIRST)
    async def reload(self, request: rpc.ReloadPlugin) -> PluginState:
        await self._host.wait_until_ready()
        slot = self._host.get_slot(request.name)
        await self._host.load(slot)
        return self._host.get_state(slot.name)

    async def reload_all_or_raise(self) -> str:
        await self._host.wait_until_ready()
        await self._host.reload()
        states = self._host.index.states
        if errors := [each.prefix_with_name(each.error_text) for each in states if each.error]:
            raise UserError(" ".join(errors))
        return f"{sum(each.status == 'loaded' for each in states)} loaded"

    @endpoint(Transaction.NONE)
    async def actions(self, request: rpc.ListActions) -> tuple[PluginAction, ...]:
        return tuple(each.it.shown for each in (await self._host.wait_until_ready()).actions.values())

    @endpoint(Transaction.INTENT_FIRST)
    async def call(self, request: rpc.CallAction, access: Level) -> rpc.ActionResult:
        by, action = (await self._host.wait_until_ready()).actions.find(request.action)
        access.require(action.shown.needs, request.action)

        async def run(context: Context) -> PluginOutcome:
            try:
                arguments = action.arguments.model_validate(request.args)
            except ValidationError as error:
                raise PluginError(f"That does not fit {request.action}: {explain(error)}.") from None
            outcome = await outcome_of(action.function(context, **as_keywords(arguments)))
            if outcome.turn:
                raise ValueError("only a command can start a turn")
            return outcome

        chat = self._store.chats.get(request.chat) if request.chat else None
        call_context = CallContext(chat, needs=access.at_most(Level.TRUSTED))
        try:
            outcome = await by.call(f"in {request.action}", run, call_context)
        except PluginFault as fault:
            raise NoAnswer(str(fault)) from None  # It may have done part of its work, so it is not run again.
        return self._store.masked(rpc.ActionResult(message=outcome.message, data=outcome.data))
