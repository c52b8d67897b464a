"""Folding events and deltas into rows."""

from longwatch.core.events import (
    CommandRan,
    Entry,
    InputRequested,
    Planned,
    PlanStep,
    PromptChanged,
    Retrying,
    RunMoved,
    ToolStarted,
    Withheld,
)
from longwatch.core.messages import (
    Attachment,
    Delta,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.core.sandbox import Wish
from longwatch.ui.transcript.markdown_inline import parse_spans, shown_text
from longwatch.ui.transcript.model import TranscriptModel
from longwatch.ui.transcript.rows import (
    ActionsRow,
    AttachmentsRow,
    CallRow,
    NoticeRow,
    PlanRow,
    PromptRow,
    RowKey,
    RowPart,
    TextRow,
    WorkingRow,
)
from longwatch.ui.transcript.run_notices import notice_look
from longwatch.ui.transcript.selection import END, Caret, Selection, whole_source

RUNNING = RunMoved(status="running", reason="requested")
COMPLETED = RunMoved(status="completed", reason="finished")
FAILED = RunMoved(status="failed", reason="error", detail="No credit.")


def reply(text, *parts):
    return Reply(model="m", parts=(Text(text=text), *parts))


def entries(*events, first=1):
    return [Entry(chat="c", number=n, at=0, run="r", event=event) for n, event in enumerate(events, first)]


def feed(model, *events):
    for event in events:
        if isinstance(event, str):
            model.apply_delta(Delta(kind="text", text=event))
        else:
            model.apply_entry(*entries(event, first=model.last + 1))
        keys = [row.key for row in model.rows]
        assert keys == sorted(set(keys))
    return model


def rows(model, kind):
    return [row for row in model.rows if isinstance(row, kind)]


def texts(model):
    return [row.block.source for row in rows(model, TextRow)]


def test_a_delta_leaves_closed_rows_alone_and_the_reply_takes_the_drafts_place():
    model = feed(TranscriptModel(), UserMessage(text="go"), RUNNING, "One\n\nTw")
    closed = rows(model, TextRow)[1]
    draft = rows(feed(model, "o"), TextRow)
    assert draft[1] is closed
    assert rows(feed(model, reply("One\n\nTwo")), TextRow) == draft


def test_a_command_in_mid_stream_goes_above_the_draft():
    model = feed(TranscriptModel(), RUNNING, "One\n\nTw", CommandRan(text="/help", output="  a  b"), "o")
    assert texts(model) == ["/help", "  a  b", "One", "Two"]


def test_a_retry_voids_the_draft_and_is_past_once_text_comes():
    model = feed(TranscriptModel(), RUNNING, "Void", Retrying(cause="Busy", attempt=2, attempts=5, seconds=1))
    assert [(type(row), row.latest) for row in model.rows] == [(NoticeRow, True)]
    assert texts(feed(model, "Good")) == ["Good"]
    assert not rows(model, NoticeRow)[0].latest


def test_a_fallback_has_no_countdown_and_withheld_content_names_its_cause():
    fallback = Retrying(cause="Busy", attempt=1, attempts=8, seconds=0, model="other/m")
    model = feed(TranscriptModel(), RUNNING, "Void", fallback, Withheld(scope="newest", cause="Bad image."))
    asked, withheld = (notice_look(row, 0).meaning for row in rows(model, NoticeRow))
    assert (asked, texts(model)) == ("Busy. Asking other/m instead.", [])
    assert withheld.endswith("Bad image.")
    assert rows(model, WorkingRow)


def test_a_suspension_that_could_not_be_saved_does_not_look_like_work():
    asked = reply("", ToolCall(id="1", name="shell", arguments="{}"))
    model = feed(TranscriptModel(), RUNNING, asked, ToolStarted(call="1"), "Half a rep")
    run = Run(
        id="r", chat="c", title="t", started_at=0, status="suspended", reason="disk_full", detail="Full."
    )
    model.apply_run(run)
    (notice,) = rows(model, NoticeRow)
    assert (notice_look(notice, 0).meaning, notice.latest, notice.run) == ("Suspended. Full.", True, run)
    assert (rows(model, CallRow)[0].result.status, rows(model, WorkingRow)) == ("unknown", [])
    feed(
        model, RunMoved(status="suspended", reason="disk_full"), RunMoved(status="running", reason="resumed")
    )
    assert not rows(model, WorkingRow)[0].resting


def test_a_call_goes_through_its_stages_and_its_prompt_stands_in_for_it():
    prompt = Prompt(id="p", run="r", chat="c", kind="approval", origin="o", title="t", call="1", opened_at=0)
    model = feed(TranscriptModel(), RUNNING, reply("", ToolCall(id="1", name="shell", arguments="{}")))
    seen = []
    for event in (
        PromptChanged(prompt=prompt),
        PromptChanged(prompt=prompt.but(state="answered")),
        ToolStarted(call="1"),
    ):
        feed(model, event)
        stages = [row.stage for row in rows(model, CallRow)]
        seen.append((stages, len(rows(model, PromptRow)), len(rows(model, WorkingRow))))
    assert seen == [([], 1, 0), (["queued"], 0, 1), (["running"], 0, 1)]
    (row,) = feed(model, ToolResult(call="1", status="ok", text="x"), COMPLETED).rows
    assert row.result.text == "x"


def test_reasoning_is_folded_until_it_is_opened_and_stays_open_when_the_reply_comes():
    model = feed(TranscriptModel(), RUNNING)
    model.apply_delta(Delta(kind="reasoning", text="Hmm"))
    assert [row.title for row in model.rows] == ["Thinking…"]
    model.toggle_fold(2)
    assert texts(feed(model, "So")) == ["Hmm", "So"]
    assert texts(feed(model, reply("So", Reasoning(text="Hmm")))) == ["Hmm", "So"]
    model.toggle_fold(2)
    assert texts(model) == ["So"]


def test_pages_add_up_to_the_whole_wherever_they_part():
    history = entries(
        *[UserMessage(text="a"), RUNNING, FAILED] * 2, UserMessage(text="b"), RUNNING, reply("c")
    )
    whole = feed(TranscriptModel(), *(entry.event for entry in history))
    for parting in range(1, len(history)):
        paged = TranscriptModel()
        for entry in history[parting:]:
            paged.apply_entry(entry)
        paged.prepend_entries(history[:parting])
        assert paged.rows == whole.rows
        assert (paged.first, paged.message_before(6)) == (1, 4)


def test_only_a_runs_newest_plan_is_shown_wherever_the_pages_part():
    first, second = (Planned(steps=[PlanStep(text=text)]) for text in "ab")
    for last in (second, Planned(steps=())):
        history = entries(UserMessage(text="go"), first, reply("c"), last)
        for parting in range(1, len(history)):
            paged = TranscriptModel()
            for entry in history[parting:]:
                paged.apply_entry(entry)
            paged.prepend_entries(history[:parting])
            assert [step for row in rows(paged, PlanRow) for step in row.steps] == [*last.steps]


def test_a_restart_request_has_one_card_however_many_pages_it_stays_open_for():
    asked = Prompt(id="p", kind="restart", origin="o", title="Restart?", wish=Wish(folder="/f"), opened_at=0)
    for later in (asked.but(wish=Wish(folder="/f", pauses=("a",))), asked.but(state="answered", answer="no")):
        paged = TranscriptModel()
        for entry in entries(UserMessage(text="a"), PromptChanged(prompt=later), first=2):
            paged.apply_entry(entry)
        paged.prepend_entries(entries(PromptChanged(prompt=asked)))
        assert [row.prompt for row in rows(paged, PromptRow)] == [later]


def test_a_copy_runs_across_blocks_and_slices():
    code = "\n".join(f"line {number}" for number in range(40))
    model = feed(TranscriptModel(), reply(f"An **intro**\n\n- one\n- two\n\n```\n{code}\n```\nAfter"))
    selection = Selection(Caret(RowKey(1, RowPart.BODY, 5), END), Caret(RowKey(1, RowPart.BODY), 3))
    assert selection.text(model) == f"intro\n- one\n- two\n\n{code}"
    assert whole_source(model, RowKey(1, RowPart.BODY, 3)) == code


def test_a_finished_reply_resolves_its_reference_links_outside_code():
    text = (
        "See [the docs][D], `[d]` and [none].\n\n[d]: https://example.com/docs 'Title'\n\n```\n[none]: x\n```"
    )
    first = rows(feed(TranscriptModel(), reply(text)), TextRow)[0].block
    assert shown_text(first) == "See the docs, [d] and [none]."
    assert [span.link for span in parse_spans(first.source, first.links) if span.link] == [
        "https://example.com/docs"
    ]


def test_a_call_whose_server_wants_input_waits_in_sight_until_it_starts_again():
    form = Prompt(
        id="p", run="r", chat="c", call="a", kind="form", origin="shop", title="Which?", opened_at=0
    )
    model = feed(TranscriptModel(), RUNNING, reply("", ToolCall(id="a", name="mcp_call", arguments="{}")))
    feed(model, ToolStarted(call="a"), InputRequested(id="i", call="a", opaque={}))
    for prompt in (form, form.but(state="answered")):
        assert [row.stage for row in rows(feed(model, PromptChanged(prompt=prompt)), CallRow)] == ["asking"]
    assert [row.stage for row in rows(feed(model, ToolStarted(call="a")), CallRow)] == ["running"]


def test_what_a_message_named_goes_under_it_and_is_no_message_itself():
    named = UserMessage(text="", author="longwatch", attachments=(Attachment(name="a:b", text="B"),))
    events = (UserMessage(text="see @a:b"), RUNNING, named, reply("Seen"), COMPLETED)
    model = feed(TranscriptModel(), *events)
    model.replace_message_with_editor(1)
    model.show_message(1)
    assert [type(row) for row in model.rows if row.key.event == 1] == [TextRow, AttachmentsRow, ActionsRow]
    assert model.message_before(4) == 1

    paged = TranscriptModel()
    for entry in entries(*events[2:], first=3):
        paged.apply_entry(entry)
    paged.prepend_entries(entries(*events[:2]))
    assert (len(rows(paged, AttachmentsRow)), paged.message_before(4)) == (1, 1)
