"""The whole runtime in this process, with a model and a shell that move only when a rule says so."""

import asyncio
import contextlib
import itertools
import shutil
import tempfile
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from longwatch.backends.contract import TooLong
from longwatch.backends.outside.agents import Agents
from longwatch.changes import undo_thread
from longwatch.core.chats import ChatOptions
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.events import IterationEnded, RunMoved
from longwatch.core.messages import Delta, Reply, Text, ToolCall, ToolResult, UserMessage
from longwatch.core.models import ModelInfo
from longwatch.core.runs import NEXT, Delivery, Status
from longwatch.rpc.methods import runs as rpc
from longwatch.rpc.methods.chats import ListCommands, ReadChat, Retry, Send
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.runtime import app, kernel
from longwatch.runtime.features import models
from longwatch.runtime.features.plugins import discovery
from longwatch.runtime.features.tools import shell
from longwatch.runtime.kernel.event_bus import ClientConnection
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths

IN_MEMORY = Path("/dev/shm")  # Most of the time would go to syncing.
SETTLED = 40
# How many turns the event loop gets after a rule. With few, the next rule lands in the middle of things.
TICKS = st.sampled_from([SETTLED, SETTLED, SETTLED, 1, 2, 3])
PICK = st.integers(0, 5)
KINDS = st.sampled_from(["turn", "task", "loop"])
MODES = st.sampled_from(["all", "ask"])
CALLS = st.lists(st.sampled_from(["shell", "shell", "ask_user", "nonsense"]), min_size=1, max_size=3)


class Puppets:
    """Stands in for both `Models` and the shell."""

    def __init__(self):
        self.agents = Agents(Config)
        self.histories = []
        self.commands = Counter()
        self.replies = []
        self.exits = []

    def check(self, model):
        pass

    async def start(self, model):
        pass

    async def close(self):
        pass

    async def describe(self, model):
        return ModelInfo(id=model)

    async def reply(self, query, on_delta):
        if not query.tools:
            return Reply(model=query.model, parts=[Text(text="No, in short.")])
        self.histories.append(list(query.history))
        on_delta(Delta(kind="text", text="Well"))
        return Reply(model=query.model, parts=await self._held(self.replies))

    async def run_line(self, place, command, folder, environment, on_output, prelude):
        self.commands[command] += 1
        return await self._held(self.exits)

    async def _held(self, waiting):
        waiting.append(future := asyncio.get_running_loop().create_future())
        try:
            return await future
        finally:
            waiting.remove(future)


class AtOnce(ThreadPoolExecutor):
    """A real thread would not keep to our ticks."""

    def submit(self, work, /):
        (future := Future()).set_result(work())
        return future


def pick(among, index):
    return among[index % len(among)]


def undone(futures):
    return [future for future in futures if not future.done()]


