"""Settings: what the doctor finds, with its fixes."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtGui import QGuiApplication, QShowEvent

from longwatch.core.doctor import Area, Diagnosis, Verdict, count_problems, doctor_report
from longwatch.rpc.methods.runtime import Diagnose, Fix
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import WrappedText, beside, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State

_SIGNS: Final[Mapping[Verdict, tuple[str, str]]] = {
    "error": ("circle-x", "bad"),
    "warning": ("triangle-alert", "attention"),
    "ok": ("circle-check", "good"),
}


class DoctorPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Doctor", "Checks the set-up, and mends what it can.")
        self._theme, self._link = theme, state.link
        self._found: tuple[Diagnosis, ...] = ()
        self._summary = WrappedText(look="strong")
        self._copy = button("Copy report", self._copy_report, "quiet")
        self._again = button("Check again", self._start_check)
        self._problem_cards = CardList[Diagnosis, Card](self._problem_card)
        self._passed_cards = CardList[tuple[Area, str], Card](self._passed_card)
        self._passed = section("Passed", self._passed_cards)
        head = beside(self._summary, None, self._copy, self._again)
        head.setStretchFactor(self._summary, 4)
        self.fill(head, self._problem_cards, self._passed)
        self._show_findings(())

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._start_check()

    def _start_check(self) -> None:
        self.activity.cancel()
        self.activity.run("Checking…", self._check())

    def _start_fix(self, card: Card, found: Diagnosis) -> None:
        if not card.activity.busy:
            card.activity.run("Fixing…", self._fix(found))

    async def _check(self, done: str = "") -> None:
        self._show_findings(await self._link.call(Diagnose()))
        if done:
            self.activity.succeed(done)

    async def _fix(self, found: Diagnosis) -> None:
        done = await self._link.call(Fix(id=found.id))
        self._again.setFocus()  # The button that had it is about to go.
        self.activity.cancel()
        self.activity.run("Checking…", self._check(done))

    def _show_findings(self, found: tuple[Diagnosis, ...]) -> None:
        self._found = found
        self._summary.put(count_problems(found) if found else "")
        self._copy.setEnabled(bool(found))
        self._problem_cards.show_keys(
            each for status in ("error", "warning") for each in found if each.status == status
        )
        sound: dict[Area, list[str]] = {}
        for each in found:
            if each.status == "ok":
                sound.setdefault(each.area, []).append(each.text)
        self._passed_cards.show_keys((area, "\n".join(lines)) for area, lines in sound.items())
        self._passed.setVisible(bool(sound))

    def _problem_card(self, found: Diagnosis) -> Card:
        card = self._make_card(found.status, f"{found.area.capitalize()} · {found.status}", found.advice)
        card.lines.insertWidget(1, WrappedText(found.text, selectable=True))
        if found.fix:
            fix = button(found.fix, lambda: self._start_fix(card, found))
            fix.setAccessibleDescription(found.text)
            card.add_buttons(fix)
        return card

    def _passed_card(self, key: tuple[Area, str]) -> Card:
        return self._make_card("ok", key[0].capitalize(), key[1])

    def _make_card(self, status: Verdict, title: str, detail: str) -> Card:
        card = Card(self._theme, _SIGNS[status][0], title, detail)
        card.glyph.change(*_SIGNS[status])
        return card

    def _copy_report(self) -> None:
        QGuiApplication.clipboard().setText(doctor_report(self._found))
        self.activity.succeed("Copied.")
