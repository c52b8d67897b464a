"""Handles what the user sends: a new run, a message to a run, a retry, a fork or a command."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from longwatch.agent.history import ModelHistory
from longwatch.core.access import Level
from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.mentions import parse_prompt_use, prompt_arguments
from longwatch.core.messages import UserMessage, checked_text
from longwatch.core.record import new_id
from longwatch.core.runs import Run, RunLimits, Status
from longwatch.core.terminals import TerminalCommand, parse_terminal_command
from longwatch.core.usage import Usage
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods.chats import Fork, Retry, Send, Sent
from longwatch.rpc.methods.crews import RetryStep
from longwatch.rpc.methods.runs import ResumeRun, RunAgain, StartRun, SteerRun, UpdateRun
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import RunSpec
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.features.workflows.methods import WorkflowMethods
from longwatch.runtime.kernel.commands import CommandTable, PreparedCommand
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.router import Commit, Transaction, endpoint
from longwatch.store.store import Store
from longwatch.system.keys import KEY_MASK


@dataclass(eq=False)
class MessageMethods:
    _store: Store
    _config: Configuration
    _commands: CommandTable
    _terminals: TerminalService
    _servers: Servers
    _chats: ChatService
    _runs: RunMethods
    _workflows: WorkflowMethods

    @endpoint(Transaction.PREPARED)
    async def send(self, request: Send, access: Level) -> Commit[Sent]:
        """Run a slash command, open a terminal, or send a message to the chat's run or to a new one."""
        parsed, limits = await self._parse(request, access), RunLimits(access, request.tools, request.budget)
        if isinstance(parsed, PreparedCommand):
            return Commit(partial(self._run_command, request, parsed, limits))
        if wanted := parse_terminal_command(request.text):
            return Commit(partial(self._open_terminal, request, wanted, access))
        return Commit(partial(self._start_turn_or_steer, request, parsed, limits))

    @endpoint(Transaction.PREPARED)
    async def start(self, request: StartRun, access: Level) -> Commit[Sent]:
        """Start a task, a loop or a workflow in the background, or run a slash command."""
        is_loop = request.until is not None or request.iterations is not None
        if request.workflow is not None:
            if is_loop:
                raise UserError("A run is either a workflow or a loop.")
            await self._commands.loaded()
            await self._workflows.reload_library()
        parsed = await self._parse(request, access, is_prose=is_loop or request.workflow is not None)
        limits = RunLimits(access, request.tools, request.budget)
        if isinstance(parsed, PreparedCommand):
            return Commit(partial(self._run_command, request, parsed, limits))
        return Commit(partial(self._start_background_run, request, parsed, limits))

    @endpoint(Transaction.PREPARED)
    async def run_again(self, request: RunAgain, access: Level) -> Commit[Sent]:
        """Repeat a terminal's command or a plugin's run."""
        run = self._store.runs.get(request.run)
        if run.terminal:
            return Commit(lambda: self._rerun_terminal(run, access))
        if run.routine is None:
            raise UserError(f"Run {run.id} is not a plugin's. Retry its message instead.")
        if run.routine.kind == "command":
            return await self.send(Send(text=run.routine.slash_command, chat=run.chat), access)
        if run.routine.kind == "job":
            access.require(Level.TRUSTED, "Running a job")
        spec, limits = RunSpec.of_plugin(run.routine, run.title), RunLimits(access)
        return Commit(lambda: self._runs.launcher.launch(self._checked_chat(run.chat), spec, limits))

    @endpoint(Transaction.ATOMIC)
    def retry(self, request: Retry, access: Level) -> Sent:
        """Send a message again, retry a workflow's failed steps, or continue an unanswered turn."""
        chat = self._checked_chat(request.chat)
        last = self._store.runs.last_work_in(chat.id)
        if request.message is not None:
            message = self._require_user_message(chat, request.message)
            spec = RunSpec.of_message("turn", message.but(retry_of=request.message))
        elif last and last.workflow:
            return self._workflows.retry_step(RetryStep(run=last.id), access)
        else:
            history = ModelHistory(self._store.journal.after(chat.id, 0))
            if history.answer or not history.messages:
                raise UserError("There is nothing to go on with: the last message has its answer.")
            spec = RunSpec("turn", chat.title)
        return self._runs.launcher.launch(chat, spec, self._last_limits(chat, access))

    @endpoint(Transaction.ATOMIC)
    def fork(self, request: Fork, access: Level) -> Sent:
        """Copy a chat up to a message, and start a turn in the copy with that message edited."""
        source = self._checked_chat(request.chat)
        if source.worker:
            raise UserError("A worker's chat cannot be forked. Send it a follow-up instead.")
        edited = self._require_user_message(source, request.message).but(text=request.text, author="user")
        if request.attachments is not None:
            kept = self._chats.attachments_for(source, request.attachments, edited.attachments)
            edited = edited.but(attachments=kept)
        fork = source.but(id=new_id(), titled=False, usage=Usage(), context_tokens=0, created_at=time.time())
        # In a shared worktree, to discard the work of one chat would delete that of the other.
        fork = self._store.chats.put(fork.but(folder=source.own_folder, worktree=None))
        self._store.journal.copy(source.id, fork.id, before=request.message)
        self._store.blobs.share(source.id, fork.id)
        spec = RunSpec.of_message("turn", edited)
        return self._runs.launcher.launch(fork, spec, self._last_limits(source, access))

    async def _parse(
        self, request: Send | StartRun, access: Level, *, is_prose: bool = False
    ) -> PreparedCommand | str:
        """Return the command that the text calls, or else the message. Prose can be only a template."""
        self._config.settings()
        if request.tools or request.options.type or request.options.role or request.attachments:
            await self._commands.loaded()
        text = checked_text(request.text, request.attachments)
        if is_prose:
            return self._commands.expand(text)
        return await self._commands.parse(text, access, has_attachments=bool(request.attachments))

    def _run_command(self, request: Send | StartRun, command: PreparedCommand, limits: RunLimits) -> Sent:
        return self._commands.run(self._chat_for(request, limits.access, is_command=True), command, limits)

    def _check_server_prompt(self, chat: Chat, text: str) -> None:
        """Refuse `/server:prompt` now if its arguments are wrong. The turn gets the prompt later."""
        use = parse_prompt_use(text)
        if use and use.server in (server.name for server in self._servers.all):
            server = self._servers.get_in_folder(Path(chat.folder), use.server)
            if server.state.status == "connected":
                prompt_arguments(use, server.catalog.prompt(use.name))

    def _start_turn_or_steer(self, request: Send, text: str, limits: RunLimits) -> Sent:
        """Start a turn, or give the chat's run the message and any new limits, and resume it."""
        chat = self._chat_for(request, limits.access, is_command=False)
        self._check_server_prompt(chat, text)
        run = self._store.runs.unended_in(chat.id)
        if run is None:
            return self._runs.start_turn(chat, text, request.attachments, limits)
        chat = self._store.chats.put(chat.but(updated_at=time.time()))
        after = self._store.journal.last_number(chat.id)
        if request.tools is not None or request.budget is not None:
            limits.access.require(UpdateRun.needs, "Changing a run's tools or budget")
            self._runs.update(UpdateRun(run=run.id, tools=request.tools, budget=request.budget))
        steering = SteerRun(run=run.id, text=text, attachments=request.attachments, delivery=request.delivery)
        run = self._runs.steer(steering, limits.access)
        if run.status is Status.SUSPENDED:
            run = self._runs.resume_with_workers(ResumeRun(run=run.id))
        return Sent(chat=chat, run=run, after=after)

    def _open_terminal(self, request: Send, wanted: TerminalCommand, access: Level) -> Sent:
        if request.attachments:
            raise UserError(
                "A terminal takes no attachments. To send this as a message, start it with a space."
            )
        chat = self._chat_for(request, access, is_command=True)
        if request.options.isolated and not chat.worktree:
            raise UserError(
                "This chat has no worktree yet, so the command would run in the folder itself. "
                "Send a message first, which makes one, or do without the worktree."
            )
        return self._terminals.open_for_user(chat, wanted, access, plain=request.plain)

    def _rerun_terminal(self, run: Run, access: Level) -> Sent:
        """Run a terminal's command again. One of the agent's never gets the user's environment."""
        assert run.terminal
        terminal, chat = run.terminal, self._store.chats.get(run.chat)
        if not run.has_ended:
            raise UserError(f"Run {run.id} has not ended. Stop it first.")
        if terminal.folder != chat.folder:
            raise UserError(f"It ran in {terminal.folder}, and the chat has another folder now.")
        if KEY_MASK in terminal.command:
            raise UserError("The command held a key, which was not stored. Type it again.")
        parent = self._store.runs.get(run.parent) if run.parent else None
        wanted = TerminalCommand(terminal.command, terminal.sandboxed)
        return self._terminals.open_for_user(chat, wanted, access, parent)

    def _start_background_run(self, request: StartRun, text: str, limits: RunLimits) -> Sent:
        chat = self._chat_for(request, limits.access, is_command=False)
        if chat.type:
            raise UserError("A plugin answers that chat, so it cannot hold a background run.")
        self._check_server_prompt(chat, text)
        attachments = self._chats.attachments_for(chat, request.attachments)
        if request.workflow is None:
            spec = RunSpec.background(text, request.until, request.iterations, attachments)
        else:
            spec = self._workflows.spec(request.workflow, UserMessage(text=text, attachments=attachments))
        return self._runs.launcher.launch(chat, spec, limits)

    def _last_limits(self, chat: Chat, access: Level) -> RunLimits:
        """Return the limits of the chat's last run, which trying again must keep."""
        last = self._store.runs.last_work_in(chat.id)
        return RunLimits(access, last.tools, last.budget) if last else RunLimits(access)

    def _chat_for(self, request: Send | StartRun, access: Level, *, is_command: bool) -> Chat:
        """Return the chat that a request names, or a new one. Only a command works with a broken config."""
        if not is_command:
            self._config.checked()
        if request.chat is None:
            chat = self._chats.blank().but(started_by=access)
        else:
            chat = self._store.chats.get(request.chat)
        return self._chats.with_checked_options(chat, request.options, access)

    def _checked_chat(self, chat: str) -> Chat:
        self._config.checked()
        return self._chats.with_options(self._store.chats.get(chat), ChatOptions())

    def _require_user_message(self, chat: Chat, number: int) -> UserMessage:
        for entry in self._store.journal.after(chat.id, number - 1, limit=1):
            if entry.number == number and isinstance(entry.event, UserMessage):
                return entry.event
        raise UserError(f"Event {number} of chat {chat.id} is not a message of yours.")
