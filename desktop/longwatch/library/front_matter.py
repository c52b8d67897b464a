"""Parses a Markdown file's front matter, and forgives the usual departures from YAML."""

import re
import textwrap
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import FRONT_MATTER_CHARACTERS

# Word processors turn three hyphens into a dash.
_OPENING: Final = re.compile(r"\s*(?:-{3,}|[\u2013\u2014]-*)[^\S\n]*(?:yaml)?\n")
_CLOSING: Final = re.compile(r"^(?:-{3,}|\.{3}|[\u2013\u2014]-*)[^\S\n]*$", re.MULTILINE)
_OUR_KEY: Final = re.compile(r"\s*(?:name|description|argument-hint|model|effort|tools|terseness|contract):")
_ENTRY: Final = re.compile(r"""["']?([A-Za-z_][\w -]{0,60}?)["']?\s*[:\uff1a](.*)""")
# Read as a continuation of the line above, these would leave a role with every tool.
_STRAY_TOOLS: Final = re.compile(r"\s+tools:")
_MISWRITTEN: Final = re.compile(r"tools\b|\w+\s*=", re.IGNORECASE)
_QUOTES: Final = "\"'\u201c\u201d\u2018\u2019"


class Document(NamedTuple):
    fields: dict[str, str]
    """Each value as it is written, under its key in lower case and with hyphens."""
    body: str

    def text(self, key: str) -> str:
        """Return a field's value as one line of text, or "" if it is missing."""
        written = self.fields.get(key, "")
        # Elsewhere YAML would misread prose: `[file]` as a list, or ` #1` as a comment.
        value = _parse_yaml_value(written) if written.lstrip().startswith(('"', "'", "|", ">")) else None
        if not isinstance(value, str):
            value = re.sub(r"\A\u201c([^\u201c\u201d]*)\u201d\Z", r"\1", written.strip())
        # A YAML escape can spell half of a surrogate pair, which could not be sent to a client.
        return " ".join(value.split()).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def words(self, key: str) -> tuple[str, ...]:
        """Return a field's items: a list in either of YAML's forms, or words between commas or spaces."""
        plain = re.sub(r"(?m)(?:^|\s)#.*|^ *-\s", " ", self.fields.get(key, ""))
        return tuple(re.findall(rf"[^\s,;\[\]{_QUOTES}]+", plain))


def parse(text: str) -> Document:
    """Split a Markdown file into its front matter's fields and its body."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    opening = _OPENING.match(text)
    if not (opening or _OUR_KEY.match(text)):
        return Document({}, text.strip())
    start = opening.end() if opening else 0
    closing = _CLOSING.search(text, start)
    if closing is None:
        raise UserError("Its front matter has no end. Put a line of --- before it and one after it.")
    if closing.start() > FRONT_MATTER_CHARACTERS:
        raise UserError(f"Its front matter is over the limit of {FRONT_MATTER_CHARACTERS:,} characters.")
    fields = _parse_fields(text[start : closing.start()], first_line=text.count("\n", 0, start) + 1)
    return Document(fields, text[closing.end() :].strip())


def _parse_fields(head: str, first_line: int) -> dict[str, str]:
    fields: dict[str, str] = {}
    key = None
    lines = textwrap.dedent(head.replace("\xa0", " ").expandtabs(2)).split("\n")
    for number, line in enumerate(lines, first_line):
        if entry := _ENTRY.fullmatch(line):
            key = re.sub(r"[_ ]", "-", entry[1].lower())
            if key in fields:
                raise UserError(f"Line {number} gives {key} a second time. Keep one of them.")
            fields[key] = entry[2]
        elif _STRAY_TOOLS.match(line) and key == "description" and fields[key].strip()[:1] not in ">|\"'":
            raise UserError(f"Line {number} is indented, so it would be part of the description.")
        elif key and not line.startswith("#") and not _MISWRITTEN.match(line):
            fields[key] += f"\n{line}"
        elif line.strip() and not line.lstrip().startswith("#"):
            raise UserError(f"Line {number}, {wording.one_line(line, 40)!r}, should be like `key: value`.")
    return fields


def _parse_yaml_value(written: str) -> object:
    import yaml

    try:
        return yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return None
