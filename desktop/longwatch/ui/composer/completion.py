"""Completing commands, their arguments and mentions of resources as they are typed."""

import asyncio
from typing import Final

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent

from longwatch.core.errors import UserError
from longwatch.rpc.methods.chats import Complete
from longwatch.ui.composer.box import Composer
from longwatch.ui.composer.commands import Commands
from longwatch.ui.composer.offer_list import OfferList
from longwatch.ui.composer.offers import Suggestions, ends_in_mention, for_command, in_arguments
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import Options

_PAUSE_SECONDS: Final = 0.03
"""Keys that come faster than this are one question to the server."""
_SLOW_MS: Final = 500


class Completion(QObject):
    def __init__(
        self, theme: Theme, state: State, options: Options, commands: Commands, composer: Composer
    ) -> None:
        super().__init__(composer)
        self._link, self._options, self._editor = state.link, options, composer.editor
        self.list = OfferList(theme, composer)
        self._commands = commands
        self._typed = ""
        """The draft up to the cursor, while that is something to complete and Esc has not hidden the list."""
        self._asking = Tasks(self, composer.show_error)
        self._patience = QTimer(self, singleShot=True, interval=_SLOW_MS)
        self._patience.timeout.connect(self._say_slow)
        theme.changed.connect(self._dismiss)
        for changed in (state.servers_changed, commands.changed):
            changed.connect(self._suggest_again)
        self.list.clicked.connect(self._take)
        self._editor.textChanged.connect(self._edited)
        self._editor.cursorPositionChanged.connect(self._moved)
        self._editor.installEventFilter(self)
        composer.installEventFilter(self)
        self._edited()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self._dismiss()
        elif self.list.isHidden():
            return False
        elif event.type() in (QEvent.Type.Move, QEvent.Type.Resize):
            self.list.place()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            return not self._editor.composing and self._use_key(event)
        return False

    def _use_key(self, event: QKeyEvent) -> bool:
        if event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        offer = self.list.chosen
        match event.key():
            case Qt.Key.Key_Up | Qt.Key.Key_Down as key if len(self.list.suggestions.offers) > 1:
                self.list.step(1 if key == Qt.Key.Key_Down else -1)
            case Qt.Key.Key_Escape:
                self._dismiss()
            case Qt.Key.Key_Tab if offer:
                self._take()
            case Qt.Key.Key_Return | Qt.Key.Key_Enter if (
                offer and offer.value.strip() != self._typed[offer.start :].strip()
            ):
                self._take()
            case _:
                return False
        return True

    def _take(self) -> None:
        if offer := self.list.chosen:
            self._editor.replace_before_cursor(self._typed[offer.start :], offer.value)

    def _dismiss(self) -> None:
        self._typed = ""
        self._stop_asking()
        self.list.present(Suggestions())

    def _moved(self) -> None:
        """The list follows the cursor, but only typing opens it."""
        if self._typed:
            self._edited()

    def _edited(self) -> None:
        in_command = self._editor.document().characterAt(0) == "/"
        # A long draft is not copied at each key.
        wanted = in_command or ends_in_mention(self._editor.before_cursor(whole=False))
        before, self._typed = self._typed, self._editor.before_cursor() if wanted else ""
        if self._typed.startswith("/") and not before.startswith("/"):
            self._commands.load()
        if self._typed != before:
            self._suggest(self.list.suggestions.still_true(before, self._typed))

    def _runtime_completes(self) -> bool:
        if in_arguments(self._typed, self._commands.all):
            return True
        answerer = self._options.answerer()
        return ends_in_mention(self._typed) and (answerer is None or answerer.type.attachments)

    def _suggest_again(self) -> None:
        if self._typed:
            self._suggest(self.list.suggestions)

    def _suggest(self, meanwhile: Suggestions) -> None:
        self._stop_asking()
        if self._runtime_completes():
            self.list.present(meanwhile)
            self._asking.start(self._ask(self._typed))
        else:
            self.list.present(for_command(self._typed, self._commands.all))

    async def _ask(self, typed: str) -> None:
        """Any change of the text cancels this, so an answer is always to what is there now."""
        await asyncio.sleep(_PAUSE_SECONDS)
        request = Complete(text=typed, folder=self._options.shown().folder and self._options.folder)
        self._patience.start()
        try:
            suggestions = Suggestions.of(await self._link.call(request), typed)
        except UserError as error:
            suggestions = Suggestions(hint=str(error))
        self._patience.stop()
        self.list.present(suggestions)

    def _stop_asking(self) -> None:
        self._asking.cancel()
        self._patience.stop()

    def _say_slow(self) -> None:
        self.list.present(Suggestions(self.list.suggestions.offers, "Asking the server…"))
