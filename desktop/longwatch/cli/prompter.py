"""Words the inbox's prompts for the terminal, and reads the user's answers."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import shutil
import sys
import textwrap
import threading
from collections.abc import Sequence
from typing import Final, TypeVar

from pydantic import JsonValue

from longwatch.cli import stdin
from longwatch.cli.invocation import advise, command_prefix, host, listening
from longwatch.cli.output import remark, write
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.form_text import describe_expected, example_value, parse_value
from longwatch.core.forms import FormField, Option
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt, Question
from longwatch.core.sandbox import Wish
from longwatch.rpc.methods.inbox import Answer
from longwatch.rpc.notices import Notice, PromptNotice
from longwatch.rpc.reconnecting_link import Link
from longwatch.rpc.requests import Request
from longwatch.system.tty_input import discard_pending_input, echo_off

R = TypeVar("R")

_WITHDRAWN: Final = {
    "answered": "That was answered elsewhere.",
    "expired": "That has expired: whoever asked is no longer waiting.",
}
_BLANK_LINES: Final = re.compile(r"^(?:[ \t]*\n){4,}", re.MULTILINE)
_BLANK_DIFF_LINES: Final = re.compile(r"^([-+])[ \t]*\n(?:\1[ \t]*\n){3,}", re.MULTILINE)
_BLANKS: Final = re.compile(r"[ \t]{65,}")
_LINES_BELOW: Final = 5
"""The rows kept free under a prompt, for how to answer it."""


class Prompter:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._seen: set[str] = set()
        self._one_at_a_time = asyncio.Lock()
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._reader = threading.Thread(target=self._pump_stdin, daemon=True)

    def handle_prompt(self, prompt: Prompt) -> None:
        """Ask a new prompt, or withdraw a closed one. With no terminal, only print how to answer."""
        is_new = prompt.id not in self._seen
        self._seen.add(prompt.id)
        if prompt.state != "open":
            if task := self._asking.pop(prompt.id, None):
                task.cancel()
                remark(f"\n{_WITHDRAWN.get(prompt.state, prompt.note)}".rstrip())
        elif is_new and stdin.is_terminal():
            self._asking[prompt.id] = asyncio.create_task(self._ask_and_answer(prompt))
        elif is_new:
            remark(f"{describe_prompt(prompt, self._link)}\n{how_to_answer(prompt)}")

    def close(self) -> None:
        for task in self._asking.values():
            task.cancel()

    async def _ask_and_answer(self, prompt: Prompt) -> None:
        async with self._one_at_a_time:
            self._discard_typed_ahead()
            try:
                ways = {
                    "question": self._ask_questions,
                    "form": self._ask_form,
                    "select": self._ask_selection,
                    "input": self._ask_text,
                }
                answer = await ways.get(prompt.kind, self._ask_approval)(prompt)
                del self._asking[prompt.id]
                await open_page(await self._link.call(answer), self._link)
            except EOFError:
                remark(f"\n{how_to_answer(prompt)}")
            except UserError as error:
                remark(f"{error}\n{how_to_answer(prompt)}")

    def _discard_typed_ahead(self) -> None:
        """Drop what was typed before a prompt appeared, which must not answer it."""
        discard_pending_input()
        while not self._lines.empty():
            if self._lines.get_nowait() is None:
                self._lines.put_nowait(None)
                return

    async def _ask_approval(self, prompt: Prompt) -> Answer:
        remark(describe_prompt(prompt, self._link))
        values = [option.value for option in prompt.options]
        label = ", ".join(values) + (" [note]: " if prompt.takes_note else ": ")
        spellings = {"y": values[0], "yes": values[0], "n": values[-1], "no": values[-1]}
        while True:
            word, _, note = (await self._read_line(label)).partition(" ")
            if (value := spellings.get(word.lower(), word.lower())) in values:
                return Answer(prompt=prompt.id, value=value, note=note.strip())

    async def _ask_selection(self, prompt: Prompt) -> Answer:
        remark(describe_prompt(prompt.but(options=()), self._link))
        _print_options(prompt.options)
        while True:
            line = await self._read_line(
                "Numbers, or Enter for none: " if prompt.many else "A number or a name: "
            )
            chosen = _select_by_number(line, prompt.options) or _select_by_name(line, prompt.options)
            if prompt.many and (chosen or not line):
                return Answer(prompt=prompt.id, value=[*chosen])
            if len(chosen) == 1:
                return Answer(prompt=prompt.id, value=chosen[0])

    async def _ask_text(self, prompt: Prompt) -> Answer:
        remark(describe_prompt(prompt, self._link))
        if prompt.secret:
            with echo_off():
                text = await self._read_raw_line("Not shown as you type: ")
            remark("")
        elif prompt.multiline:
            remark("End with a line that holds only a full stop.")
            lines = []
            while (line := await self._read_raw_line("> ")) != ".":
                lines.append(line)
            text = "\n".join(lines)
        else:
            text = await self._read_raw_line("> ")
        return Answer(prompt=prompt.id, value=text or prompt.default)

    async def _ask_form(self, prompt: Prompt) -> Answer:
        remark(describe_prompt(prompt.but(fields=()), self._link))
        fields, refusals = prompt.fields, [option.value for option in prompt.options]
        step = await self._read_choice(["fill" if fields else "send", *refusals])
        while step in ("fill", "edit") and fields:
            # On a second pass, Enter keeps what was given in the first.
            fields = tuple([field.but(default=await self._ask_field(field)) for field in fields])
            step = await self._read_choice(["send", "edit", *refusals])
        values: JsonValue = {field.name: field.default for field in fields if field.default is not None}
        return Answer(prompt=prompt.id, value=step if step in refusals else values)

    async def _read_choice(self, words: Sequence[str]) -> str:
        """Read one of the words, by any start of it. Enter alone gives the first."""
        while True:
            typed = (await self._read_line(f"{', '.join(words)} [{words[0]}]: ")).lower()
            if word := next((word for word in words if word.startswith(typed)), None):
                return word

    async def _ask_field(self, field: FormField) -> JsonValue:
        remark(f"\n{field.title} ({_field_requirements(field)})\n  {field.description}".rstrip())
        _print_options(field.options)
        while True:
            line = await self._read_line("With commas between: " if field.kind == "choices" else "> ")
            try:
                return parse_value(field, line)
            except UserError as error:
                remark(str(error))

    async def _ask_questions(self, prompt: Prompt) -> Answer:
        answers = {each.id: await self._ask_question(each) for each in prompt.questions}
        return Answer(prompt=prompt.id, value=answers)

    async def _ask_question(self, question: Question) -> JsonValue:
        remark(question.text)
        _print_options(question.options)
        hint = "Numbers, or your own words: " if question.many else "A number, or your own words: "
        while not (line := await self._read_line(hint if question.options else "Your answer: ")):
            pass
        chosen = _select_by_number(line, question.options)
        if question.many and chosen:
            return [*chosen]
        return chosen[0] if len(chosen) == 1 else line

    async def _read_line(self, label: str) -> str:
        return (await self._read_raw_line(label)).strip()

    async def _read_raw_line(self, label: str) -> str:
        """Print the label and read a line, spaces and all. Raises EOFError once stdin has ended."""
        if self._reader.ident is None:
            self._reader.start()
        write(label, to_stderr=True)
        if (line := await self._lines.get()) is None:
            self._lines.put_nowait(None)
            raise EOFError
        return line.rstrip("\r\n")

    def _pump_stdin(self) -> None:
        # Not through sys.stdin: Python cannot exit while a thread is blocked inside its buffer.
        while line := os.read(sys.stdin.fileno(), 65536):
            text = line.decode(sys.stdin.encoding, errors="replace")
            self._loop.call_soon_threadsafe(self._lines.put_nowait, text)
        self._loop.call_soon_threadsafe(self._lines.put_nowait, None)


async def call_with_prompts(request: Request[R], server: str) -> R:
    """Make a request of a server or plugin, and put to the user what it asks meanwhile."""

    def on_notice(notice: Notice) -> None:
        if isinstance(notice, PromptNotice) and (notice.prompt.run, notice.prompt.origin) == (None, server):
            prompter.handle_prompt(notice.prompt)

    async with listening(on_notice) as link:
        with contextlib.closing(Prompter(link)) as prompter:
            return await link.call(request)


def _print_options(options: Sequence[Option]) -> None:
    for number, option in enumerate(options, 1):
        label, description = (wording.one_line(text, 400) for text in (option.label, option.description))
        remark(f"  {number}. {label}  {description}".rstrip())


def _select_by_name(line: str, options: Sequence[Option]) -> list[str]:
    typed = line.casefold()
    return [each.value for each in options if typed in (each.value.casefold(), each.label.casefold())]


def _select_by_number(line: str, options: Sequence[Option]) -> list[str]:
    """Return the values of the options that the line names by number, if it holds nothing else."""
    by_number = {str(number): option.value for number, option in enumerate(options, 1)}
    words = line.replace(",", " ").split()
    return [by_number[word] for word in words] if all(word in by_number for word in words) else []


async def open_page(answered: Prompt, link: Link | None = None) -> None:
    """Open the page that the user's own answer accepted. A page on a host needs a link that stays open."""
    if answered.url_to_open:
        from longwatch.rpc.remote_host import loopback_port
        from longwatch.system.launch import open_in_browser

        remark(answered.url_to_open)
        if link:
            await link.forward_port_of(answered.url_to_open)
        elif (named := host()) and loopback_port(answered.url_to_open):
            way_out = f" To sign in from here, run `longwatch mcp sign-in {shlex.quote(answered.origin)}`."
            advise(f"That page is on {named.target}.{way_out * answered.sign_in}")
            return
        opened = await asyncio.to_thread(open_in_browser, answered.url_to_open)
        remark("Opened in your browser." if opened else "No browser could be opened. Open it yourself.")


