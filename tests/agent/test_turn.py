import os
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from longwatch.core.errors import UserError
from longwatch.core.events import Retrying
from longwatch.core.messages import Reply
from longwatch.rpc.methods.chats import DeleteChat, Fork, ListChats, ReadChat, Retry
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import ResumeRun, StopRun, SuspendRun
from tests.support.app import is_alive
from tests.support.scripted_model import call, drop, fail, hang, say, shell, together
from tests.support.waiting import until


def heard(model):
    """The texts in the model's last request, after the system prompt."""
    return [message["content"] for message in model.requests[-1].body["messages"][1:]]


async def test_the_prompt_has_folder_date_and_instructions_and_its_prefix_is_stable(warm, model):
    (warm.folder / "AGENTS.md").write_bytes("Use tabs, s'il vous plaît.\r\n".encode("utf-16"))
    model.script(call("find", pattern="*"), say("One."), say("Two."))
    run = await warm.ask("first")
    await warm.ask("second", chat=run.chat)

    first, second, third = (request.body for request in model.requests)
    system = first["messages"][0]["content"]
    for fact in (
        str(warm.folder),
        f"{datetime.now().astimezone():%Y-%m-%d}",
        "Time zone: ",
        "s'il vous plaît.",
    ):
        assert fact in system
    assert third["messages"][: len(second["messages"])] == second["messages"]
    assert (third["messages"][0], third["tools"]) == (first["messages"][0], first["tools"])
    names = [tool["function"]["name"] for tool in first["tools"]]
    assert names[:8] == ["read", "write", "edit", "shell", "grep", "find", "fetch", "ask_user"]
    assert names[8:] == ["spawn_agent", "memory_save", "memory_search", "memory_forget"]


async def test_usage_adds_up_and_an_unknown_price_stays_unknown(warm, model):
    model.script(call("find", pattern="*"), say("Done."))
    run = await warm.ask("Count   the\nfiles")
    replies = await warm.events(run, Reply)
    chat = (await warm.call(ReadChat(chat=run.chat))).chat
    assert chat.usage == run.usage == replies[0].usage + replies[1].usage
    assert (run.usage.tokens > 0, run.usage.cost) == (True, None)
    assert (chat.title, chat.context_tokens, chat.context_window) == (
        "Count the files",
        replies[1].usage.tokens,
        32768,
    )


async def test_passing_faults_are_retried_visibly_and_a_bad_key_is_not(warm, model):
    model.script(
        fail(429, "slow down", retry_after=0.25), drop("half a rep"), say("Whole."), fail(401, "bad key")
    )
    run = await warm.ask("go")
    assert run.result == "Whole."
    retries = await warm.events(run, Retrying)
    assert ([retry.attempt for retry in retries], retries[0].seconds) == ([2, 3], 0.25)
    assert heard(model) == ["go"]

    failed = await warm.ask("again", chat=run.chat)
    assert (failed.status, len(model.requests)) == ("failed", 4)
    assert "key" in failed.detail

    model.script(say("Mended."))
    assert (await warm.wait((await warm.call(Retry(chat=run.chat))).run)).result == "Mended."
    assert heard(model) == ["go", "Whole.", "again"]


async def test_retrying_gives_up_with_the_cause(warm, model):
    model.script(*[fail(503, "overloaded", retry_after=0.01)] * 8, fail(429, "tomorrow", retry_after=7200))
    assert "tried 8 times" in (await warm.ask("go")).detail
    assert "a wait of 2 h" in (await warm.ask("go")).detail


async def test_stop_ends_all_that_a_command_started_and_leaves_a_valid_history(warm, model):
    escapes = (
        "setsid sleep 600 & echo $! > a; (trap '' TERM; exec env -i sleep 600) & echo $! > b; echo begun"
    )
    model.script(together(shell(f"{escapes}; touch ready; wait"), shell("touch never")), say("Understood."))
    run = await warm.send("go", mode="all")
    await until((warm.folder / "ready").exists)
    children = [psutil.Process(int((warm.folder / name).read_text())) for name in "ab"]

    assert (await warm.call(StopRun(run=run.id))).status == "stopped"
    assert not any(map(is_alive, children))
    assert (await warm.ask("never mind", chat=run.chat)).result == "Understood."
    cut_short, skipped = heard(model)[2:4]
    assert "begun" in cut_short
    assert "cut short" in cut_short
    assert "no effect" in skipped
    assert not (warm.folder / "never").exists()


