"""The calls of an outside agent that are on their way through the gate. Any number may be, at once."""

import asyncio
import json
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from longwatch.agent.gate import Gate
from longwatch.agent.hooks import PromptInbox
from longwatch.agent.model_retry import THINKING
from longwatch.agent.outside.external_tool import ExternalTool
from longwatch.agent.outside.recorder import OutsideRecorder
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.agent.worker_supervision import check_worker
from longwatch.backends.outside.contract import CallRefused, OutsideCall, OutsideCallResult
from longwatch.core.events import ToolStarted
from longwatch.core.messages import ToolCall, ToolResult
from longwatch.core.record import JsonObject
from longwatch.core.runs import Activity
from longwatch.core.tools import headline
from longwatch.tools.tool import Toolbox

T = TypeVar("T")


@dataclass(eq=False)
class OutsideCalls:
    _log: RunLog
    _limits: EffectiveLimits
    _inbox: PromptInbox
    _gate: Gate
    _toolbox: Toolbox
    _recorder: OutsideRecorder
    _unconfined: bool

    def __post_init__(self) -> None:
        self.fault: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        """The first error in a call that must end the run, such as a full disk."""
        self._announced: dict[str, tuple[ExternalTool, ToolCall]] = {}
        self._asked: dict[str, tuple[ExternalTool, ToolCall, asyncio.Task[ToolResult]]] = {}
        self._tasks: set[asyncio.Task[object]] = set()
        self._has_warned = False

    def record_announced(self, call: OutsideCall) -> None:
        if call.id not in self._announced and call.id not in self._asked:
            tool = ExternalTool(call, self._toolbox, unconfined=self._unconfined)
            outside: Literal["asks", "may_not_ask"] = "asks" if tool.repeatable else "may_not_ask"
            ours = self._recorder.record_reply_with_call(call.name, json.dumps(call.arguments), outside)
            self._announced[call.id] = tool, ours
            self._log.set_activity(Activity.USING_TOOL, str(headline(ours)))

    async def request_permission(self, call: OutsideCall) -> JsonObject:
        """Pass a call through the gate. Return the arguments to run it with, or raise CallRefused."""
        if call.id in self._asked:
            # One call may ask for several things, and each is judged by itself.
            await self.record_outcome(call.id, OutsideCallResult("It was allowed, and then asked for more."))
        self._halt_if_over_limits()
        arguments = json.dumps(call.arguments)
        if announced := self._announced.pop(call.id, None):
            ours = self._toolbox.for_clients(announced[1].but(name=call.name, arguments=arguments))
        else:
            ours = self._recorder.record_reply_with_call(call.name, arguments, "asks")
        tool = ExternalTool(call, self._toolbox, unconfined=self._unconfined)
        running = self.start_task(self._gate.run_call(ours, tool))
        self._asked[call.id] = tool, ours, running
        await wait_for_any(tool.permitted, running)
        if tool.permitted.done():
            return tool.permitted.result()
        self._asked.pop(call.id, None)
        if running.cancelled():
            raise CallRefused("The call was withdrawn.")
        prompt = self._log.find_prompt(ours, "approval")
        raise CallRefused(running.result().text, has_note=bool(prompt and prompt.note))

    async def record_outcome(self, call: str, outcome: OutsideCallResult) -> None:
        """End a call with the agent's result, or cancel it if it still waits for permission."""
        if announced := self._announced.pop(call, None):
            self._record_unasked(*announced, outcome)
        elif asked := self._asked.pop(call, None):
            tool, ours, running = asked
            if tool.permitted.done():
                tool.ended.set_result(outcome)
                await asyncio.wait([running])
            else:
                await self._cancel_call(ours, running)
        self._show_thinking_if_idle()

    async def run_longwatch_tool(
        self, name: str, arguments: JsonObject, unwanted: asyncio.Future[None]
    ) -> ToolResult | None:
        """Run a call of one of our tools. If the turn is cut off, it stays pending as a model's would."""
        self._halt_if_over_limits()
        call = self._recorder.record_reply_with_call(name, json.dumps(arguments), None)
        running = self.start_task(self._gate.run_call(call))
        await wait_for_any(running, unwanted)
        if not running.done():
            await self._cancel_call(call, running)
            return None
        self._show_thinking_if_idle()
        return running.result()

    async def cancel_tasks(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=1)

    def start_task(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        """Start a task that ends with the turn, and whose failure fails the turn."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._forward_task_error)
        return task

    def _halt_if_over_limits(self) -> None:
        if not self._log.history.pending_calls:
            check_worker(self._log, self._limits)
        self._limits.check_budget(self._recorder.model)

    async def _cancel_call(self, call: ToolCall, running: asyncio.Task[ToolResult]) -> None:
        """Cancel a call that the agent no longer waits for, and give it a result."""
        running.cancel()
        await asyncio.wait([running])
        if call.id in {each.id for each in self._log.history.pending_calls}:
            self._log.abandon_call(call)
        await self._inbox.resume_after_wait(self._log.run)

    def _forward_task_error(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self.fault.done():
            self.fault.set_result(error)

    def _record_unasked(self, tool: ExternalTool, ours: ToolCall, outcome: OutsideCallResult) -> None:
        """Journal a call that ran without asking, and warn of the first that may have changed things."""
        with self._log.store.transaction():
            self._log.record(ToolStarted(call=ours.id, repeatable=tool.repeatable))
            self._gate.save_result(ours, tool.output_of(outcome, self._log.folder, self._log.history.seen))
            if not (tool.repeatable or outcome.failed or self._has_warned):
                self._has_warned = True
                text = f"The agent used {tool.name} without asking, so no mode or rule applied to it."
                self._log.warn(text)

    def _show_thinking_if_idle(self) -> None:
        if not self._log.history.pending_calls:
            self._log.set_activity(Activity.THINKING, THINKING)


async def wait_for_any(*futures: asyncio.Future[Any]) -> None:
    """Wait until one is done. A cancellation of the wait reaches none of them."""
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
