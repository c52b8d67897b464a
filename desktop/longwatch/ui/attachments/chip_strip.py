"""The top of the composer: the draft's chips, and what there is to say about its files."""

from functools import partial
from typing import Final

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.core import wording
from longwatch.ui.attachments.draft_chip import DraftChip, tell_apart
from longwatch.ui.attachments.draft_files import DraftFiles, ModelWarnings
from longwatch.ui.attachments.preview import preview_dialog
from longwatch.ui.kit.controls import Line, button, column, label, row, set_tab_order
from longwatch.ui.kit.flow_layout import FlowLayout
from longwatch.ui.kit.scroll_areas import MaxHeightScroll
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import DraftFile

_TALLEST_CHIPS: Final = 29 * GRID
"""Two rows and some of a third, which shows that there are more."""
_TALLEST_PROBLEMS: Final = 16 * GRID
_FEW: Final = 3


class AttachmentStrip(QWidget):
    def __init__(self, frame: Frame, state: State, tabs: Tabs, drafts: DraftFiles) -> None:
        super().__init__()
        self._frame, self._link, self._tabs, self._drafts = frame, state.link, tabs, drafts
        self._composer = frame.composer
        self._lasting = Tasks(self, self._composer.show_error)
        self._asking = Tasks(self, self._composer.show_error)
        self._chips: dict[DraftFile, DraftChip] = {}
        self._misgivings = ModelWarnings()
        self._problems = label(look="bad", wrap=True)
        self._problems.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._dismiss = button("Dismiss", self._dismiss_problems, "quiet")
        self._clear = button("Remove all", self._remove_all, "quiet")
        self._sum = Line(look="muted")
        self._warning = label(look="attention", wrap=True)
        self._lay_out()
        for signal in (drafts.changed, tabs.changed, self._composer.submitted):
            signal.connect(self._refresh)
        for signal in (state.chats_changed, state.settings_changed):
            signal.connect(self.check_model)
        drafts.changed.connect(self._composer.refresh)
        drafts.changed.connect(frame.memory.changed)
        drafts.advanced.connect(self._advance)

    def check_model(self) -> None:
        self._asking.cancel()
        if self._chips:
            self._asking.start(self._ask_about_model())
        else:
            self._misgivings = ModelWarnings()
        self._warn()

    async def _ask_about_model(self) -> None:
        self._misgivings = await self._drafts.misgivings(self._tabs.current, [*self._chips])
        self._warn()

    def _warn(self) -> None:
        ready = (chip.attachment for chip in self._chips.values() if chip.attachment)
        lines = [*filter(None, self._misgivings)]
        lines += [f"{each.name}: {each.warning}" for each in ready if each.warning]
        if len(lines) > _FEW:
            lines[_FEW - 1 :] = [f"{len(lines) - _FEW + 1} more files have a warning on their chips."]
        self._warning.setText("\n".join(wording.one_line(line, 300) for line in lines))
        self._warning.setVisible(bool(lines))

    def _refresh(self) -> None:
        tab = self._tabs.current
        files = tab.all_files
        for file in self._chips.keys() - set(files):
            self._discard(self._chips.pop(file))
        added = [self._add(file) for file in files if file not in self._chips]
        for file in files:
            self._advance(file)
        if added:
            tell_apart(chip.title for chip in self._chips.values())
            # Qt can only put a widget after another, so the editor goes first, and then last.
            editor = self._composer.editor
            set_tab_order([editor, self._dismiss, self._clear, *self._chips.values(), editor])
            QTimer.singleShot(0, added[-1], partial(self._reveal, added[-1]))
        ready = [chip.attachment.tokens for chip in self._chips.values() if chip.attachment]
        count, tokens = wording.count(len(files), "attachment"), sum(ready)
        count = count if len(ready) == len(files) else f"{len(ready)} of {count} ready"
        self._sum.setText(count + f" · {wording.tokens(tokens)}" * bool(tokens))
        self._total.setVisible(len(files) > _FEW)
        self._problems.setText("\n".join(tab.file_problems))
        self._trouble.setVisible(bool(tab.file_problems))
        self._shelf.setVisible(bool(files))
        self.setVisible(bool(files or tab.file_problems))
        self.check_model()

    def _add(self, file: DraftFile) -> DraftChip:
        chip = self._chips[file] = DraftChip(self._frame.theme, self._link, file.name)
        chip.clicked.connect(partial(self._preview, file))
        chip.remove_wanted.connect(partial(self._remove, file))
        chip.focused.connect(partial(self._reveal, chip))
        self._flow.addWidget(chip)
        chip.show()
        return chip

    def _discard(self, chip: DraftChip) -> None:
        if chip.hasFocus():
            self._composer.setFocus()
        chip.hide()
        chip.deleteLater()

    def _advance(self, file: DraftFile) -> None:
        if chip := self._chips.get(file):
            chip.show_standing(self._drafts.standing(file))

    def _reveal(self, chip: DraftChip) -> None:
        self._shelf.ensureWidgetVisible(chip, 0, 0)

    def _preview(self, file: DraftFile, _checked: bool = False) -> None:
        if attachment := self._chips[file].attachment:
            preview_dialog(
                self._frame, self._frame.theme, self._link, self._lasting, attachment, sent=False
            ).open()

    def _remove(self, file: DraftFile) -> None:
        chips, chip = [*self._chips.values()], self._chips[file]
        if chip.hasFocus() and len(chips) > 1:
            place = chips.index(chip)
            chips[place - 1 if chip is chips[-1] else place + 1].setFocus()
        self._drafts.remove([file])

    def _remove_all(self) -> None:
        self._composer.setFocus()
        self._drafts.remove([*self._chips])

    def _dismiss_problems(self) -> None:
        self._composer.setFocus()
        self._drafts.dismiss_problems()

    def _lay_out(self) -> None:
        for each in (self._dismiss, self._clear):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._trouble = QFrame()
        self._trouble.setObjectName("refusal")
        trouble = row(self._trouble, margins=(3 * GRID, GRID, GRID, GRID), spacing=2 * GRID)
        trouble.addWidget(MaxHeightScroll(self._problems, _TALLEST_PROBLEMS), 1)
        trouble.addWidget(self._dismiss)
        self._total = QWidget()
        total = row(self._total, margins=(GRID, 0, 0, 0))
        total.addWidget(self._sum, 1)
        total.addWidget(self._clear)
        self._flow = FlowLayout(chips := QWidget())
        self._flow.setSpacing(GRID)
        self._shelf = MaxHeightScroll(chips, _TALLEST_CHIPS)
        self._shelf.setAccessibleName("Attachments")
        self._warning.setIndent(GRID)
        whole = column(self, margins=(GRID, 0, 0, GRID), spacing=GRID)
        for part in (self._trouble, self._total, self._shelf, self._warning):
            whole.addWidget(part)
        self.hide()
