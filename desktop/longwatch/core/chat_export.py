"""Exports a chat as Markdown, in which no message's text can affect the rest of the document."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import cache
from typing import Final

from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import validateLink
from markdown_it.token import Token

from longwatch.core.chats import Chat
from longwatch.core.events import CommandRan, Entry, RunMoved
from longwatch.core.messages import Attachment, Reply, ToolCall, ToolResult, UserMessage
from longwatch.core.runs import Status
from longwatch.core.tools import headline

_TOP_LEVEL: Final = 3
"""The highest heading that a reply keeps. Those above it are the title's and the speakers'."""
_LINE_END: Final = re.compile(r"\r\n?")
_MARKUP: Final = re.compile(
    r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#|^[-+=>:]", re.MULTILINE
)
_LIST_NUMBER: Final = re.compile(r"^(\d+)([.)])(?!\S)", re.MULTILINE)
_LAID_OUT: Final = re.compile(r"^[^\S\n]+\S|\t", re.MULTILINE)
_BRACKETED: Final = re.compile(r"\[([^][]*)\]")
_LOCAL_PATH: Final = r"(?!//)[\w./-]+"
_TAG_OR_IMAGE: Final = re.compile(
    r"\\."  # Matched only to be passed over, as is a link in angle brackets.
    r"|<(?:https?://|mailto:|[\w.+-]+@)[^\s<>`|\\]+>"
    rf"|(?P<live><(?=[A-Za-z/!?])|!(?=\[)(?!\[[^][\\`|]*\]\({_LOCAL_PATH}\)))"
)
_PROBE: Final = re.compile("\ue000([0-9]+)\ue001")
_NEXT_TURN: Final = "\n\n# next"


def escape_line(text: str) -> str:
    """Put text on one line, with a backslash before all that Markdown would read as markup."""
    return _escape_markdown(" ".join(text.split()))


def escape_paragraphs(text: str) -> str:
    """Escape plain text and keep its line breaks. Indented text becomes a code block."""
    text = _LINE_END.sub("\n", text)
    if _LAID_OUT.search(text):
        return code_block(text)
    lines = "\n".join(line.rstrip() for line in text.strip().split("\n"))
    return re.sub(r"(?<=.)\n(?=.)", "  \n", _escape_markdown(lines))


def code_block(text: str) -> str:
    """Wrap text in a code fence that nothing in the text can close."""
    fence = max(re.findall("`{2,}", text), key=len, default="``") + "`"
    return f"{fence}\n{text.rstrip()}\n{fence}"


def sanitize_replies(replies: Sequence[str]) -> Iterator[str]:
    """Yield each reply as Markdown with no HTML, remote image, top heading or open block.

    A reply that still has one after the repairs, which takes some contriving, becomes a code block.
    """
    labels = (set(map(_normalize_label, _BRACKETED.findall(reply))) for reply in replies)
    uses = Counter(label for each in labels for label in each)
    shared = {label for label, count in uses.items() if count > 1}
    for reply in replies:
        text = _LINE_END.sub("\n", reply).rstrip()
        if not _is_contained(text, shared):
            text = _close_fence(_escape_tags_and_images(_lower_headings(_escape_definitions(text, shared))))
            text = text if _is_contained(text, shared) else code_block(reply)
        yield text


def _escape_markdown(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def _is_contained(text: str, shared: Container[str]) -> bool:
    """Whether Markdown leaves the rest of the document alone, and has nothing unsafe in it."""
    for tokens in _parse_variants(text + _NEXT_TURN, html=True):
        swallows = tokens[-1].type != "heading_close"
        if swallows or any(_is_unsafe(token, shared) for token in _walk_tokens(tokens[:-3])):
            return False
    return True


def _is_unsafe(token: Token, shared: Container[str]) -> bool:
    """Whether a token is HTML, a top heading, a remote image, a script link or a shared definition."""
    match token.type:
        case "heading_open":
            return int(token.tag[1]) < _TOP_LEVEL
        case "image":
            return not re.fullmatch(_LOCAL_PATH, str(token.attrs["src"]))
        case "link_open":
            return not validateLink(str(token.attrs["href"]))
        case "definition":  # It holds for the whole document, so it would redirect another reply's [1].
            return _normalize_label(token.meta["label"]) in shared or "\\" in token.meta["label"]
        case kind:
            return kind in ("html_block", "html_inline")


def _normalize_label(text: str) -> str:
    """Return a form that is equal for all spellings of a link's label, and for some that differ."""
    return re.sub(r"\W", "", text.lower().upper())


def _escape_definitions(text: str, shared: Container[str]) -> str:
    lines = text.split("\n")
    for token in _parser(html=False, tables=True).parse(text):
        if token.type == "definition" and token.map and _is_unsafe(token, shared):
            lines[token.map[0]] = lines[token.map[0]].replace("[", "\\[", 1)
    return "\n".join(lines)


