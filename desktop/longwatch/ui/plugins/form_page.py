"""A page that is one form from a plugin."""

from collections.abc import Sequence

from longwatch.core.forms import FormField
from longwatch.core.record import JsonObject
from longwatch.ui.forms.view import FormView
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme


class FormPage(Page):
    """It is left once the values were taken. A refusal shows under them, and they stay."""

    verb: str
    doing: str

    def __init__(
        self, theme: Theme, title: str, lead: str, fields: Sequence[FormField], *, back: bool = False
    ) -> None:
        super().__init__(theme, title, lead, back=back)
        self.form = FormView(theme, fields)
        self.form.submitted.connect(self._submit)
        self.fill(self.form)
        self.finish_with(button("Cancel", self.left.emit), button(self.verb, self._submit, "primary"))

    async def take(self, values: JsonObject) -> None:
        raise NotImplementedError

    def _submit(self) -> None:
        if not self.activity.busy and (values := self.form.values()) is not None:
            self.activity.run(self.doing, self._hand_over(values))

    async def _hand_over(self, values: JsonObject) -> None:
        await self.take(values)
        self.left.emit()
