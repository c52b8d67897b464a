"""The question what becomes of a chat's worktree, on its card."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from longwatch.core.changes import Scope
from longwatch.core.invisible import revealed
from longwatch.rpc.methods.inbox import Answer
from longwatch.ui.changes.worktree import IN_WORKTREE, answer_buttons, is_meant
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import Text
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.buttons import ButtonRow
from longwatch.ui.transcript.prompt_cards import PromptCard
from longwatch.ui.transcript.row_view import Scene, column
from longwatch.ui.transcript.rows import PromptRow


class WorktreeCard(PromptCard):
    def __init__(self, parent: QWidget, scene: Scene, row: PromptRow) -> None:
        super().__init__(parent, scene, row)
        self._activity = Activity(scene.theme)
        review = partial(scene.changes_wanted.emit, "review", Scope(chat=row.prompt.chat, paths=IN_WORKTREE))
        buttons = [*answer_buttons(row.prompt, self._choose), button("Review changes", review, "quiet")]
        for each in buttons:
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._buttons = ButtonRow([*buttons])
        column(self.controls, top=GRID).addLayout(self._buttons)
        self.content.addWidget(Text(revealed(row.prompt.detail), selectable=True))
        self.content.addWidget(Text("This can wait. Another message goes on in the same worktree.", "muted"))
        self.content.addWidget(self._activity)
        self.content.addWidget(self.controls)

    def fit(self, width: int) -> None:
        super().fit(width)
        self._buttons.fit(width)

    def _choose(self, value: str) -> None:
        self.scene.conversation.tasks.start(self._settle(value))

    async def _settle(self, value: str) -> None:
        conversation, prompt = self.scene.conversation, self.row.prompt
        meant = await is_meant(self.window(), prompt, value)
        if meant and prompt.id in conversation.model.prompts and not self._activity.busy:
            self._activity.run(
                "Settling the worktree…", conversation.link.call(Answer(prompt=prompt.id, value=value))
            )
