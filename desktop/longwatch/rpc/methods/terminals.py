"""The methods for terminals. `chats.send` starts one, and `runs.stop` ends it."""

from pydantic import Field

from longwatch.core.access import Level
from longwatch.core.limits import TERMINAL_COLUMNS, TERMINAL_ROWS
from longwatch.core.terminals import Point, Reading, View
from longwatch.rpc.requests import Request


class ViewTerminal(Request[View]):
    """Get `height` rows of a terminal, from the row with the number `top`, or else the last ones."""

    method = "terminals.view"
    needs = Level.OWNER
    run: str
    height: int = Field(default=24, ge=1, le=TERMINAL_ROWS)
    top: int | None = Field(default=None, ge=0)


class AwaitTerminal(Request[bool]):
    """Answer true once a view with that `version` is out of date, or false after a few seconds."""

    method = "terminals.wait"
    needs = Level.OWNER
    run: str
    version: int


class ReadTerminal(Request[Reading]):
    """Get a terminal's kept output as plain text. Keys are masked, unless `end` makes it a selection."""

    method = "terminals.read"
    needs = Level.OWNER
    run: str
    start: Point | None = None
    end: Point | None = None


class TypeInTerminal(Request[None]):
    """Send keystrokes, or pasted text. Nothing of this request is stored or logged."""

    method = "terminals.type"
    needs = Level.OWNER
    sent_once = True
    run: str
    keys: str = Field(repr=False)
    pasted: bool = False


class ResizeTerminal(Request[None]):
    """Set a terminal's size. New ones start with it too."""

    method = "terminals.resize"
    needs = Level.OWNER
    run: str
    columns: int = Field(ge=2, le=TERMINAL_COLUMNS)
    rows: int = Field(ge=1, le=TERMINAL_ROWS)
