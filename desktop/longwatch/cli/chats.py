"""`longwatch chats`."""

import click

from longwatch.cli.invocation import async_json_command, call, shared_link, show, show_table, wants_json
from longwatch.cli.output import format_time
from longwatch.rpc.methods.chats import ListChats, SearchChats
from longwatch.rpc.reconnecting_link import read_whole_chat


@click.group(invoke_without_command=True)
@async_json_command
async def chats() -> None:
    """List chats, the last used first, or search or export them."""
    if click.get_current_context().invoked_subcommand is None:
        listed = await call(ListChats())
        rows = [(chat.id, format_time(chat.updated_at), chat.title) for chat in listed]
        show_table(listed, rows, empty="There are no chats yet. Start one with `longwatch ask`.")


@chats.command(context_settings={"ignore_unknown_options": True})  # The text may be such as `--force`.
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 5000), default=100, show_default=True, help="The most chats.")
@async_json_command
async def search(text: tuple[str, ...], limit: int) -> None:
    """List the chats with a title or a message that holds all the words of TEXT."""
    found = await call(SearchChats(query=" ".join(text), limit=limit))
    rows: list[tuple[str, str, str]] = []
    for chat in found:
        rows.append((chat.id, format_time(chat.updated_at), chat.title))
        rows += [("", "", f"  {each.before}«{each.match}»{each.after}") for each in chat.snippets]
    show_table(found, rows, empty="No chat holds that.")


@chats.command()
@click.argument("chat", metavar="ID")
@async_json_command
async def export(chat: str) -> None:
    """Print a chat as Markdown, or all of its events as JSON."""
    from longwatch.core.chat_export import chat_as_markdown

    whole = await read_whole_chat(shared_link(), chat)
    show(whole, "" if wants_json() else chat_as_markdown(whole.chat, whole.entries), data=True)
