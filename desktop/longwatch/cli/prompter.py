"""Putting prompts to the person at the terminal."""

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import Sequence
from typing import Final, TypeVar

from pydantic import JsonValue

from longwatch.cli import stdin
from longwatch.cli.inbox import describe, how_to_answer, open_page, terms
from longwatch.cli.invocation import connected
from longwatch.cli.output import remark, write
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.form_text import read
from longwatch.core.forms import FormField
from longwatch.core.options import Option
from longwatch.core.prompts import Prompt, Question
from longwatch.rpc.link import Link
from longwatch.rpc.methods.inbox import Answer
from longwatch.rpc.notices import Notice, PromptNotice
from longwatch.rpc.requests import Request
from longwatch.system.tty_input import discard_pending_input, echo_off

R = TypeVar("R")

_WITHDRAWN: Final = {
    "answered": "That was answered elsewhere.",
    "expired": "That has expired: whoever asked is no longer waiting.",
}


class Terminal:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._seen: set[str] = set()
        self._floor = asyncio.Lock()
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._reader = threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True)

    def take(self, prompt: Prompt) -> None:
        """News of a prompt. With no terminal on stdin, it only says how to answer."""
        is_new = prompt.id not in self._seen
        self._seen.add(prompt.id)
        if prompt.state != "open":
            if task := self._asking.pop(prompt.id, None):
                task.cancel()
                remark(f"\n{_WITHDRAWN.get(prompt.state, prompt.note)}".rstrip())
        elif is_new and stdin.is_terminal():
            self._asking[prompt.id] = asyncio.create_task(self._ask(prompt))
        elif is_new:
            remark(f"{describe(prompt, self._link)}\n{how_to_answer(prompt)}")

    def close(self) -> None:
        for task in self._asking.values():
            task.cancel()

    async def _ask(self, prompt: Prompt) -> None:
        async with self._floor:
            self._forget_typed_ahead()
            try:
                ways = {
                    "question": self._questions,
                    "form": self._form,
                    "select": self._select,
                    "input": self._input,
                }
                answer = await ways.get(prompt.kind, self._approval)(prompt)
                del self._asking[prompt.id]
                await open_page(await self._link.call(answer), self._link)
            except EOFError:
                remark(f"\n{how_to_answer(prompt)}")
            except UserError as error:
                remark(f"{error}\n{how_to_answer(prompt)}")

    def _forget_typed_ahead(self) -> None:
        """What was typed before a prompt appeared must not answer it."""
        discard_pending_input()
        while not self._lines.empty():
            if self._lines.get_nowait() is None:
                self._lines.put_nowait(None)
                return

    async def _approval(self, prompt: Prompt) -> Answer:
        remark(describe(prompt, self._link))
        values = [option.value for option in prompt.options]
        label = ", ".join(values) + (" [note]: " if prompt.takes_note else ": ")
        spellings = {"y": values[0], "yes": values[0], "n": values[-1], "no": values[-1]}
        while True:
            word, _, note = (await self._line(label)).partition(" ")
            if (value := spellings.get(word.lower(), word.lower())) in values:
                return Answer(prompt=prompt.id, value=value, note=note.strip())

    async def _select(self, prompt: Prompt) -> Answer:
        remark(describe(prompt.but(options=()), self._link))
        _list(prompt.options)
        while True:
            line = await self._line("Numbers, or Enter for none: " if prompt.many else "A number or a name: ")
            chosen = _chosen(line, prompt.options) or _named(line, prompt.options)
            if prompt.many and (chosen or not line):
                return Answer(prompt=prompt.id, value=[*chosen])
            if len(chosen) == 1:
                return Answer(prompt=prompt.id, value=chosen[0])

    async def _input(self, prompt: Prompt) -> Answer:
        remark(describe(prompt, self._link))
        if prompt.secret:
            with echo_off():
                text = await self._typed("Not shown as you type: ")
            remark("")
        elif prompt.multiline:
            remark("End with a line that holds only a full stop.")
            lines = []
            while (line := await self._typed("> ")) != ".":
                lines.append(line)
            text = "\n".join(lines)
        else:
            text = await self._typed("> ")
        return Answer(prompt=prompt.id, value=text or prompt.default)

    async def _form(self, prompt: Prompt) -> Answer:
        remark(describe(prompt.but(fields=()), self._link))
        fields, refusals = prompt.fields, [option.value for option in prompt.options]
        step = await self._word(["fill" if fields else "send", *refusals])
        while step in ("fill", "edit") and fields:
            # On a second pass, Enter keeps what was given in the first.
            fields = tuple([field.but(default=await self._field(field)) for field in fields])
            step = await self._word(["send", "edit", *refusals])
        values: JsonValue = {field.name: field.default for field in fields if field.default is not None}
        return Answer(prompt=prompt.id, value=step if step in refusals else values)

    async def _word(self, words: Sequence[str]) -> str:
        """One of the words, by any start of it. Enter alone gives the first."""
        while True:
            typed = (await self._line(f"{', '.join(words)} [{words[0]}]: ")).lower()
            if word := next((word for word in words if word.startswith(typed)), None):
                return word

    async def _field(self, field: FormField) -> JsonValue:
        remark(f"\n{field.title} ({terms(field)})\n  {field.description}".rstrip())
        _list(field.options)
        while True:
            try:
                return read(
                    field, await self._line("With commas between: " if field.kind == "choices" else "> ")
                )
            except UserError as error:
                remark(str(error))

    async def _questions(self, prompt: Prompt) -> Answer:
        answers: dict[str, JsonValue] = {
            question.id: await self._question(question) for question in prompt.questions
        }
        return Answer(prompt=prompt.id, value=answers)

    async def _question(self, question: Question) -> JsonValue:
        remark(question.text)
        _list(question.options)
        hint = "Numbers, or your own words: " if question.many else "A number, or your own words: "
        while not (line := await self._line(hint if question.options else "Your answer: ")):
            pass
        chosen = _chosen(line, question.options)
        if question.many and chosen:
            return [*chosen]
        return chosen[0] if len(chosen) == 1 else line

    async def _line(self, label: str) -> str:
        return (await self._typed(label)).strip()

    async def _typed(self, label: str) -> str:
        if self._reader.ident is None:
            self._reader.start()
        write(label, to_stderr=True)
        if (line := await self._lines.get()) is None:
            self._lines.put_nowait(None)
            raise EOFError
        return line.rstrip("\r\n")

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        # Not through sys.stdin: Python cannot exit while a thread is blocked inside its buffer.
        while line := os.read(sys.stdin.fileno(), 65536):
            loop.call_soon_threadsafe(
                self._lines.put_nowait, line.decode(sys.stdin.encoding, errors="replace")
            )
        loop.call_soon_threadsafe(self._lines.put_nowait, None)


async def call_attended(request: Request[R], server: str) -> R:
    """Make a request of a server, and put to the user what it asks meanwhile."""

    def take(notice: Notice) -> None:
        if isinstance(notice, PromptNotice) and (notice.prompt.run, notice.prompt.origin) == (None, server):
            terminal.take(notice.prompt)

    async with connected(take) as link:
        with contextlib.closing(Terminal(link)) as terminal:
            return await link.call(request)


def _list(options: Sequence[Option]) -> None:
    for number, option in enumerate(options, 1):
        label, description = (wording.one_line(text, 400) for text in (option.label, option.description))
        remark(f"  {number}. {label}  {description}".rstrip())


def _named(line: str, options: Sequence[Option]) -> list[str]:
    return [
        each.value for each in options if line.casefold() in (each.value.casefold(), each.label.casefold())
    ]


def _chosen(line: str, options: Sequence[Option]) -> list[str]:
    """The values of the options that the line names by number, if it holds nothing else."""
    by_number = {str(number): option.value for number, option in enumerate(options, 1)}
    words = line.replace(",", " ").split()
    return [by_number[word] for word in words] if all(word in by_number for word in words) else []
