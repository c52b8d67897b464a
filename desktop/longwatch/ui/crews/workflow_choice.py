"""The field of New run that chooses a workflow, and says what it does or why it cannot."""

from pathlib import PurePath

from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.library import Stock
from longwatch.ui.crews.plan import outline
from longwatch.ui.kit.fields import Choice
from longwatch.ui.kit.layout import Text, stack
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.state import State


class WorkflowChoice(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.choice, self._about = Choice[str]({}), Text(look="muted")
        self.setLayout(stack(self.choice, self._about, gap=GRID))
        self._offer()
        self.choice.activated.connect(self._explain)
        state.library_changed.connect(self._offer)

    @property
    def name(self) -> str:
        return self.choice.value if self.choice.count() else "default"

    def _offer(self) -> None:
        """A broken one can be started too: its file is read again then, and may have been mended."""
        stock, chosen = self._state.library, self.name
        names = {each.name: each.name for each in stock.workflows}
        self.choice.offer(
            names | {name: f"{name} (did not load)" for name in _broken(stock) if name not in names}
        )
        self.choice.select(chosen)
        self._explain()

    def _explain(self) -> None:
        stock = self._state.library
        if workflow := next((each for each in stock.workflows if each.name == self.name), None):
            lines = (workflow.description, outline(workflow.steps))
            self._about.put("\n".join(wording.one_line(line, 200) for line in lines if line), "muted")
        else:
            self._about.put(_broken(stock).get(self.name, ""), "bad")


def _broken(stock: Stock) -> dict[str, str]:
    """The cause, by the workflow's name."""
    files = ((PurePath(bad.path), bad.cause) for bad in stock.bad_files)
    return {path.stem.lower(): cause for path, cause in files if path.parent.name == "workflows"}
