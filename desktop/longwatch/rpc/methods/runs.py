"""The methods for runs."""

from pydantic import Field

from longwatch.core.access import Level
from longwatch.core.chats import ChatOptions
from longwatch.core.runs import MOST_ITERATIONS, Budget, Delivery, Health, Run
from longwatch.core.timeline import Step
from longwatch.rpc.methods.chats import Sent
from longwatch.rpc.requests import Mutation, Request


class StartRun(Mutation[Sent]):
    """Start a task, a `workflow`, or with `until` or `iterations` a loop, in a new chat if none is named."""

    method = "runs.start"
    needs = Level.MEMBER
    text: str
    attachments: tuple[str, ...] = ()
    chat: str | None = None
    options: ChatOptions = Field(default_factory=ChatOptions)
    workflow: str | None = None
    until: str | None = None
    iterations: int | None = Field(default=None, ge=1, le=MOST_ITERATIONS)
    tools: tuple[str, ...] | None = None
    budget: Budget | None = None


class ListRuns(Request[tuple[Run, ...]]):
    """List runs, newest first."""

    method = "runs.list"
    needs = Level.MEMBER
    limit: int | None = Field(default=None, ge=1, lt=2**63)


class ListFinished(Request[tuple[Run, ...]]):
    """List the finished runs that were not cleared, the last to end first. `before` is an `ended_at`.

    With a query, only those whose title, kind or status holds it. Typed slash commands are left out.
    """

    method = "runs.finished"
    needs = Level.MEMBER
    query: str = ""
    before: float | None = None
    limit: int = Field(default=50, ge=1, le=5000)


class ClearFinished(Mutation[None]):
    """Take the finished runs out of `runs.finished`. No chat and no run is deleted."""

    method = "runs.clear"
    needs = Level.TRUSTED


class GetHealth(Request[Health]):
    """Count all runs and what they used."""

    method = "runs.health"
    needs = Level.MEMBER


class GetRun(Request[Run]):
    """Get one run."""

    method = "runs.get"
    needs = Level.MEMBER
    run: str


class GetTimeline(Request[tuple[Step, ...]]):
    """List a run's steps, with their duration and cost, and its suspensions."""

    method = "runs.timeline"
    needs = Level.MEMBER
    run: str


class WaitForRun(Request[Run]):
    """Answer once the run has ended."""

    method = "runs.wait"
    needs = Level.MEMBER
    run: str


class StopRun(Mutation[Run]):
    """End a run, its workers and all that their tools started."""

    method = "runs.stop"
    needs = Level.MEMBER
    harmless_twice = True
    run: str


class SuspendRun(Mutation[Run]):
    """Put a run and its workers aside. Their open prompts stay open."""

    method = "runs.suspend"
    needs = Level.MEMBER
    harmless_twice = True
    run: str


class ResumeRun(Mutation[Run]):
    """Go on with a suspended run. One that has reached its budget needs a higher one first."""

    method = "runs.resume"
    needs = Level.MEMBER
    run: str


class RunAgain(Mutation[Sent]):
    """Start a terminal or a plugin's run that has ended once more, from its beginning."""

    method = "runs.again"
    needs = Level.MEMBER
    run: str


class ResumeAll(Mutation[tuple[Run, ...]]):
    """Resume every suspended run that has not reached its budget, oldest first."""

    method = "runs.resume_all"
    needs = Level.MEMBER


class UpdateRun(Mutation[Run]):
    """Replace the tool list or the budget of a run that has not ended. `["all"]` is every tool."""

    method = "runs.update"
    needs = Level.TRUSTED
    run: str
    tools: tuple[str, ...] | None = None
    budget: Budget | None = None


class SteerRun(Mutation[Run]):
    """Give a run a message. To a worker that has ended it is a follow-up, whose new run is returned."""

    method = "runs.steer"
    needs = Level.MEMBER
    run: str
    text: str
    attachments: tuple[str, ...] = ()
    delivery: Delivery = Delivery.STEER


class EditQueued(Mutation[Run]):
    """Change the text or the delivery of a message that waits in a chat."""

    method = "queue.edit"
    needs = Level.MEMBER
    chat: str
    message: str
    text: str | None = None
    delivery: Delivery | None = None


class CancelQueued(Mutation[Run]):
    """Take back a message that waits in a chat."""

    method = "queue.cancel"
    needs = Level.MEMBER
    chat: str
    message: str
