"""Whether a run could work, asked before it is accepted and again each time that it starts."""

from collections.abc import Sequence
from pathlib import Path

from longwatch.agent.services import Services
from longwatch.core import tool_lists
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.library import Role
from longwatch.core.runs import Budget


def check_chat(services: Services, chat: Chat) -> None:
    if chat.model is None:
        raise UserError(
            "No model is set up yet. Choose one in the window, "
            f"or add a provider and a model to {services.paths.config_file}."
        )
    services.backend.check(chat.model)
    if not chat.scratch and not Path(chat.folder).is_dir():
        raise UserError(f"The folder {chat.folder} is gone. Choose another for this chat.")


def checked_tools(services: Services, entries: Sequence[str] | None) -> tuple[str, ...] | None:
    return tool_lists.checked(entries, services.config(), [*services.toolbox.added])


def check_role(services: Services, role: Role, *, with_model: bool = True) -> None:
    checked_tools(services, role.tools)
    if role.model and with_model:
        services.backend.check(role.model)


def check_budget(services: Services, chat: Chat, budget: Budget) -> None:
    if budget.cost and chat.model and not services.backend.has_price(chat.model):
        raise UserError(
            f"The price of {chat.model} is unknown, so a cost budget could not be kept. "
            "Set a budget of tokens or minutes instead."
        )
