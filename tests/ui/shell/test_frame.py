import asyncio
import json
from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtWidgets import QAbstractButton

from longwatch.ui.kit.theme import GRID
from longwatch.ui.settings.dialog import SettingsDialog
from longwatch.ui.settings.welcome import Welcome
from longwatch.ui.shell import problem_banner
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import WindowMemory
from tests.support.waiting import until
from tests.support.window import buttons, words


async def test_tabs_drafts_sizes_and_positions_come_back(app, theme, launch):
    chat = (await app.ask("/title Long")).chat
    for _ in range(12):
        await app.ask("/help", chat=chat)
    window = await launch()
    window.frame.resize(800, 600)
    window.main.navigator.open_chat(chat)
    await window.reads("List the commands")
    window.type("unsent")
    transcript = window.main.chat_area.transcript
    transcript.scroller.lay_out()
    window.press("F6", "PgUp")
    transcript.scroller.lay_out()
    position = transcript.scroll_position()
    assert position
    window.press("Ctrl+N")
    window.type("a new idea")
    theme.set_appearance("dark")

    def saved():
        return WindowMemory(app.paths)

    await until(lambda: saved().appearance == "dark" and saved().current.draft == "a new idea")
    await window.close()

    again = await launch(ready=False, size=None)
    assert (again.editor.text(), again.frame.height()) == ("a new idea", 600)
    await again.ready()
    assert again.tabs == ["Long", "New chat"]
    again.press("Ctrl+Tab")
    assert again.editor.text() == "unsent"
    await again.reads("List the commands")
    assert again.main.chat_area.transcript.scroll_position() == position


@pytest.mark.parametrize(
    "content",
    [
        b"\xff\x00{",
        b"[" * 100_000,
        b'{"tabs": 3, "current": [], "appearance": {}, "habits": {"geometry": "\\ud800?"}}',
        json.dumps(
            {"tabs": [{"draft": 1, "outbox": [2], "position": ["x"]}], "runs_panel": {"width": 10**30}}
        ).encode(),
    ],
    ids=["not JSON", "too deep", "wrong shape", "wrong values"],
)
async def test_a_damaged_memory_is_ignored(app, launch, content):
    app.paths.data.mkdir()
    (app.paths.data / "window.json").write_bytes(content)
    window = await launch(ready=False)
    window.send("kept")
    await window.close()
    assert [(tab.draft, tab.position) for tab in WindowMemory(app.paths).tabs] == [("kept", [])]


async def test_side_panels_give_way_in_a_small_window_until_asked_for(launch):
    window = await launch()
    frame = window.frame

    def shown():
        return frame.chats.isVisible(), frame.runs.isVisible()

    assert shown() == (True, True)
    frame.resize(800, 560)
    assert shown() == (False, False)
    window.press("Ctrl+K")
    assert shown() == (True, False)
    window.press("Ctrl+Shift+B")
    assert (shown(), window.focus) == ((False, True), window.editor)
    frame.resize(1360, 820)
    assert shown() == (True, True)
    window.press("Ctrl+B")
    frame.resize(1400, 820)
    assert shown() == (False, True)


async def test_tab_goes_round_every_control_and_each_has_a_name(launch):
    window = await launch()
    await window.sees("Nothing is running.")
    window.type("x")
    names = []
    while not names or window.focus is not window.editor:
        window.press("Tab")
        focus = window.focus
        names.append(focus.accessibleName() or (isinstance(focus, QAbstractButton) and focus.text()))
    assert names == [
        *("Folder", "Model", "Permission mode", "Attach files…", "Send"),
        *("Filter runs", "New run", "Connected", "No MCP servers", "Sandbox: none"),
        *("New chat", "Search chats", "Chats", "MCP servers", "Schedules", "Settings"),
        *("Show or hide chats", "Open chats", "New chat", "Menu", "Show or hide runs"),
        *("Choose a folder…", "See the commands", "Message"),
    ]