def describe_prompt(prompt: Prompt, link: Link) -> str:
    """Word a prompt with nothing hidden, and with a notice if its start leaves the screen."""
    text = _describe_restart(prompt, prompt.wish) if prompt.wish else _describe_ordinary_prompt(prompt, link)
    text = _BLANKS.sub(lambda run: f" ⟨{len(run[0]):,} blanks⟩ ", reveal_invisible(text))
    screen, lines = shutil.get_terminal_size(), text.split("\n")
    # A character outside ASCII may be two columns wide.
    widths = (2 * len(line) - len(line.encode("ascii", "ignore")) for line in map(str.expandtabs, lines))
    rows = sum(1 + width // screen.columns for width in widths)
    if rows + _LINES_BELOW > screen.lines:
        text += f"\nThere is more than fits. Scroll up {rows:,} lines to read it all."
    return text


def _describe_ordinary_prompt(prompt: Prompt, link: Link) -> str:
    diff = _BLANK_DIFF_LINES.sub(lambda run: run[1] + _blank_lines_marker(run), prompt.diff or "")
    lines = [prompt.text_to_show, diff.removesuffix("\n"), *map(_describe_field, prompt.fields)]
    if prompt.kind == "select":
        lines += map(_describe_option, prompt.options)
    lines += [f"Default: {prompt.default}"] if prompt.default else []
    if prompt.closes_at:
        lines.append(f"It closes in {wording.duration(max(prompt.closes_at - link.now(), 0))}.")
    for question in prompt.questions:
        options = " | ".join(option.value for option in question.options)
        lines.append(f"{question.id}: {question.text}" + (f" ({options})" if options else ""))
    lines += [f"always saves the rule: {prompt.rule}"] if prompt.rule else []
    title = f"{prompt.title} ({link.with_host_name(prompt.caution)})" if prompt.caution else prompt.title
    asker = f"{prompt.origin} asks: " if prompt.quotes_origin else ""
    text = reveal_invisible("\n".join(filter(None, [title, *lines]))) + "\n"
    # Indented, no line of a server's message can pass for one of ours.
    return asker + textwrap.indent(_BLANK_LINES.sub(_blank_lines_marker, text), "    ").strip()


def _blank_lines_marker(blank_lines: re.Match[str]) -> str:
    count = blank_lines[0].count("\n")
    return f"⟨{count:,} blank lines⟩\n"


def _describe_restart(prompt: Prompt, wish: Wish) -> str:
    """Word a restart request. The reason is the asker's own text, so it gets one line, after ours."""
    asker = f"The plugin {prompt.origin}" if prompt.from_plugin else "The agent"
    lines = [
        f"Folder: {wish.folder}",
        *(f"Adds: {line}" for line in wish.add.lines or ["nothing"]),
        *(f"Pauses: {wording.one_line(title, 100)}" for title in wish.pauses or ["no run"]),
        *(f"Ends the terminal: {title}" for title in wish.ends),
        f"{asker} says: {wording.one_line(prompt.detail, 2000)}",
    ]
    return "\n".join([prompt.title, *lines]).replace("\n", "\n    ")


def _field_requirements(field: FormField) -> str:
    """Word what a field takes, such as `a whole number, at least 1; required`."""
    default = "" if field.default is None else f"default {json.dumps(field.default, ensure_ascii=False)}"
    return f"{describe_expected(field)}; {default or ('required' if field.required else 'optional')}"


def how_to_answer(prompt: Prompt) -> str:
    """Return example `longwatch answer` command lines for the prompt, one on each line."""
    if prompt.questions:
        answers = {each.id: each.options[0].value if each.options else "…" for each in prompt.questions}
        values = [shlex.quote(json.dumps(answers, ensure_ascii=False))]
    elif prompt.kind == "select":
        first = [option.value for option in prompt.options[:2]]
        values = [_as_argument(json.dumps(first, ensure_ascii=False) if prompt.many else first[0])]
    elif prompt.kind == "input":
        values = ["-" if prompt.secret or prompt.multiline else _as_argument(prompt.default or "…")]
    else:
        values = [option.value for option in prompt.options]
    values += ["--dismiss"] if prompt.from_plugin else []
    if prompt.kind == "form":
        shown = [field for field in prompt.fields if field.required] or prompt.fields[:1]
        filled = {field.name: example_value(field) for field in shown}
        values.insert(0, shlex.quote(json.dumps(filled, ensure_ascii=False)))
    return "\n".join(f"  {command_prefix()} answer {prompt.id} {value}" for value in values)


def _as_argument(value: str) -> str:
    return f"{'-- ' if value.startswith('-') else ''}{shlex.quote(value)}"


def _describe_option(option: Option) -> str:
    repeats = option.label.casefold() == option.value.casefold()
    texts = filter(None, ["" if repeats else option.label, option.description])
    return wording.one_line(": ".join([f"- {option.value}", *texts]), 400)


def _describe_field(field: FormField) -> str:
    title = "" if field.title == field.name else f": {field.title}"
    options = " | ".join(
        each.value if each.label == each.value else f"{each.value} ({each.label})" for each in field.options
    )
    notes = filter(None, [wording.one_line(field.description, 400), options])
    return "\n  ".join([f"{field.name}{title} ({_field_requirements(field)})", *notes])
