"""`longwatch ask`: runs one turn, and prints it as it happens."""

import asyncio
import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import click

from longwatch.cli import stdin
from longwatch.cli.invocation import async_json_command, new_link, shared_link, show, wants_json
from longwatch.cli.options import (
    RunOptions,
    attach_option,
    chat_option,
    preparing_run,
    text_argument,
    work_options,
)
from longwatch.cli.output import remark, write
from longwatch.cli.prompter import Prompter
from longwatch.cli.runs import format_json, require_completed
from longwatch.cli.terminals import follow_terminal
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.events import (
    CommandRan,
    Compacted,
    Entry,
    IterationEnded,
    Note,
    PromptChanged,
    Retrying,
    RunMoved,
    ToolStarted,
    Withheld,
)
from longwatch.core.messages import CallStatus, Delta, Reply, ToolCall, ToolResult, UserMessage
from longwatch.core.prompts import Prompt
from longwatch.core.runs import BUDGET_REASONS, Reason, Run, Status
from longwatch.core.terminals import parse_terminal_command
from longwatch.core.tools import headline
from longwatch.rpc.methods.chats import Send, Sent
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import GetRun, StopRun, WaitForRun
from longwatch.rpc.notices import Notice, PromptNotice, RunNotice, Snapshot
from longwatch.rpc.reconnecting_link import Link


@click.command()
@text_argument
@chat_option
@attach_option
@work_options
@async_json_command
async def ask(text: str, chat: str | None, attach: tuple[Path, ...], **given: Any) -> None:
    """Run one turn. The reply goes to stdout and activity to stderr. TEXT may be a slash command.

    With !COMMAND, run that in a terminal, and with !!COMMAND in the sandbox.
    """
    options, tools, budget = RunOptions.parse(given, here=chat is None)
    link = shared_link()
    async with preparing_run(attach, chat, options) as ids:
        request = Send(text=text, attachments=ids, chat=chat, options=options, tools=tools, budget=budget)
        sent = await link.call(request.but(plain=True) if parse_terminal_command(text) else request)
    run = await (follow_terminal(link, sent.run.id) if sent.run.terminal else _print_turn(link, sent))
    if wants_json():
        show(run, "")
    if run.terminal and (status := run.terminal.exit_status):
        sys.exit(status if status > 0 else 128 - status)
    require_completed(run)


async def _print_turn(link: Link, sent: Sent) -> Run:
    """Print the turn as it happens, and return its run. Ctrl+C stops the run."""
    with contextlib.closing(_TurnPrinter(link, sent.run.id)) as printer:
        try:
            return await _follow_turn(link, sent, printer)
        except asyncio.CancelledError:  # Ctrl+C
            return await link.call(StopRun(run=sent.run.id))
        finally:
            await printer.crew.close()


async def _follow_turn(link: Link, sent: Sent, printer: "_TurnPrinter") -> Run:
    """Print the turn's events until it ends or cannot go on, and return its run."""
    waiting = [prompt for prompt in await link.call(ListPrompts()) if prompt.run == sent.run.id]
    await link.follow(sent.chat.id, sent.after, printer)
    for prompt in waiting:  # The message may have joined a turn that was waiting already.
        printer.prompter.handle_prompt(prompt)
    if sent.run.workflow or sent.run.routine or sent.run.status is Status.RUNNING or sent.run.resumes:
        printer.crew.start()
    ended = asyncio.create_task(link.call(WaitForRun(run=sent.run.id)))
    stuck = asyncio.create_task(printer.stuck.wait())
    try:
        await asyncio.wait([ended, stuck], return_when=asyncio.FIRST_COMPLETED)
        if printer.is_sandbox_lost and not ended.done():
            raise UserError("The sandbox has stopped working, so the command waits for your answer.")
        return ended.result() if ended.done() else await link.call(GetRun(run=sent.run.id))
    except UserError as error:
        raise UserError(f"{error} `longwatch runs show {sent.run.id}` tells how the run stands.") from error
    finally:
        ended.cancel()
        stuck.cancel()


