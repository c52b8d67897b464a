from types import SimpleNamespace

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QMenu

from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.prompts import UNSANDBOXED, Prompt
from longwatch.core.runs import Activity, Budget, Reason, Run, Status
from longwatch.core.usage import Usage
from longwatch.rpc.methods.chats import ListChats
from longwatch.rpc.methods.runs import GetRun, ListRuns, StartRun, SteerRun
from longwatch.rpc.methods.schedules import SaveSchedule
from longwatch.store.store import Store
from longwatch.system.single_instance import is_locked
from longwatch.ui.runs.card_content import card_content
from tests.support.scripted_model import call, fail, hang, say, shell
from tests.support.waiting import until
from tests.support.window import buttons, words


async def test_a_run_outlives_its_tab_and_is_steered_from_the_panel(app, model, launch):
    model.script(hang("Half"), shell("echo made > proof"), hang())
    app.paths.data.mkdir(parents=True, exist_ok=True)
    (app.paths.data / "journal.sqlite").write_bytes(b"not a database" * 100)
    window = await launch()
    panel = window.frame.runs
    await window.sees("damaged", window.frame.banner)
    await window.click("Dismiss")
    assert not words(window.frame.banner)
    await window.sees("Nothing is running.", panel)
    window.send("Build <it>")
    await window.reads("Half")
    assert window.tabs == ["Build <it> · Working"]

    window.press("Ctrl+W")
    window.type("half a thought")
    assert window.tabs == ["New chat"]
    await window.sees("Live · 1", panel)
    (run,) = await app.call(ListRuns())
    assert (run.status, model.left) == ("running", 0)

    await window.click("Suspend", panel)
    await window.sees("Suspended · 1", panel)
    await window.click("Resume", panel)
    await window.sees("echo made > proof", panel)
    assert "Live" not in words(panel)
    assert window.chat_list == ["Today", "Build <it> · Needs you"]
    assert (window.focus, window.editor.text()) == (window.editor, "half a thought")

    window.press("Ctrl+Shift+B")
    await window.sees("Needs you · 1", window.frame.header)
    window.press("Ctrl+Shift+B")
    await window.click("Review", panel)
    assert window.tabs == ["New chat", "Build <it> · Needs you"]
    await window.click("Allow once")
    await model.reached(3)
    await window.sees("150 tokens · cost unknown", panel)
    await until(lambda: "Needs you" not in words(panel))
    await window.click("Stop", panel)
    await window.sees("Finished · 1", panel)
    assert (await app.call(GetRun(run=run.id))).status == "stopped"


async def test_background_runs_are_watched_and_controlled_and_quit_suspends_them(app, model, launch):
    async def start(text, *steps, **how):
        last = len(model.requests) + len(steps)
        model.script(*steps)
        options = ChatOptions(folder=str(app.folder), model="test/gpt-4")
        run = (await app.call(StartRun(text=text, options=options, **how))).run
        await model.reached(last)
        return run

    app.configure("[runs]\nat_once = 2")
    window = await launch()
    panel, missing = window.frame.runs, call("read", path="missing")
    window.type("half a thought")
    await start("Report", missing, budget=Budget(tokens=100))
    loop = await start(
        "Polish", missing, say("Done."), say("NO. Dull."), hang(), until="It shines", budget=Budget(cost=5)
    )
    await app.call(SteerRun(run=loop.id, text="Also the brass"))
    await start("Patient", fail(429, "Slow down", retry_after=50))
    await start("Last")

    await window.sees("Waiting for a free slot", await window.card("Last · Queued"))
    await window.sees("to try again", await window.card("Patient · Resting"))
    card = await window.card("Polish · Working")
    await window.sees("450 tokens · $0.02 of $5.00", card)
    assert "Iteration 2 of 10 · 1 message waiting" in " ".join(words(card).split())
    report = await window.card("Report · Suspended")
    assert "150 of 100 tokens" in words(report)
    assert not buttons(panel, "Resume") + buttons(panel, "Resume all")
    assert (window.tabs, window.focus) == (["New chat"], window.editor)
    await window.click("Raise budget…", report)
    (await window.dialog()).reject()
    await window.in_front()

    QTest.mouseClick(card, Qt.MouseButton.LeftButton)
    assert window.tabs == ["New chat", "Polish · Working"]
    assert "error" in await window.row("Steps", "Read missing")
    assert "150 tokens · $0.005" in await window.row("Steps", "Iteration 1 ended: Dull.")
    await window.click("Stop", await window.card("Last · Queued"))
    await window.click("Suspend", card)
    await window.row("Steps", "Suspended. You suspended it.")
    model.script(say("Shiny."), say("YES"))
    await window.click("Resume all", panel)
    await window.click("Finished · 2", panel)
    assert "The goal is met." in await window.row("Finished runs", "Polish · Done")
    await window.sees("Done · ", window.frame.timeline)
    window.press("Ctrl+I")
    assert not window.rows("Steps")
    window.press("Ctrl+I")
    await window.click_row("Steps", "Iteration 2 ended")

    window.press("Ctrl+Q")
    dialog = await window.dialog()
    assert "1 live run will be suspended" in words(dialog)
    await window.click("Quit", dialog)
    await until(lambda: window.frame.closed.is_set() and not is_locked(app.paths))
    (patient,) = [run for run in await app.call(ListRuns()) if run.title == "Patient"]
    assert (patient.status, patient.reason) == (Status.SUSPENDED, Reason.RUNTIME_STOP)


