import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from longwatch.core.chat_export import chat_as_markdown
from longwatch.core.chats import Chat
from longwatch.core.events import Entry, RunMoved
from longwatch.core.messages import Attachment, Reply, Text, ToolCall, ToolResult, UserMessage

VIEWERS = [MarkdownIt("commonmark"), MarkdownIt("commonmark").enable(["table", "strikethrough"])]
PIECES = [
    *"`*_[]()<>!#\\|~&-=+:\t \n\r",
    *["\n", "\n\n", "    ", "```", "~~~", "> ", "- ", "1. ", "word", "You", "&lt;", "\n---\n", "\n|-|-|\n"],
    *["## You", "<script>", "<!--", "<pre>", "<img src=//a.example>", "<https://a.example>", "[1]"],
    *["![x](http://a.example/p)", "![1]", "\n\n[1]: http://a.example\n", "](", "[x](javascript:f)"],
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def exported(*events, title="Title"):
    entries = [Entry.model_construct(event=event) for event in events]
    return chat_as_markdown(Chat.model_construct(title=title), entries)


def reply(text, *calls):
    return Reply.model_construct(model="test/model", parts=(Text(text=text), *calls))


def said(text, **more):
    return UserMessage.model_construct(text=text, **more)


def squeezed(text):
    return "".join(text.split())


@given(texts)
def test_all_but_a_reply_reads_as_the_text_that_it_was(text):
    file = Attachment.model_construct(name=text, kind="text")
    failure = RunMoved.model_construct(status="failed", detail=text)
    document = exported(said(text, attachments=(file,)), failure, title=text)
    for viewer in VIEWERS:
        html = viewer.render(document)
        bare = re.sub(r"</?(h1|p|pre|code|br /)>", "", html.replace("<em>Failed.</em>", "Failed."))
        assert squeezed(unescape(bare)) == squeezed(f"{text}<h2>You</h2>{text}Attached: {text}Failed.{text}")
        assert bare.count("<") == 2


@given(texts, texts, texts)
def test_a_reply_forges_no_turn_swallows_none_and_loads_nothing(first, output, second):
    call = ToolCall(id="1", name=output, arguments="{}")
    result = ToolResult(call="1", status="ok", text=output)
    document = exported(reply(f"{first}.", call), result, said("One"), reply(f"{second}."), said("Two"))
    for viewer in VIEWERS:
        html = viewer.render(document)
        assert re.findall("<h[12]>(.*?)<", html, re.DOTALL) == ["Title", *["test/model", "You"] * 2]
        assert all(f"\n<h2>You</h2>\n<p>{words}</p>\n" in html for words in ("One", "Two"))
        assert not re.search(r'<script|<!--|<img src=(?!"\w*")|href="javascript', html)
        assert html.count("<pre>") == html.count("</pre>")


def test_an_ordinary_reply_is_left_as_it_is():
    text = (
        "### Plan\n\n1. Use **`List<String>`** if a < b, as [the docs][1] and <https://a.example> say.\n\n"
        "   ```html\n   <b>![x](http://a.example)</b>\n   # no heading\n   ```\n\n"
        "| a | b |\n|---|---|\n| `<i>` | ![chart](out/chart.png) |\n\n[1]: https://a.example"
    )
    assert exported(reply(text)) == f"# Title\n\n## test/model\n\n{text}"


@pytest.mark.parametrize(
    ("text", "repaired"),
    [
        ("# A\n\n## B\n\n> C\n> ---", "### A\n\n#### B\n\n> #### C"),
        ("**List<T>** is `List<T>`", "**List\\<T>** is `List<T>`"),
        ("![x](http://a.example/p)", "\\![x](http://a.example/p)"),
        ("*Cut*\n\n````py\nif a <b:", "*Cut*\n\n````py\nif a <b:\n````"),
    ],
)
def test_a_repair_changes_only_what_it_must(text, repaired):
    assert exported(reply(text)) == f"# Title\n\n## test/model\n\n{repaired}"


def test_one_reply_does_not_define_the_links_of_another():
    html = VIEWERS[0].render(exported(*(reply(f"See [1].\n\n[1]: http://{to}.example") for to in "ab")))
    assert ("href" in html, "[1]: http://a.example" in html, "[1]: http://b.example" in html) == (
        False,
        True,
        True,
    )


def test_a_message_keeps_its_lines_and_its_indents():
    html = VIEWERS[0].render(exported(said("snake_case\n# two"), said("if a:\n    b")))
    assert "<p>snake_case<br />\n# two</p>" in html
    assert "<pre><code>if a:\n    b\n</code></pre>" in html


def test_a_call_stands_under_its_model_also_before_any_text():
    call = ToolCall(id="1", name="read", arguments="{}", summary_template="Read {path}")
    result = ToolResult(call="1", status="ok", text="x")
    document = exported(said("Go"), reply("", call), result, reply("", call), result, reply("Done."))
    assert re.findall("^(?:## .*|Read)", document, re.MULTILINE) == [
        *("## You", "## test/model", "Read", "Read", "## test/model")
    ]
