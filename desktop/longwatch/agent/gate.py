"""Runs every tool call in the same steps: validate, authorise, execute, run the after-hooks, save."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Final

from pydantic import JsonValue, ValidationError
from pydantic_core import to_json

from longwatch.agent.halt import Halt
from longwatch.agent.hooks import Hooks, PromptInbox, ProposedCall
from longwatch.agent.model_retry import THINKING
from longwatch.agent.permissions import Authoriser
from longwatch.agent.requester import Requesters
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.agent.system_prompt import RequestBuilder
from longwatch.changes.tracker import ChangeTracker
from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.errors import Denied, UserError, did_you_mean
from longwatch.core.events import ToolStarted
from longwatch.core.messages import CallStatus, ToolCall, ToolResult
from longwatch.core.permissions import Access, Effect
from longwatch.core.prompts import Prompt, Question
from longwatch.core.record import JsonObject, explain, new_id
from longwatch.core.runs import Activity
from longwatch.core.tools import headline
from longwatch.core.workers import SUBMIT
from longwatch.mcp.requester import Requester
from longwatch.mcp.results import NoAnswer, ServerError
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.database import CannotSave
from longwatch.system.keys import mask_texts
from longwatch.tools.tool import Arguments, Output, Tool, Toolbox, ToolContext

logger = logging.getLogger(__name__)

_AFTER_HOOK_SECONDS: Final = 1


@dataclass
class _CheckedCall:
    """A call whose tool was found and whose arguments are valid, with what the later steps add."""

    call: ToolCall
    tool: Tool[Any]
    arguments: Arguments
    context: ToolContext
    proposal: ProposedCall | None = None
    changed_arguments: str | None = None
    """The arguments as JSON, if a plugin changed them."""

    @property
    def access(self) -> Access:
        """The access that the call needs. A call resumed after a restart has no proposal, so assume ACT."""
        return self.proposal.access if self.proposal else Access(self.call.name, Effect.ACT)


@dataclass(eq=False)
class Gate:
    _log: RunLog
    _limits: EffectiveLimits
    _request: RequestBuilder
    _authoriser: Authoriser
    _requesters: Requesters
    _inbox: PromptInbox
    _toolbox: Toolbox
    _hooks: Hooks
    _changes: ChangeTracker
    _sandboxes: Sandboxes

    def __post_init__(self) -> None:
        self._effect_lock = asyncio.Lock()
        self._external_calls: set[asyncio.Task[ToolResult]] = set()

    async def run_pending_calls(self) -> None:
        """Give each pending call its result. The repeatable ones run together, the rest in order."""
        for repeatable, calls in groupby(self._log.history.pending_calls, self._is_repeatable):
            if repeatable:
                async with asyncio.TaskGroup() as together:
                    for call in calls:
                        together.create_task(self.run_call(call))
            else:
                for call in calls:
                    await self.run_call(call)

    async def close(self) -> None:
        """Wait for the call that is changing something to finish, and let no other begin."""
        if not self._log.history.paused:
            await self._effect_lock.acquire()
        if self._external_calls:
            await asyncio.wait(self._external_calls)

    def _is_repeatable(self, call: ToolCall) -> bool:
        tool = self._toolbox.find(call.name)
        return tool is not None and tool.repeatable

    async def run_call(self, call: ToolCall, external: Tool[Any] | None = None) -> ToolResult:
        """Check, run and record a call. `external` is an outside agent's own tool, which that agent runs."""
        self._log.check_folder()
        async with self._requesters.open(str(headline(call)), call.id) as requester:
            try:
                checked = self._validate(call, requester, external)
                if call.id not in self._log.history.paused:  # A paused one was permitted before it ran.
                    await self._authorise(checked)
            except Exception as error:  # noqa: BLE001 - a check that fails blocks the call, not the turn
                return self.save_result(call, _error_output(call, error, began=False))
            if external:
                return await self._execute_external(checked)
            async with contextlib.nullcontext() if checked.tool.repeatable else self._effect_lock:
                return await self._execute(checked)

    async def _execute_external(self, checked: _CheckedCall) -> ToolResult:
        """Execute without the lock: an outside agent may want all calls allowed before it runs any."""
        async with self._effect_lock:
            self._external_calls.add(running := asyncio.create_task(self._execute(checked)))
        running.add_done_callback(self._external_calls.discard)
        return await running

    def _validate(self, call: ToolCall, requester: Requester, external: Tool[Any] | None) -> _CheckedCall:
        """Find the tool, parse the arguments and check the run's tool list. Raises UserError."""
        toolbox, chat = self._toolbox, self._log.chat
        meant = call if external else toolbox.resolve_alias(call)
        context = ToolContext(
            Path(chat.folder),
            self._log.history.seen,
            self._authoriser.search_filter(call.name),
            lambda questions: self._ask_questions(call, questions),
            self._limits.tool_list(),
            requester,
            chat,
            self._log.current,
            call.id,
            known_contents=self._known_contents,
        )
        tool = external or toolbox.find(meant.name)
        if tool is None:
            offered = [each.name for each in self._request.offered_tools()]
            raise UserError(
                f"There is no tool {call.name}.{did_you_mean(call.name, offered)} "
                f"The tools are: {', '.join(offered) or 'none'}."
            )
        history = self._log.history
        revised = history.changed_arguments.get(call.id) if call.id in history.paused else None
        arguments = _parse_arguments(tool, revised or meant.arguments)
        self._deny_unless_on_tool_list(tool, arguments)
        return _CheckedCall(call, tool, arguments, context, changed_arguments=revised)

    async def _known_contents(self, path: Path) -> set[str]:
        """Return the digests of contents that the model knows unread: files that it made, and attachments."""
        created = await self._changes.digests_if_created_by(self._log.chat_id, path)
        return created | self._log.history.whole_attachment_digests

    async def _authorise(self, checked: _CheckedCall) -> None:
        """Run the plugins' `before_tool` hooks, then apply the mode and rules, which may ask the user."""
        tool = checked.tool

        async def revise(shown: JsonObject) -> ProposedCall:
            checked.changed_arguments = to_json(tool.apply_hook_change(checked.arguments, shown)).decode()
            checked.arguments = _parse_arguments(tool, checked.changed_arguments)
            return await _update_proposal(checked)

        decision = await self._hooks.before_tool(await _update_proposal(checked), revise, checked.context)
        assert checked.proposal
        unconfined = await self._authoriser.authorise(
            checked.call, tool, checked.arguments, checked.proposal.access, checked.context, decision
        )
        self._deny_unless_on_tool_list(tool, checked.arguments)  # It may change while the user is asked.
        checked.context = replace(
            checked.context,
            environment=decision.environment,
            prelude=decision.prelude,
            hidden=decision.hidden,
            may_run_unconfined=unconfined,
        )

    def _deny_unless_on_tool_list(self, tool: Tool[Any], arguments: Arguments) -> None:
        allowed = self._limits.tool_list()
        if not tool.is_allowed(arguments, allowed):
            if allowed.names == {SUBMIT}:
                raise Denied(f"This call was denied: it is time to wrap up. Call {SUBMIT} now.")
            names = ", ".join(sorted(allowed.names)) or "nothing"
            raise Denied(f"This call was denied: it is not on this run's tool list, which has {names}.")

    async def _execute(self, checked: _CheckedCall) -> ToolResult:
        """Journal the intent, run the tool with undo recording, run the after-hooks and save the result."""
        call, tool, folder = checked.call, checked.tool, checked.context.folder
        self._log.check_folder()  # An approval can take days.
        can_watch = tool.runs_a_command and await self._sandboxes.can_watch(folder)
        async with contextlib.AsyncExitStack() as stack:
            changes, run = self._changes, self._log.current
            try:
                recording = await stack.enter_async_context(
                    changes.recording(run, call.id, folder, checked.access, can_watch=can_watch)
                )
            except Denied as refusal:
                return self.save_result(call, _error_output(call, refusal, began=False))
            checked.context = replace(checked.context, recording=recording)
            # Commit first: after a crash, an intent with no result is how we know the call may have run.
            with self._log.store.transaction():
                if call.id not in self._log.history.paused:
                    changed = checked.changed_arguments
                    self._log.record(ToolStarted(call=call.id, arguments=changed, repeatable=tool.repeatable))
                self._log.set_activity(Activity.USING_TOOL, str(headline(call)))
            began = time.monotonic()
            try:
                output = await tool.run(checked.arguments, checked.context)
            except Exception as error:  # noqa: BLE001 - a tool's fault must not take the turn down
                output = _error_output(call, error, began=not tool.repeatable)
            seconds = time.monotonic() - began
            with contextlib.suppress(asyncio.CancelledError):  # A stop is passed on below.
                await self._log.store.runs.wait_while_locked(self._log.run)
        reviewing = asyncio.ensure_future(self._run_after_hooks(checked, output))
        # The call has had its effect, so its result is saved even if the run is being stopped.
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.shield(reviewing)
        if not reviewing.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([reviewing], timeout=_AFTER_HOOK_SECONDS)
        if not ((task := asyncio.current_task()) and task.cancelling()):
            await self._log.store.runs.wait_while_locked(self._log.run)
        unseen = Output("[The call ran, but the run was stopped before its result was read.]", output.status)
        with self._log.store.transaction():
            result = self.save_result(call, unseen if reviewing.cancel() else reviewing.result(), seconds)
            if not self._log.history.pending_calls:  # Set here, it needs no synced commit of its own.
                self._log.set_activity(Activity.THINKING, THINKING)
        if task and task.cancelling():
            raise asyncio.CancelledError  # It was held back only to learn how far the call got.
        return result

    async def _run_after_hooks(self, checked: _CheckedCall, output: Output) -> Output:
        shown = checked.tool.hook_arguments
        proposal = checked.proposal or ProposedCall(checked.access, shown(checked.arguments))
        after_tool, context = self._hooks.after_tool, checked.context
        if output.diff:
            output = replace(output, diff=mask_texts(context.hidden, output.diff))
        if output.error:
            return replace(output, error=await after_tool(proposal, output.error, context) or " ")
        text = await after_tool(proposal, output.text, context)
        if changed := checked.changed_arguments:
            text = f"[A plugin changed the arguments to {wording.one_line(changed, 1000)}]\n{text}"
        return replace(output, text=text)

    def save_result(self, call: ToolCall, output: Output, seconds: float = 0.0) -> ToolResult:
        """Mask and journal a call's result, close its open prompts, and reset the run's crash count."""
        store, mask = self._log.store, self._log.store.masked
        output = replace(output, text=mask(output.text), diff=output.diff and mask(output.diff))
        with store.transaction():
            for prompt in store.prompts.of_call(self._log.chat_id, call.id):
                if prompt.state == "open":
                    store.prompts.put(prompt.but(state="expired" if prompt.fleeting else "cancelled"))
            result = self._log.record_result(call, output, seconds)
            if self._log.current.crashes:
                store.runs.update(self._log.run, crashes=0)
        return result

    async def _ask_questions(self, call: ToolCall, questions: Sequence[Question]) -> JsonValue:
        prompt = self._log.find_prompt(call, "question") or Prompt(
            id=new_id(),
            run=self._log.run,
            chat=self._log.chat_id,
            kind="question",
            origin=call.name,
            needs=self._log.current.access.at_most(Level.TRUSTED),
            title=questions[0].text if len(questions) == 1 else f"{len(questions)} questions",
            questions=tuple(questions),
            call=call.id,
            opened_at=time.time(),
        )
        return (await self._inbox.ask(prompt)).answer


