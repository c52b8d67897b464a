from datetime import datetime, timedelta

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from longwatch.core.chats import Chat
from longwatch.rpc.methods.chats import DeleteChat, ListChats
from longwatch.ui.chats.list_rows import group_by_date
from tests.support.waiting import until
from tests.support.window import words


def test_chats_are_grouped_by_the_day_they_were_last_used():
    morning = datetime(2026, 3, 10, 0, 30).astimezone()
    ages = {"f": 70 * 24, "a": 0, "b": 1, "c": 25, "d": 6 * 24, "e": 20 * 24}
    times = {name: (morning - timedelta(hours=hours)).timestamp() for name, hours in ages.items()}
    chats = [Chat.model_construct(id=name, title=name, updated_at=at) for name, at in times.items()]
    titles = [row.title for row in group_by_date(chats, morning.date())]
    assert ", ".join(titles) == "Today, a, Yesterday, b, Last 7 days, c, d, Last 30 days, e, December 2025, f"


async def test_chats_are_searched_opened_renamed_and_deleted(app, launch):
    for title in ("Apples", "<b>Pears</b> & [*]"):
        await app.ask(f"/title {title}")
    window = await launch()
    assert window.chat_list[1:] == ["<b>Pears</b> & [*]", "Apples"]

    window.press("Ctrl+K")
    window.type("plums")
    await window.sees("No chat holds that.")
    window.press("Ctrl+A")
    window.type("pear")
    await until(lambda: window.chat_list[1:] == ["<b>Pears</b> & [*]"])
    window.press("Return")
    await until(lambda: window.tabs == ["<b>Pears</b> & [*]"])
    assert window.frame.windowHandle().title() == "<b>Pears</b> & [*] - Longwatch"
    assert window.focus is window.editor
    window.press("Ctrl+K", "Esc")
    await until(lambda: "Apples" in window.chat_list)

    window.press("Ctrl+K", "Down", "Down", "F2")
    await window.dialog()
    window.send("Quinces")
    await until(lambda: "Quinces" in window.chat_list and "Apples" not in window.chat_list)
    await window.in_front()

    window.click_chat("Quinces")
    assert window.tabs == ["<b>Pears</b> & [*]", "Quinces"]
    for choice, left in (("Cancel", 2), ("Delete", 1)):
        window.main.actions["chat.delete"].trigger()
        dialog = await window.dialog()
        assert "Quinces" in words(dialog)
        await window.click(choice, dialog)
        await window.in_front()
        await until(lambda left=left: len(window.tabs) == left)
        assert len(await app.call(ListChats())) == left


async def test_each_tab_keeps_its_draft_when_moved_closed_or_robbed_of_its_chat(app, launch):
    runs = [await app.ask(f"/title {title}") for title in "ABC"]
    window = await launch()
    for title in "ABC":
        window.click_chat(title)
        window.type(f"draft {title}")
    window.press("Ctrl+Shift+PgUp")
    assert window.tabs == ["A", "C", "B"]
    window.main.header.strip.moveTab(0, 2)
    window.press("Ctrl+Tab")
    assert (window.tabs, window.editor.text()) == (["C", "B", "A"], "draft B")

    window.press("Ctrl+W")
    assert (window.tabs, window.editor.text()) == (["C", "A"], "draft A")
    strip = window.main.header.strip
    QTest.mouseClick(strip, Qt.MouseButton.MiddleButton, pos=strip.tabRect(0).center())
    window.click_chat("B")
    assert (window.tabs, window.editor.text()) == (["A", "B"], "draft B")
    window.press("Ctrl+Shift+T")
    assert window.editor.text() == "draft C"

    await app.call(DeleteChat(chat=runs[2].chat))
    await until(lambda: window.tabs == ["A", "B", "New chat"])
    assert window.editor.text() == "draft C"
