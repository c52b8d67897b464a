"""`longwatch inbox` and `longwatch answer`."""

import asyncio
import json
import re
import shlex
import shutil
import textwrap
from typing import Final

import click

from longwatch.cli import stdin
from longwatch.cli.invocation import (
    advise,
    asynchronous,
    call,
    connected,
    host,
    json_option,
    program,
    show,
    wants_json,
)
from longwatch.cli.output import remark
from longwatch.cli.runs import say_if_suspended
from longwatch.core import wording
from longwatch.core.form_text import example, wanted
from longwatch.core.forms import FormField
from longwatch.core.invisible import revealed
from longwatch.core.options import Option
from longwatch.core.prompts import Prompt
from longwatch.core.sandbox import Wish
from longwatch.rpc.link import Link
from longwatch.rpc.methods.inbox import Answer, Dismiss, ListPrompts
from longwatch.rpc.methods.runs import GetRun

_BLANK_LINES: Final = re.compile(r"^(?:[ \t]*\n){4,}", re.MULTILINE)
_BLANK_DIFF_LINES: Final = re.compile(r"^([-+])[ \t]*\n(?:\1[ \t]*\n){3,}", re.MULTILINE)
_BLANKS: Final = re.compile(r"[ \t]{65,}")
_LINES_BELOW: Final = 5
"""Under a prompt, for how to answer it."""


@click.command()
@json_option
@asynchronous
async def inbox() -> None:
    """List the prompts that wait for an answer."""
    async with connected() as link:
        prompts = await link.call(ListPrompts())
        entries = []
        for prompt in prompts:
            run = await link.call(GetRun(run=prompt.run)) if prompt.run else None
            origin = f"{'Plugin' if prompt.from_plugin else 'MCP server'} {prompt.origin}"
            if prompt.about_worktree:
                origin = f"Chat {prompt.chat}" if prompt.chat else "Kept files"
            asker = revealed(wording.one_line(f"Run {run.id}: {run.title}" if run else origin, 400))
            entries.append(f"{asker}\n{describe(prompt, link)}\n{how_to_answer(prompt)}")
    if prompts or wants_json():
        show(prompts, "\n\n".join(entries))
    else:
        remark("Nothing is waiting for you.")


@click.command()
@click.argument("prompt", metavar="ID")
@click.argument("value", required=False)
@click.option("--dismiss", is_flag=True, help="Close a plugin's prompt with no answer.")
@click.option("--note", default="", help="With deny, or no to a restart: what to tell the model.")
@json_option
@asynchronous
async def answer(prompt: str, value: str | None, dismiss: bool, note: str) -> None:
    """Answer a prompt: allow, always or deny; yes or no; an option's value; text; or a JSON object.

    Questions and forms take the JSON object, and a form also decline and cancel. Yes to a web address
    opens it. A VALUE of - is read from stdin, which keeps a secret out of the process list.
    """
    if dismiss == (value is not None):
        raise click.UsageError("Give either a value or --dismiss.")
    if value is None:
        show(await call(Dismiss(prompt=prompt)), "Dismissed.")
        return
    if value == "-":
        value = stdin.read_secret("Not shown as you type: ")
    answered = await call(Answer(prompt=prompt, value=value, note=note))
    show(answered, answered.note if answered.about_worktree else "Answered.")
    await open_page(answered)
    if answered.run:
        await say_if_suspended(answered.run)


async def open_page(answered: Prompt, link: Link | None = None) -> None:
    """To be called only with the user's own answer. A page on a host needs a link that stays open."""
    if answered.page:
        from longwatch.rpc.tunnels import loopback_port
        from longwatch.system.launch import open_in_browser

        remark(answered.page)
        if link:
            await link.bring_near(answered.page)
        elif (named := host()) and loopback_port(answered.page):
            way_out = f" To sign in from here, run `longwatch mcp sign-in {shlex.quote(answered.origin)}`."
            advise(f"That page is on {named.target}.{way_out * answered.sign_in}")
            return
        opened = await asyncio.to_thread(open_in_browser, answered.page)
        remark("Opened in your browser." if opened else "No browser could be opened. Open it yourself.")


