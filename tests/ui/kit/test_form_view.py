from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCalendarWidget

from longwatch.core.forms import fields_of
from longwatch.ui.kit.form_view import FormView
from tests.support.forms import faults, fill, rows
from tests.support.waiting import until
from tests.support.window import words

SCHEMA = {
    "properties": {
        "name": {"type": "string", "title": "<b>Name</b>", "description": "As on the passport"},
        "seats": {"type": "integer", "title": "Seats", "minimum": 1, "maximum": 9, "default": 2},
        "budget": {"type": "number"},
        "insured": {"type": "boolean"},
        "cabin": {"oneOf": [{"const": "e", "title": "Economy"}, {"const": "f", "title": "First"}]},
        "meals": {"type": "array", "items": {"enum": ["lunch", "tea & cake"]}, "maxItems": 1},
        "day": {"type": "string", "format": "date"},
        "note": {"type": "string", "default": "none"},
        "extra": {"type": "object"},
    },
    "required": ["name"],
}


async def test_a_form_gives_typed_values_with_its_defaults_and_without_what_was_left_out(theme, show):
    form = show(FormView(theme, fields_of(SCHEMA)))
    assert {"<b>Name</b>", "Required", "As on the passport"} == set(words(rows(form)["name"]).split("\n"))
    assert "A whole number, 1 to 9" in words(form)
    fill(form, name="Ada")
    assert form.values() == {"name": "Ada", "seats": 2, "note": "none"}

    fill(form, seats="", budget="1.5", insured=False, cabin="First", meals=["tea & cake"], note="")
    fill(form, day="2030-01-31", extra='{"a": [1]}')
    assert form.values() == {
        "name": "Ada",
        "seats": 2,
        "budget": 1.5,
        "insured": False,
        "cabin": "f",
        "meals": ["tea & cake"],
        "day": "2030-01-31",
        "note": "",
        "extra": {"a": [1]},
    }


async def test_each_fault_shows_at_its_field_until_it_is_mended(theme, show):
    form = show(FormView(theme, fields_of(SCHEMA)))
    fill(form, seats="12", meals=["lunch", "tea & cake"], day="soon", extra="{")
    assert not faults(form)
    assert form.values() is None
    assert list(faults(form)) == ["name", "seats", "meals", "day", "extra"]
    assert faults(form)["seats"] == "Seats should be at most 9."
    assert form.focusWidget() is rows(form)["name"].input.widget
    fill(form, seats="9", meals=[])
    assert list(faults(form)) == ["name", "day", "extra"]


async def test_enter_submits_shift_enter_breaks_the_line_and_a_day_can_be_picked(theme, show):
    form, submitted = show(FormView(theme, fields_of(SCHEMA))), []
    form.submitted.connect(lambda: submitted.append(form.values()))
    name, day = rows(form)["name"].input.widget, rows(form)["day"].input.widget
    fill(form, name="Ada", day="2030-01-30")
    QTest.keyClick(name, Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    await until(form.isActiveWindow)
    day.setFocus()
    QTest.keyClick(day, Qt.Key.Key_Down, Qt.KeyboardModifier.AltModifier)
    calendar = QApplication.activePopupWidget().findChild(QCalendarWidget)
    for key in (Qt.Key.Key_Right, Qt.Key.Key_Return):
        QTest.keyClick(calendar.focusWidget(), key)
    cabin = rows(form)["cabin"].input.widget
    cabin.showPopup()
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        QTest.keyClick(cabin.view(), key)
    assert (submitted, cabin.currentText()) == ([], "Economy")
    for control in (name, day):
        QTest.keyClick(control, Qt.Key.Key_Return)
    assert [(values["name"], values["day"]) for values in submitted] == [("Ada\n", "2030-01-31")] * 2


async def test_a_long_form_scrolls_to_its_first_fault(theme, show):
    schema = {"properties": {f"f{number}": {"type": "string"} for number in range(50)}, "required": ["f49"]}
    form = FormView(theme, fields_of(schema))
    form.resize(400, 300)
    show(form)
    assert form.values() is None
    await until(lambda: not rows(form)["f49"].fault.visibleRegion().isEmpty())
    assert form.height() == 300
