"""The small parts that the whole window uses."""

import asyncio
import threading
import weakref

import shiboken6
from PySide6.QtCore import QObject, QSize, QTimer
from PySide6.QtGui import QIcon

from longwatch.core.errors import UserError
from longwatch.ui.kit.icons import _ThemedIconEngine
from longwatch.ui.kit.layout import WrappedText
from longwatch.ui.kit.tasks import Tasks
from tests.support.waiting import until


async def test_an_error_is_not_shown_once_its_owner_is_gone(theme):
    owner, shown = QObject(), []

    async def fail():
        asyncio.get_running_loop().call_soon(shiboken6.delete, owner)
        raise UserError("Too late.")

    await asyncio.wait([Tasks(owner, shown.append).start(fail())])
    assert not shown


def test_an_icon_of_no_size_is_empty_and_qt_does_not_warn(theme, qtlog):
    assert (
        _ThemedIconEngine(theme, "x", "muted")
        .pixmap(QSize(0, 0), QIcon.Mode.Normal, QIcon.State.Off)
        .isNull()
    )
    assert not qtlog.records


async def test_a_qt_object_in_a_cycle_is_collected_on_the_main_thread_whoever_allocates(theme):
    collected_on = []
    timer = QTimer()
    timer.itself = timer
    timer.start(1000)
    weakref.finalize(timer, lambda: collected_on.append(threading.current_thread()))
    del timer
    kept = await asyncio.to_thread(lambda: [[] for _ in range(20_000)])
    await until(lambda: collected_on)
    assert (collected_on, len(kept)) == ([threading.main_thread()], 20_000)


async def test_a_long_word_is_broken_to_fit_a_narrow_card(show):
    text = show(WrappedText("x" * 40, narrow=True))
    assert text.heightForWidth(180) > text.heightForWidth(1000)
