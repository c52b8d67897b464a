"""What a double and a triple click select. Both follow a line through the rows that it wraps to."""

import re
from typing import Final

from longwatch.core.terminals import Point, View

_WORD: Final = re.compile(r"""[^\s"'`()\[\]{}<>,;|]+""")


def word_at(view: View, point: Point) -> tuple[Point, Point]:
    cells = _line(view, point)
    places = [*cells]
    for word in _WORD.finditer("".join(cell[:1] or "_" for cell in cells.values())):
        if places[word.start()] <= point <= (end := _after(places[word.end() - 1])):
            return places[word.start()], end
    return point, point


def line_at(view: View, point: Point) -> tuple[Point, Point]:
    cells = _line(view, point)
    return (min(cells), _after(max(cells))) if cells else (point, point)


def _line(view: View, point: Point) -> dict[Point, str]:
    """Its cells, as far as they are in sight."""
    cells: dict[Point, str] = {}
    for place, row in enumerate(view.rows, view.place):
        number = view.extent.number_at(place)
        cells |= {Point(number, column): cell for column, cell in enumerate(row.cells)}
        if not row.wrapped:
            if number >= point.row:
                break
            cells.clear()
    return cells


def _after(point: Point) -> Point:
    return Point(point.row, point.column + 1)
