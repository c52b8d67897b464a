"""Converts a Word document to Markdown, with the numbers and heading styles that mammoth would lose."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape
from typing import Final, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mammoth

from longwatch.attachments.conversion import ConversionJob, Converted, left_out_warning
from longwatch.attachments.html import page_as_markdown
from longwatch.core import wording

_DEPTHS: Final = 9
_LONGEST_SPELT: Final = 4000
_ROMAN: Final = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip
_BODY: Final = re.compile(r"word/document\d*\.xml")
# Two of Unicode's noncharacters, which are meant for such marks and are in no text.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_LABEL: Final = re.compile(rf"(?:(?:- )*\b\d+\. )?{_OPEN}(.*?){_CLOSE}")
_HEADING_DEPTHS: Final = frozenset("012345")
# Word's own list styles carry their numbering in the style, and each depth has a style of its own.
_STYLES: Final = """
p[style-name='Title'] => h1:fresh
p[style-name='Quote'] => blockquote > p:fresh
p[style-name='List Bullet 2'] => ul|ol > li > ul > li:fresh
p[style-name='List Bullet 3'] => ul|ol > li > ul|ol > li > ul > li:fresh
p[style-name='List Number 2'] => ul|ol > li > ol > li:fresh
p[style-name='List Number 3'] => ul|ol > li > ul|ol > li > ol > li:fresh
comment-reference => sup
"""
# The parts that mammoth passes over.
_MARGIN: Final = re.compile(r"word/(header|footer)\d*\.xml")
_DRAWING: Final = re.compile(r"word/(charts/chart|diagrams/data)\d*\.xml")
_MEDIA_TYPE: Final = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def _attribute(element: Element | None, name: str) -> str:
    """Read an attribute whatever its namespace, of which Word has two."""
    pairs = () if element is None else element.attrib.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def _child_value(element: Element, *path: str) -> str:
    """Read the `val` attribute of the element at this path."""
    return _attribute(element.find("/".join(f"{{*}}{step}" for step in path)), "val")


class _Level(NamedTuple):
    start: int = 1
    kind: str = "bullet"
    label: str = ""
    style: str = ""
    is_legal: bool = False
    """Whether the numbers of all levels are shown in digits."""


@dataclass
class _Series:
    levels: dict[int, _Level]
    counts: dict[int, int]
    """The counter of each depth, shared by all series that have the same definition."""
    restarts: dict[int, int]


class _Numbering:
    """Computes the numbers before clauses and headings. The file holds only the rules for counting."""

    def __init__(self, root: Element) -> None:
        rules = {_attribute(each, "abstractNumId"): each for each in root.iterfind("{*}abstractNum")}
        linked = {name: each for each in rules.values() if (name := _child_value(each, "styleLink"))}
        counts: dict[Element, dict[int, int]] = {}
        self._series: dict[str, _Series] = {}
        for series in root.iterfind("{*}num"):
            if (rule := rules.get(_child_value(series, "abstractNumId"))) is None:
                continue
            rule = linked.get(_child_value(rule, "numStyleLink"), rule)
            levels = [*rule.iterfind("{*}lvl"), *series.iterfind("{*}lvlOverride/{*}lvl")]
            self._series[_attribute(series, "numId")] = _Series(
                {_parse_int(_attribute(each, "ilvl")): _parse_level(each) for each in levels},
                counts.setdefault(rule, {}),
                {
                    _parse_int(_attribute(each, "ilvl")): _parse_int(start)
                    for each in series.iterfind("{*}lvlOverride")
                    if (start := _child_value(each, "startOverride"))
                },
            )

    def count_paragraph(self, series_id: str, depth_given: str, style: str) -> str | None:
        """Count a paragraph, and give its label. A bullet has none."""
        if not (series := self._series.get(series_id)):
            return None
        levels, counts = series.levels, series.counts
        of_style = (depth for depth, each in levels.items() if style and each.style == style)
        depth = _parse_int(depth_given) if depth_given else next(of_style, 0)
        level = levels.get(depth, _Level())
        for above in range(min(depth, _DEPTHS)):
            counts.setdefault(above, levels.get(above, level).start)
        counts[depth] = series.restarts.pop(depth, counts.get(depth, level.start - 1) + 1)
        for below in range(depth + 1, _DEPTHS):
            counts.pop(below, None)

        def format_placeholder(place: re.Match[str]) -> str:
            meant = int(place[1]) - 1
            kind = "decimal" if level.is_legal else levels.get(meant, level).kind
            return _format_number(counts.get(meant, 1), kind)

        return None if level.kind == "bullet" else re.sub("%([1-9])", format_placeholder, level.label)


def _parse_int(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else 0


def _parse_level(level: Element) -> _Level:
    return _Level(
        _parse_int(_child_value(level, "start")),
        _child_value(level, "numFmt"),
        _child_value(level, "lvlText"),
        _child_value(level, "pStyle"),
        level.find("{*}isLgl") is not None and _child_value(level, "isLgl") not in ("0", "false"),
    )


def _format_number(number: int, kind: str) -> str:
    if kind == "none":
        return ""
    if not (kind.endswith(("Letter", "Roman")) and 0 < number < _LONGEST_SPELT):
        return f"{number:02}" if kind == "decimalZero" else str(number)
    rounds, letter = divmod(number - 1, 26)
    text = chr(ord("a") + letter) * (rounds + 1) if kind.endswith("Letter") else _roman_numeral(number)
    return text.upper() if kind.startswith("upper") else text


def _roman_numeral(number: int) -> str:
    text = ""
    for letters, worth in _ROMAN.items():
        times, number = divmod(number, worth)
        text += letters * times
    return text


def _with_explicit_numbers(archive: zipfile.ZipFile) -> io.BytesIO:
    """Copy the document with each number marked as text. `_unmark_numbers` finishes the job."""
    names = archive.namelist()

    def parse_part(name: str) -> Element:
        return ElementTree.fromstring(archive.read(name)) if name in names else Element("")

    numbering = _Numbering(parse_part("word/numbering.xml"))
    styles = {
        _attribute(each, "styleId"): each for each in parse_part("word/styles.xml").iterfind("{*}style")
    }
    with zipfile.ZipFile(patched := io.BytesIO(), "w") as copy:
        for name in names:
            if not _BODY.fullmatch(name):
                copy.writestr(name, archive.read(name))
                continue
            for paragraph in [*_iter_paragraphs(body := parse_part(name))]:
                _insert_number_and_heading(paragraph, styles, numbering)
            for properties in body.findall(".//{*}rPr"):
                if (style := styles.get(_child_value(properties, "rStyle"))) is not None:
                    properties.extend(
                        style.findall("{*}rPr/{*}vertAlign") + style.findall("{*}rPr/{*}strike")
                    )
            copy.writestr(name, ElementTree.tostring(body, "utf-8"))
    return patched


def _unmark_numbers(markdown: str) -> str:
    return _LABEL.sub(lambda found: found[1] and f"{found[1]} ", markdown)


def _iter_paragraphs(parent: Element) -> Iterator[Element]:
    """Yield each paragraph once. A text box is there twice, and mammoth reads its fallback."""
    for child in parent:
        if child.tag.endswith("}p") and child.find("{*}pPr/{*}rPr/{*}del") is None:
            yield child
        if not child.tag.endswith("}Choice"):
            yield from _iter_paragraphs(child)


def _insert_number_and_heading(paragraph: Element, styles: dict[str, Element], numbering: _Numbering) -> None:
    if (properties := paragraph.find("{*}pPr")) is None:
        return
    namespace, style = paragraph.tag.removesuffix("p"), _child_value(properties, "pStyle")
    line, base = [paragraph], styles.get(style)
    while base is not None and base not in line:
        line.append(base)
        base = styles.get(_child_value(base, "basedOn"))

    def inherited(*path: str) -> str:
        return next(filter(None, (_child_value(each, "pPr", *path) for each in line)), "")

    label = numbering.count_paragraph(inherited("numPr", "numId"), inherited("numPr", "ilvl"), style)
    if label is not None and "".join(paragraph.itertext()).strip():
        paragraph.insert(1, run := Element(f"{namespace}r"))
        SubElement(run, f"{namespace}t").text = f"{_OPEN}{label.strip()}{_CLOSE}"
    if (depth := inherited("outlineLvl")) in _HEADING_DEPTHS:
        properties.insert(0, Element(f"{namespace}pStyle", {f"{namespace}val": f"Heading{int(depth) + 1}"}))


def convert(job: ConversionJob) -> Converted:
    with zipfile.ZipFile(job.source) as archive:
        html = mammoth.convert_to_html(
            _with_explicit_numbers(archive),
            style_map=_STYLES,
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(lambda _: {}),
        ).value
        names = archive.namelist()
        margins = [_plain_text_of(archive.read(name)) for name in names if _MARGIN.fullmatch(name)]
        equations = sum(archive.read(name).count(b"</m:oMath>") for name in names if _BODY.fullmatch(name))
    blocks = [f"[Header or footer: {each}]" for each in dict.fromkeys(margins) if each.strip("0123456789 ")]
    text = "\n\n".join([_unmark_numbers(page_as_markdown(html)), *blocks]).strip()
    words = wording.count(sum(any(map(str.isalnum, word)) for word in text.split()), "word")
    pictures = html.count("<img") + sum(bool(_DRAWING.fullmatch(name)) for name in names)
    warning = left_out_warning(picture=pictures, equation=equations)
    return Converted("document", words, text, media_type=_MEDIA_TYPE, warning=warning)


def _plain_text_of(part: bytes) -> str:
    pieces = re.findall(r"<w:t(?: [^>]*)?>([^<]*)|</w:p>|<w:tab/>", part.decode(errors="replace"))
    return " ".join(unescape("".join(piece or " " for piece in pieces)).split())
