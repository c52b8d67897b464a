"""Calls the plugins' hooks, in their order and each within its deadline."""

import asyncio
import contextlib
import copy
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Final

from pydantic import TypeAdapter

from longwatch import plugin
from longwatch.agent.hooks import HookDecision, ProposedCall
from longwatch.core import wording
from longwatch.core.chats import Chat
from longwatch.core.errors import Denied, UserError
from longwatch.core.events import Entry, RunMoved
from longwatch.core.record import JsonObject
from longwatch.core.runs import NEXT, Run
from longwatch.mcp.requester import Requester
from longwatch.plugin import Allow, Ask, Change, Context, Deny
from longwatch.plugin.declarations import Event, Function, HookDeclaration
from longwatch.rpc.notices import ChatDeleted, EventNotice, Notice, RunNotice
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.index import Offered
from longwatch.runtime.features.plugins.invocation import CallContext
from longwatch.runtime.features.plugins.results import checked_instructions, require_text
from longwatch.runtime.features.plugins.running_plugin import call_with_context, maybe_await
from longwatch.store.store import Store
from longwatch.tools.tool import ToolContext

HOOK_SECONDS: Final = 10
_IDLE_SECONDS: Final = 5
_CHANGE: Final = TypeAdapter(Change)


class PluginHooks:
    def __init__(self, host: PluginHost, store: Store) -> None:
        self._host = host
        self._store = store
        self._working: set[str] = set()
        self._idle_timer: asyncio.TimerHandle | None = None

    async def before_tool(
        self,
        proposal: ProposedCall,
        revise: Callable[[JsonObject], Awaitable[ProposedCall]],
        tool_context: ToolContext,
    ) -> HookDecision:
        """Ask each guard about a call, and merge their decisions. Raises Denied if one refuses or fails."""
        guards, call_context = await self._guards_or_deny(proposal), call_context_of(tool_context)
        decisions, changed_at = list[object](), 0
        for guard in guards:
            decisions.append(decision := await _ask_guard_or_deny(guard, proposal, call_context))
            if isinstance(decision, Change) and decision.arguments not in (None, proposal.arguments):
                try:
                    proposal = await revise(dict(decision.arguments or {}))
                except UserError as error:
                    raise Denied(
                        f"The plugin {guard.by.name} changed this call, and spoilt it. {error}"
                    ) from None
                changed_at = len(decisions) - 1
        # Guards that ran before the last change see the final arguments, and can no longer change them.
        for position, guard in enumerate(guards[:changed_at]):
            decisions[position] = await _ask_guard_or_deny(guard, proposal, call_context)
        asks = [
            f"{guard.by.name}: {each.reason}"
            for guard, each in zip(guards, decisions, strict=True)
            if isinstance(each, Ask)
        ]
        changes = [each for each in decisions if isinstance(each, Change)]
        return HookDecision(
            Allow() in decisions,
            wording.one_line("; ".join(asks), 300),
            {name: value for each in changes for name, value in each.environment.items()},
            "\n".join(each.prelude for each in changes if each.prelude),
            tuple(text for each in changes for text in each.hidden if text),
        )

    async def objects_to(self, proposal: ProposedCall, chat: Chat, run: Run, requester: Requester) -> bool:
        """Run the guards, and return whether any would deny, ask about or change the call."""
        call_context = CallContext(chat, run, requester)
        try:
            guards = await self._guards_or_deny(proposal)
            decisions = [await _ask_guard_or_deny(guard, proposal, call_context) for guard in guards]
        except Denied:
            return True
        return any(
            isinstance(each, Ask)
            or (isinstance(each, Change) and each.arguments not in (None, proposal.arguments))
            for each in decisions
        )

    async def after_tool(self, proposal: ProposedCall, text: str, tool_context: ToolContext) -> str:
        """Pass a result through each hook. If one fails the result is withheld, since it may hide secrets."""

        async def run(function: Function, text: str, context: Context) -> str:
            changed = await maybe_await(function(context, _to_plugin_tool_call(proposal), text))
            return text if changed is None else require_text(changed)

        for by, hooked in self._host.index.hooks["after_tool"]:
            work = partial(run, hooked.function, text)
            try:
                text = await by.call("after a tool", work, call_context_of(tool_context), HOOK_SECONDS)
            except UserError as error:
                return f"[The call ran, but its result was withheld. {error}]"
        return text

    async def instructions(self, chat: Chat, run: Run, requester: Requester) -> list[str]:
        async def build(function: Function, context: Context) -> str:
            return checked_instructions(await maybe_await(function(context)) or "")

        texts, call_context = [], CallContext(chat, run, requester)
        for by, hooked in (await self._host.wait_until_ready()).hooks["prompt"]:
            with contextlib.suppress(UserError):  # It is reported, and the turn goes on without.
                work = partial(build, hooked.function)
                texts.append(await by.call("to build the prompt", work, call_context, HOOK_SECONDS))
        return [text for text in texts if text.strip()]

    async def starting(self, chat: Chat, run: Run, requester: Requester, *, is_first: bool) -> None:
        """Run the turn_start hooks, after the chat_start hooks on a chat's first turn."""
        events: list[Event] = ["chat_start", "turn_start"] if is_first else ["turn_start"]
        for event in events:
            for by, hooked in (await self._host.wait_until_ready()).hooks[event]:
                with contextlib.suppress(UserError):
                    work = partial(call_with_context, hooked.function)
                    await by.call(f"on {event}", work, CallContext(chat, run, requester), HOOK_SECONDS)

    def on_notice(self, notice: Notice) -> None:
        """Fire the hooks that nothing waits for: `chat_end`, `turn_end` and `idle`."""
        match notice:
            case ChatDeleted():
                self._spawn_hooks("chat_end", CallContext(gone=notice.chat))
            # The event comes once. A run that has ended is still announced, as when its worker spends more.
            case EventNotice(entry=Entry(event=RunMoved(status=status), run=str(ended))) if not NEXT[status]:
                with contextlib.suppress(UserError):
                    if (run := self._store.runs.get(ended)).kind in ("turn", "task", "loop"):
                        self._spawn_hooks("turn_end", CallContext(self._store.chats.get(run.chat), run))
            case RunNotice(run=run):
                self._reset_idle_timer(run)

    async def _guards_or_deny(self, proposal: ProposedCall) -> list[Offered[HookDeclaration]]:
        index = await self._host.wait_until_ready()
        for slot in index.broken_guards:
            raise Denied(f"This call was blocked, since a guard could not be loaded. {slot.error}")
        return [each for each in index.hooks["before_tool"] if each.it.tool in (None, proposal.access.tool)]

    def _reset_idle_timer(self, run: Run) -> None:
        (self._working.add if run.is_working else self._working.discard)(run.id)
        if self._idle_timer:
            self._idle_timer.cancel()
        if not self._working:
            loop = asyncio.get_running_loop()
            self._idle_timer = loop.call_later(_IDLE_SECONDS, self._spawn_hooks, "idle", CallContext())

    def _spawn_hooks(self, event: Event, call_context: CallContext) -> None:
        for by, hooked in self._host.index.hooks[event]:
            by.spawn(hooked.function, f"on {event}", call_context, HOOK_SECONDS)