async def test_finished_runs_are_paged_filtered_and_cleared_and_a_schedule_outlasts_the_window(app, launch):
    app.paths.data.mkdir(parents=True, exist_ok=True)
    store = Store(app.paths.data, lambda _: None, str)
    with store.transaction():
        chat = {"folder": str(app.folder), "model": None, "mode": "ask", "effort": "medium"}
        store.chats.put(Chat(id="old", title="Old", created_at=1, updated_at=1, **chat))
        for number in range(1, 121):
            usage = Usage(input_tokens=1000, cost=None if number == 7 else 0.5)
            run = Run(id=f"r{number}", chat="old", title=f"Job {number}", usage=usage, started_at=0)
            store.runs.add(run.but(status=Status.FAILED, detail="No <b>key</b>", ended_at=number))
    store.close()
    window = await launch()
    panel = window.frame.runs
    await window.sees("120k tokens · $59.50 · cost unknown for 1 run", panel)
    await window.click("Finished · 120", panel)
    assert "Failed: No <b>key</b>" in await window.row("Finished runs", "Job 120 ")
    assert len(window.rows("Finished runs")) == 50
    for last in ("Job 21 ", "Job 1 "):
        QTest.keyClick(window.main.runs.finished, Qt.Key.Key_End)
        await window.row("Finished runs", last)
    assert len(set(window.rows("Finished runs"))) == 120
    await until(lambda: not any(timer.isActive() for timer in panel.findChildren(QTimer)))

    window.press("Ctrl+Shift+F")
    window.type("JOB 7")
    await window.sees("Finished · 11 of 120", panel)
    await window.click_row("Finished runs", "Job 7 ")
    assert window.tabs == ["Old"]
    await window.sees("Failed · 0 steps", window.frame.timeline)
    window.press("Ctrl+Shift+F")
    window.type("Job 77")
    await window.sees("Finished · 1 of 120", panel)
    finished = window.main.runs.finished
    finished.setCurrentIndex(finished.model().index(0, 0))
    for place, menus in ((finished.viewport().rect().bottomLeft(), 0), (QPoint(9, 9), 1)):
        asking = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place, finished.mapToGlobal(place))
        QApplication.sendEvent(finished.viewport(), asking)
        assert len(finished.findChildren(QMenu)) == menus
    finished.findChild(QMenu).close()
    await window.in_front()

    window.press("Ctrl+Shift+F", "Esc")
    await window.click("Clear finished", panel)
    dialog = await window.dialog()
    assert "No chat is deleted" in words(dialog)
    await window.click("Clear", dialog)
    await until(lambda: "Finished" not in words(panel))
    assert "120k tokens" in words(panel)
    assert len(await app.call(ListChats())) == 1

    await window.in_front()
    await app.call(SaveSchedule(text="Tidy up", cron="0 0 29 2 *"))
    for name, shown in (("New run", "Loop"), ("Schedules", "Tidy up")):
        await window.click(name)
        await window.sees(shown, dialog := await window.dialog())
        dialog.reject()
        await window.in_front()
    runtime = await app.process()
    window.press("Ctrl+,")
    await window.dialog()
    window.main.actions["app.quit"].trigger()
    await window.sees("1 schedule will not fire")
    await window.click("Close window only")
    await window.frame.closed.wait()
    assert not any(each.isVisible() for each in window.frame.findChildren(QDialog))
    assert await app.process() == runtime


def test_only_a_working_run_is_said_to_be_silent():
    run = Run(id="r", chat="c", title="Job", status=Status.RUNNING, started_at=0, active_at=100)

    def warning(activity, now):
        return card_content(SimpleNamespace(chats={}), run.but(activity=activity), now).warning

    assert warning(Activity.USING_TOOL, 280) == "No sign of life for 3 min"
    assert warning(Activity.USING_TOOL, 159) == warning(Activity.IDLE, 280) == ""


def test_a_card_warns_of_a_call_that_may_have_run_but_not_of_every_command():
    run = Run(id="r", chat="c", title="Job", status=Status.RUNNING, started_at=0)
    prompt = Prompt(id="p", run="r", chat="c", kind="approval", origin="shell", title="Run?", opened_at=0)

    def warning(caution):
        return card_content(
            SimpleNamespace(chats={}, runs={"r": run}), prompt.but(caution=caution), 0
        ).warning

    assert (warning("outcome unknown"), warning(UNSANDBOXED)) == ("outcome unknown", "")
