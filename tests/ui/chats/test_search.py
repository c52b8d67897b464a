import contextlib
import json
import sqlite3
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from PySide6.QtWidgets import QFileDialog, QLineEdit

from longwatch.core.usage import Usage
from longwatch.store.store import Store
from longwatch.ui.usage.chart import UsageChart
from tests.support.past import write_chat
from tests.support.waiting import until
from tests.support.window import words


@pytest.fixture
def store(app):
    app.paths.data.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Store(app.paths.data, lambda _: None, str)) as store:
        yield store


def selected_in_sight(window):
    """The selected text and its message's number, if the reader can see it."""
    scroller = window.main.chat_area.transcript.scroller
    for view in scroller.shown:
        selection = view.context.selection
        if selection and view.row.key == selection.anchor.key:
            at = selection.selected_range_in_row(view.row.key)
            if 0 <= view.y() + view.line_of(at.start).start < scroller.height():
                return view.row.key.event, view.text[at.start : at.stop]
    return None


async def test_text_far_back_in_a_long_chat_is_searched_found_and_exported(app, store, launch):
    texts = [f"Message {number}" for number in range(1, 421)]
    texts[1] = "A **blue** heron, and a <b>Héron</b>."
    texts[100] = "Filler. " * 200 + "The last heron."
    texts[419] = "No more herons."
    write_chat(store, "long", texts, "Birds")
    window = await launch()

    window.press("Ctrl+K")
    window.type("blu")
    await until(lambda: window.chat_list == ["Results", "Birds", "A blue heron, and a <b>Héron</b>."])
    window.click_chat(window.chat_list[-1])
    await until(lambda: selected_in_sight(window) == (2, "blu"))

    window.press("Ctrl+W", "Ctrl+K", "Esc")
    await until(lambda: "Results" not in window.chat_list)
    window.click_chat("Birds")
    window.press("Ctrl+F")
    window.type("heron")
    await until(lambda: "4 of 4" in words(window.frame) and "so far" not in words(window.frame))
    for keys, count, seen in (
        ("Shift+Return", "3 of 4", (101, "heron")),
        ("Up", "2 of 4", (2, "Héron")),
        ("Up", "1 of 4", (2, "heron")),
        ("Up", "4 of 4", (420, "heron")),
        ("Return", "1 of 4", (2, "heron")),
    ):
        window.press(keys)
        assert (count in words(window.frame), selected_in_sight(window)) == (True, seen)
    window.press("Ctrl+A")
    window.type("blue heron")
    await window.sees("1 of 1")
    window.type("s")
    await window.sees("No matches")
    window.press("Esc")
    assert "No matches" not in words(window.frame)

    for kind in ("md", "json"):
        window.main.actions[f"chat.{kind}"].trigger()
        chooser = await window.dialog()
        assert isinstance(chooser, QFileDialog)
        assert chooser.findChild(QLineEdit).text() == f"Birds.{kind}"
        assert chooser.directory().path() == str(Path.home() if kind == "md" else app.folder)
        chooser.findChild(QLineEdit).setText(str(app.folder / f"birds.{kind}"))
        chooser.accept()
        await window.sees(f"Saved as birds.{kind}")
        await window.in_front()
    markdown = (app.folder / "birds.md").read_text()
    reply = texts[1].replace("<", "\\<")
    assert markdown.startswith(f"# Birds\n\n## You\n\nMessage 1\n\n## work/m\n\n{reply}\n")
    assert len(json.loads((app.folder / "birds.json").read_text())["entries"]) == 420


async def test_usage_is_shown_by_day_and_model_and_an_unknown_price_is_not_taken_for_free(app, store, launch):
    today = datetime.now().astimezone().date()
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database, database:
        for ago, model, cost in ((10, "work/big", 1.5), (10, "<i>own</i>", None), (60, "work/big", 2.0)):
            usage = Usage(input_tokens=4000, output_tokens=500, cost=cost).model_dump_json()
            day = (today - timedelta(ago)).isoformat()
            database.execute("INSERT INTO spending VALUES (?, ?, ?)", [day, model, usage])
    window = await launch()
    window.main.actions["app.usage"].trigger()
    dialog = await window.dialog()
    await window.sees("$1.50 + unknown · 9.0k tokens", dialog)
    assert "<i>own</i>" in words(dialog)

    (chart := dialog.findChild(UsageChart)).setFocus()
    assert chart.accessibleDescription().endswith("no usage")
    window.press(*["Left"] * 10)
    assert chart.accessibleDescription().endswith("$1.50 + unknown · 9.0k tokens")
    window.press("Shift+Tab", "Down")
    await window.sees("$3.50 + unknown", dialog)
    window.press("Home")
    await window.sees("No model was used in these days.", dialog)
    window.press("Esc")
