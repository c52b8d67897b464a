"""The tray's menu: entries of the action registry, around the waiting prompts and the live runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from PySide6.QtWidgets import QMenu

from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.core.wording import one_line
from longwatch.rpc.methods.runs import StopRun, SuspendRun
from longwatch.ui.kit.controls import literal
from longwatch.ui.runs.card_content import card_content
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State
from longwatch.ui.tray.background_actions import BackgroundActions

_MOST_LISTED: Final = 6
_CHARACTERS: Final = 48


@dataclass(frozen=True)
class MenuEntry:
    key: str
    text: str
    do: Callable[[], object] | None = field(default=None, compare=False)
    enabled: bool = True
    entries: tuple["MenuEntry", ...] = ()


class TrayMenu(QMenu):
    def __init__(
        self,
        frame: Frame,
        state: State,
        actions: Actions,
        navigator: Navigator,
        background: BackgroundActions,
    ) -> None:
        super().__init__()
        self._frame, self._state, self._actions = frame, state, actions
        self._navigator, self._background = navigator, background
        self._shown: list[list[MenuEntry]] = []
        self.aboutToShow.connect(self.refresh)

    def refresh(self) -> None:
        """Rebuild the menu, unless it is open: Stop must not slide under the pointer."""
        if self.isVisible() or (sections := self._sections()) == self._shown:
            return
        self._shown = sections
        self.clear()
        for submenu in self.findChildren(QMenu):
            submenu.deleteLater()
        for section in filter(None, sections):
            if not self.isEmpty():
                self.addSeparator()
            _add_entries(self, section)

    def _sections(self) -> list[list[MenuEntry]]:
        prompts, runs = list(self._state.prompts.values()), self._state.live_runs()
        new = self._actions["chat.new"]
        return [
            [
                MenuEntry("show", f"Show {self._state.title}", self._frame.show_and_activate),
                MenuEntry("chat.new", new.text(), partial(self._raise_window_then, new.trigger)),
                *map(self._action_entry, ("chat.quick", "chat.copied")),
            ],
            [*map(self._prompt_entry, prompts[:_MOST_LISTED]), *self._overflow(prompts, "waiting for you")],
            [
                *map(self._run_entry, runs[:_MOST_LISTED]),
                *self._overflow(runs, "live"),
                *map(self._action_entry, ("run.suspend_all", "run.resume_all")),
            ],
            [self._action_entry(each.name) for each in self._actions.enabled_in_order() if each.tray],
            [*map(self._action_entry, ("app.reload", "app.restart", "app.quit"))],
        ]

    def _action_entry(self, name: str) -> MenuEntry:
        """An entry for one of the window's actions. Its QAction would show keys that do not work here."""
        action = self._actions[name]
        return MenuEntry(name, action.text(), lambda: self._actions[name].trigger(), action.isEnabled())

    def _prompt_entry(self, prompt: Prompt) -> MenuEntry:
        facts = card_content(self._state, prompt, 0)
        words = f"{facts.detail} {facts.request_text}"
        if facts.run and (worker := facts.run.assignment):
            words = f"{worker.name}: {facts.request_text or facts.detail}"
        text = _menu_text(f"Needs you: {words}")
        return MenuEntry(prompt.id, text, partial(self._background.show_prompt, prompt.id))

    def _run_entry(self, run: Run) -> MenuEntry:
        send, open_chat = self._background.send, partial(self._navigator.open_chat, run.chat)
        entries = (
            MenuEntry("open", "Open", partial(self._raise_window_then, open_chat)),
            MenuEntry("suspend", "Suspend", partial(send, SuspendRun(run=run.id)), enabled=not run.routine),
            MenuEntry("stop", "Stop", partial(send, StopRun(run=run.id))),
        )
        return MenuEntry(run.id, _menu_text(card_content(self._state, run, 0).title), entries=entries)

    def _overflow(self, listed: Sequence[object], what: str) -> list[MenuEntry]:
        frame, more = self._frame, len(listed) - _MOST_LISTED
        show_runs = partial(self._raise_window_then, partial(frame.ensure_panel_shown, frame.runs))
        return [MenuEntry("rest", f"{more:,} more {what}…", show_runs)] if more > 0 else []

    def _raise_window_then(self, do: Callable[[], object]) -> None:
        self._frame.show_and_activate()
        do()


def _menu_text(text: str) -> str:
    return literal(one_line(text, _CHARACTERS))


def _add_entries(menu: QMenu, entries: Iterable[MenuEntry]) -> None:
    for entry in entries:
        if entry.do:
            action = menu.addAction(entry.text)
            action.setEnabled(entry.enabled)
            action.triggered.connect(lambda _=False, do=entry.do: do())
        else:
            _add_entries(menu.addMenu(entry.text), entry.entries)
