"""Whether a run could work, asked before it is accepted and again each time that it starts."""

from collections.abc import Sequence
from pathlib import Path

from longwatch.agent.services import Services
from longwatch.core import tool_lists
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import ToolStarted
from longwatch.core.library import Role
from longwatch.core.runs import Budget, Run
from longwatch.runtime.kernel.config import Configuration
from longwatch.store.store import Store
from longwatch.system.files import make_private_folder


def check_chat(services: Services, chat: Chat) -> None:
    check_model(services, chat)
    if not chat.scratch and not Path(chat.folder).is_dir():
        raise UserError(f"The folder {chat.folder} is gone. Choose another for this chat.")


def check_model(services: Services, chat: Chat) -> None:
    if chat.model is None:
        raise UserError(
            "No model is set up yet. Choose one in the window, "
            f"or add a provider and a model to {services.paths.config_file}."
        )
    services.backend.check(chat.model)


def may_resume(services: Services, configuration: Configuration, run: Run) -> bool:
    """Whether a run may resume by itself. Not with a broken config, or a blank one and no model."""
    if configuration.settings().problem:
        return False
    if configuration.is_blank and (model := services.store.chats.get(run.chat).model):
        try:
            services.backend.check(model)
        except UserError:
            return False
    return True


def make_scratch_folder(store: Store, chat: Chat) -> None:
    """Create a missing scratch folder, unless it went away under a run that has not ended."""
    if chat.scratch and not Path(chat.folder).exists():
        run = store.runs.unended_in(chat.worker.lead if chat.worker else chat.id)
        entries = store.journal.of_run(run.chat, run.id) if run else ()
        if not any(isinstance(entry.event, ToolStarted) for entry in entries):
            make_private_folder(Path(chat.folder))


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
