"""The places that any widget can send the user to, without knowing which feature shows them."""

from collections.abc import Callable
from typing import Generic, Literal, ParamSpec, TypeAlias

from longwatch.core.changes import Scope
from longwatch.core.plugins import ChatType
from longwatch.core.runs import Run

P = ParamSpec("P")
ChangesVerb: TypeAlias = Literal["review", "undo", "redo"]


class Route(Generic[P]):
    """One destination. Calling it calls its handlers in the order in which they were added."""

    def __init__(self) -> None:
        self._handlers: list[Callable[P, object]] = []

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for handler in self._handlers:
            handler(*args, **kwargs)

    def handle(self, handler: Callable[P, object]) -> None:
        self._handlers.append(handler)


class Navigator:
    """All the window's routes. Widgets call them, and a feature's `register` handles those that it shows."""

    def __init__(self) -> None:
        self.new_chat: Route[[ChatType | None]] = Route()
        self.open_chat: Route[[str]] = Route()
        self.open_run: Route[[Run]] = Route()
        """Open the run's chat, with its timeline, crew or terminal."""
        self.show_event: Route[[int]] = Route()
        """Scroll the current chat to the event of this number."""
        self.show_match: Route[[int, str]] = Route()
        """Scroll the current chat to the message of this number, and highlight this text in it."""
        self.review_prompt: Route[[str]] = Route()
        """Go to the prompt of this id: to its card in its chat, and to its dialog if it has one."""
        self.open_prompt_dialog: Route[[str]] = Route()
        self.edit_limits: Route[[str]] = Route()
        """Open the tool list and budget of the run of this id."""
        self.open_changes: Route[[ChangesVerb, Scope]] = Route()
        self.show_terminal: Route[[Run]] = Route()
        """Show a terminal under the current chat, which may be a fork of the one that started it."""
        self.rerun_terminal: Route[[Run]] = Route()
        self.open_settings: Route[[str]] = Route()
        """Open Settings at the `SettingsPage` of this name."""
        self.open_model_settings: Route[[]] = Route()
        """Open Settings at the page for what answers the current chat: models or agents."""
        self.import_servers: Route[[str | None]] = Route()
        """Offer the MCP servers that come with this folder, or with None, those of other apps."""