async def test_a_command_cannot_hang_the_turn_or_see_the_runtimes_environment(warm, model):
    warm.configure("[plugins.secrets-guard]\nenabled = false")
    calls = [
        shell("sleep 600 & echo $!"),
        call("shell", command="echo a; sleep 600", timeout=0.5),
        shell("cat; env"),
    ]
    model.script(together(*calls, shell("printf '\\033[31m\\377'; exit 3")), say("Done."))
    left, slow, plain, failing = await warm.results(await warm.ask("go", mode="all"))
    assert not psutil.pid_exists(int(left.text)) or not is_alive(psutil.Process(int(left.text)))
    assert (slow.summary, slow.text[:2]) == ("timed out", "a\n")
    assert "PYTHON_KEYRING_BACKEND" in os.environ
    assert ("PATH=" in plain.text, "PYTHON_KEYRING_BACKEND" in plain.text) == (True, False)
    assert (failing.status, failing.text) == ("error", "\ufffd\n[Exit status 3.]")


async def test_stop_works_before_the_start_during_a_stream_and_at_a_prompt(warm, model):
    model.script(hang("Half a thou"))
    run = await warm.send("one")
    await warm.streamed(run, "Half a thou")
    await warm.call(StopRun(run=run.id))
    assert [(reply.text, reply.cut) for reply in await warm.events(run, Reply)] == [
        ("Half a thou", "stopped")
    ]
    await until(lambda: model.left == 1)

    model.script(shell("touch never"), say("Fine."))
    run = await warm.send("two", chat=run.chat)
    await warm.prompt()
    await warm.call(StopRun(run=run.id))
    assert await warm.call(ListPrompts()) == ()
    assert (await warm.ask("three", chat=run.chat)).result == "Fine."
    assert heard(model)[:3] == ["one", "Half a thou", "two"]

    model.script(*[hang()] * 10)
    for _ in range(10):  # Some of these land while the connection to the model is being opened.
        assert (await warm.call(StopRun(run=(await warm.send("four")).id))).status == "stopped"


async def test_a_message_during_a_turn_steers_it_at_the_next_step(warm, model):
    model.script(hang("First."), say("Second."))
    run = await warm.send("one")
    await model.reached(step=1)
    assert (await warm.send("and two", chat=run.chat)).queued[0].text == "and two"
    model.release()
    assert (await warm.wait(run)).result == "Second."
    assert heard(model) == ["one", "First.", "and two"]


async def test_suspending_lets_the_tool_finish_and_starts_no_other(warm, model):
    model.script(together(shell("touch began; sleep 1; echo 1 >> log"), shell("echo 2 >> log")), say("Done."))
    run = await warm.send("go", mode="all")
    await until((warm.folder / "began").exists)
    assert (await warm.call(SuspendRun(run=run.id))).status == "suspended"
    assert (warm.folder / "log").read_text() == "1\n"

    await warm.call(ResumeRun(run=run.id))
    run = await warm.wait(run)
    assert (run.result, run.resumes, (warm.folder / "log").read_text()) == ("Done.", 1, "1\n2\n")
    with pytest.raises(UserError, match="Only a suspended run"):
        await warm.call(ResumeRun(run=run.id))


async def test_a_retry_replaces_what_followed_and_a_fork_leaves_the_source_alone(warm, model):
    async def finish(request):
        return await warm.wait((await warm.call(request)).run)

    model.script(*(say(word) for word in ["A", "B", "C", "D", "E", "F"]))
    run = await warm.ask("one")
    await warm.ask("two", chat=run.chat)
    page = await warm.call(ReadChat(chat=run.chat))
    one, two = (entry.number for entry in page.entries if entry.event.type == "user")

    await finish(Retry(chat=run.chat, message=one))
    assert heard(model) == ["one"]
    await finish(Retry(chat=run.chat, message=two))
    assert heard(model) == ["one", "A", "two"]

    fork = await finish(Fork(chat=run.chat, message=two, text="three"))
    assert heard(model) == ["one", "A", "three"]
    assert len(await warm.events(run, Reply)) == 4
    await warm.call(DeleteChat(chat=run.chat))
    await warm.ask("four", chat=fork.chat)
    assert heard(model) == ["one", "A", "three", "E", "four"]


async def test_a_chat_with_no_folder_gets_a_scratch_one_whose_files_go_to_the_trash_with_it(warm, model):
    model.script(call("write", path="draft.txt", content="kept"), shell("true"))
    run = await warm.send("go", folder=None, mode="edits")
    await warm.prompt()
    chat = (await warm.call(ReadChat(chat=run.chat))).chat
    assert (Path(chat.folder) / "draft.txt").read_text() == "kept"
    await warm.call(DeleteChat(chat=chat.id))
    assert (chat.scratch, Path(chat.folder).exists()) == (True, False)
    assert await warm.call(ListPrompts()) == ()
    assert chat.id not in [each.id for each in await warm.call(ListChats())]
