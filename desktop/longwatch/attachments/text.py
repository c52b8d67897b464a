"""Converts a text file in any encoding, and a web page to Markdown."""

import re
from typing import Final

from longwatch.attachments.conversion import ConversionJob, Converted, Unreadable
from longwatch.core import wording
from longwatch.system.text_file import TextFile

_CONTROLS: Final = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_PAGE: Final = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<(!doctype\s+html|html)[\s>]", re.IGNORECASE)
_TEMPLATE: Final = re.compile(r"\{%|<%|<\?php")
_SUPPORTED: Final = "Images, PDF, DOCX, XLSX, XLS, ODS, PPTX and text can be attached."


def is_plain_utf8(content: bytes, job: ConversionJob) -> bool:
    """Whether `content`, read as UTF-8, has no control characters and is not a web page."""
    text = content.decode(errors="replace")
    return not (_CONTROLS.search(text) or _is_web_page(text.lstrip("\ufeff"), job))


def convert(job: ConversionJob) -> Converted:
    file = TextFile.decode(job.source.read_bytes())
    if file is None:
        raise Unreadable(f"is a binary file of a kind that is not supported, or is damaged. {_SUPPORTED}")
    # Windows doubles the CR when a program writes CRLF in text mode.
    # Exports of fixed width leave NULs, and so does a log whose writer crashed.
    text = re.sub(r"\r\r\n|\r\n?", "\n", file.text.replace("\0", "")).lstrip("\ufeff").rstrip("\n")
    is_damaged = "\ufffd" in text and not file.round_trips
    warning = "Some of its bytes are not valid text, and are shown as \ufffd." if is_damaged else ""
    if _is_web_page(text, job):
        from longwatch.attachments.html import page_as_markdown

        # A page that its scripts fill has no text, and then its source is all there is to see.
        if markdown := page_as_markdown(text):
            return Converted("document", "web page", markdown, media_type="text/html", warning=warning)
    lines = wording.count(text.count("\n") + 1, "line")
    if file.is_encoding_guessed:
        lines += f", read as {file.encoding}"
    return Converted("text", lines, text, media_type="text/plain", warning=warning)


def _is_web_page(text: str, job: ConversionJob) -> bool:
    """Whether the text is HTML to convert. A template is code, and is wanted as it stands."""
    is_html = _PAGE.match(text) or (job.ending in (".html", ".htm", ".xhtml") and text.lstrip()[:1] == "<")
    return bool(is_html) and not _TEMPLATE.search(text)
