"""Settings: what the doctor finds, with its fixes."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtGui import QShowEvent

from longwatch.core.doctor import Area, Diagnosis, Verdict, doctor_report, error_and_warning_counts_text
from longwatch.rpc.methods.runtime import Diagnose, Fix
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State

_SIGNS: Final[Mapping[Verdict, tuple[str, str]]] = {
    "error": ("circle-x", "bad"),
    "warning": ("triangle-alert", "attention"),
}


class DoctorPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Doctor", "Checks the set-up, and mends what it can.")
        self._theme, self._link = theme, state.link
        self._found: tuple[Diagnosis, ...] = ()
        self._summary = WrappedText(look="strong")
        self._copy = button("Copy report", lambda: self.activity.copy(doctor_report(self._found)), "quiet")
        self._again = button("Check again", self._start_check)
        self._problem_cards = CardList[Diagnosis, Card](self._problem_card)
        self._passed_cards = CardList[tuple[str, str], Card](
            lambda key: Card(theme, "circle-check", *key, "good")
        )
        self._passed = section("Passed", self._passed_cards)
        head = beside(Stretch(self._summary, 4), None, self._copy, self._again)
        self.fill(head, self._problem_cards, self._passed)
        self._show_findings(())

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._start_check()

    def _start_check(self) -> None:
        self.activity.cancel_and_run("Checking…", self._diagnose_and_show())

    async def _diagnose_and_show(self, done: str = "") -> None:
        self._show_findings(await self._link.call(Diagnose()))
        if done:
            self.activity.succeed(done)

    async def _fix_and_recheck(self, found: Diagnosis) -> None:
        done = await self._link.call(Fix(id=found.id))
        self._again.setFocus()  # The button that had it is about to go.
        self.activity.cancel_and_run("Checking…", self._diagnose_and_show(done))

    def _show_findings(self, found: tuple[Diagnosis, ...]) -> None:
        self._found = found
        self._summary.put(error_and_warning_counts_text(found) if found else "")
        self._copy.setEnabled(bool(found))
        self._problem_cards.show_keys(
            each for status in ("error", "warning") for each in found if each.status == status
        )
        sound: dict[Area, list[str]] = {}
        for each in found:
            if each.status == "ok":
                sound.setdefault(each.area, []).append(each.text)
        self._passed_cards.show_keys((area.capitalize(), "\n".join(lines)) for area, lines in sound.items())
        self._passed.setVisible(bool(sound))

    def _problem_card(self, found: Diagnosis) -> Card:
        sign, colour = _SIGNS[found.status]
        card = Card(self._theme, sign, f"{found.area.capitalize()} · {found.status}", found.advice, colour)
        card.lines.insertWidget(1, WrappedText(found.text, selectable=True))
        if found.fix:
            fix = button(
                found.fix, lambda: card.activity.run_if_idle("Fixing…", self._fix_and_recheck(found))
            )
            fix.setAccessibleDescription(found.text)
            card.add_buttons(fix)
        return card
