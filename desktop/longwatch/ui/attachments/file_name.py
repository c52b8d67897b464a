"""A file's name in little room, cut so that it can be told from those beside it."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile
from operator import eq
from typing import Final

from PySide6.QtCore import Qt

from longwatch.ui.kit.controls import Line

_START_OF_A_WORD: Final = re.compile(r"[^\W_]{0,6}\Z")


class FileName(Line):
    def __init__(self, name: str) -> None:
        super().__init__(name, cut=Qt.TextElideMode.ElideMiddle)
        self.shared = 0
        """How many of its first characters another name has too."""

    def shown(self) -> str:
        name, usual = self.text(), super().shown()
        head, _, tail = usual.partition("…")
        word = _START_OF_A_WORD.search(name[: self.shared])
        if usual == name or not word or self.shared < len(head) or word.start() >= len(name) - len(tail):
            return usual
        room = self.contentsRect().width()
        return self.fontMetrics().elidedText(f"…{name[word.start() :]}", Qt.TextElideMode.ElideRight, room)


def tell_apart(names: Iterable[FileName]) -> None:
    in_order = sorted(names, key=FileName.text)
    for name in in_order:
        name.shared = 0
        name.update()
    for one, other in pairwise(in_order):
        if one.text() != other.text():
            other.shared = sum(takewhile(bool, map(eq, one.text(), other.text())))
            one.shared = max(one.shared, other.shared)