async def _ask_guard_or_deny(
    guard: Offered[HookDeclaration], proposal: ProposedCall, call_context: CallContext
) -> object:
    async def judge(context: Context) -> object:
        match decision := await maybe_await(guard.it.function(context, _to_plugin_tool_call(proposal))):
            case None | Allow():
                return decision
            case Ask() | Deny():
                return type(decision)(require_text(decision.reason))
            case Change():
                return _CHANGE.validate_python(vars(decision))
        raise TypeError(f"it returned {decision!r}, not None, Allow(), Ask(…), Deny(…) or Change(…)")

    try:
        decision = await guard.by.call("before a tool", judge, call_context, HOOK_SECONDS)
    except UserError as error:
        raise Denied(f"This call was blocked, since a guard failed. {error}") from None
    if isinstance(decision, Deny):
        raise Denied(f"The plugin {guard.by.name} denied this call: {decision.reason}")
    return decision


def _to_plugin_tool_call(proposal: ProposedCall) -> plugin.ToolCall:
    access = proposal.access
    path = Path(access.path) if access.path else None
    arguments = copy.deepcopy(proposal.arguments)
    return plugin.ToolCall(access.tool, arguments, path, access.command, access.host, proposal.addresses)


def call_context_of(tool_context: ToolContext) -> CallContext:
    return CallContext(tool_context.chat, tool_context.run, tool_context.requester)