async def test_the_menu_holds_every_action_once_and_fits_the_smallest_window(launch):
    window = await launch()
    top = window.main.actions.make_main_menu()
    menus = [top, *(each.menu() for each in top.actions() if each.menu())]
    entries = [each for menu in menus for each in menu.actions() if not (each.menu() or each.isSeparator())]
    assert sorted(each.text() for each in entries) == sorted(
        window.main.actions[each.name].text() for each in window.main.actions._declared.values()
    )
    for menu in menus:
        assert menu.sizeHint().height() <= window.frame.minimumHeight() - window.main.header.height()


async def test_no_two_actions_share_keys_and_the_guide_lists_them_all(launch):
    window = await launch()
    guide = (Path(__file__).parents[3] / "docs" / "window.md").read_text(encoding="utf-8")
    keys = Counter(keys for action in window.main.actions.all_in_order() for keys in action.keys)
    assert set(keys.values()) == {1}
    assert [each for each in keys if f"`{each}`" not in guide and f"`` {each} ``" not in guide] == []


async def test_a_slow_first_start_is_not_called_reconnecting(warm, theme, show, monkeypatch):
    monkeypatch.setattr(problem_banner, "_FIRST_GRACE_MS", 0)
    state, said = State(warm.paths), []
    strip = show(problem_banner.ProblemBanner(theme, state, pytest.fail))
    state.settings_changed.connect(lambda: said.append(words(strip)))
    await until(lambda: said)
    await state.link.close()
    assert "Reconnecting" not in said[0]


async def test_set_up_and_its_faults_are_shown_where_they_can_be_mended(app, launch):
    app.paths.config_file.write_text("")
    window = await launch()
    assert isinstance(window.frame.pages.currentWidget(), Welcome)
    assert window.focus is window.editor
    window.send("too early")
    await until(lambda: window.editor.text() == "too early" and "Dismiss" in words(window.frame.composer))

    app.configure("[permissions\n")
    window.frame.activated.emit()
    await window.sees("line 9", window.frame.banner)
    app.configure('[mcp.broken]\ncommand = "no-such-program"\nenabld = true')
    await window.click("Check again")
    await window.sees("Did you mean enabled?", window.frame.banner)
    await window.sees("What shall we work on?")
    await window.click("Dismiss", window.frame.banner)
    assert not words(window.frame.banner)

    await window.click("1 MCP server · 1 failed")
    dialog = await window.dialog()
    assert isinstance(dialog, SettingsDialog)
    await window.sees("broken", dialog)


async def test_tabs_with_room_keep_their_own_widths(app, launch):
    window = await launch(size=(1360, 820))
    strip = window.main.header.strip
    for title in ("Fix the flaky checkout test", "Upgrade to SQLAlchemy 2", "Short"):
        run = await app.ask(f"/title {title}")
        await until(lambda run=run: run.chat in window.main.state.chats)
        window.main.navigator.open_chat(run.chat)
    await until(lambda: strip.tabRect(strip.count() - 2).width() > 50 * GRID)


async def test_tabs_that_overflow_are_shown_whole_or_not_at_all(app, launch):
    window = await launch(size=(800, 560))
    strip = window.main.header.strip
    for number in range(8):
        run = await app.ask(f"/title {'A long title of a chat' if number % 3 else 'Short'} {number}")
        await until(lambda run=run: run.chat in window.main.state.chats)
        window.main.navigator.open_chat(run.chat)

    async def shows_whole_tabs():
        await asyncio.sleep(0.001)
        end = min(arrow.x() for arrow in buttons(strip, "Scroll Left"))
        tabs = [strip.tabRect(index) for index in range(strip.count())]
        # A few pixels of padding may go either way.
        inner = [tab.adjusted(GRID, 0, -GRID, 0) for tab in tabs]
        assert not [tab for tab in inner for edge in (0, end) if tab.left() < edge < tab.right()]
        assert 0 <= inner[strip.currentIndex()].left() < end

    await shows_whole_tabs()
    for keys in (*["Ctrl+Shift+Tab"] * 5, "Ctrl+W", "Ctrl+Shift+B", "Ctrl+Shift+B", "Ctrl+N", "Ctrl+W"):
        window.press(keys)
        await shows_whole_tabs()
    window.press("Ctrl+Shift+Tab")
    for width in (830, 810, 900):
        window.frame.resize(width, 560)
        await shows_whole_tabs()
    await window.click("Scroll Left", strip)
    await shows_whole_tabs()
