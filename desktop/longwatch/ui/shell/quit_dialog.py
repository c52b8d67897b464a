"""Quit, which stops the runtime after confirming. Closing the window does not stop it."""

import asyncio
import contextlib
from typing import Final

from PySide6.QtWidgets import QDialog, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.rpc.methods.runtime import Hello, StopRuntime
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.layout import beside, stack
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State

_PATIENCE_SECONDS: Final = 5


async def quit_longwatch(frame: Frame, state: State) -> None:
    """Stop the runtime and close the window. A remote or unreachable runtime is left alone."""
    if state.link.host:
        frame.close_for_good()
        return
    with contextlib.suppress(UserError, TimeoutError):
        await asyncio.wait_for(state.link.call(Hello()), _PATIENCE_SECONDS)
        if effects := _describe_quit_effects(state):
            dialog = _QuitDialog(frame, effects)
            if not await run_dialog(dialog):
                return
            if not dialog.stops_runtime:
                frame.close_with_dialogs()
                return
        await asyncio.wait_for(state.link.call(StopRuntime()), _PATIENCE_SECONDS)
    frame.close_for_good()


def _describe_quit_effects(state: State) -> str:
    kinds = [run.kind for run in state.runs.values() if run.is_live]
    live = sum(kind not in ("command", "plugin", "terminal") for kind in kinds)
    schedules = sum(schedule.enabled for schedule in state.schedules)
    effects = []
    if live:
        effects.append(f"{wording.count(live, 'live run')} will be suspended, and will wait for Resume.")
    if cut_off := kinds.count("plugin"):
        effects.append(f"{wording.count(cut_off, 'plugin run')} will be interrupted, and cannot be resumed.")
    if terminals := kinds.count("terminal"):
        effects.append(f"{wording.count(terminals, 'terminal')} will be ended, with all that runs there.")
    if schedules:
        effects.append(f"{wording.count(schedules, 'schedule')} will not fire until Longwatch starts again.")
    return " ".join(effects)


class _QuitDialog(QDialog):
    def __init__(self, parent: QWidget, effects: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Quit Longwatch?")
        self.setMinimumWidth(105 * GRID)
        self.stops_runtime = True
        proceed = button("Quit", self.accept, "primary")
        offered = [button("Cancel", self.reject), proceed]
        if parent.isVisible():  # It is not, when Quit comes from the tray.
            offered.insert(1, button("Close window only", self._close_window_only))
            effects += " If you only close the window, the work goes on."
        for each in offered:
            each.setAutoDefault(True)
        texts = (label(self.windowTitle(), "strong"), label(effects, wrap=True))
        self.setLayout(stack(*texts, None, beside(None, *offered), gap=3 * GRID, margins=(5 * GRID,) * 4))
        proceed.setDefault(True)
        proceed.setFocus()

    def _close_window_only(self) -> None:
        self.stops_runtime = False
        self.accept()
