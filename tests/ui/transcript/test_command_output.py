"""What a slash command prints, as the transcript lays it out."""

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QFontMetricsF

from longwatch.ui.transcript.block_views import CodeView
from tests.support.waiting import until


@pytest.mark.parametrize("width", [760, 440])
async def test_a_long_line_of_help_goes_on_under_its_summary_or_at_least_indented(launch, theme, width):
    window = await launch()
    window.send("/help")
    view = await until(
        lambda: next((v for v in window.frame.findChildren(CodeView) if "/skills" in v.text), None)
    )
    view.measure(width)
    (passage,) = view.passages
    area, text = passage.area, passage.text
    column = text.index("List the skills") - text.index("/skills") if width == 760 else 2
    indent = QFontMetricsF(theme.code).horizontalAdvance(" " * column)

    def offset(x, y):
        return passage.offset_at(QPointF(area.left() + x, y))

    lines = range(round(area.top()) + 1, round(area.bottom()), passage.line_height)
    wrapped = [y for y in lines[1:] if text[offset(0, y) - 1] != "\n"]
    assert wrapped
    assert [text[offset(0, y) : offset(indent, y)] for y in wrapped] == [""] * len(wrapped)
