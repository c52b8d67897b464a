"""`longwatch inbox` and `longwatch answer`."""

import click

from longwatch.cli import stdin
from longwatch.cli.invocation import async_json_command, call, shared_link, show, wants_json
from longwatch.cli.output import remark
from longwatch.cli.prompter import describe_prompt, how_to_answer, open_page
from longwatch.cli.runs import say_if_suspended
from longwatch.core import wording
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.rpc.methods.inbox import Answer, Dismiss, ListPrompts
from longwatch.rpc.methods.runs import GetRun


@click.command()
@async_json_command
async def inbox() -> None:
    """List the prompts that wait for an answer."""
    prompts = await call(ListPrompts())
    entries = []
    for prompt in prompts:
        run = await call(GetRun(run=prompt.run)) if prompt.run else None
        origin = f"{'Plugin' if prompt.from_plugin else 'MCP server'} {prompt.origin}"
        if prompt.about_worktree:
            origin = f"Chat {prompt.chat}" if prompt.chat else "Kept files"
        asker = reveal_invisible(wording.one_line(f"Run {run.id}: {run.title}" if run else origin, 400))
        entries.append(f"{asker}\n{describe_prompt(prompt, shared_link())}\n{how_to_answer(prompt)}")
    if prompts or wants_json():
        show(prompts, "\n\n".join(entries))
    else:
        remark("Nothing is waiting for you.")


@click.command()
@click.argument("prompt", metavar="ID")
@click.argument("value", required=False)
@click.option("--dismiss", is_flag=True, help="Close a plugin's prompt with no answer.")
@click.option("--note", default="", help="With deny, or no to a restart: what to tell the model.")
@async_json_command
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