def _parse_arguments(tool: Tool[Any], text: str) -> Arguments:
    shape: type[Arguments] = tool.arguments
    try:
        return shape.model_validate_json(text.strip() or "{}")
    except ValidationError as error:
        known = ", ".join(field.alias or name for name, field in shape.model_fields.items()) or "nothing"
        raise UserError(f"Bad arguments for {tool.name}: {explain(error)}. It takes: {known}.") from None


async def _update_proposal(checked: _CheckedCall) -> ProposedCall:
    access = await checked.tool.access(checked.arguments, checked.context)
    addresses = await checked.context.lookup(access.host).addresses_within() if access.host else ()
    checked.proposal = ProposedCall(access, checked.tool.hook_arguments(checked.arguments), addresses)
    return checked.proposal


def _error_output(call: ToolCall, error: Exception, *, began: bool) -> Output:
    """Turn an error into a result, or re-raise Halt and CannotSave. With `began`, the call may have acted."""
    if isinstance(error, Halt | CannotSave):
        raise error  # These are the run's trouble, not the call's.
    if isinstance(error, NoAnswer) and began:
        return Output.unknown(error=str(error))
    if isinstance(error, ServerError):
        return Output("", CallStatus.ERROR, error=str(error))
    if isinstance(error, UserError):
        return Output(str(error), CallStatus.DENIED if isinstance(error, Denied) else CallStatus.ERROR)
    logger.error("The tool %s failed", call.name, exc_info=error)
    return Output(f"The tool failed unexpectedly: {error!r}", CallStatus.ERROR)
