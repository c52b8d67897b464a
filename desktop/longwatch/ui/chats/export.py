"""Exports a chat to a Markdown or JSON file."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Final, Literal, TypeAlias

from PySide6.QtWidgets import QWidget

from longwatch.core.chat_export import chat_as_markdown
from longwatch.core.chats import Chat
from longwatch.core.wording import one_line
from longwatch.rpc.reconnecting_link import Link, read_whole_chat
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.transcript.save_file import choose_save_path, safe_file_name, save_file

Ending: TypeAlias = Literal[".md", ".json"]

_NAME_CHARACTERS: Final = 50


def export(
    parent: QWidget, tasks: Tasks, link: Link, chat: Chat, ending: Ending, notify: Callable[[str], object]
) -> None:
    async def write(path: Path) -> None:
        whole = await read_whole_chat(link, chat.id)
        if ending == ".md":
            text = await asyncio.to_thread(chat_as_markdown, whole.chat, whole.entries)
        else:
            text = whole.model_dump_json(indent=2)
        await save_file(path, f"{text}\n".encode())
        notify(f"Saved as {path.name} in {path.parent}")

    name = safe_file_name(
        one_line(chat.title.replace("/", " "), _NAME_CHARACTERS).rstrip(".?!…") + ending, ""
    )
    choose_save_path(parent, name, lambda path: tasks.start(write(path)))
