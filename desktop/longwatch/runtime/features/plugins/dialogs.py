"""Implements `ctx.ui`. A mistake is raised on the plugin's thread, so that it points at the plugin's line."""

import math
import time
from collections.abc import Callable, Coroutine, Generator, Sequence
from typing import Any, Final, NoReturn, get_args

from longwatch.core import wording
from longwatch.core.forms import Option
from longwatch.core.limits import DIALOG_BYTES, DIALOG_OPTIONS
from longwatch.core.plugins import Segment, Tone
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Progress
from longwatch.plugin import values
from longwatch.runtime.features.plugins.invocation import Invocation

_YES_NO: Final = Option(value="yes", label="Yes"), Option(value="no", label="No")


class PluginDialogs:
    def __init__(self, invocation: Invocation, set_segment: Callable[[Segment], None]) -> None:
        self._invocation = invocation
        self._set_segment = set_segment

    async def select(
        self,
        title: str,
        options: Sequence[str | values.Option],
        *,
        many: bool = False,
        detail: str = "",
        timeout: float | None = None,
    ) -> Any:
        if isinstance(options, str):
            raise TypeError("select takes a list of options, not one string")
        offered = tuple(map(_option, options))
        if not 1 <= len(offered) <= DIALOG_OPTIONS:
            raise ValueError(f"select takes 1 to {DIALOG_OPTIONS} options, not {len(offered)}")
        if len({option.value for option in offered}) < len(offered):
            raise ValueError("two options have the same value")
        return await self._ask("select", title, detail, timeout, options=offered, many=many)

    def confirm(self, title: str, *, detail: str = "", timeout: float | None = None) -> "_Confirmation":
        async def ask() -> bool:
            return bool(await self._ask("confirm", title, detail, timeout, options=_YES_NO) == "yes")

        return _Confirmation(ask())

    async def input(
        self,
        title: str,
        *,
        default: str = "",
        multiline: bool = False,
        secret: bool = False,
        detail: str = "",
        timeout: float | None = None,
    ) -> Any:
        if secret and (default or multiline):
            raise ValueError("a secret has one line and no default")
        more = {"default": _checked_text(default), "multiline": multiline, "secret": secret}
        return await self._ask("input", title, detail, timeout, **more)

    def progress(self, done: float, total: float | None = None, message: str = "") -> None:
        if not math.isfinite(done + (total or 0)):
            raise ValueError("progress takes finite numbers")
        progress = Progress(
            done=done, total=total or None, message=wording.one_line(_checked_text(message), 200)
        )
        self._invocation.call_in_runtime(lambda: self._invocation.report_progress(progress))

    def notify(self, text: str, level: Tone = "info") -> None:
        if level not in get_args(Tone):
            raise ValueError(f"the level is one of {', '.join(get_args(Tone))}, not {level!r}")
        text = _checked_text(text)
        self._invocation.call_in_runtime(lambda: self._invocation.notify(text, level))

    def status(self, text: str | None, *, tooltip: str = "", priority: int = 0, key: str = "") -> None:
        mask = self._invocation.services.keys.mask
        segment = Segment(
            plugin=self._invocation.plugin,
            key=key,
            text=wording.one_line(mask(_checked_text(text or "")), 60),
            tooltip=mask(_checked_text(tooltip)),
            priority=priority,
        )
        self._invocation.call_in_runtime(lambda: self._set_segment(segment))

    async def _ask(self, kind: str, title: str, detail: str, timeout: float | None, **more: object) -> Any:
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("a timeout is a number of seconds above 0")
        known = {
            "id": new_id(),
            "kind": kind,
            "origin": self._invocation.plugin,
            "from_plugin": True,
            "fleeting": True,
            "title": _checked_text(title).strip() or self._invocation.plugin,
            "detail": _checked_text(detail),
            "opened_at": time.time(),
        }
        prompt = Prompt.model_validate(known | more)
        return (await self._invocation.run_in_runtime(lambda: self._invocation.ask(prompt, timeout))).answer


class _Confirmation(Coroutine[Any, Any, bool]):
    """A coroutine that raises in `if confirm(…)`, where a forgotten `await` would go ahead unasked."""

    def __init__(self, asking: Coroutine[Any, Any, bool]) -> None:
        self._asking = asking

    def __bool__(self) -> NoReturn:
        self._asking.close()
        raise TypeError("confirm must be awaited, in an async function")

    def __await__(self) -> Generator[Any, None, bool]:
        return self._asking.__await__()

    def send(self, value: Any) -> Any:
        return self._asking.send(value)

    def throw(self, *error: Any) -> Any:
        return self._asking.throw(*error)

    def close(self) -> None:
        self._asking.close()


def _option(given: str | values.Option) -> Option:
    option = given if isinstance(given, values.Option) else values.Option(given)
    value = option.label if option.value is None else option.value
    value, label, description = map(_checked_text, (value, option.label, option.description))
    return Option(value=value, label=label, description=description)


def _checked_text(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{wording.one_line(repr(text), 60)} is not a string")
    encoded = text.encode(errors="replace")
    if len(encoded) > DIALOG_BYTES:
        raise ValueError(
            f"a text of {wording.size(len(encoded))} is over the limit of {wording.size(DIALOG_BYTES)}"
        )
    return encoded.decode()