def describe(prompt: Prompt, link: Link) -> str:
    """What a prompt asks, with nothing hidden, and with a notice if its start leaves the screen."""
    text = _describe_restart(prompt, prompt.wish) if prompt.wish else _describe(prompt, link)
    text = _BLANKS.sub(lambda run: f" ⟨{len(run[0]):,} blanks⟩ ", revealed(text))
    screen, lines = shutil.get_terminal_size(), text.split("\n")
    # A character outside ASCII may be two columns wide.
    widths = (2 * len(line) - len(line.encode("ascii", "ignore")) for line in map(str.expandtabs, lines))
    rows = sum(1 + width // screen.columns for width in widths)
    if rows + _LINES_BELOW > screen.lines:
        text += f"\nThere is more than fits. Scroll up {rows:,} lines to read it all."
    return text


def _describe(prompt: Prompt, link: Link) -> str:
    diff = _BLANK_DIFF_LINES.sub(lambda run: run[1] + _counted(run), prompt.diff or "").removesuffix("\n")
    lines = [prompt.shown, diff, *map(_listed, prompt.fields)]
    if prompt.kind == "select":
        lines += map(_offered, prompt.options)
    lines += [f"Default: {prompt.default}"] if prompt.default else []
    if prompt.closes_at:
        lines.append(f"It closes in {wording.duration(max(prompt.closes_at - link.now(), 0))}.")
    for question in prompt.questions:
        options = " | ".join(option.value for option in question.options)
        lines.append(f"{question.id}: {question.text}" + (f" ({options})" if options else ""))
    lines += [f"always saves the rule: {prompt.rule}"] if prompt.rule else []
    title = f"{prompt.title} ({link.placed(prompt.caution)})" if prompt.caution else prompt.title
    asker = f"{prompt.origin} asks: " if prompt.quotes_origin else ""
    # Indented, no line of a server's message can pass for one of ours.
    text = _BLANK_LINES.sub(_counted, revealed("\n".join(filter(None, [title, *lines]))) + "\n")
    return asker + textwrap.indent(text, "    ").strip()


def _counted(blank_lines: re.Match[str]) -> str:
    count = blank_lines[0].count("\n")
    return f"⟨{count:,} blank lines⟩\n"


def _describe_restart(prompt: Prompt, wish: Wish) -> str:
    """The reason is the asker's own words, so it gets one line, after ours."""
    asker = f"The plugin {prompt.origin}" if prompt.from_plugin else "The agent"
    lines = [
        f"Folder: {wish.folder}",
        *(f"Adds: {line}" for line in wish.add.lines or ["nothing"]),
        *(f"Pauses: {wording.one_line(title, 100)}" for title in wish.pauses or ["no run"]),
        *(f"Ends the terminal: {title}" for title in wish.ends),
        f"{asker} says: {wording.one_line(prompt.detail, 2000)}",
    ]
    return "\n".join([prompt.title, *lines]).replace("\n", "\n    ")


def terms(field: FormField) -> str:
    """Such as `a whole number, at least 1; required`."""
    required = field.required and field.default is None
    default = "" if field.default is None else f"default {json.dumps(field.default, ensure_ascii=False)}"
    return f"{wanted(field)}; {default or ('required' if required else 'optional')}"


def how_to_answer(prompt: Prompt) -> str:
    if prompt.questions:
        answers = {
            question.id: question.options[0].value if question.options else "…"
            for question in prompt.questions
        }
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
        filled = {field.name: example(field) for field in shown}
        values.insert(0, shlex.quote(json.dumps(filled, ensure_ascii=False)))
    return "\n".join(f"  {program()} answer {prompt.id} {value}" for value in values)


def _as_argument(value: str) -> str:
    return f"{'-- ' if value.startswith('-') else ''}{shlex.quote(value)}"


def _offered(option: Option) -> str:
    repeats = option.label.casefold() == option.value.casefold()
    said = filter(None, ["" if repeats else option.label, option.description])
    return wording.one_line(": ".join([f"- {option.value}", *said]), 400)


def _listed(field: FormField) -> str:
    title = "" if field.title == field.name else f": {field.title}"
    options = " | ".join(
        each.value if each.label == each.value else f"{each.value} ({each.label})" for each in field.options
    )
    notes = filter(None, [wording.one_line(field.description, 400), options])
    return "\n  ".join([f"{field.name}{title} ({terms(field)})", *notes])
