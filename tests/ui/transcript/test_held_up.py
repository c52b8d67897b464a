"""What the transcript says when a run cannot go on as it should."""

from tests.runtime.kernel.test_locked_journal import locked
from tests.support.scripted_model import call, hang, run_out, say, stop_with, together
from tests.support.waiting import until
from tests.ui.transcript.test_during_a_run import window  # noqa: F401
from tests.ui.transcript.test_view import said


async def test_unfinished_replies_a_lock_and_a_missing_folder_are_each_told(window, warm, model):  # noqa: F811
    model.script(run_out("The first"), say(""), stop_with("content_filter", "Then"), say(""))
    run = await warm.ask("Explain it")
    window.main.navigator.open_chat(run.chat)
    await until(lambda: "was asked 4 times" in said(window.frame))

    model.script(together(hang("Looking."), call("find", pattern="*")), say("Done."))
    run = await warm.send("Go on", chat=run.chat)
    await model.reached(5)
    with locked(warm):
        model.release()
        await until(lambda: "locked by another program" in said(window.frame))
        warm.folder.rmdir()
    await until(lambda: "The run goes on when it is back" in said(window.frame))
    warm.folder.mkdir()
    await window.reads("Done.")
