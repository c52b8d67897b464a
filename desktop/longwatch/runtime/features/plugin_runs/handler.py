"""Does the work of a plugin's run: a command, a job, or an answer in a chat of its own type."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Iterator, Sequence

from longwatch import plugin
from longwatch.agent.halt import Halt
from longwatch.agent.turn import Turn
from longwatch.core.access import Level
from longwatch.core.events import CommandRan
from longwatch.core.messages import Delta, Message, Reply, Text, UserMessage
from longwatch.core.plugins import Routine
from longwatch.core.runs import Activity, Reason, Run, Status
from longwatch.runtime.features.agent import run_turn
from longwatch.runtime.features.agent.run_handler import TurnHandler, TurnRunner
from longwatch.runtime.features.plugins.declarations import ReadyChatType
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.index import Offered
from longwatch.runtime.features.plugins.invocation import CallContext
from longwatch.runtime.features.plugins.results import PluginOutcome, outcome_of, require_text
from longwatch.runtime.features.plugins.running_plugin import maybe_await
from longwatch.runtime.kernel.run_executor import RunExecutor
from longwatch.store.store import Store


class PluginRunHandler(TurnHandler):
    def __init__(self, turns: TurnRunner, host: PluginHost, store: Store) -> None:
        super().__init__(turns, self._run_plugin_then_turn)
        self._host = host
        self._store = store

    def cannot_resume(self, run: Run) -> Halt:
        detail = f"{run.detail} A plugin's work cannot be resumed."
        return Halt(Status.INTERRUPTED, Reason.CANNOT_RESUME, detail)

    async def _prepare(self, turn: Turn) -> None:
        """Wait for the worktree and the plugins. A plugin's work needs neither a model nor a sandbox."""
        await self._turns.prepare_without_model(turn.log)

    async def _finish_step(self, turn: Turn, executor: RunExecutor) -> None:
        """Let a plugin that is working finish, since its work has no steps."""
        if not (run := turn.log.current).routine:
            await super()._finish_step(turn, executor)
        elif run.is_working:
            await asyncio.wait([executor.task])

    async def _run_plugin_then_turn(self, turn: Turn) -> Halt:
        routine = turn.log.current.routine
        assert routine
        await self._call_plugin(routine, turn)
        if turn.log.current.routine:
            await turn.wait_until_workers_end()
            return Halt(Status.COMPLETED, Reason.FINISHED)
        self._turns.check_model(turn.log.chat_id)
        return await run_turn(turn)

    async def _call_plugin(self, routine: Routine, turn: Turn) -> None:
        """Call the plugin's function. Afterwards the run has its result, or has become a turn."""
        index, run = await self._host.wait_until_ready(), turn.log.current
        turn.log.set_activity(Activity.USING_TOOL, "Answering" if routine.kind == "chat" else run.title)
        async with turn.requesters.open(run.title) as requester:
            # Whoever may start the run may answer its questions.
            needs = (run := turn.log.current).access.at_most(Level.TRUSTED)
            call_context = CallContext(turn.log.chat, run, requester, needs)
            if routine.kind == "chat":
                return await self._answer_in_chat(index.chat_types.find(routine.name), turn, call_context)
            if routine.kind == "job":
                by, job = index.jobs.find(routine.name)
                what, function, arguments = f"in its job {job.name}", job.function, {}
            else:
                by, command = index.commands.find(routine.name)
                what, function = f"in /{routine.name}", command.function
                arguments = command.arguments(routine.text)
            outcome = await by.call(what, lambda ctx: outcome_of(function(ctx, **arguments)), call_context)
            return self._save_outcome(turn, outcome)

    def _save_outcome(self, turn: Turn, outcome: PluginOutcome) -> None:
        """Store a plugin's result. If it asks for a turn, the run becomes that turn."""
        with self._store.transaction():
            if outcome.message or outcome.data is not None:
                turn.log.record(CommandRan(text="", output=outcome.message, data=outcome.data))
            self._store.runs.update(turn.log.run, result=outcome.message, data=outcome.data)
            if outcome.turn:
                turn.log.record(outcome.turn)
                self._store.runs.update(turn.log.run, kind="turn", routine=None, result=None)

    async def _answer_in_chat(
        self, offered: Offered[ReadyChatType], turn: Turn, call_context: CallContext
    ) -> None:
        log, loop, chat_type = turn.log, asyncio.get_running_loop(), offered.it
        if chat_type.shown.attachments:
            await turn.attacher.attach_mentions()
        messages, listening = self._as_plugin_messages(log.history.messages), True

        def steering() -> list[plugin.Message]:
            known = len(log.history.messages)
            if listening and chat_type.shown.steering:
                log.deliver_steering()
            return self._as_plugin_messages(log.history.messages[known:])

        def stream(piece: str) -> None:
            if listening:
                log.add_to_draft(Delta(kind="text", text=piece))

        async def answer(context: plugin.Context) -> str:
            pieces = []
            async for piece in _as_async_iterator(await maybe_await(chat_type.function(context, messages))):
                pieces.append(piece := require_text(piece))
                loop.call_soon_threadsafe(stream, piece)
            return "".join(pieces)

        try:
            call_context = dataclasses.replace(call_context, steering=steering)
            text = await offered.by.call("in its chat", answer, call_context)
        finally:
            listening = False
        with self._store.transaction():
            log.record_and_clear_draft(Reply(model=chat_type.shown.name, parts=(Text(text=text),)))
            self._store.runs.update(log.run, result=text)

    def _as_plugin_messages(self, history: Sequence[Message]) -> list[plugin.Message]:
        messages: list[plugin.Message] = []
        for message in history:
            if not isinstance(message, UserMessage):
                messages.append(plugin.Message("plugin", message.text))
                continue
            attachments = tuple(
                plugin.Attachment(
                    each.name,
                    self._store.blobs.read(each.whole.hash).decode() if each.whole else each.text,
                    tuple(self._store.blobs.read(image.hash) for image in each.images),
                )
                for each in message.attachments
            )
            # What a message names with `@` follows it as a message with no text.
            follows = messages and message.author == "longwatch" and not message.text
            first = messages.pop() if follows else plugin.Message("user", message.text, ())
            messages.append(plugin.Message("user", first.text, first.attachments + attachments))
        return messages


async def _as_async_iterator(answer: object) -> AsyncIterator[object]:
    if isinstance(answer, AsyncIterator):
        async for piece in answer:
            yield piece
    else:
        for piece in answer if isinstance(answer, Iterator) else [answer or ""]:
            yield piece