class _TurnPrinter:
    """Prints a turn's replies on stdout and its activity on stderr."""

    def __init__(self, link: Link, run: str) -> None:
        self.stuck = asyncio.Event()
        """Set at a budget or a lost sandbox, when waiting for the run's end could take for ever."""
        self.is_sandbox_lost = False
        self._run = run
        self.prompter = Prompter(link)
        self.crew = _WorkerMonitor(run, self.prompter)
        self._silent = wants_json()
        self._calls: dict[str, ToolCall] = {}
        self._printed = ""
        self._received = ""

    def apply_delta(self, delta: Delta) -> None:
        # A file or a pipe cannot take back a reply that is then voided, so it gets each one when it ends.
        if delta.kind == "text" and os.isatty(1):
            self._received += delta.text
            self._print_new_text(self._received)

    def drop_deltas(self) -> None:
        self._received = ""

    def apply_entry(self, entry: Entry) -> None:
        if entry.run != self._run:
            return
        match event := entry.event:
            case Reply():
                is_void = event.cut == "filtered" or not (event.cut or event.text.strip())
                if event.text.startswith(self._printed) and not is_void:
                    self._print_new_text(event.text)
                if event.cut not in (None, "stopped", "filtered") and not (event.calls or os.isatty(1)):
                    self._printed = ""  # The next reply continues it, so a pipe gets no line end between.
                self._end_reply()
                self._calls |= {call.id: call for call in event.calls}
                if event.cut == "filtered":
                    remark(f"The reply was refused by the provider ({event.stop_reason}).")
                elif event.cut not in (None, "stopped"):
                    remark(f"The provider cut this reply off ({event.stop_reason}).")
                elif not (event.cut or event.is_finished):
                    remark("The reply was empty.")
            case CommandRan():
                self._print_new_text(event.output or format_json(event.data))
                self._end_reply()
            case ToolStarted() if event.call in self._calls:
                call = self._calls[event.call]
                if call.display is None or call.display.may_start_workers:
                    self.crew.start()
                if event.arguments is None:
                    remark(f"• {headline(call)}")
                else:
                    remark(f"• {headline(call.but(arguments=event.arguments))} (changed by a plugin)")
            case ToolResult() if event.status is not CallStatus.OK:
                last_line = event.text.strip().rpartition("\n")[2]
                remark(f"  {event.status.words}: {wording.one_line(last_line, 300)}")
            case PromptChanged():
                self.prompter.handle_prompt(event.prompt)
                # A script that relies on the sandbox expects no prompts, and would wait for ever.
                if event.prompt.sandbox_lost and event.prompt.state == "open" and not stdin.is_terminal():
                    self.is_sandbox_lost = True
                    self.stuck.set()
            case Retrying() if event.model:
                self._end_reply()
                remark(f"{event.cause} Trying {event.model}.")
            case Retrying():
                self._end_reply()
                wait = wording.duration(event.seconds)
                remark(f"{event.cause} Trying again in {wait} (attempt {event.attempt} of {event.attempts}).")
            case UserMessage():
                for failed in filter(None, (each.error for each in event.attachments)):
                    remark(f"Warning: {failed}")
            case Note():
                remark(event.text)
            case Compacted():
                remark("• Summarised older history")
            case Withheld():
                remark(f"The provider rejected some content, which the model no longer gets. {event.cause}")
            case IterationEnded():
                remark(f"• Iteration {event.iteration} ended. {event.remark}".rstrip())
            case RunMoved(status=Status.SUSPENDED) if event.reason in BUDGET_REASONS:
                self.stuck.set()
            case RunMoved(status=Status.SUSPENDED):
                remark(f"Suspended. {event.detail}")
            case RunMoved(status=Status.RUNNING, reason=Reason.RESUMED):
                remark("Resumed.")
            case _:
                pass

    def close(self) -> None:
        self._end_reply()
        self.prompter.close()

    def _print_new_text(self, text: str) -> None:
        """Print the part of `text` that is new. After a reconnection a reply comes again from its start."""
        if len(text) > len(self._printed) and not self._silent:
            with contextlib.suppress(BrokenPipeError):
                write(text[len(self._printed) :], data=True)
            self._printed = text

    def _end_reply(self) -> None:
        if self._printed and not self._printed.endswith("\n"):
            self._print_new_text(self._printed + "\n")
        self._printed = self._received = ""


class _WorkerMonitor:
    """Prints how a run's workers end, and passes their prompts on to the user."""

    def __init__(self, lead: str, prompter: Prompter) -> None:
        self._lead = lead
        self._prompter = prompter
        self._workers: set[str] = set()
        self._link: Link | None = None

    def start(self) -> None:
        """Start listening. Call this only when there may be a worker, since it receives every notice."""
        self._link = self._link or new_link(self._on_notice)

    async def close(self) -> None:
        if self._link:
            await self._link.close()

    def _on_notice(self, notice: Notice) -> None:
        match notice:
            case Snapshot():
                for run in notice.runs:
                    self._track_worker_and_print_end(run)
                for prompt in notice.prompts:
                    self._forward_worker_prompt(prompt)
            case RunNotice():
                self._track_worker_and_print_end(notice.run)
            case PromptNotice():
                self._forward_worker_prompt(notice.prompt)
            case _:
                pass

    def _track_worker_and_print_end(self, run: Run) -> None:
        if run.assignment and (run.parent == self._lead or run.parent in self._workers):
            if not run.has_ended:
                self._workers.add(run.id)
            elif run.id in self._workers:
                self._workers.remove(run.id)
                remark(f"• Worker {run.assignment.name}: {run.outcome or run.status}. {run.detail}".rstrip())

    def _forward_worker_prompt(self, prompt: Prompt) -> None:
        if prompt.run in self._workers:
            self._prompter.handle_prompt(prompt)
