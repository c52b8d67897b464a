"""The strip at the top of the composer: a chip for each attached file, with errors and warnings."""

from functools import partial
from typing import Final

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.ui.attachments.draft_chip import DraftChip, set_shared_prefix_lengths
from longwatch.ui.attachments.draft_files import DraftFiles, ModelWarnings
from longwatch.ui.attachments.preview import make_preview_dialog
from longwatch.ui.kit.controls import Line, label, set_tab_order, tab_button
from longwatch.ui.kit.flow_layout import FlowLayout
from longwatch.ui.kit.layout import Stretch, beside, boxed, dispose, named_frame, stack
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
        self._lasting_tasks = Tasks(self, self._composer.show_error)
        self._model_check = Tasks(self, self._composer.show_error)
        self._chips: dict[DraftFile, DraftChip] = {}
        self._model_warnings = ModelWarnings()
        self._problems = label(look="bad", wrap=True)
        self._problems.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._dismiss = tab_button("Dismiss", self._dismiss_problems, "quiet")
        self._clear = tab_button("Remove all", self._remove_all, "quiet")
        self._summary = Line(look="muted")
        self._warning = label(look="attention", wrap=True)
        self._lay_out()
        for signal in (drafts.changed, tabs.changed, self._composer.submitted):
            signal.connect(self._refresh)
        for signal in (state.chats_changed, state.settings_changed):
            signal.connect(self.update_model_warnings)
        drafts.changed.connect(self._composer.refresh)
        drafts.changed.connect(frame.memory.save_soon)
        drafts.progressed.connect(self._update_chip)

    def update_model_warnings(self) -> None:
        """Find out again whether the chat's model cannot see these files or fit them, and say so."""
        self._model_check.cancel()
        if self._chips:
            self._model_check.start(self._fetch_model_warnings())
        else:
            self._model_warnings = ModelWarnings()
        self._show_warnings()

    async def _fetch_model_warnings(self) -> None:
        self._model_warnings = await self._drafts.fetch_model_warnings(self._tabs.current, [*self._chips])
        self._show_warnings()

    def _show_warnings(self) -> None:
        ready = (chip.attachment for chip in self._chips.values() if chip.attachment)
        lines = [*filter(None, self._model_warnings)]
        lines += [f"{each.name}: {each.warning}" for each in ready if each.warning]
        if len(lines) > _FEW:
            lines[_FEW - 1 :] = [f"{len(lines) - _FEW + 1} more files have a warning on their chips."]
        self._warning.setText("\n".join(wording.one_line(line, 300) for line in lines))
        self._warning.setVisible(bool(lines))

    def _refresh(self) -> None:
        tab = self._tabs.current
        files = tab.all_files
        for file in self._chips.keys() - set(files):
            gone = self._chips.pop(file)
            if gone.hasFocus():
                self._composer.setFocus()
            dispose(gone)
        added = [self._add_chip(file) for file in files if file not in self._chips]
        for file in files:
            self._update_chip(file)
        if added:
            set_shared_prefix_lengths(chip.title for chip in self._chips.values())
            # Qt can only put a widget after another, so the editor goes first, and then last.
            editor = self._composer.editor
            set_tab_order([editor, self._dismiss, self._clear, *self._chips.values(), editor])
            QTimer.singleShot(0, added[-1], partial(self._scroll_to_chip, added[-1]))
        ready = [chip.attachment.tokens for chip in self._chips.values() if chip.attachment]
        count, tokens = wording.count(len(files), "attachment"), sum(ready)
        count = count if len(ready) == len(files) else f"{len(ready)} of {count} ready"
        self._summary.setText(count + f" · {wording.tokens(tokens)}" * bool(tokens))
        self._total.setVisible(len(files) > _FEW)
        self._problems.setText("\n".join(tab.file_problems))
        self._problem_box.setVisible(bool(tab.file_problems))
        self._chip_area.setVisible(bool(files))
        self.setVisible(bool(files or tab.file_problems))
        self.update_model_warnings()

    def _add_chip(self, file: DraftFile) -> DraftChip:
        chip = self._chips[file] = DraftChip(self._frame.theme, self._link, file.name)
        chip.clicked.connect(partial(self._open_preview, file))
        chip.remove_requested.connect(partial(self._remove_file, file))
        chip.focused.connect(partial(self._scroll_to_chip, chip))
        self._flow.addWidget(chip)
        chip.show()
        return chip

    def _update_chip(self, file: DraftFile) -> None:
        if chip := self._chips.get(file):
            chip.show_upload(self._drafts.upload_of(file))

    def _scroll_to_chip(self, chip: DraftChip) -> None:
        self._chip_area.ensureWidgetVisible(chip, 0, 0)

    def _open_preview(self, file: DraftFile, _checked: bool = False) -> None:
        if attachment := self._chips[file].attachment:
            make_preview_dialog(
                self._frame, self._frame.theme, self._link, self._lasting_tasks, attachment, sent=False
            ).open()

    def _remove_file(self, file: DraftFile) -> None:
        chips, chip = [*self._chips.values()], self._chips[file]
        if chip.hasFocus() and len(chips) > 1:
            place = chips.index(chip)
            chips[place - 1 if chip is chips[-1] else place + 1].setFocus()
        self._drafts.discard_files_and_uploads([file])

    def _remove_all(self) -> None:
        self._composer.setFocus()
        self._drafts.discard_files_and_uploads([*self._chips])

    def _dismiss_problems(self) -> None:
        self._composer.setFocus()
        self._drafts.dismiss_problems()

    def _lay_out(self) -> None:
        self._problem_box = named_frame("refusal")
        problems = Stretch(MaxHeightScroll(self._problems, _TALLEST_PROBLEMS))
        self._problem_box.setLayout(beside(problems, self._dismiss, margins=(3 * GRID, GRID, GRID, GRID)))
        self._total = boxed(beside(Stretch(self._summary), self._clear, gap=0, margins=(GRID, 0, 0, 0)))
        self._flow = FlowLayout(chips := QWidget())
        self._flow.setSpacing(GRID)
        self._chip_area = MaxHeightScroll(chips, _TALLEST_CHIPS)
        self._chip_area.setAccessibleName("Attachments")
        self._warning.setIndent(GRID)
        parts = (self._problem_box, self._total, self._chip_area, self._warning)
        self.setLayout(stack(*parts, gap=GRID, margins=(GRID, 0, 0, GRID)))
        self.hide()
