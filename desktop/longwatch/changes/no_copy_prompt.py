"""Asks the user whether a call may go on, when a file that it may destroy cannot be saved first."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from longwatch.core import wording
from longwatch.core.config import Config
from longwatch.core.forms import Option
from longwatch.core.permissions import WITHOUT_UNDO, Rule, Verdict
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Run
from longwatch.sandbox.writes import WriteListener
from longwatch.system.paths import real_path
from longwatch.system.text_file import replace_invalid_bytes


@dataclass(eq=False)
class NoCopyPrompt:
    """Asks about one call's files that have no copy. A denial holds for the rest of the call."""

    _ask: Callable[[Prompt], Awaitable[Prompt]]
    _config: Callable[[], Config]
    _run: Run
    _call: str | None
    _folder: Path
    _project: str
    """The chat's own folder, which differs from `_folder` in a worktree."""

    def __post_init__(self) -> None:
        self.refusal = ""
        """What to tell the model, once the user has said no."""
        self.was_asked = False
        self.deadline: asyncio.Timeout | None = None
        """A tool's time limit, which stands still while the question waits."""
        self._rule = Rule(action=Verdict.ALLOW, tool=WITHOUT_UNDO, folder=self._project)
        self._is_allowed = False

    async def ask_to_proceed(self, paths: Sequence[str], cause: str, size: int | None = None) -> bool:
        """Ask whether the call may go on. With a size it is about to change one file; without, it could."""
        if self._is_allowed or any(map(self._is_our_rule, self._config().permissions.rules)):
            return True
        if self.refusal:
            return False
        names = wording.listed([self._display_name(path) for path in paths])
        fate, options = f"could change or delete {names}", [Option(value="allow", label="Allow once")]
        if size is not None:
            fate = f"is about to change or delete {names} ({wording.size(size)})"
            options = [
                Option(value="allow", label="Allow this file"),
                Option(value="command", label="Allow for this command"),
            ]
        answered = await self._ask_with_deadline_paused(
            Prompt(
                id=new_id(),
                run=self._run.id,
                chat=self._run.chat,
                call=self._call,
                kind="confirm",
                origin="longwatch",
                title="Go on without a copy for Undo?",
                detail=f"The agent {fate}.\nNo copy could be saved first: {cause}.",
                caution="cannot be undone",
                options=(
                    *options,
                    Option(value="always", label=f"Always allow in {Path(self._project).name}"),
                    Option(value="deny", label="Deny"),
                ),
                rule=self._rule,
                fleeting=True,
                opened_at=time.time(),
            )
        )
        self._is_allowed = answered.answer in ("always", "allow" if size is None else "command")
        if not (self._is_allowed or answered.answer == "allow"):
            self.refusal = (
                f"The user did not allow changes to {names}, of which no copy can be saved: {cause}."
            )
        return not self.refusal

    async def _ask_with_deadline_paused(self, prompt: Prompt) -> Prompt:
        self.was_asked, loop = True, asyncio.get_running_loop()
        if self.deadline is None or self.deadline.expired() or (when := self.deadline.when()) is None:
            return await self._ask(prompt)
        left = when - loop.time()
        self.deadline.reschedule(None)
        try:
            return await self._ask(prompt)
        finally:
            if self.deadline:  # It is None once the tool has ended.
                self.deadline.reschedule(loop.time() + left)

    def _is_our_rule(self, rule: Rule) -> bool:
        """Whether it is the rule that "always" saves, or the same for all folders."""
        folder = str(real_path(rule.folder)) if rule.folder else self._rule.folder
        return rule.but(folder=folder) == self._rule

    def _display_name(self, path: str) -> str:
        is_inside = Path(path).is_relative_to(self._folder)
        shown = Path(path).relative_to(self._folder) if is_inside else Path(path)
        return replace_invalid_bytes(shown.as_posix())


class Recording(NamedTuple):
    """The prompt and the write listener that a tool needs while its call is recorded."""

    question: NoCopyPrompt | None = None
    listener: WriteListener | None = None
    """If there is one, the command must be started with it, or nothing is saved."""

    @contextlib.asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, but the time that the question waits does not count."""
        async with asyncio.timeout(seconds) as deadline:
            try:
                if self.question:
                    self.question.deadline = deadline
                yield
            finally:
                if self.question:
                    self.question.deadline = None
