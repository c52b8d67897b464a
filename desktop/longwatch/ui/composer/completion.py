"""Autocompletion in the composer: slash commands, their arguments, and @ mentions."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QTreeWidgetItem, QWidget

from longwatch.core.chats import Command
from longwatch.core.errors import UserError
from longwatch.core.mentions import parse_prompt_use
from longwatch.core.wording import one_line
from longwatch.rpc.methods.chats import Complete, Completions, ListCommands
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.composer.box import Composer
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.fields import column_list, named
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions

# An @ after a letter is part of an address. A resource with spaces in its name is in quotes.
_MENTION: Final = re.compile(r'(?<![^\s(])@(?:[^\s"]*|\w[\w.-]*:"[^"\n]*)\Z')
_LONGEST_MENTION: Final = 2000
_MAX_SUGGESTIONS: Final = 200
_ROWS_SHOWN: Final = 8
_TITLE_SHARE: Final = 0.6
_PAUSE_SECONDS: Final = 0.03
"""Keys that come faster than this make a single request."""
_SLOW_MS: Final = 500


class SlashCommands(QObject):
    """The list of slash commands, fetched when first needed and kept up to date from then on."""

    changed = Signal()

    def __init__(self, state: State, show_error: Callable[[str], None]) -> None:
        super().__init__(state)
        self._link = state.link
        self._tasks = Tasks(self, show_error)
        self.all: Sequence[Command] = ()
        for signal in (state.servers_changed, state.plugins_changed, state.library_changed):
            signal.connect(self._reload_if_loaded)

    def load(self) -> None:
        self._tasks.cancel()
        if self._link.state is not LinkState.DOWN:
            self._tasks.start(self._load())

    def _reload_if_loaded(self) -> None:
        if self.all or self._tasks.is_busy:
            self.load()

    async def _load(self) -> None:
        commands = await self._link.call(ListCommands())
        if commands != self.all:
            self.all = commands
            self.changed.emit()


class CompletionItem(NamedTuple):
    start: int
    value: str
    """Replaces the text from `start` to the cursor."""
    title: str
    summary: str = ""


class Suggestions(NamedTuple):
    offers: Sequence[CompletionItem] = ()
    hint: str = ""

    @classmethod
    def from_completions(cls, answer: Completions, typed: str) -> "Suggestions":
        start = min(max(answer.start, 0), len(typed))
        # What is typed in full comes first, so that Enter sends it and does not take a longer one.
        options = sorted(answer.options, key=lambda each: each.value.strip() != typed[start:].strip())
        offers = [
            CompletionItem(start, each.value, each.label, each.description)
            for each in options[:_MAX_SUGGESTIONS]
        ]
        return cls(offers, answer.hint)

    def narrowed(self, before: str, typed: str) -> "Suggestions":
        """The suggestions for `before` that still fit `typed`, so the list does not blink at each key."""
        if not (typed.startswith(before) and re.fullmatch(r"[\w.-]*", typed[len(before) :])):
            return Suggestions()
        offers = [each for each in self.offers if typed[each.start :].lower() in each.value.lower()]
        return Suggestions(offers, self.hint)


def _ends_in_mention(typed: str) -> bool:
    return bool(_MENTION.search(typed, max(len(typed) - _LONGEST_MENTION, 0)))


def _in_arguments(typed: str, commands: Sequence[Command]) -> bool:
    """Whether the text ends in arguments that the runtime completes: an MCP prompt's or a command's."""
    found = re.match(r"/(\S+)\s", typed)
    if found is None:
        return False
    completing = {each.name for each in commands if each.completes}
    return found[1].lower() in completing or parse_prompt_use(typed) is not None


def _suggest_commands(typed: str, commands: Sequence[Command]) -> Suggestions:
    if not typed.startswith("/") or "\n" in typed:
        return Suggestions()
    name, space, argument = typed[1:].lower().partition(" ")
    if not space:
        matching = _matching_commands(name, commands)[:_MAX_SUGGESTIONS]
        return Suggestions([_command_suggestion(each) for each in matching])
    command = next((each for each in commands if each.name == name), None)
    if command and " " in command.argument:  # There is nothing to complete, but a form to keep in sight.
        return Suggestions([CompletionItem(len(typed), "", f"/{name} {command.argument}", command.summary)])
    choices = (each for each in (command.choices if command else ()) if each.lower().startswith(argument))
    return Suggestions([CompletionItem(0, f"/{name} {choice}", choice) for choice in choices])


def _matching_commands(part: str, commands: Sequence[Command]) -> list[Command]:
    """The commands that start with `part`, and then the MCP prompts that contain it anywhere."""
    server, colon, rest = part.rpartition(":")

    def rank(command: Command) -> int:
        name = command.name.lower()
        prompt = name.partition(":")[2]
        within = bool(prompt) and (name.startswith(server + colon) and rest in name)
        return [name == part, name.startswith(part), prompt.startswith(part), within, True].index(True)

    return [each for each in sorted(commands, key=rank) if rank(each) < 4]


def _command_suggestion(command: Command) -> CompletionItem:
    value = f"/{command.name}{' ' * bool(command.argument)}"
    return CompletionItem(0, value, f"/{command.name} {command.argument}".strip(), command.summary)


class SuggestionList(QFrame):
    """The list above the composer. It is a child widget and no popup, so the editor keeps the focus."""

    clicked = Signal()

    def __init__(self, theme: Theme, composer: QWidget) -> None:
        super().__init__(composer.parentWidget())
        self._theme, self._composer = theme, composer
        self.suggestions = Suggestions()
        self.setObjectName("completion")
        self._rows = named(column_list(2), "Suggestions")
        self._rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._rows.itemClicked.connect(self.clicked)
        self._hint = label(look="muted", wrap=True)
        self._parts = stack(self._rows, self._hint, gap=0, margins=(GRID,) * 4)
        self.setLayout(self._parts)
        self.hide()

    @property
    def chosen(self) -> CompletionItem | None:
        offers = self.suggestions.offers
        return offers[self._rows.currentIndex().row()] if offers else None

    def present(self, suggestions: Suggestions) -> None:
        """Show these suggestions. One that the user has moved to stays selected."""
        moved_to = self.chosen if self._rows.currentIndex().row() > 0 else None
        self.suggestions = offers, hint = suggestions
        self._rows.clear()
        for offer in offers:
            item = QTreeWidgetItem(self._rows, [one_line(offer.title, 200), one_line(offer.summary, 200)])
            item.setFont(1, self._theme.small)
            item.setForeground(1, self._rows.palette().placeholderText())
        self._select_row(offers.index(moved_to) if moved_to in offers else 0)
        self._rows.setVisible(bool(offers))
        self._rows.setColumnHidden(1, not any(offer.summary for offer in offers))
        self._hint.setText(one_line(hint, 300))
        self._hint.setVisible(bool(hint))
        self.setVisible(bool(offers or hint))
        if offers or hint:
            self.move_above_composer()

    def move_selection(self, rows: int) -> None:
        self._select_row((self._rows.currentIndex().row() + rows) % len(self.suggestions.offers))

    def move_above_composer(self) -> None:
        rows, width = self._rows, self._composer.width()
        height = max(rows.sizeHintForRow(0), 1)
        fitting = max(self._composer.y() // height - 2, 1)  # The hint and the margins take the other two.
        rows.setFixedHeight(min(rows.topLevelItemCount(), fitting, _ROWS_SHOWN) * height)
        rows.setColumnWidth(0, min(rows.sizeHintForColumn(0) + 2 * GRID, round(width * _TITLE_SHARE)))
        self._parts.activate()
        self.resize(width, max(self.heightForWidth(width), self.minimumSizeHint().height()))
        self.move(self._composer.pos() - QPoint(0, self.height() + GRID))
        self.raise_()

    def _select_row(self, row: int) -> None:
        self._rows.setCurrentIndex(self._rows.model().index(row, 0))


class Completion(QObject):
    def __init__(
        self, theme: Theme, state: State, options: TabOptions, commands: SlashCommands, composer: Composer
    ) -> None:
        super().__init__(composer)
        self._link, self._options, self._editor = state.link, options, composer.editor
        self.list = SuggestionList(theme, composer)
        self._commands = commands
        self._typed = ""
        """The draft up to the cursor, while that is something to complete and Esc has not hidden the list."""
        self._fetching = Tasks(self, composer.show_error)
        self._slow_timer = QTimer(self, singleShot=True, interval=_SLOW_MS)
        self._slow_timer.timeout.connect(self._show_waiting_for_server)
        theme.changed.connect(self._dismiss)
        for changed in (state.servers_changed, commands.changed):
            changed.connect(self._suggest_again)
        self.list.clicked.connect(self._accept_suggestion)
        self._editor.textChanged.connect(self._suggest_for_edit)
        self._editor.cursorPositionChanged.connect(self._update_list_if_open)
        self._editor.installEventFilter(self)
        composer.installEventFilter(self)
        self._suggest_for_edit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self._dismiss()
        elif self.list.isHidden():
            return False
        elif event.type() in (QEvent.Type.Move, QEvent.Type.Resize):
            self.list.move_above_composer()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            return not self._editor.composing and self._handle_key(event)
        return False

    def _handle_key(self, event: QKeyEvent) -> bool:
        if event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        offer = self.list.chosen
        match event.key():
            case Qt.Key.Key_Up | Qt.Key.Key_Down as key if len(self.list.suggestions.offers) > 1:
                self.list.move_selection(1 if key == Qt.Key.Key_Down else -1)
            case Qt.Key.Key_Escape:
                self._dismiss()
            case Qt.Key.Key_Tab if offer:
                self._accept_suggestion()
            case Qt.Key.Key_Return | Qt.Key.Key_Enter if (
                offer and offer.value.strip() != self._typed[offer.start :].strip()
            ):
                self._accept_suggestion()
            case _:
                return False
        return True

    def _accept_suggestion(self) -> None:
        if offer := self.list.chosen:
            self._editor.replace_before_cursor(self._typed[offer.start :], offer.value)

    def _dismiss(self) -> None:
        self._typed = ""
        self._cancel_fetch()
        self.list.present(Suggestions())

    def _update_list_if_open(self) -> None:
        """Update an open list for the new cursor position. Only typing opens the list."""
        if self._typed:
            self._suggest_for_edit()

    def _suggest_for_edit(self) -> None:
        in_command = self._editor.document().characterAt(0) == "/"
        # A long draft is not copied at each key.
        wanted = in_command or _ends_in_mention(self._editor.before_cursor(whole=False))
        before, self._typed = self._typed, self._editor.before_cursor() if wanted else ""
        if self._typed.startswith("/") and not before.startswith("/"):
            self._commands.load()
        if self._typed != before:
            self._update_suggestions(self.list.suggestions.narrowed(before, self._typed))

    def _must_ask_runtime(self) -> bool:
        if _in_arguments(self._typed, self._commands.all):
            return True
        plugin = self._options.chat_plugin()
        return _ends_in_mention(self._typed) and (plugin is None or plugin.type.attachments)

    def _suggest_again(self) -> None:
        if self._typed:
            self._update_suggestions(self.list.suggestions)

    def _update_suggestions(self, meanwhile: Suggestions) -> None:
        self._cancel_fetch()
        if self._must_ask_runtime():
            self.list.present(meanwhile)
            self._fetching.start(self._fetch_suggestions(self._typed))
        else:
            self.list.present(_suggest_commands(self._typed, self._commands.all))

    async def _fetch_suggestions(self, typed: str) -> None:
        """Ask the runtime for suggestions. Any edit cancels this, so an answer always fits the text."""
        await asyncio.sleep(_PAUSE_SECONDS)
        request = Complete(text=typed, folder=self._options.in_force().folder and self._options.folder)
        self._slow_timer.start()
        try:
            suggestions = Suggestions.from_completions(await self._link.call(request), typed)
        except UserError as error:
            suggestions = Suggestions(hint=str(error))
        self._slow_timer.stop()
        self.list.present(suggestions)

    def _cancel_fetch(self) -> None:
        self._fetching.cancel()
        self._slow_timer.stop()

    def _show_waiting_for_server(self) -> None:
        self.list.present(Suggestions(self.list.suggestions.offers, "Asking the server…"))
