"""Checks of the plugins, and the checks that they bring."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Final

from longwatch import plugin
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.plugins import PluginState
from longwatch.mcp.results import NoAnswer
from longwatch.plugin.declarations import Function
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.plugin_thread import PluginFault
from longwatch.runtime.features.plugins.running_plugin import RunningPlugin, call_with_context
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.doctor_types import SECONDS, CheckResult, DoctorCheck, Remedy

_FIX_SECONDS: Final = 60
_IN_A_CHECK: Final = "in its check"


class PluginChecks:
    def __init__(self, host: PluginHost, config: Configuration) -> None:
        self._host = host
        self._config = config

    def checks(self) -> Iterator[DoctorCheck]:
        index = self._host.index
        yield DoctorCheck("plugins", "the plugins", self._report_loaded)
        for state in index.states:
            subject = f"the plugin {state.name} ({state.path})"
            yield DoctorCheck("plugins", subject, partial(self._check_state, state))
        for name, (by, check) in index.checks.items():
            # The plugin's own deadline comes first, since it can name the line that hangs.
            look = partial(_run_plugins_check, name, by, check.function, check.fix)
            yield DoctorCheck("plugins", name, look, SECONDS + 1)

    async def _report_loaded(self) -> CheckResult:
        loaded = [state.name for state in self._host.index.states if state.status == "loaded"]
        return CheckResult("ok", f"Loaded: {', '.join(loaded)}." if loaded else "No plugin is loaded.")

    async def _check_state(self, state: PluginState) -> CheckResult | None:
        reload = Remedy("Reload", partial(self._reload, state.name))
        error = state.prefix_with_name(state.error or "")
        if state.status == "failed":
            slot = self._host.get_slot(state.name)
            if slot.source.shown != state.path:  # A fix would hit the other plugin with this name.
                return CheckResult("error", f"{state.path} did not load. {state.error}")
            if slot.is_broken_guard:  # Doing without a guard is for the user alone to decide.
                advice = "It judges tool calls, so they are blocked until it loads or you switch it off."
                return CheckResult("error", error, advice, reload)
            remedy = Remedy("Reload or switch off", partial(self._reload_or_switch_off, state.name))
            return CheckResult("error", error, f"Fix that, or do without {state.path}.", remedy)
        if state.error:
            return CheckResult("warning", error, "Its last good version is still at work.", reload)
        # A check that fails has a finding of its own.
        if faults := [fault for fault in state.faults if f"failed {_IN_A_CHECK} " not in fault]:
            text = f"{state.name} has had {wording.count(len(faults), 'fault')}. {faults[-1]}"
            return CheckResult("warning", text, remedy=reload)
        return None

    async def _reload(self, name: str) -> str:
        await self._host.load(self._host.get_slot(name))
        if error := self._host.get_state(name).error:
            raise UserError(f"{name} still does not load. {error}")
        return f"{name} was loaded again."

    async def _reload_or_switch_off(self, name: str) -> str:
        slot = self._host.get_slot(name)
        await self._host.load(slot)
        if not slot.error:
            return f"{slot.name} was loaded again."
        if slot.is_broken_guard:
            raise UserError(f"{slot.name} still does not load. {slot.error}")
        self._config.change((("plugins", slot.name, "enabled"), False))
        await self._host.wait_until_ready()
        return f"{slot.name} still does not load, so it was switched off."


async def _run_plugins_check(
    name: str, by: RunningPlugin, check: Function, fix: Function | None
) -> CheckResult:
    async def look(context: plugin.Context) -> plugin.Finding | None:
        found = await call_with_context(check, context)
        if found is None or isinstance(found, plugin.Finding):
            return found
        raise TypeError(f"a check returns None or a Finding, not {type(found).__name__}")

    async def apply(work: Callable[[plugin.Context], Awaitable[object]]) -> str:
        try:
            said = await by.call(f"in the fix for {name}", work, seconds=_FIX_SECONDS)
        except PluginFault as fault:
            raise NoAnswer(str(fault)) from None
        return said if isinstance(said, str) and said else f"The fix for {name} has run."

    found = await by.call(f"{_IN_A_CHECK} {name}", look, seconds=SECONDS)
    if found is None:
        return CheckResult("ok", f"{name} passed.")
    remedy = Remedy("Fix", partial(apply, partial(call_with_context, fix))) if fix else None
    return CheckResult(
        "warning" if found.warning else "error", f"{name}: {found.problem}", str(found.advice), remedy
    )