def _lower_headings(text: str) -> str:
    """Lower all headings by the same amount, so that the reply keeps its outline."""
    lines, tokens = text.split("\n"), _parser(html=False, tables=True).parse(text)
    headings = [(each, tokens[n + 1].content) for n, each in enumerate(tokens) if each.type == "heading_open"]
    shift = _TOP_LEVEL - min([_TOP_LEVEL, *(int(heading.tag[1]) for heading, _ in headings)])
    for heading, words in reversed(headings):
        assert heading.map
        start, end = heading.map
        marks = "#" * min(int(heading.tag[1]) + shift, 6)
        if heading.markup.startswith("#"):
            lines[start] = lines[start].replace(heading.markup, marks, 1)
        else:  # It is underlined, which only the first two levels can be.
            indent = lines[start].rstrip().removesuffix(words.partition("\n")[0].rstrip())
            lines[start:end] = [f"{indent}{marks} {' '.join(words.split())}"]
    return "\n".join(lines)


def _escape_tags_and_images(text: str) -> str:
    """Escape what could begin a tag or an image, except in code, where the backslash would show."""
    # The parser gives no offsets within a line, so each place is numbered, and looked for in the code.
    probed = _TAG_OR_IMAGE.sub(lambda at: f"\ue000{at.start()}\ue001" if at["live"] else at[0], text)
    in_code = set.intersection(*map(_probes_in_code, _parse_variants(probed, html=False)))
    return _TAG_OR_IMAGE.sub(
        lambda at: f"\\{at[0]}" if at["live"] and str(at.start()) not in in_code else at[0], text
    )


def _probes_in_code(tokens: Sequence[Token]) -> set[str]:
    """Return the numbered markers that `_escape_tags_and_images` finds inside code."""
    code = (each for each in _walk_tokens(tokens) if each.type in ("code_inline", "code_block", "fence"))
    return {number for each in code for number in _PROBE.findall(each.content)}


def _close_fence(text: str) -> str:
    tokens = _parser(html=False, tables=True).parse(text + _NEXT_TURN)
    return f"{text}\n{tokens[-1].markup}" if tokens[-1].type == "fence" else text


def _walk_tokens(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _walk_tokens(token.children or ())


def _parse_variants(text: str, *, html: bool) -> Iterator[list[Token]]:
    """Parse with and without tables, since a `|` ends a code span in only some viewers."""
    for tables in (False, True) if "|" in text else (False,):
        yield _parser(html=html, tables=tables).parse(text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # Other viewers make a link of `javascript:` too.


@cache
def _parser(*, html: bool, tables: bool) -> MarkdownIt:
    parser = _Parser("commonmark", {"html": html, "inline_definitions": True})
    return parser.enable("table") if tables else parser


def chat_as_markdown(chat: Chat, entries: Sequence[Entry]) -> str:
    """Render a chat. Only replies are kept as Markdown; other text is escaped or put in a code block."""
    blocks = [f"# {escape_line(chat.title)}"]
    replies = sanitize_replies([each.event.text for each in entries if isinstance(each.event, Reply)])
    calls: dict[str, ToolCall] = {}
    for entry in entries:
        match event := entry.event:
            case UserMessage(text="", author="longwatch"):
                blocks += map(_format_attachment, event.attachments)
            case UserMessage(author="longwatch"):
                blocks += ["## Longwatch", escape_paragraphs(event.text)]
            case UserMessage(sender=sender) if sender:
                blocks += [f"## {escape_line(sender.title)}", escape_paragraphs(event.text)]
            case UserMessage():
                heading = "## You" if event.retry_of is None else "## You (retried)"
                blocks += [heading, escape_paragraphs(event.text)]
                blocks += map(_format_attachment, event.attachments)
            case Reply():
                calls |= {call.id: call for call in event.calls}
                heading, text = f"## {escape_line(event.model)}", next(replies)
                above = next((block for block in reversed(blocks) if block.startswith("## ")), None)
                if text or (event.calls and above != heading):
                    blocks += [heading, text]
            case ToolResult() if event.call in calls:
                summary = f"{headline(calls[event.call])} ({event.status.words})"
                blocks.append(code_block(f"{summary}\n{event.diff or event.text}"))
            case CommandRan():
                blocks.append(code_block(f"{event.text}\n{event.output}".strip("\n")))
            case RunMoved(status=Status.FAILED | Status.STOPPED | Status.INTERRUPTED):
                blocks.append(f"*{event.status.capitalize()}.* {escape_line(event.detail)}".rstrip())
    return "\n\n".join(filter(None, blocks))


def _format_attachment(attachment: Attachment) -> str:
    """Render an attachment: a file by its name alone, since the record holds only its start."""
    if attachment.error is not None:
        return f"Not attached: {escape_line(attachment.name)}\n\n{code_block(attachment.error)}"
    name = f"Attached: {escape_line(attachment.name)}"
    return name if attachment.kind else f"{name}\n\n{code_block(attachment.text)}"
