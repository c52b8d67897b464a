"""Saying what went wrong in a plugin, and at which line of its code."""

import sysconfig
import traceback
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError

_OURS: Final = (str(Path(__file__).parents[3]), sysconfig.get_path("stdlib"), "<")


class Fault(UserError):
    """The plugin raised an exception that it did not mean for the user, or hung."""


def raised(error: BaseException, root: str) -> str:
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        return f"{type(error).__name__}: {error.msg} ({error.filename}, line {error.lineno})"
    words = wording.one_line(traceback.format_exception_only(error)[0], 1000)
    return words + place(traceback.extract_tb(error.__traceback__), root)


def place(stack: traceback.StackSummary, root: str) -> str:
    """The innermost line that is the plugin's, or failing that, not Python's or ours."""
    frames = [frame for frame in stack if frame.filename.startswith(root)]
    frames = frames or [frame for frame in stack if not frame.filename.startswith(_OURS)]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
