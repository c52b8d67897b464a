"""What a run's workers ask and how they end, for the command that follows the run."""

from longwatch.cli.output import remark
from longwatch.cli.plumbing import new_link
from longwatch.cli.terminal import Terminal
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.rpc.link import Link
from longwatch.rpc.notices import Notice, PromptNotice, RunNotice, Snapshot


class CrewWatch:
    def __init__(self, lead: str, terminal: Terminal) -> None:
        self._lead = lead
        self._terminal = terminal
        self._workers: set[str] = set()
        self._link: Link | None = None

    def begin(self) -> None:
        """Not before there may be a worker, since watching means hearing of everything."""
        self._link = self._link or new_link(self._take)

    async def close(self) -> None:
        if self._link:
            await self._link.close()

    def _take(self, notice: Notice) -> None:
        match notice:
            case Snapshot():
                for run in notice.runs:
                    self._take_run(run)
                for prompt in notice.prompts:
                    self._take_prompt(prompt)
            case RunNotice():
                self._take_run(notice.run)
            case PromptNotice():
                self._take_prompt(notice.prompt)
            case _:
                pass

    def _take_run(self, run: Run) -> None:
        if run.assignment and (run.parent == self._lead or run.parent in self._workers):
            if not run.ended:
                self._workers.add(run.id)
            elif run.id in self._workers:
                self._workers.remove(run.id)
                remark(f"• Worker {run.assignment.name}: {run.outcome or run.status}. {run.detail}".rstrip())

    def _take_prompt(self, prompt: Prompt) -> None:
        if prompt.run in self._workers:
            self._terminal.take(prompt)
