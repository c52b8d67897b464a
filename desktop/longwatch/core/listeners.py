"""Calls callbacks so that one which raises does not keep the others from running."""

import logging
from collections.abc import Callable, Iterable
from typing import ParamSpec

log = logging.getLogger(__name__)

P = ParamSpec("P")


def call_each(listeners: Iterable[Callable[P, object]], *args: P.args, **kwargs: P.kwargs) -> None:
    """Call each listener in turn. An exception is logged, and the next one is called."""
    for listener in [*listeners]:
        try:
            listener(*args, **kwargs)
        except Exception:
            log.exception("The listener %r failed", listener)