class RunTable(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(dir=IN_MEMORY if IN_MEMORY.is_dir() else None))
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(AtOnce())
        self.faults = []
        self.loop.set_exception_handler(lambda _, context: self.faults.append(context))
        self.puppets = Puppets()
        self.shell = mock.patch.object(shell, "run_line", self.puppets.run_line)
        self.shell.start()
        self.numbers = itertools.count()
        self.said = []
        self.runs = {}
        self.requests = []
        paths = Paths.under(self.root / "first")
        paths.data.mkdir(parents=True)
        paths.config_file.write_text(
            'model = "test/m"\nruns.at_once = 1\nsandbox.engine = "none"\n'
            '[providers.test]\napi = "openai"\nbase_url = "http://127.0.0.1:1"'
        )
        self.loop.run_until_complete(self.boot(paths))

    async def boot(self, paths):
        self.steps_alive, recovered = 0, asyncio.Event()

        async def listen(*_):
            recovered.set()
            return lambda: None

        with (
            mock.patch.multiple(kernel, Children=lambda _: mock.AsyncMock(), listen=listen),
            mock.patch.object(models, "Models", return_value=self.puppets),
            mock.patch.object(undo_thread, "ThreadPoolExecutor", AtOnce),
            mock.patch.object(discovery, "find", return_value=[]),  # Each plugin has a thread.
        ):
            self.paths, self.runtime = paths, app.build(paths, KeyChain(paths))
            self.serving = asyncio.create_task(self.runtime.run())
            await asyncio.wait_for(recovered.wait(), 30)
            await self.runtime.router.handle(
                ListCommands(), ClientConnection(None)
            )  # It waits for all to be loaded.

    async def shut_down(self):
        self.runtime.lifecycle.terminate()
        while not self.serving.done():
            for future in undone(self.puppets.exits):
                future.set_result(0)
            await asyncio.sleep(0)
        await asyncio.gather(self.serving, *self.requests)
        self.runtime.close()

    def tick(self, ticks):
        self.steps_alive += 1
        for _ in range(ticks):
            self.loop.stop()
            self.loop.run_forever()

    def read(self, request):
        """Without a turn of the event loop."""
        return self.runtime.router.routes[request.method].handler(request)

    def ask(self, request, ticks):
        async def handle():
            with contextlib.suppress(UserError):
                await self.runtime.router.handle(request, ClientConnection(None))
                if isinstance(request, Send | rpc.StartRun) and request.text.startswith("message"):
                    self.said.append(request.text)

        self.requests.append(self.loop.create_task(handle()))
        self.tick(ticks)

    def message(self):
        return f"message {next(self.numbers)}"

    def some_run(self, index, *, unended=False):
        runs = self.read(rpc.ListRuns())
        return pick([run for run in runs if not (unended and run.has_ended)] or runs, index)

    def entries(self, chat):
        return self.read(ReadChat(chat=chat, limit=5000)).entries

    @initialize(kind=KINDS, mode=MODES, names=CALLS)
    def begin(self, kind, mode, names):
        self.start(kind, mode, SETTLED)
        self.call(names)

    @precondition(lambda self: len({run.chat for run in self.runs.values()}) < 3)
    @rule(kind=KINDS, mode=MODES, ticks=TICKS)
    def start(self, kind, mode, ticks):
        order = {"text": self.message(), "options": ChatOptions(folder=str(self.root), mode=mode)}
        iterations = 2 if kind == "loop" else None
        self.ask(Send(**order) if kind == "turn" else rpc.StartRun(**order, iterations=iterations), ticks)

    @precondition(lambda self: undone(self.puppets.replies))
    @rule(index=PICK, outcome=st.sampled_from(["text", "text", UserError, TooLong]), ticks=TICKS)
    def reply(self, index, outcome, ticks):
        future = pick(undone(self.puppets.replies), index)
        if outcome == "text":
            future.set_result([Text(text="Done.")])
        else:
            future.set_exception(outcome("It failed."))
        self.tick(ticks)

    @precondition(lambda self: undone(self.puppets.replies))
    @rule(names=CALLS)
    def call(self, names):
        def arguments(name):
            return f'{{"command": "x{next(self.numbers)}"}}' if name == "shell" else '{"questions": ["Why?"]}'

        calls = [
            ToolCall(id=f"c{next(self.numbers)}", name=name, arguments=arguments(name)) for name in names
        ]
        undone(self.puppets.replies)[0].set_result(calls)
        self.tick(SETTLED)

    @precondition(lambda self: undone(self.puppets.exits))
    @rule(ticks=TICKS)
    def finish_command(self, ticks):
        undone(self.puppets.exits)[0].set_result(0)
        self.tick(ticks)

    @precondition(lambda self: self.read(ListPrompts()))
    @rule(index=PICK, value=st.sampled_from(["allow", "allow", "deny"]), ticks=TICKS)
    def answer(self, index, value, ticks):
        prompt = pick(self.read(ListPrompts()), index)
        answers = {question.id: "Because." for question in prompt.questions}
        self.ask(Answer(prompt=prompt.id, value=answers or value), ticks)

    @rule(index=PICK, delivery=st.sampled_from(Delivery), ticks=TICKS)
    def say(self, index, delivery, ticks):
        self.ask(Send(text=self.message(), chat=self.some_run(index).chat, delivery=delivery), ticks)

    @rule(index=PICK, action=st.sampled_from([rpc.SuspendRun, rpc.ResumeRun, rpc.StopRun]), ticks=TICKS)
    def control(self, index, action, ticks):
        self.ask(action(run=self.some_run(index, unended=True).id), ticks)

    @precondition(lambda self: any(run.status is Status.SUSPENDED for run in self.runs.values()))
    @rule(ticks=TICKS)
    def resume_all(self, ticks):
        self.ask(rpc.ResumeAll(), ticks)

    @precondition(lambda self: any(run.has_ended for run in self.runs.values()))
    @rule(index=PICK, how=st.sampled_from(["go on", "again", "compact"]), ticks=TICKS)
    def go_over(self, index, how, ticks):
        chat = self.some_run(index).chat
        messages = [entry.number for entry in self.entries(chat) if isinstance(entry.event, UserMessage)]
        retry = Retry(chat=chat, message=pick(messages, index) if how == "again" else None)
        self.ask(Send(text="/compact", chat=chat) if how == "compact" else retry, ticks)

    @precondition(lambda self: self.steps_alive > 3 or undone(self.puppets.exits))
    @rule(ticks=TICKS)
    def crash(self, ticks):
        """The files are copied as they are, and all that the old runtime does afterwards is forgotten."""
        home = self.root / str(next(self.numbers))
        shutil.copytree(self.paths.config, home, ignore=shutil.ignore_patterns("*-shm"))
        commands, said = self.puppets.commands.copy(), self.said.copy()
        self.loop.run_until_complete(self.shut_down())
        self.puppets.commands, self.said = commands, said
        self.loop.run_until_complete(self.boot(Paths.under(home)))
        self.tick(ticks)

    @invariant()
    def the_run_table_is_sound(self):
        runs = {run.id: run for run in self.read(rpc.ListRuns())}
        for before in self.runs.values():
            assert runs[before.id] == before or (
                runs[before.id].version > before.version and not before.has_ended
            )
        changed = {run.chat for run in runs.values() if run != self.runs.get(run.id)}
        self.runs = runs
        unended = [run.chat for run in runs.values() if not run.has_ended]
        assert len(unended) == len(set(unended))
        assert not any(runs[prompt.run].has_ended for prompt in self.read(ListPrompts()))
        assert not any("fault of its own" in run.detail for run in runs.values())
        for chat in changed:
            entries = self.entries(chat)
            for run in (run for run in runs.values() if run.chat == chat):
                events = [entry.event for entry in entries if entry.run == run.id]
                path = [Status.QUEUED, *(event.status for event in events if isinstance(event, RunMoved))]
                assert all(after in NEXT[before] for before, after in itertools.pairwise(path))
                assert path[-1] is run.status
                ended = [event.iteration for event in events if isinstance(event, IterationEnded)]
                assert ended == list(range(1, len(ended) + 1))

    @invariant()
    def a_provider_would_take_every_history(self):
        while self.puppets.histories:
            history, due = self.puppets.histories.pop(), []
            assert isinstance(history[0], UserMessage)
            assert not isinstance(history[-1], Reply)
            for message in history:
                if isinstance(message, ToolResult):
                    assert [message.call] == due[:1]
                    del due[0]
                else:
                    assert not due
                    due = [call.id for call in message.calls] if isinstance(message, Reply) else []
            assert not due

    @invariant()
    def nothing_runs_twice_or_breaks(self):
        assert set(self.puppets.commands.values()) <= {1}
        assert not self.faults

    def teardown(self):
        try:
            waiting = [message.text for run in self.read(rpc.ListRuns()) for message in run.queued]
            chats = {run.chat for run in self.read(rpc.ListRuns())}
            events = [entry.event for chat in chats for entry in self.entries(chat)]
            told = [event.text for event in events if isinstance(event, UserMessage) and not event.retry_of]
            assert all((told + waiting).count(text) == 1 for text in self.said)
        finally:
            self.loop.run_until_complete(self.shut_down())
            self.loop.close()
            self.shell.stop()
            shutil.rmtree(self.root)


TestRunTable = RunTable.TestCase
TestRunTable.settings = settings(
    max_examples=15, stateful_step_count=40, suppress_health_check=list(HealthCheck)
)


def test_a_crash_as_a_loop_ends_does_not_end_its_last_iteration_twice():
    table = RunTable()
    table.start("loop", "all", SETTLED)
    table.reply(0, "text", SETTLED)
    table.reply(0, "text", ticks=1)
    table.crash(SETTLED)
    table.the_run_table_is_sound()
    assert [run.reason for run in table.runs.values()] == ["iteration_cap"]
    table.teardown()
