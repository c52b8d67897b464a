"""The fields for where a run works, on which model, and what it may do unasked."""

from typing import Final

from PySide6.QtWidgets import QCheckBox, QComboBox, QLayout, QWidget

from longwatch.core.chats import ChatOptions
from longwatch.ui.kit.controls import button, tooltip
from longwatch.ui.kit.fields import Choice, Form, named
from longwatch.ui.kit.layout import beside, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.permissions.page import MODES
from longwatch.ui.settings.welcome import model_page
from longwatch.ui.shell.state import State

_RECENT: Final = 8


class OptionFields(Form):
    def __init__(self, theme: Theme, state: State, page: Page, options: ChatOptions) -> None:
        super().__init__()
        self._theme, self._state, self._page, self._given = theme, state, page, options
        self._picking = Tasks(self, page.activity.fail)
        self._chats = sorted(state.chats.values(), key=lambda chat: -chat.updated_at)
        self._folder, self._model = Choice[str | None]({}), Choice[str | None]({})
        self._mode = Choice({mode: name for mode, (name, _) in MODES.items()})
        browse = named(button("Choose…", lambda: self._picking.start(self._pick_folder())), "Choose a folder")
        more = named(button("Choose…", self._pick_model), "Choose a model")
        self._isolated = QCheckBox("Work in a worktree")
        self._isolated.setChecked(bool(options.isolated))
        self._isolated.setObjectName("choice")
        self._isolated.setToolTip(
            tooltip("In a copy of the repository. You apply, keep or discard its work.")
        )
        self._folder.currentIndexChanged.connect(lambda index: self._isolated.setVisible(index > 0))
        self.add(
            "Folder", self._folder, within=stack(_with_button(self._folder, browse), self._isolated, gap=GRID)
        )
        self.add("Model", self._model, within=_with_button(self._model, more))
        self._meaning = self.add("Permissions", self._mode)
        self._mode.select(options.mode or state.config.permissions.mode)
        self._mode.activated.connect(self._explain_mode)
        self._offer_folders(options.folder or None)
        self._offer_models(options.model)
        self._explain_mode()

    @property
    def options(self) -> ChatOptions:
        folder = self._folder.value
        isolated = (self._isolated.isChecked() and folder is not None) or None
        return self._given.but(
            folder=folder, model=self._model.value, mode=self._mode.value, isolated=isolated
        )

    def _offer_folders(self, chosen: str | None) -> None:
        recent = _first(chosen, *(chat.own_folder for chat in self._chats if not chat.scratch))
        self._folder.offer(
            {None: "Scratch folder", **{each: self._state.short_path(each) for each in recent}}
        )
        self._folder.select(chosen)

    def _offer_models(self, chosen: str | None) -> None:
        recent = _first(chosen, self._state.config.model, *(chat.model for chat in self._chats))
        self._model.offer({None: "The default model", **{each: each for each in recent}})
        self._model.select(chosen)

    def _explain_mode(self) -> None:
        _, meaning = MODES[self._mode.value]
        self._meaning.put(meaning)
        self._mode.setAccessibleDescription(meaning)

    async def _pick_folder(self) -> None:
        if folder := await pick_folder(self._theme, self._state.link, self.window(), self._folder.value):
            self._offer_folders(folder)

    def _pick_model(self) -> None:
        async def use(model: str) -> None:
            self._offer_models(model)

        self._page.opened.emit(model_page(self._theme, self._state, self._model.value, use))


def _first(*names: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))[:_RECENT]


def _with_button(field: QComboBox, action: QWidget) -> QLayout:
    field.setMinimumContentsLength(6)
    line = beside(field, action)
    line.setStretchFactor(field, 1)
    return line
