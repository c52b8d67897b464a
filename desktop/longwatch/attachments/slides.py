"""Converts a PowerPoint presentation to Markdown, slide by slide."""

from collections.abc import Iterable, Iterator
from typing import Final

from pptx.chart.chart import Chart
from pptx.chart.series import XySeries
from pptx.package import Package
from pptx.shapes.autoshape import Shape
from pptx.shapes.base import BaseShape
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture
from pptx.slide import Slide

from longwatch.attachments.conversion import ConversionJob, Converted, left_out_warning, markdown_table
from longwatch.core import wording

_MEDIA_TYPE: Final = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
_PICTURE: Final = "[Image]"


def convert(job: ConversionJob) -> Converted:
    # `pptx.Presentation` turns away slide shows and templates, which differ only in their label.
    slides = Package.open(str(job.source)).presentation_part.presentation.slides
    blocks: list[str] = []
    count = len(slides)
    for number, slide in enumerate(slides, 1):
        job.report(number - 1, count)
        blocks += filter(str.strip, _slide_blocks(number, slide))
    text, warning = "\n\n".join(blocks), left_out_warning(picture=blocks.count(_PICTURE))
    return Converted("slides", wording.count(count, "slide"), text, media_type=_MEDIA_TYPE, warning=warning)


def _slide_blocks(number: int, slide: Slide) -> Iterator[str]:
    title = slide.shapes.title
    words = " ".join(title.text.split()) if isinstance(title, Shape) else ""
    hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
    yield f"## Slide {number}{hidden}: {words}".removesuffix(": ")
    yield from _shape_blocks(shape for shape in slide.shapes if not (words and shape == title))
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
        yield f"Notes: {notes.text}".replace("\v", "\n")


def _in_reading_order(shapes: list[BaseShape]) -> Iterator[BaseShape]:
    """Sort shapes from the top down, since the file has them in the order in which they were drawn.

    A layout's placeholders keep their own order, which has each column under its heading.
    """
    placeholders = (shape for shape in shapes if shape.is_placeholder)
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        yield next(placeholders) if shape.is_placeholder else shape


def _shape_blocks(shapes: Iterable[BaseShape]) -> Iterator[str]:
    for shape in _in_reading_order([*shapes]):
        match shape:
            case GroupShape():
                yield from _shape_blocks(shape.shapes)
            case Shape():
                yield _shape_text(shape)
            case GraphicFrame(has_table=True):
                yield markdown_table([[cell.text for cell in row.cells] for row in shape.table.rows])
            case GraphicFrame(has_chart=True):
                yield _chart_table(shape.chart)
            case Picture() | GraphicFrame():
                yield _PICTURE


def _shape_text(shape: Shape) -> str:
    paragraphs = [each for each in shape.text_frame.paragraphs if each.text.strip()]
    if len(paragraphs) == 1:
        return str(paragraphs[0].text).replace("\v", "\n")
    return "\n".join(f"{'  ' * each.level}- {' '.join(each.text.split())}" for each in paragraphs)


def _chart_table(chart: Chart) -> str:
    rows: list[list[str]] = []
    for plot in chart.plots:
        if scattered := [each for each in plot.series if isinstance(each, XySeries)]:
            rows.append(["Chart", "x", "y"])
            rows += [[each.name, *point] for each in scattered for point in _scatter_points(each)]
        else:
            rows.append(["Chart", *map(str, plot.categories)])
            rows += [[each.name, *map(_format_number, each.values)] for each in plot.series]
    return markdown_table(rows)


def _scatter_points(series: XySeries) -> Iterator[tuple[str, str]]:
    """Yield a series' x and y. python-pptx gives only y. Where there is no x, points are numbered."""
    across = {int(each.get("idx")): each[0].text for each in series._element.xpath("c:xVal//c:pt")}
    for index, y in enumerate(series.values):
        yield across.get(index) or ("" if across else str(index + 1)), _format_number(y)


def _format_number(value: float | None) -> str:
    return "" if value is None else f"{value:.15g}"
