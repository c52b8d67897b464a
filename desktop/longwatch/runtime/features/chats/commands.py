"""The slash commands that show or change a chat."""

from enum import StrEnum
from typing import TypeVar

from longwatch.core import wording
from longwatch.core.chats import Chat, ChatOptions, Command
from longwatch.core.errors import UserError
from longwatch.core.models import Effort
from longwatch.core.permissions import Mode
from longwatch.library.file_formats import NO_ROLE
from longwatch.library.library import Library
from longwatch.rpc.methods.chats import UpdateChat
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.kernel.commands import CommandCall, CommandTable

Choice = TypeVar("Choice", bound=StrEnum)


class ChatCommands:
    def __init__(self, chats: ChatService, library: Library) -> None:
        self._chats = chats
        self._library = library

    def add_to(self, commands: CommandTable) -> None:
        for name, argument, choices, summary, handler in (
            ("model", "PROVIDER/NAME", (), "Show or change the model", self._show_or_set_model),
            ("mode", "MODE", tuple(Mode), "Show or change the permissions", self._show_or_set_mode),
            ("effort", "LEVEL", tuple(Effort), "Show or change the effort", self._show_or_set_effort),
            ("role", "NAME", (), "Show or change the role", self._show_or_set_role),
            ("folder", "PATH", (), "Show or change the folder", self._show_or_set_folder),
            ("title", "TEXT", (), "Rename this chat", self._show_or_set_title),
            ("usage", "", (), "Show this chat's tokens and cost", self._show_usage),
        ):
            commands.add(70, Command(name=name, argument=argument, choices=choices, summary=summary), handler)

    def _show_or_set_model(self, call: CommandCall) -> str:
        return f"Model: {self._update_chat(call, ChatOptions(model=call.argument or None)).model or 'none'}"

    def _show_or_set_mode(self, call: CommandCall) -> str:
        chat = self._update_chat(call, ChatOptions(mode=_parse_choice(Mode, call.argument)))
        return f"Permissions: {chat.mode}"

    def _show_or_set_effort(self, call: CommandCall) -> str:
        chat = self._update_chat(call, ChatOptions(effort=_parse_choice(Effort, call.argument)))
        return f"Reasoning effort: {chat.effort}"

    def _show_or_set_role(self, call: CommandCall) -> str:
        chat = self._update_chat(call, ChatOptions(role=call.argument or None))
        if call.argument:
            return f"Role: {chat.role or NO_ROLE}\nModel: {chat.model or 'none'}"
        names = ", ".join(role.name for role in self._library.stock.roles)
        return f"Role: {chat.role or NO_ROLE}" + (f"\nThere are: {names}, {NO_ROLE}" if names else "")

    def _show_or_set_folder(self, call: CommandCall) -> str:
        path = call.argument.strip("'\"") or None
        return f"Folder: {self._update_chat(call, ChatOptions(folder=path)).folder}"

    def _show_or_set_title(self, call: CommandCall) -> str:
        renaming = UpdateChat(chat=call.chat.id, title=call.argument or None)
        return f"Title: {self._chats.update(renaming, call.limits.access).title}"

    def _show_usage(self, call: CommandCall) -> str:
        chat, usage = call.chat, call.chat.usage
        window = f" of {wording.tokens(chat.context_window)}" if chat.context_window else ""
        sent = f"{wording.tokens(usage.input_tokens)}, {wording.tokens(usage.cache_read_tokens)} cached"
        rows = [
            ("Sent", sent),
            ("Received", wording.tokens(usage.output_tokens)),
            ("Context", wording.tokens(chat.context_tokens) + window),
            ("Cost", wording.cost(usage.cost)),
        ]
        return wording.columns(rows)

    def _update_chat(self, call: CommandCall, options: ChatOptions) -> Chat:
        return self._chats.update(UpdateChat(chat=call.chat.id, options=options), call.limits.access)


def _parse_choice(choices: type[Choice], word: str) -> Choice | None:
    try:
        return choices(word.lower()) if word else None
    except ValueError:
        raise UserError(f"{wording.one_line(word, 40)!r} is not one of: {', '.join(choices)}.") from None
