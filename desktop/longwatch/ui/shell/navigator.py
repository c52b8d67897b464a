"""The places that any widget can send the user to, without knowing which feature shows them."""

from collections.abc import Callable
from typing import Generic, Literal, ParamSpec, TypeAlias

from longwatch.core.changes import Scope
from longwatch.core.plugins import ChatType
from longwatch.core.runs import Run

P = ParamSpec("P")
ChangesVerb: TypeAlias = Literal["review", "undo", "redo"]


class Destination(Generic[P]):
    """One place to go to. Calling it calls its handlers in the order in which they were added."""

    def __init__(self) -> None:
        self._handlers: list[Callable[P, object]] = []

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for handler in self._handlers:
            handler(*args, **kwargs)

    def add_handler(self, handler: Callable[P, object]) -> None:
        self._handlers.append(handler)


class Navigator:
    """The window's destinations. Widgets call them, and each feature's `register` handles its own."""

    def __init__(self) -> None:
        self.new_chat: Destination[[ChatType | None]] = Destination()
        self.open_chat: Destination[[str]] = Destination()
        self.open_run: Destination[[Run]] = Destination()
        """Open the run's chat, with its timeline, crew or terminal."""
        self.show_event: Destination[[int]] = Destination()
        """Scroll the current chat to the event of this number."""
        self.show_match: Destination[[int, str]] = Destination()
        """Scroll the current chat to the message of this number, and highlight this text in it."""
        self.review_prompt: Destination[[str]] = Destination()
        """Go to the prompt of this id: to its card in its chat, and to its dialog if it has one."""
        self.open_prompt_dialog: Destination[[str]] = Destination()
        self.edit_limits: Destination[[str]] = Destination()
        """Open the tool list and budget of the run of this id."""
        self.open_changes: Destination[[ChangesVerb, Scope]] = Destination()
        self.show_terminal: Destination[[Run]] = Destination()
        """Show a terminal under the current chat, which may be a fork of the one that started it."""
        self.rerun_terminal: Destination[[Run]] = Destination()
        self.show_build_log: Destination[[str]] = Destination()
        """Show the log of this folder's last container build."""
        self.open_settings: Destination[[str]] = Destination()
        """Open Settings at the `SettingsPage` of this name."""
        self.open_model_settings: Destination[[]] = Destination()
        """Open Settings at the page for what answers the current chat: models or agents."""
        self.import_servers: Destination[[str | None]] = Destination()
        """Offer the MCP servers that come with this folder, or with None, those of other apps."""
